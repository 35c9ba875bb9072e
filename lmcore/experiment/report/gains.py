"""Where a model gains on the baseline, and where it loses, in bits."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lmcore.base.escaping import for_terminal
from lmcore.experiment.rows import RowResult
from lmcore.text.corpus import Corpus

_LISTED = 8


@dataclass(frozen=True)
class Total:
    """The gain over all `count` occurrences of a word or a context."""

    text: str
    count: int
    bits: float


def gains_over(
    baseline: RowResult | None, rows: Iterable[RowResult], test: Corpus
) -> dict[RowResult, np.ndarray]:
    """log2 of a row's probability over the baseline's, at each of `test.positions`.

    A row is left out if it cannot be compared with the baseline, or if either gives a word 0.
    """
    if baseline is None or (theirs := baseline.measured.scores) is None:
        return {}
    return {
        row: (ours.astype(float) - theirs)[test.positions] * np.log2(10)
        for row in rows
        if row is not baseline and row.comparable(baseline)
        if (ours := row.measured.scores) is not None and np.isfinite([ours, theirs]).all()
    }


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
