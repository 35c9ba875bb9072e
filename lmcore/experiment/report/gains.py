"""Where a model gains on the baseline, and where it loses, in bits."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lmcore.base.escaping import for_terminal
from lmcore.experiment.rows import RowResult
from lmcore.text.corpus import Corpus

_LISTED = 8


@dataclass(frozen=True)
class TokenGroups:
    """The test tokens, divided into labelled groups."""

    labels: list[str]
    members: np.ndarray
    """The group of each of `test.positions`."""

    def shares(self) -> np.ndarray:
        return np.bincount(self.members) / len(self.members)

    def means(self, gains: np.ndarray) -> np.ndarray:
        return np.bincount(self.members, gains) / np.bincount(self.members)


@dataclass(frozen=True)
class Total:
    """The gain over all `count` occurrences of a word or a context."""

    text: str
    count: int
    bits: float


def token_gains(test: Corpus, row: RowResult, baseline: RowResult) -> np.ndarray | None:
    """log2 of the ratio of their probabilities at each of `test.positions`, if all are finite."""
    ours, theirs = row.measured.scores, baseline.measured.scores
    if ours is None or theirs is None or not (np.isfinite(ours) & np.isfinite(theirs)).all():
        return None
    return (ours.astype(float) - theirs)[test.positions] * np.log2(10)


def gains_over(
    baseline: RowResult | None, rows: Iterable[RowResult], test: Corpus
) -> dict[RowResult, np.ndarray]:
    """`token_gains` for each of the rows that can be compared with the baseline."""
    return {
        row: found
        for row in rows
        if baseline and row is not baseline and row.comparable(baseline)
        if (found := token_gains(test, row, baseline)) is not None
    }


def by_longest_seen(test: Corpus, longest_seen: np.ndarray) -> TokenGroups:
    """By the longest n-gram ending in the token that the training text holds."""
    found, members = np.unique(longest_seen[test.positions], return_inverse=True)
    return TokenGroups([str(n) for n in found], members)


def extremes(test: Corpus, gains: np.ndarray) -> dict[str, list[Total]]:
    """The words, and the words before them, over which the gains add up to most and least."""
    found = {}
    for kind, back in (("Words", 0), ("Contexts", 1)):
        ids = test.tokens[test.positions - back]
        bits, counts = np.bincount(ids, gains), np.bincount(ids)
        for outcome, sign in (("wins", 1), ("loses", -1)):
            found[f"{kind} where it {outcome}"] = [
                Total(
                    for_terminal(test.vocabulary[word]) + " …" * back,
                    int(counts[word]),
                    float(bits[word]),
                )
                for word in np.argsort(-sign * bits, kind="stable")[:_LISTED]
                if sign * bits[word] >= 0.05
            ]
    return found
