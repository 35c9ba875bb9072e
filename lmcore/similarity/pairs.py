"""Sparse tables of word pairs: their counts, their mutual information, and fast look-ups."""

from collections.abc import Callable

import numpy as np
import scipy

from lmcore.base.sparse import Sparse, row_ids
from lmcore.base.threads import blocks
from lmcore.components.training import Training
from lmcore.ngrams.trie import NONE, Trie
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import BOS


def pairs_at(corpus: Corpus, distance: int, span: slice) -> np.ndarray:
    """The positions in `span` whose sentence also holds the token `distance` places before."""
    positions = np.arange(max(span.start, distance), span.stop)
    for back in range(distance):
        positions = positions[corpus.tokens[positions - back] != BOS]
    return positions


def pair_counts(data: Training, window: int = 1) -> Sparse:
    """c(u, w): how often w comes at most `window` words after u in a sentence."""
    counts, tokens = data.counts(2).bigrams(), data.corpus.tokens
    for distance in range(2, window + 1):
        for span in blocks(len(tokens), 1 << 23):
            at = pairs_at(data.corpus, distance, span)
            pairs = tokens[at - distance], tokens[at]
            counts = counts + scipy.sparse.csr_array((np.ones(len(at)), pairs), shape=counts.shape)
    return counts


def mutual_information(counts: Sparse) -> Sparse:
    """I(u, w) = max(0, log2(N c(u, w) / (c(u) c(w)))), with no entry where it is 0."""
    firsts, seconds = counts.sum(axis=1), counts.sum(axis=0)
    information = counts.copy()
    expected = firsts[row_ids(counts)] * seconds[counts.indices]
    information.data = np.maximum(np.log2(counts.data * firsts.sum() / expected), 0)
    information.eliminate_zeros()
    return information


def lookup(matrix: Sparse) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A function from rows and columns to the entries of a square matrix with sorted indices.

    It bisects, where scipy would scan the whole row of a frequent word for each look-up.
    """
    size, values = matrix.shape[0], np.append(matrix.data, 0)
    words = np.append(np.arange(size), matrix.indices).astype(np.int32)
    bounds = np.array([0, size, len(words)], np.int64)
    trie = Trie(words, (matrix.indptr + np.int64(size)).astype(np.uint32), bounds)

    def entries(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        nodes = trie.find(rows, columns)
        return values[np.where(nodes == NONE, -1, nodes - size)]

    return entries
