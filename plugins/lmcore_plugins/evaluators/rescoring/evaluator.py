"""Choosing among a recogniser's hypotheses with a language model.

    score = am + weight * ln P(hypothesis) + bonus * words

The weight and the bonus are those of a grid that make the fewest errors on other utterances.
"""

import math
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
import scipy
from pydantic import Field, model_validator

from lmcore import Evaluator, InputError, Model, hookimpl
from lmcore.toolkit import InputPath, Preprocessor

from .nbest import NBest

# Wide, since recognisers differ in the scale of their scores: CTC wants about 0.5, and HMMs 10.
WEIGHTS = np.append(0, np.geomspace(1 / 32, 32, 31))
_BONUS_SIZES = np.geomspace(1 / 4, 64, 17)
BONUSES = np.concatenate([-_BONUS_SIZES[::-1], [0], _BONUS_SIZES])
_LEAST_LOG10 = -1e6  # in place of a probability of 0, which a weight of 0 could not cancel


class Rescoring(Evaluator):
    """The word error rate after the model rescores a speech recogniser's n-best lists.

    Beside `wer` stand `wer_no_model` (the best acoustic score), `wer_first` (the first of each
    list) and `wer_oracle` (the fewest errors). `lm_weight` and `word_bonus` are for use on new
    speech: with no `valid`, they are tuned on all the utterances.
    """

    name = "rescoring"
    headings: ClassVar = {"wer": "WER"}
    untested = ("lm_weight", "word_bonus")

    path: InputPath
    """JSON Lines: for each utterance, `ref` and a list `hyps` of `text` and `am`, a natural log."""
    valid: InputPath | None = None
    """The lists of other utterances, to tune on. Without it, `path` is cross-validated."""
    folds: int = Field(10, ge=2, le=1000)
    """Cross-validation cuts the file into this many runs, and tunes for each on the others."""

    @model_validator(mode="after")
    def _read_before_training(self) -> Self:
        lists, tuning = self._lists
        if tuning is None and len(lists.starts) < 2:
            raise InputError(f"{self.path} has one utterance, so there is no other to tune on")
        if tuning is not None and 2 * len(_shared(lists, tuning)) > len(lists.starts):
            raise InputError(
                f"{self.valid} holds most of the utterances of {self.path}, so tuning on it would "
                "flatter the model. Leave it out, to cross-validate."
            )
        return self

    @cached_property
    def _lists(self) -> tuple[NBest, NBest | None]:
        lists = NBest.read(self.path, needs_references=self.valid is None)
        return lists, NBest.read(self.valid) if self.valid else None

    def has_references(self) -> bool:
        """Whether errors can be counted. With `valid`, `path` may be new speech with no `ref`."""
        return bool(self._lists[0].reference_lengths.any())

    def transcripts(self, model: Model, preprocessor: Preprocessor) -> list[dict[str, Any]]:
        """The `id` of each utterance, and the `transcript` that is chosen for it."""
        lists, chosen = self._lists[0], self._chosen(model, preprocessor)[0]
        return [
            {"id": name, "transcript": lists.sentences.strings[at]}
            for name, at in zip(lists.ids, chosen.tolist(), strict=True)
        ]

    def _chosen(
        self, model: Model, preprocessor: Preprocessor
    ) -> tuple[np.ndarray, tuple[int, int]]:
        """The place of each utterance's winning hypothesis, and the grid's point for new speech."""
        lists, tuning = self._lists
        best, count = best_on_grid(lists, model, preprocessor), len(lists.starts)
        if tuning is not None:
            point = best_point(tuning.errors[best_on_grid(tuning, model, preprocessor)].sum(axis=2))
            return best[point], point
        errors = lists.errors[best]
        totals, chosen = errors.sum(axis=2), np.empty(count, int)
        for fold in np.array_split(np.arange(count), min(self.folds, count)):
            chosen[fold] = best[best_point(totals - errors[:, :, fold].sum(axis=2))][fold]
        return chosen, best_point(totals)

    def item_statistics(self, model: Model, preprocessor: Preprocessor) -> np.ndarray:
        if not self.has_references():
            raise InputError(
                f"{self.path} has no ref, so there is no word error rate. To write the chosen "
                "transcripts: lmcore rescore --output FILE"
            )
        lists, (chosen, (weight, bonus)) = self._lists[0], self._chosen(model, preprocessor)
        return np.column_stack(
            [
                lists.reference_lengths,
                lists.errors[chosen],
                lists.errors[lists.best(lists.acoustic)],
                lists.errors[lists.starts],
                np.minimum.reduceat(lists.errors, lists.starts),
                np.tile([1, WEIGHTS[weight], BONUSES[bonus]], (len(chosen), 1)),
            ]
        )

    def summary(self, sums: np.ndarray) -> dict[str, float | None]:
        words, *errors, utterances, weights, bonuses = sums.tolist()
        names = "wer", "wer_no_model", "wer_first", "wer_oracle"
        return {
            **{name: n / words if words else None for name, n in zip(names, errors, strict=True)},
            "lm_weight": round(weights / utterances, 4),
            "word_bonus": round(bonuses / utterances, 4),
            "word_errors": int(errors[0]),
            "reference_words": int(words),
            "utterances": int(utterances),
        }


def best_on_grid(lists: NBest, model: Model, preprocessor: Preprocessor) -> np.ndarray:
    """The place of the winning hypothesis for each weight, each bonus and each utterance."""
    logs = math.log(10) * np.maximum(lists.sentences.log10(model, preprocessor), _LEAST_LOG10)
    best = np.empty((len(WEIGHTS), len(BONUSES), len(lists.starts)), np.int32)
    for (row, weight), (column, bonus) in product(enumerate(WEIGHTS), enumerate(BONUSES)):
        scores = lists.acoustic + weight * logs + bonus * lists.lengths
        best[row, column] = lists.best(scores)
    return best


def best_point(totals: np.ndarray) -> tuple[int, int]:
    """The point of the grid with the fewest errors.

    Ties are common. They go to the point whose neighbours do best, and then to the one that
    changes the recogniser's scores least.
    """
    nearby = scipy.ndimage.convolve(totals, np.ones((3, 3), int), mode="nearest")
    size = WEIGHTS[:, None] + np.abs(BONUSES)
    best = np.lexsort([size.ravel(), nearby.ravel(), totals.ravel()])[0]
    return divmod(int(best), len(BONUSES))


def _shared(first: NBest, second: NBest) -> set[tuple[str, float]]:
    """The utterances that both have, known by the text and score of their first hypothesis."""
    ours, theirs = (
        {(lists.sentences.strings[at], lists.acoustic[at]) for at in lists.starts}
        for lists in (first, second)
    )
    return ours & theirs


@hookimpl
def lmcore_evaluators() -> list[type[Evaluator]]:
    return [Rescoring]
