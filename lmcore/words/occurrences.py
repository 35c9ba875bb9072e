"""How often each word occurs in each document."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from lmcore.base.sparse import Sparse
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import BOS, EOS


def document_counts(corpus: Corpus, block: int | None = None) -> Sparse:
    """A row for each document and a column for each id. `<s>` and `</s>` are not counted.

    With `block`, each document is cut into equal blocks of about that many words.
    """
    is_word = (corpus.tokens != BOS) & (corpus.tokens != EOS)
    words = corpus.tokens[is_word]
    starts = corpus.documents - np.searchsorted(np.flatnonzero(~is_word), corpus.documents)
    if block:
        lengths = np.diff(starts)
        pieces = np.maximum(np.rint(lengths / block), 1).astype(np.int64)
        document = np.repeat(np.arange(len(pieces)), pieces)
        rank = np.arange(len(document)) - (np.cumsum(pieces) - pieces)[document]
        starts = starts[document] + rank * lengths[document] // pieces[document]
        starts = np.append(starts, len(words))
    shape = len(starts) - 1, len(corpus.vocabulary)
    counts = scipy.sparse.csr_array((np.ones(len(words), np.int32), words, starts), shape)
    counts.sum_duplicates()
    return counts


@dataclass(frozen=True)
class Occurrences:
    """A histogram for every word: `documents[i]` documents hold `words[i]` exactly `x[i]` times.

    Rows are sorted by word and then by x. Each word's first row is x = 0.
    """

    words: np.ndarray
    x: np.ndarray
    documents: np.ndarray
    lengths: np.ndarray
    """Of each document, in words."""

    @classmethod
    def of(cls, counts: "Sparse | np.ndarray") -> Self:
        """From a matrix with a row for each document and a column for each word."""
        counts = scipy.sparse.csr_array(counts)
        size, present = counts.shape[1], counts.data > 0
        words, x = counts.indices[present].astype(np.int64), counts.data[present].astype(np.int64)
        span = int(x.max(initial=0)) + 1
        keys, documents = np.unique(
            np.append(np.arange(size) * span, words * span + x), return_counts=True
        )
        documents[keys % span == 0] = counts.shape[0] - np.bincount(words, minlength=size)
        return cls(keys // span, keys % span, documents, counts.sum(axis=1))

    def __len__(self) -> int:
        """The number of words."""
        return len(self.starts)

    @cached_property
    def starts(self) -> np.ndarray:
        """Each word's first row."""
        return np.flatnonzero(self.x == 0)

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each word, the sum over the documents of a value that is given for each row."""
        return np.add.reduceat(values * self.documents, self.starts, axis=-1)

    @cached_property
    def frequency(self) -> np.ndarray:
        """F: each word's occurrences in the collection."""
        return self.total(self.x)

    @cached_property
    def document_frequency(self) -> np.ndarray:
        """D: the documents that hold each word."""
        return len(self.lengths) - self.documents[self.starts]

    @property
    def mean(self) -> np.ndarray:
        """F/N: each word's occurrences per document."""
        return self.frequency / len(self.lengths)

    def histogram(self, word: int) -> np.ndarray:
        """How many documents hold one word 0, 1, 2... times."""
        rows = self.words == word
        return np.bincount(self.x[rows], self.documents[rows]).astype(np.int64)

    def select(self, keep: np.ndarray) -> "Occurrences":
        """The words where `keep` is true, numbered from 0."""
        rows = keep[self.words]
        words = (np.cumsum(keep) - 1)[self.words[rows]]
        return Occurrences(words, self.x[rows], self.documents[rows], self.lengths)

    def distinct(self) -> tuple["Occurrences", np.ndarray]:
        """One word for each distinct histogram, and which of those each word is like.

        Most words are rare, and rare words have few histograms between them.
        """
        pairs = self.x * (len(self.lengths) + 1) + self.documents
        pair = np.unique(pairs, return_inverse=True)[1]
        # A sum of random 64-bit numbers, one for each row, tells histograms apart.
        random = np.random.default_rng(0).integers(2**64, size=len(pair), dtype=np.uint64)
        signatures = np.add.reduceat(random[pair], self.starts)
        _, first, like = np.unique(signatures, return_index=True, return_inverse=True)
        keep = np.zeros(len(self), bool)
        keep[first] = True
        return self.select(keep), (np.cumsum(keep) - 1)[first][like]
