"""N-best lists: each utterance's hypotheses, with their acoustic scores and their errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from lmcore import InputError
from lmcore.toolkit import Sentences, logger

from . import units

_CHANCE = 0.001  # the p-value of a sign test below which the scores count as rising


class Counted(NamedTuple):
    """What the lists hold, once they are normalised."""

    lengths: np.ndarray
    """The words of each hypothesis."""
    errors: np.ndarray
    """The fewest substitutions, insertions and deletions that turn each into its reference."""
    reference_lengths: np.ndarray


@dataclass(frozen=True)
class NBest:
    """The hypotheses of all the utterances, one after another."""

    sentences: Sentences
    acoustic: np.ndarray
    """The recogniser's score of each."""
    starts: np.ndarray
    """For each utterance, where its hypotheses start."""
    references: list[str]
    """Empty strings for new speech."""
    ids: list[Any]
    """Each utterance's `id`, or else its number from 1."""
    recordings: np.ndarray | None = None
    """The number of each utterance's recording, from 0 in order of appearance, if known."""

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.acoustic))

    def turns(self) -> Iterator[list[tuple[range, int]]]:
        """For each recording, its utterances in order: the hypotheses, and the one that is kept as
        context for later utterances. That is the recogniser's best, so no reference affects it."""
        assert self.recordings is not None
        lists = list(map(range, self.starts, self.starts + self.sizes))
        kept, order = self.best(self.acoustic), np.argsort(self.recordings, kind="stable")
        for members in np.split(order, np.cumsum(np.bincount(self.recordings))[:-1]):
            yield [(lists[at], kept[at]) for at in members]

    def folds(self, count: int) -> list[np.ndarray]:
        """The utterances of each fold: a run of recordings, or with too few, of utterances."""
        units = self.recordings
        if units is None or units.max() + 1 < count:
            units = np.arange(len(self.starts))
        runs = np.array_split(np.arange(units.max() + 1), min(count, len(units)))
        return [np.flatnonzero(np.isin(units, run)) for run in runs]

    def has_references(self) -> bool:
        return any(units.words(reference, None) for reference in self.references)

    def counted(self, language: str | None, characters: bool) -> Counted:
        """Errors are counted on words, or else on `characters`."""
        from rapidfuzz.distance import Levenshtein

        def cut(text: str) -> Any:
            words = units.words(text, language)
            return units.characters(words) if characters else words

        references = [cut(text) for text in self.references]
        owners = np.repeat(np.arange(len(references)), self.sizes).tolist()
        lengths, errors = [], []
        for owner, hypothesis in zip(owners, map(cut, self.sentences.strings), strict=True):
            lengths.append(units.length(hypothesis) if characters else len(hypothesis))
            errors.append(Levenshtein.distance(references[owner], hypothesis))
        sizes = np.array([len(reference) for reference in references])
        return Counted(np.array(lengths, float), np.array(errors, np.int32), sizes)

    def best(self, scores: np.ndarray) -> np.ndarray:
        """For each utterance, the place of its highest-scoring hypothesis: in a tie, the first."""
        highest = np.repeat(np.maximum.reduceat(scores, self.starts), self.sizes)
        best = np.flatnonzero(scores == highest)
        return best[np.searchsorted(best, self.starts)]

    def spread(self, scores: np.ndarray) -> float:
        """The median range of the scores in a list, among the lists in which they differ."""
        ranges = np.maximum.reduceat(scores, self.starts) - np.minimum.reduceat(scores, self.starts)
        return float(np.median(ranges[ranges > 0])) if ranges.any() else 1.0


def are_costs(files: Sequence[NBest], field: str) -> bool:
    """Whether lower scores are better, given that recognisers list their best hypothesis first."""
    lists = [
        each for file in files for each in np.split(file.acoustic, file.starts[1:]) if np.ptp(each)
    ]
    if not lists:
        return False
    name, steps = files[0].sentences.name, np.concatenate([np.diff(each) for each in lists])
    if steps.min() < 0:  # a recogniser may have sorted by a sum, of which this score is one term
        rises, trials = sum(each[0] < np.median(each) for each in lists), len(lists)
    elif min(each[0] for each in lists) >= 0:  # so they are not log probabilities
        logger.warning(
            f"In {name}, '{field}' is never negative and rises down every list, so it is read as "
            "a cost: lower is better. --costs says so, and --no-costs says that higher is better."
        )
        return True
    else:
        rises = trials = int(np.count_nonzero(steps))
    if scipy.special.bdtrc(rises - 1, trials, 0.5) < _CHANCE:
        raise InputError(
            f"In {name}, '{field}' tends to rise down the lists, as a cost does. If lower is "
            "better, give --costs (costs = true). If higher is, give --no-costs (costs = false)."
        )
    return False
