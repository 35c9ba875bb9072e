"""The similarity of Dagan, Marcus and Markovitch (1993), searched through strong neighbours.

A context is a word with its side: before or after. With I the mutual information,

    sim(a, b) = sum of min(I(a, x), I(b, x)) / sum of max(I(a, x), I(b, x)), over contexts x,

and the sum of the maxima is total(a) + total(b) - the sum of the minima.
"""

import numpy as np
import scipy
from pydantic import Field

from lmcore import InputError, SimilaritySource, Thesaurus, Training, hookimpl
from lmcore.toolkit import (
    SPECIAL,
    RankedSource,
    Sparse,
    blocks,
    lookup,
    mutual_information,
    pair_counts,
    parallel_map,
    progress,
    ranks,
    row_ids,
    unchecked_kernel,
    with_values,
)

MOST_EXHAUSTIVE = 100_000  # words
_STRIDE = 16


class StrongNeighbours(RankedSource):
    """Words with like mutual information with their contexts (Dagan, Marcus and Markovitch)."""

    name = "strong-neighbours"

    window: int = Field(1, ge=1, le=10)
    """How far apart the two words of a pair may be."""
    strong: int = Field(500, ge=1)
    """Strong neighbours of each word: its contexts with the highest I log(1 + count)."""
    effort: int = Field(20_000, ge=1, le=10**9)
    """About how many words are met through a word's strong neighbours; an eighth through one."""
    exhaustive: bool = False
    """Compare every pair of words instead, which takes time quadratic in the vocabulary."""

    def tables(self, data: Training) -> tuple[np.ndarray, np.ndarray, Sparse, Sparse]:
        """The words that have contexts, and for each its total I, its contexts, its strong ones."""
        counts = pair_counts(data, self.window)
        information = mutual_information(counts)
        seen = lookup(counts)(row_ids(information), information.indices)
        strength = with_values(information, information.data * np.log1p(seen))
        contexts, strength = (
            scipy.sparse.hstack([m, m.T.tocsr()], "csr") for m in (information, strength)
        )

        # sim(a, b) <= total(a) / total(b): in this order, a word's likely neighbours are near it.
        totals = contexts.sum(axis=1)
        words = np.argsort(-totals[len(SPECIAL) :], kind="stable") + len(SPECIAL)
        words = words[totals[words] > 0].astype(np.int32)
        contexts, totals = contexts[words], totals[words]
        strong = contexts.copy()
        if not self.exhaustive:
            strong.data[ranks(strength[words]) >= self.strong] = 0
            strong.eliminate_zeros()
        return words, totals, contexts, strong

    def search(self, data: Training, length: int) -> Thesaurus:
        size = len(data.vocabulary)
        if self.exhaustive and size > MOST_EXHAUSTIVE:
            raise InputError(
                f"exhaustive = true takes at most {MOST_EXHAUSTIVE:,} words, and the vocabulary "
                f"has {size:,}. Leave it out, or raise min_count."
            )
        words, totals, contexts, strong = self.tables(data)
        arrays = *_arrays(contexts), *_arrays(strong), *_arrays(strong.T.tocsr())
        effort = 8 * strong.nnz if self.exhaustive else self.effort
        tried = min(2 * length, len(words))

        def search_block(span: slice) -> Sparse:
            found = np.zeros((span.stop - span.start, tried), np.int32)
            scores = np.zeros(found.shape)
            _search(*arrays, totals, effort, span.start, found, scores)
            best = np.lexsort((words[found], -scores))[:, :length]
            found, scores = np.take_along_axis(found, best, 1), np.take_along_axis(scores, best, 1)
            starts = np.append(0, np.cumsum(np.count_nonzero(scores, axis=1))).astype(np.int32)
            advance(len(found))
            kept = scores[scores > 0], words[found[scores > 0]], starts
            return scipy.sparse.csr_array(kept, shape=(len(found), size)).sorted_indices()

        with progress("Searching for similar words", len(words)) as advance:
            lists = parallel_map(search_block, blocks(len(words), 1024))
        return Thesaurus.from_lists(data.vocabulary, words, lists)


def _arrays(matrix: Sparse) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data


@unchecked_kernel
def _search(
    starts: np.ndarray,
    contexts: np.ndarray,
    values: np.ndarray,
    strong_starts: np.ndarray,
    strong_contexts: np.ndarray,
    strong_values: np.ndarray,
    holder_starts: np.ndarray,
    holders: np.ndarray,
    holder_values: np.ndarray,
    totals: np.ndarray,
    effort: int,
    first: int,
    found: np.ndarray,
    scores: np.ndarray,
) -> None:
    """For each word from `first` on, find the candidates that share most through strong
    neighbours, and their exact similarities. A context's holders have it as a strong neighbour."""
    # The hot loops have unsigned indices, which numba need not wrap around: twice as fast.
    shared = np.zeros(len(totals))
    met = np.zeros(len(totals) + 1, np.uint32)
    own = np.zeros(len(holder_starts))
    for row in range(len(found)):
        a = first + row
        # Each strong neighbour leads to at most `width` of its holders: the ones nearest to a.
        width = max(effort // 8, 8)
        while width > 8:
            spent = 0
            for i in range(strong_starts[a], strong_starts[a + 1]):
                x = strong_contexts[i]
                spent += min(holder_starts[x + 1] - holder_starts[x], width)
            if spent <= effort:
                break
            width = width * 3 // 4
        count = 0
        for i in range(strong_starts[a], strong_starts[a + 1]):
            start, stop = holder_starts[strong_contexts[i]], holder_starts[strong_contexts[i] + 1]
            low, high = start, stop
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if holders[middle] <= a else (low, middle)
            start = max(start, min(low - width // 2, stop - width))
            value = strong_values[i]
            for j in range(np.uint64(start), np.uint64(min(start + width, stop))):
                b = holders[j]
                before = shared[b]
                met[np.uint64(count)] = b
                count += before == 0
                shared[b] = before + min(value, holder_values[j])

        best, bound = found[row], scores[row]  # a heap, with its worst candidate first
        shared[a], total = 0, totals[a]
        # Scores tend to rise along `met`. Taken in turn, each would enter the heap.
        for offset in range(_STRIDE):
            for i in range(offset, count, _STRIDE):
                b = met[np.uint64(i)]
                score = shared[b] / (total + totals[b] - shared[b])
                shared[b] = 0
                if score <= bound[0]:
                    continue
                at, child = 0, 1
                while child < len(best):
                    child += child + 1 < len(best) and bound[child + 1] < bound[child]
                    if bound[child] >= score:
                        break
                    best[at], bound[at] = best[child], bound[child]
                    at, child = child, 2 * child + 1
                best[at], bound[at] = b, score

        for i in range(starts[a], starts[a + 1]):
            own[contexts[i]] = values[i]
        for at in range(len(best)):
            if bound[at] > 0:
                minima = 0.0
                for j in range(np.uint64(starts[best[at]]), np.uint64(starts[best[at] + 1])):
                    minima += min(own[contexts[j]], values[j])
                bound[at] = minima / (totals[a] + totals[best[at]] - minima)
        for i in range(starts[a], starts[a + 1]):
            own[contexts[i]] = 0


@hookimpl
def lmcore_similarity_sources() -> list[type[SimilaritySource]]:
    return [StrongNeighbours]
