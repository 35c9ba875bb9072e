"""Whether a model prefers a grammatical sentence to one that differs from it in a word or two."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy
from pydantic import model_validator

from lmcore import Evaluator, InputError, Model, hookimpl
from lmcore.toolkit import (
    InputPath,
    Preprocessor,
    Sentences,
    Sparse,
    field_value,
    json_records,
    no_field,
)

_TIE = 1e-5  # in log10. Models store float32, so a smaller difference is rounding.
_MOST_PARADIGMS = 1000  # each is resampled as a metric of its own
_IS_GOOD = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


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
    better: ClassVar = {"pair_accuracy": ("higher", "pair accuracy")}
    headings: ClassVar = {"pair_accuracy": "Pair accuracy"}

    path: InputPath
    """JSON Lines, Parquet, CSV or TSV, or a folder of such files."""
    good_field: str = "sentence_good"
    """The field with the grammatical sentence."""
    bad_field: str = "sentence_bad"
    """The field with the ungrammatical one."""
    paradigm_field: str | None = None
    """The field that names the paradigm. By default `UID`, where there is one."""
    sentence_field: str | None = None
    """For files with one sentence a record, its field. A pair is two records, the good first."""
    label_field: str | None = None
    """With `sentence_field`: a field that is 1 for good and 0 for bad, so either may come first."""
    header: bool = True
    """Whether a table has a header. If not, its fields are "1", "2" and so on."""
    encoding: str = "utf-8"
    """The encoding of the files."""

    @model_validator(mode="after")
    def _read_before_training(self) -> Self:
        if self.label_field and not self.sentence_field:
            raise InputError("label_field goes with sentence_field")
        self._pairs  # noqa: B018
        return self

    @cached_property
    def _pairs(self) -> _Pairs:
        strings, numbers, paradigm_of = list[str](), dict[str, int](), []
        field = self.paradigm_field or "UID"
        for where, record, pair in self._read():
            strings += pair
            paradigm = "" if (name := field_value(record, field, None)) is None else str(name)
            paradigm_of.append(numbers.setdefault(paradigm, len(numbers)))
            if len(numbers) > _MOST_PARADIGMS:
                raise InputError(
                    f"{where}: {field} names a pair's paradigm (paradigm_field), and the limit is "
                    f"{_MOST_PARADIGMS:,}"
                )
        if self.paradigm_field and not any(numbers):
            raise no_field(where, "no pair has a paradigm", field, "paradigm_field", record)
        return _Pairs(Sentences(strings, self.path.name), list(numbers), np.array(paradigm_of))

    def _read(self) -> Iterator[tuple[str, dict[str, Any], list[str]]]:
        """Each pair's place, its first record, and its good and bad sentences."""
        records = json_records(self.path, self.encoding, self.header)
        for first in records:
            if not self.sentence_field:
                yield *first, [self._sentence(*first, key) for key in ("good_field", "bad_field")]
                continue
            if (second := next(records, None)) is None:
                raise InputError(
                    f"{first[0]}: the last sentence has no partner. If the table has no header, "
                    "set header = false."
                )
            pair = [self._sentence(*each, "sentence_field") for each in (first, second)]
            if self.label_field:
                labels = [_is_good(*each, self.label_field) for each in (first, second)]
                if labels[0] == labels[1]:
                    raise InputError(f"{second[0]}: both sentences of this pair have one label")
                pair = pair if labels[0] else pair[::-1]
            yield *first, pair

    def _sentence(self, where: str, record: dict[str, Any], option: str) -> str:
        text = field_value(record, field := getattr(self, option), None)
        if not (isinstance(text, str) and text.strip()):
            raise no_field(where, "a pair needs a sentence", field, option, record)
        return text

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


def _is_good(where: str, record: dict[str, Any], field: str) -> bool:
    if (label := str(field_value(record, field, None)).strip().lower()) not in _IS_GOOD:
        raise no_field(where, "a sentence needs 1 or 0", field, "label_field", record)
    return _IS_GOOD[label]


def _accuracy(lost: float, tied: float, won: float) -> float | None:
    return (won + tied / 2) / total if (total := lost + tied + won) else None


@hookimpl
def lmcore_evaluators() -> list[type[Evaluator]]:
    return [MinimalPairs]
