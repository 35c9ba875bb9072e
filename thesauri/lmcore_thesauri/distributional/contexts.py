"""Words as weighted vectors of the contexts that they occur in."""

from typing import Literal

import numpy as np
import scipy

from lmcore import Corpus
from lmcore.toolkit import BOS, Sparse, blocks, mutual_information, parallel_map

Weight = Literal["relative-frequency", "t-test", "pmi"]


def context_counts(text: Corpus, contexts: np.ndarray, window: int, positional: bool) -> Sparse:
    """A row for each id and a column for each id of `contexts`, at each offset if `positional`."""
    size, tokens = len(text.vocabulary), text.tokens

    def pairs_in(span: slice, distance: int) -> Sparse:
        block = tokens[span.start : span.stop + distance]
        sentence = np.cumsum(block == BOS, dtype=np.int32)
        keys = block[:-distance] * np.int64(size) + block[distance:]
        keys, counts = np.unique(
            keys[sentence[:-distance] == sentence[distance:]], return_counts=True
        )
        pairs = (keys // size).astype(np.int32), (keys % size).astype(np.int32)
        return scipy.sparse.csr_array((counts.astype(np.float32), pairs), shape=(size, size))

    def both_sides(distance: int) -> list[Sparse]:
        after = scipy.sparse.csr_array((size, size), dtype=np.float32)
        for span in blocks(len(tokens), max(1 << 22, len(tokens) // 16)):
            after += pairs_in(span, distance)
        return [after[contexts].T.tocsr(), after[:, contexts]]

    sides = [side for pair in parallel_map(both_sides, range(1, window + 1), 2) for side in pair]
    return scipy.sparse.hstack(sides, "csr") if positional else sum(sides[1:], sides[0])


def weigh(counts: Sparse, weight: Weight) -> Sparse:
    """Each count as a weight. One below 0, of a pair that is rarer than chance, is dropped.

    relative-frequency   p(w, c) / p(w)
    t-test               (p(w, c) - p(w) p(c)) / sqrt(p(w) p(c))
    pmi                  log(p(w, c) / (p(w) p(c)))
    """
    weighted = counts.astype(np.float64)
    if weight == "pmi":
        weighted = mutual_information(weighted)
        return _positive(weighted, weighted.data * np.log(2))
    weighted.data /= weighted.data.sum()
    joint = weighted.data
    word = np.repeat(weighted.sum(axis=1), np.diff(weighted.indptr))
    if weight == "relative-frequency":
        return _positive(weighted, joint / word)
    chance = word * weighted.sum(axis=0)[weighted.indices]
    return _positive(weighted, (joint - chance) / np.sqrt(chance))


def _positive(weighted: Sparse, values: np.ndarray) -> Sparse:
    # Rounding must not decide whether a pair at chance is kept: Lin's measure would jump.
    weighted.data = np.where(values > 1e-12, values, 0).astype(np.float32)
    weighted.eliminate_zeros()
    return weighted
