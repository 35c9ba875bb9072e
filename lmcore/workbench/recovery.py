"""Dagan's data-recovery test: delete some pairs, and tell them from pairs that never occurred."""

import math
from dataclasses import dataclass

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.sparse import Sparse
from lmcore.base.threads import blocks
from lmcore.components.source import SimilaritySource
from lmcore.components.training import Training
from lmcore.similarity.pairs import lookup, mutual_information, pair_counts, pairs_at
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import SPECIAL

NEIGHBOURS = 6  # similar words for each word, as in the paper
MIN_PAIR_COUNT = 5  # of a deleted pair
MIN_PAIRS = 4


@dataclass(frozen=True)
class Discrimination:
    accuracy: float
    """Each half of the pairs is judged with the threshold that is best on the other half."""
    auc: float
    """The chance that a deleted pair scores above one that never occurred."""


@dataclass(frozen=True)
class Recovery:
    similarity: Discrimination
    frequency: Discrimination
    pairs: int
    """The number of deleted pairs, which is also the number of pairs that never occurred."""
    least: int
    most: int
    """The words of the pairs occur from `least` to `most` times."""


def recover(
    data: Training,
    source: SimilaritySource,
    pairs: int = 150,
    window: int = 3,
    least: int | None = None,
) -> Recovery:
    """Run the test. The source sees only the sentences that hold none of the deleted pairs.

    A pair (u, w) scores c(u) c(w) 2^I, where I is the mean mutual information of similar pairs.
    The frequency baseline scores c(u) c(w).
    """
    # With the square root, two such words meet by chance equally often in a text of any size.
    least = least or max(MIN_PAIR_COUNT, round(math.sqrt(data.corpus.word_count) / 6))
    deleted, absent = draw_pairs(data, pairs, window, least, 5 * least)
    rest = data.with_text(without_pairs(data.corpus, deleted, window))
    if not rest.corpus.word_count:
        raise InputError("every sentence holds a deleted pair. Use fewer --pairs, or --sentences.")
    information = mutual_information(pair_counts(rest, window))
    similar = rest.thesaurus(source, NEIGHBOURS).weights.astype(bool)
    firsts, seconds = np.concatenate([deleted, absent]).T
    by_chance = rest.corpus.frequencies[firsts] * rest.corpus.frequencies[seconds].astype(float)
    estimated = by_chance * np.exp2(mean_information(information, similar, firsts, seconds))
    results = (discrimination(*scores.reshape(2, -1)) for scores in (estimated, by_chance))
    return Recovery(next(results), next(results), len(deleted), least, 5 * least)


def mean_information(
    information: Sparse, similar: Sparse, firsts: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    """For each pair (u, w), the mean non-zero I(u', w) and I(u, w'), over neighbours u' and w'."""
    sums, terms = (
        (similar[firsts] * table.T.tocsr()[seconds] + table[firsts] * similar[seconds]).sum(axis=1)
        for table in (information, information.sign())
    )
    return sums / np.maximum(terms, 1)


def draw_pairs(
    data: Training, pairs: int, window: int, least: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of mid-frequency words that are seen often enough, and as many that are never seen."""
    random, frequencies = np.random.default_rng(data.seed), data.corpus.frequencies
    words = np.flatnonzero((frequencies >= least) & (frequencies <= most))
    words = words[words >= len(SPECIAL)]
    counts = pair_counts(data, window)
    among = counts[words][:, words].tocoo()
    often = (among.data >= MIN_PAIR_COUNT) & (among.row != among.col)
    seen = random.permutation(words[np.column_stack([among.row, among.col])[often]])
    drawn = random.choice(words, (200 * min(pairs, len(seen)), 2))
    drawn = random.permutation(np.unique(drawn, axis=0))
    unseen = drawn[(lookup(counts)(*drawn.T) == 0) & (drawn[:, 0] != drawn[:, 1])]
    if (pairs := min(pairs, len(seen), len(unseen))) < MIN_PAIRS:
        raise InputError(
            f"the text is too small for this test: among its {len(words):,} words that occur "
            f"{least:,} to {most:,} times, too few pairs are seen {MIN_PAIR_COUNT} times, or "
            "too few never. Use more text, or another --least."
        )
    return seen[:pairs], unseen[:pairs]


def without_pairs(corpus: Corpus, pairs: np.ndarray, window: int) -> Corpus:
    """The sentences that hold none of the pairs."""
    size, tokens = np.int64(len(corpus.vocabulary)), corpus.tokens
    keep = np.ones(len(corpus.sentences) - 1, bool)
    ends = np.isin(np.arange(size), pairs[:, 1])
    for distance in range(1, window + 1):
        for span in blocks(len(tokens), 1 << 22):
            at = pairs_at(corpus, distance, span)
            at = at[ends[tokens[at]]]
            at = at[np.isin(tokens[at - distance] * size + tokens[at], pairs @ [size, 1])]
            keep[np.searchsorted(corpus.sentences, at, "right") - 1] = False
    return corpus.select(keep)


def discrimination(deleted: np.ndarray, absent: np.ndarray) -> Discrimination:
    def right(half: slice, thresholds: np.ndarray) -> np.ndarray:
        """How many pairs are told rightly, if those that reach a threshold count as deleted."""
        missed = np.searchsorted(np.sort(deleted[half]), thresholds)
        return len(deleted[half]) - missed + np.searchsorted(np.sort(absent[half]), thresholds)

    halves, correct = (slice(0, None, 2), slice(1, None, 2)), 0
    for tuning, judged in (halves, halves[::-1]):
        values = np.unique([deleted[tuning], absent[tuning]])
        thresholds = np.append((values[1:] + values[:-1]) / 2, np.inf)
        correct += right(judged, thresholds)[right(tuning, thresholds).argmax()]
    below = [np.searchsorted(np.sort(absent), deleted, side) for side in ("left", "right")]
    return Discrimination(float(correct / (2 * len(deleted))), float(np.mean(below) / len(absent)))
