"""Choosing among a recogniser's hypotheses with a language model.

    score = am + weight * ln P(hypothesis) + bonus * words

The weight and the bonus are those of a grid that make the fewest errors on other utterances.
"""

import math
import weakref
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from lmcore import Evaluator, InputError, Model, hookimpl
from lmcore.toolkit import InputPath, Preprocessor, Sentences, logger

from .grid import Grid, best_point
from .nbest import Counted, NBest, are_costs
from .reading import Layout
from .units import is_unspaced

_LEAST_LOG10 = -1e6  # in place of a probability of 0, which a weight of 0 could not cancel


class _Choice(NamedTuple):
    places: np.ndarray
    """Of each utterance's winning hypothesis."""
    optimum: tuple[float, float] | None
    """The weight and the bonus for new speech."""
    counted: Counted


class Rescoring(Evaluator):
    """The word or character error rate after the model rescores a recogniser's n-best lists.

    Beside `wer` stand `wer_no_model` (the best acoustic score), `wer_first` (the first of each
    list) and `wer_oracle` (the fewest errors); so too for `cer`. `lm_weight` and `word_bonus` are
    for use on new speech: with no `valid`, they are tuned on all the utterances.
    """

    name = "rescoring"
    better: ClassVar = {
        "wer": ("lower", "word error rate"),
        "cer": ("lower", "character error rate"),
    }
    headings: ClassVar = {"wer": "WER", "cer": "CER"}
    untested = ("lm_weight", "word_bonus")

    path: InputPath
    """JSON Lines, Parquet, CSV or TSV, with a record for each utterance or each hypothesis."""
    valid: InputPath | None = None
    """The lists of other utterances, to tune on. Without it, `path` is cross-validated."""
    by: str | None = None
    """The field that names the recording. A model that reads the document then scores each
    utterance after the recogniser's best hypotheses for the earlier ones of its recording."""
    folds: int = Field(10, ge=2, le=1000)
    """Cross-validation cuts the file into this many runs, and tunes for each on the others."""
    characters: bool | None = None
    """Give `cer` in place of `wer`. By default, for text with no spaces between its words."""
    costs: bool | None = None
    """Whether lower scores are better. By default, scores that are never negative and rise down
    every list are read as costs, and other scores that mostly rise are refused."""
    ref_field: str = Layout.ref
    """The field with the true words."""
    hyps_field: str = Layout.hyps
    """The field with an utterance's list of hypotheses."""
    text_field: str = Layout.text
    """The field with a hypothesis's words."""
    score_field: str = Layout.score
    """The field with a hypothesis's acoustic score."""
    id_field: str = Layout.id
    """The field that names the utterance. It groups records that hold one hypothesis each."""
    encoding: str = Layout.encoding
    """The encoding of the files."""

    @model_validator(mode="after")
    def _read_before_training(self) -> Self:
        lists, tuning = self._files[0], self._files[-1]
        if not self.valid and len(lists.starts) < 2:
            raise InputError(f"{self.path} has one utterance, so there is no other to tune on")
        if self.valid and 2 * len(_shared(lists, tuning)) > len(lists.starts):
            raise InputError(
                f"{self.valid} holds most of the utterances of {self.path}, so tuning on it would "
                "flatter the model. Leave it out, to cross-validate."
            )
        if self.characters is False and self.rate == "cer":
            raise InputError(
                f"{self.path} has no spaces between its words, so word errors cannot be counted. "
                "Give --characters (characters = true), or segment it first."
            )
        return self

    @cached_property
    def _files(self) -> list[NBest]:
        """The lists of `path`, then any of `valid`. Higher scores are better."""
        names = self.ref_field, self.hyps_field, self.text_field, self.score_field, self.id_field
        layout = Layout(*names, self.encoding, self.by)
        files = [layout.read(self.path, needs_references=self.valid is None)]
        if self.valid:
            files.append(layout.read(self.valid))
        costs = are_costs(files, self.score_field) if self.costs is None else self.costs
        return [replace(each, acoustic=-each.acoustic) for each in files] if costs else files

    @cached_property
    def rate(self) -> str:
        """The main metric: `wer` or `cer`."""
        sides = (side for each in self._files for side in (each.references, each.sentences.strings))
        return "cer" if self.characters or any(map(is_unspaced, sides)) else "wer"

    def has_references(self) -> bool:
        """Whether errors can be counted. With `valid`, `path` may be new speech with no `ref`."""
        return self._files[0].has_references()

    def item_groups(self) -> np.ndarray | None:
        return self._files[0].recordings

    def transcripts(self, model: Model, preprocessor: Preprocessor) -> list[dict[str, Any]]:
        """The `id` of each utterance, and the `transcript` that is chosen for it."""
        lists, chosen = self._files[0], self._choose(model, preprocessor).places
        return [
            {"id": name, "transcript": lists.sentences.strings[at]}
            for name, at in zip(lists.ids, chosen.tolist(), strict=True)
        ]

    def _choose(self, model: Model, preprocessor: Preprocessor) -> _Choice:
        files = self._files  # the last is tuned on
        logs = [_logs(each, model, preprocessor) for each in files]
        counted = [each.counted(preprocessor.language, self.rate == "cer") for each in files]
        grid = Grid.around(files[-1], logs[-1])
        winners = grid.winners(files[-1], logs[-1], counted[-1].lengths)
        errors = counted[-1].errors[winners]
        totals = errors.sum(axis=2)
        point = best_point(totals)
        if self.valid:
            weight, bonus = grid.weights[point[0]], grid.bonuses[point[1]]
            lists = files[0]
            places = lists.best(lists.acoustic + weight * logs[0] + bonus * counted[0].lengths)
        else:
            places = np.empty(len(files[0].starts), int)
            for fold in files[0].folds(self.folds):
                places[fold] = winners[best_point(totals - errors[:, :, fold].sum(axis=2))][fold]
        if (optimum := grid.optimum(point)) is None:
            logger.warning(
                f"In {files[-1].sentences.name}, no weight and bonus are best: errors still fall "
                f"where the model or the length all but drowns out '{self.score_field}'. Check "
                "that it is the recogniser's score, and whether it is a cost (--costs)."
            )
        return _Choice(places, optimum, counted[0])

    def item_statistics(self, model: Model, preprocessor: Preprocessor) -> np.ndarray:
        if not self.has_references():
            raise InputError(
                f"{self.path} has no ref in '{self.ref_field}' (--ref-field), so there is no error "
                "rate. To write the chosen transcripts: lmcore rescore --output FILE"
            )
        lists, (chosen, optimum, counted) = self._files[0], self._choose(model, preprocessor)
        return np.column_stack(
            [
                counted.reference_lengths,
                counted.errors[chosen],
                counted.errors[lists.best(lists.acoustic)],
                counted.errors[lists.starts],
                np.minimum.reduceat(counted.errors, lists.starts),
                np.tile([1, optimum is not None, *(optimum or (0.0, 0.0))], (len(chosen), 1)),
            ]
        )

    def summary(self, sums: np.ndarray) -> dict[str, float | None]:
        size, *errors, utterances, tuned, weights, bonuses = sums.tolist()
        names = [self.rate + ending for ending in ("", "_no_model", "_first", "_oracle")]
        unit = "character" if self.rate == "cer" else "word"
        return {
            **{name: n / size if size else None for name, n in zip(names, errors, strict=True)},
            "lm_weight": float(f"{weights / tuned:.4g}") if tuned else None,
            "word_bonus": float(f"{bonuses / tuned:.4g}") if tuned else None,
            f"{unit}_errors": int(errors[0]),
            f"reference_{unit}s": int(size),
            "utterances": int(utterances),
        }


_scored: "weakref.WeakKeyDictionary[Sentences, tuple[Any, Preprocessor, np.ndarray]]" = (
    weakref.WeakKeyDictionary()
)


def _logs(lists: NBest, model: Model, preprocessor: Preprocessor) -> np.ndarray:
    """ln P of each hypothesis, computed once for both the transcripts and the error rates."""
    last = _scored.get(lists.sentences)
    if last is None or last[0]() is not model or last[1] is not preprocessor:
        turns = None if lists.recordings is None else lists.turns()
        log10 = np.maximum(lists.sentences.log10(model, preprocessor, turns), _LEAST_LOG10)
        last = _scored[lists.sentences] = weakref.ref(model), preprocessor, math.log(10) * log10
    return last[2]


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
