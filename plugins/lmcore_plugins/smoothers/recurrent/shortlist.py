"""Which row of the network's embeddings stands for each word, and the two levels of its softmax.

    rows:   NO_HISTORY  START  one for each band  RARE  common words | band 1 | band 2 | ...
                               <-------------- the head ----------->

    P(w|h) = P(w's band or row | the head) P(w's row | its band) P(w | its row)

Most words need only the head, which makes this far cheaper than one softmax (Goodman, 2001).
Words that are too rare to learn share the row RARE, so the size of the network has a bound.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from lmcore.toolkit import BOS, Stored, require

NO_HISTORY, START, HEAD = range(3)
"""Two rows that are only read, before a fragment and before a sentence; and the head's first."""
HEAD_ROWS = 1024
LONGEST_BAND = 4096
MOST_WORDS = 60_000
LEAST_COUNT = 3


@dataclass(eq=False, repr=False)
class Shortlist(Stored, kind="recurrent-shortlist"):
    row_of: np.ndarray
    within: np.ndarray
    """P(word | its row), which is 1 for a word with a row of its own."""
    edges: np.ndarray
    """Where the head starts, where each band does, and then the number of rows."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.row_of, np.int32, None)
        require(self.within, np.float64, len(self.row_of))
        require(self.edges, np.int64, None)
        self.spans = [slice(*pair) for pair in pairwise(self.edges.tolist())]
        self.bands = len(self.spans) - 1
        self.rare, self.rows = HEAD + self.bands, int(self.edges[-1])
        own = np.delete(self.row_of, BOS)
        if not (
            self.edges[0] == HEAD
            and (np.diff(self.edges) > 0).all()
            and self.rare == own.min() < self.edges[1]
            and own.max() < self.rows
            and self.row_of[BOS] == START
        ):
            raise ValueError("the words of a network do not fit its rows")

    @classmethod
    def of(cls, counts: np.ndarray) -> Self:
        """From how often each id occurs in the training text."""
        counts = np.where(np.arange(len(counts)) == BOS, 0, counts)
        seen = int((counts > 0).sum())
        # RARE always takes some words that were seen, or it could not be learnt for the others.
        kept = min(int((counts >= LEAST_COUNT).sum()), seen * 19 // 20, MOST_WORDS)
        ends = [min(HEAD_ROWS, kept + 1)]
        while ends[-1] <= kept:  # by Zipf's law, bands that double are about equally likely
            ends.append(min(ends[-1] + min(ends[-1], LONGEST_BAND), kept + 1))
        rare = HEAD + len(ends) - 1
        row_of = np.full(len(counts), rare, np.int32)
        row_of[np.argsort(-counts, kind="stable")[:kept]] += np.arange(1, kept + 1, dtype=np.int32)
        row_of[BOS] = START
        # An unseen word counts as half seen, or less if that would crowd out the rare ones.
        unseen = 0.5 * min(counts[row_of == rare].sum() / max(len(counts) - 1 - seen, 1), 1)
        weights = np.where(counts > 0, counts, unseen)
        within = weights / np.bincount(row_of, weights)[row_of]
        within[BOS] = 0
        return cls(row_of, within, np.array([HEAD, *(rare + end for end in ends)], np.int64))

    def band_of(self, rows: np.ndarray) -> np.ndarray:
        """Bands are numbered from 1. A row of the head gives 0."""
        return self.edges[1:].searchsorted(rows, "right")

    def head_column(self, rows: np.ndarray) -> np.ndarray:
        """The place in the head of each row, or of its band."""
        bands = self.band_of(rows)
        return np.where(bands, bands - 1, rows - HEAD)

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A word of each of these rows."""
        word_of, sharing, totals = self._words
        places = totals.searchsorted(random.random(len(rows)) * totals[-1])
        return np.where(rows == self.rare, sharing[places], word_of[rows])

    @cached_property
    def _words(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's word, the words that share RARE, and the running sum of their shares."""
        word_of = np.zeros(self.rows, np.int32)
        word_of[self.row_of] = np.arange(len(self.row_of))
        sharing = np.flatnonzero(self.row_of == self.rare).astype(np.int32)
        return word_of, sharing, self.within[sharing].cumsum()

    def unigram_logits(self, counts: np.ndarray) -> np.ndarray:
        """The bias with which a network that has learnt nothing gives each word its frequency."""
        totals = np.bincount(self.row_of, counts)
        totals[HEAD : self.rare] = [totals[span].sum() for span in self.spans[1:]]
        logits = np.log(np.maximum(totals, 1))
        for span in self.spans:
            logits[span] -= logits[span].mean()
        return logits
