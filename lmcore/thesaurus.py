"""Which words of a vocabulary are alike."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from lmcore.base.kernels import unchecked_kernel
from lmcore.base.progress import progress
from lmcore.base.sparse import Sparse, ranks
from lmcore.base.threads import blocks, parallel_map
from lmcore.storage.stored import Stored
from lmcore.text.vocabulary import SPECIAL, Vocabulary


@dataclass(frozen=True)
class Coverage:
    """The shares of a text that have a neighbour, leaving out `<unk>`, `<s>` and `</s>`."""

    types: float
    tokens: float
    covered: int
    """Distinct words of the text that have a neighbour."""
    words: int
    """Distinct words of the text."""

    def __str__(self) -> str:
        return (
            f"{self.covered:,} of {self.words:,} words "
            f"({self.types:.1%} of types, {self.tokens:.1%} of tokens)"
        )


@dataclass(eq=False, repr=False)
class Thesaurus(Stored, kind="thesaurus"):
    """For each word, the words that are like it. `from_pairs` and `from_arrays` build one.

    Attributes:
        vocabulary: The words.
        weights: A square scipy CSR matrix. Row a holds the similarity of each neighbour of the
            word with id a. Similarities are above 0, and the diagonal is empty.
    """

    vocabulary: Vocabulary
    weights: Sparse

    def __post_init__(self) -> None:
        super().__post_init__()
        size, weights = len(self.vocabulary), scipy.sparse.csr_array(self.weights, dtype=np.float64)
        if weights.shape != (size, size):
            raise ValueError(f"a thesaurus of {size} words has {size} rows and {size} columns")
        if not (np.isfinite(weights.data) & (weights.data >= 0)).all():
            raise ValueError("the similarities of a thesaurus are finite and not negative")
        if weights.diagonal().any():
            raise ValueError("a word is not its own neighbour: the diagonal must be empty")
        if not (weights.has_canonical_format and weights.data.all()):
            weights = weights.copy()
            weights.sum_duplicates()
            weights.eliminate_zeros()
        self.weights = weights

    @classmethod
    def from_pairs(cls, vocabulary: Vocabulary, pairs: Iterable[tuple[str, str, float]]) -> Self:
        """From (word, neighbour, similarity), leaving out words that the vocabulary lacks.

        A pair goes one way: give both for a symmetric relation.
        """
        index = vocabulary.index
        known = [(index[a], index[b], score) for a, b, score in pairs if a in index and b in index]
        return cls.from_arrays(vocabulary, *np.array(known, np.float64).reshape(-1, 3).T)

    @classmethod
    def from_arrays(
        cls, vocabulary: Vocabulary, words: ArrayLike, neighbours: ArrayLike, scores: ArrayLike
    ) -> Self:
        """From ids and similarities, in arrays that broadcast together.

        A repeated pair keeps its highest score. A word paired with itself, and a score that is
        not above 0, are left out.
        """
        size = len(vocabulary)
        rows, columns, values = np.broadcast_arrays(
            np.asarray(words, np.int64), np.asarray(neighbours, np.int64), np.asarray(scores, float)
        )
        keep = (rows != columns) & ~(values <= 0)  # NaN stays, to be refused
        rows, columns, values = rows[keep], columns[keep], values[keep]
        if ((rows < 0) | (rows >= size) | (columns < 0) | (columns >= size)).any():
            raise ValueError(f"the ids of this vocabulary go from 0 to {size - 1}")
        keys = rows * size + columns
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        highest, order = np.maximum.reduceat(values[order], firsts), order[firsts]
        pairs = rows[order].astype(np.int32), columns[order].astype(np.int32)
        return cls(vocabulary, scipy.sparse.csr_array((highest, pairs), shape=(size, size)))

    @classmethod
    def from_lists(cls, vocabulary: Vocabulary, words: np.ndarray, lists: list[Sparse]) -> Self:
        """From blocks of rows, which together hold one row for each of the distinct ids `words`.

        On a large vocabulary this takes far less memory than `from_arrays`. It empties `lists`.
        """
        size = len(vocabulary)
        rows = np.full(size, len(words))
        rows[words] = np.arange(len(words))
        stacked = scipy.sparse.vstack([*lists, scipy.sparse.csr_array((1, size))], "csr")
        lists.clear()
        return cls(vocabulary, stacked[rows])

    @classmethod
    def from_scores(
        cls,
        vocabulary: Vocabulary,
        words: np.ndarray,
        candidates: np.ndarray,
        scores: Callable[[slice], np.ndarray],
        length: int,
    ) -> "Thesaurus":
        """For each of the ids `words`, its `length` best `candidates`, searched on threads.

        `scores(span)` gives a row for each of `words[span]`, and a column for each candidate.
        """
        kept = min(length + 1, len(candidates))  # one may be the word itself

        def search(span: slice) -> Sparse:
            table = scores(span)
            best, values = np.zeros((len(table), kept), np.int64), np.zeros((len(table), kept))
            _highest(np.ascontiguousarray(table), best, values)
            ids = candidates[best].astype(np.int32)
            keep = (values > 0) & (ids != words[span, None])
            starts = np.append(0, np.cumsum(keep.sum(axis=1))).astype(np.int32)
            advance(len(table))
            arrays, shape = (values[keep], ids[keep], starts), (len(table), len(vocabulary))
            return scipy.sparse.csr_array(arrays, shape).sorted_indices()

        with progress("Searching for similar words", len(words)) as advance:
            lists = parallel_map(
                search, blocks(len(words), 1 + (1 << 21) // max(len(candidates), 1))
            )
        return cls.from_lists(vocabulary, words, lists).top(length)

    @property
    def sizes(self) -> np.ndarray:
        """How many neighbours each id has."""
        return np.diff(self.weights.indptr)

    def heads(self) -> dict[str, int]:
        """The words that have neighbours, with their ids."""
        return {self.vocabulary[number]: number for number in np.flatnonzero(self.sizes).tolist()}

    def neighbours(self, word: str) -> list[tuple[str, float]]:
        """A word's neighbours and their similarities, nearest first. An unknown word has none."""
        if (row := self.vocabulary.index.get(word)) is None:
            return []
        span = slice(*self.weights.indptr[row : row + 2])
        ids, scores = self.weights.indices[span], self.weights.data[span]
        order = np.argsort(-scores, kind="stable")
        return [(self.vocabulary[ids[i]], float(scores[i])) for i in order]

    def ranks(self) -> np.ndarray:
        """The place of each of `weights.data` in its row, from 0. The lower id wins a tie."""
        return ranks(self.weights)

    def top(self, k: int) -> "Thesaurus":
        """Each word's k nearest neighbours. The lower id, the more frequent word, wins a tie."""
        if self.sizes.max() <= k:
            return self
        old, keep = self.weights, self.ranks() < k
        starts = np.append(0, np.cumsum(np.minimum(self.sizes, k))).astype(old.indptr.dtype)
        arrays = old.data[keep], old.indices[keep], starts
        return Thesaurus(self.vocabulary, type(old)(arrays, shape=old.shape))

    def coverage(self, frequencies: np.ndarray) -> Coverage:
        """How much of a text has neighbours, given its `corpus.frequencies`."""
        counts = frequencies[len(SPECIAL) :]
        reached = counts[self.sizes[len(SPECIAL) :] > 0]
        covered, words = int(np.count_nonzero(reached)), int(np.count_nonzero(counts))
        tokens = float(reached.sum() / max(counts.sum(), 1))
        return Coverage(covered / max(words, 1), tokens, covered, words)

    def __repr__(self) -> str:
        return f"<Thesaurus with neighbours for {np.count_nonzero(self.sizes):,} words>"


@unchecked_kernel
def _highest(table: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    """Each row's highest scores above 0, in falling order. The earlier column wins a tie."""
    last = values.shape[1] - 1
    for row in range(len(table) if last >= 0 else 0):
        scores, best, at, lowest = table[row], values[row], columns[row], 0.0
        for column in range(len(scores)):
            if scores[column] > lowest:
                place = last
                while place and best[place - 1] < scores[column]:
                    best[place], at[place] = best[place - 1], at[place - 1]
                    place -= 1
                best[place], at[place] = scores[column], column
                lowest = best[last]
