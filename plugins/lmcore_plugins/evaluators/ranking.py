"""Where the true next word ranks in the whole vocabulary."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import NonNegativeInt

from lmcore import Corpus, Counts, Evaluator, Histories, Model, hookimpl
from lmcore.toolkit import BOS, EOS, Curve, blocks, kernel, progress

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CELLS = 1 << 22  # probabilities held at a time


class Ranking(Evaluator):
    """The rank of the true next word: mean reciprocal rank, top 1, 5 and 10, and the median.

    Words of equal probability share their mean rank.
    """

    name = "ranking"
    better: ClassVar = {"mrr": ("higher", "mean reciprocal rank")}
    headings: ClassVar = {
        "mrr": "MRR",
        "top1": "Top 1",
        "top5": "Top 5",
        "top10": "Top 10",
        "median_rank": "Median",
    }

    sample: NonNegativeInt = 5000
    """How many test positions to rank, the same for all models. 0 takes them all."""
    seed: NonNegativeInt = 0
    """Seed of the sample. In an experiment it is the experiment's, unless given."""

    def statistics(self, model: Model, test: Corpus, counts: Counts) -> "csr_array":
        """A histogram of twice the rank, which is a whole number even in a tie."""
        from scipy.sparse import csr_array

        positions = test.positions
        if 0 < self.sample < len(positions):
            random = np.random.default_rng(self.seed)
            positions = np.sort(random.choice(positions, self.sample, replace=False))
        if not model.predicts_end:
            positions = positions[test.tokens[positions] != EOS]
        doubled = np.zeros(len(positions), np.int64)
        with progress("Ranking", len(positions)) as advance:
            for span in blocks(len(positions), 1 + _CELLS // len(model.vocabulary)):
                rows = model.distributions(Histories(test, positions[span]))
                rows = np.ascontiguousarray(rows, np.float64)
                _doubled_ranks(rows, test.tokens[positions[span]], doubled[span])
                advance(len(rows))
        sentences = np.searchsorted(test.sentences, positions, "right") - 1
        shape = len(test.sentences) - 1, doubled.max(initial=0) + 1
        return csr_array((np.ones(len(positions)), (sentences, doubled)), shape=shape)

    def summary(self, sums: np.ndarray) -> dict[str, float | None]:
        doubled = np.flatnonzero(sums > 0)
        if not len(doubled):
            return dict.fromkeys(self.headings) | {"ranked": 0}
        ranks, weights = doubled / 2, sums[doubled]
        below = weights.cumsum()
        total = float(below[-1])
        middle = np.searchsorted(below, [(total + 1) // 2, total // 2 + 1])
        return {
            "mrr": float((weights / ranks).sum()) / total,
            **{f"top{k}": float(sums[: 2 * k + 1].sum()) / total for k in (1, 5, 10)},
            "median_rank": float(ranks[middle].sum()) / 2,
            "ranked": int(total),
        }

    def curve(self, sums: np.ndarray) -> Curve:
        k = np.unique(np.geomspace(1, max(len(sums) // 2, 1), 60).round().astype(np.int64))
        within = 100 * sums.cumsum().take(2 * k, mode="clip") / max(sums.sum(), 1)
        labels = "Candidates, k", "True word in the top k (%)"
        return Curve("Rank of the true word", *labels, k.tolist(), within.tolist())


@kernel
def _doubled_ranks(rows: np.ndarray, words: np.ndarray, doubled: np.ndarray) -> None:
    """With a words above the true one and b at or above it, its mean rank is (a + 1 + b) / 2."""
    for i in range(len(rows)):
        row = rows[i]
        true = row[words[i]]
        total = 1 - (row[BOS] > true) - (row[BOS] >= true)  # <s> is no candidate
        for probability in row:
            total += (probability > true) + (probability >= true)
        doubled[i] = total


@hookimpl
def lmcore_evaluators() -> list[type[Evaluator]]:
    return [Ranking]
