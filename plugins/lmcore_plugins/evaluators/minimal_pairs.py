"""Whether a model prefers a grammatical sentence to one that differs from it in a word or two."""

from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import scipy
from pydantic import model_validator

from lmcore import Evaluator, InputError, Model, hookimpl
from lmcore.toolkit import InputPath, Preprocessor, Sentences, Sparse, json_records

_TIE = 1e-5  # in log10. Models store float32, so a smaller difference is rounding.
_MOST_PARADIGMS = 1000  # each is resampled as a metric of its own


class _Pairs(NamedTuple):
    sentences: Sentences
    """Good and bad in turn."""
    paradigms: list[str]
    """Their names. Pairs that have none are under the empty name."""
    paradigm_of: np.ndarray


class MinimalPairs(Evaluator):
    """How often the good sentence of a pair is more probable than the bad one, as in BLiMP.

    A tie counts as half. Unknown words are spelt out, so `<unk>` cannot win a pair. Each paradigm
    also gets a metric, such as `pair_accuracy.adjunct_island`.
    """

    name = "minimal-pairs"
    headings: ClassVar = {"pair_accuracy": "Pair accuracy"}

    path: InputPath
    """A JSON Lines file, or a folder of them, with `sentence_good`, `sentence_bad` and, optionally,
    the paradigm as `UID`."""

    @model_validator(mode="after")
    def _read_before_training(self) -> Self:
        self._pairs  # noqa: B018
        return self

    @cached_property
    def _pairs(self) -> _Pairs:
        strings, numbers, paradigm_of = [], dict[str, int](), []
        for where, record in json_records(self.path):
            for field in ("sentence_good", "sentence_bad"):
                if not (isinstance(text := record.get(field), str) and text.strip()):
                    raise InputError(f"{where}: a pair needs a sentence in the field '{field}'")
                strings.append(text)
            paradigm = "" if record.get("UID") is None else str(record["UID"])
            paradigm_of.append(numbers.setdefault(paradigm, len(numbers)))
            if len(numbers) > _MOST_PARADIGMS:
                raise InputError(
                    f"{where}: UID names a pair's paradigm, and the limit is {_MOST_PARADIGMS:,}"
                )
        return _Pairs(Sentences(strings, self.path.name), list(numbers), np.array(paradigm_of))

    def item_statistics(self, model: Model, preprocessor: Preprocessor) -> Sparse:
        """Three columns for each paradigm, which count the pairs that are lost, tied and won."""
        sentences, paradigms, paradigm_of = self._pairs
        good, bad = sentences.log10(model, preprocessor).reshape(-1, 2).T
        outcomes = np.where(np.isclose(good, bad, 0, _TIE), 1, 2 * (good > bad))
        cells = np.arange(len(good)), 3 * paradigm_of + outcomes
        shape = len(good), 3 * len(paradigms)
        return scipy.sparse.csr_array((np.ones(len(good)), cells), shape)

    def summary(self, sums: np.ndarray) -> dict[str, float | None]:
        outcomes = sums.reshape(-1, 3)
        found = {
            "pair_accuracy": _accuracy(*outcomes.sum(axis=0).tolist()),
            "pairs": int(outcomes.sum()),
            "pair_ties": int(outcomes[:, 1].sum()),
        }
        by_paradigm = zip(self._pairs.paradigms, outcomes.tolist(), strict=True)
        return found | {
            f"pair_accuracy.{name}": _accuracy(*row) for name, row in by_paradigm if name
        }


def _accuracy(lost: float, tied: float, won: float) -> float | None:
    return (won + tied / 2) / total if (total := lost + tied + won) else None


@hookimpl
def lmcore_evaluators() -> list[type[Evaluator]]:
    return [MinimalPairs]
