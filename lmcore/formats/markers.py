"""What a file gives `<s>`, and a `</s>` that the model never predicts.

A table has log 0 for both. KenLM does score them, where a text spells them out and at the end of a
sentence, so an exported file must have the values that KenLM's own would have.
"""

from collections.abc import Mapping

import numpy as np

from lmcore.ngrams.backoff import BackoffModel
from lmcore.text.vocabulary import BOS, EOS, UNK

Markers = Mapping[str, float]
"""The values in the file that a model came from. Left out are a `<s>` at 0, as `lmplz` writes it,
and a `</s>` that is predicted or is not listed."""

MISSING_UNKNOWN = -100.0
"""What KenLM gives `<unk>` in a closed vocabulary."""


def markers_of(start: float, end: float | None) -> dict[str, float]:
    """`Markers`, from the two log10 probabilities."""
    listed = {"<s>": start, "</s>": end}
    return {word: float(x) for word, x in listed.items() if x and np.isfinite(x)}


def lacks_end(model: BackoffModel, markers: Markers) -> bool:
    """Whether KenLM should read `</s>` as `<unk>`, as it does if a binary does not list it."""
    return not model.predicts_end and "</s>" not in markers


def special_log10(model: BackoffModel, markers: Markers) -> np.ndarray:
    """The log10 probabilities to write for `<unk>`, `<s>` and `</s>`."""
    values = np.array(model.log10[: EOS + 1])
    values[BOS] = markers.get("<s>", 0)
    if not model.predicts_end:
        values[EOS] = markers.get("</s>", max(values[UNK], MISSING_UNKNOWN))
    return values
