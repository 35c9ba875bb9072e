"""The memory for new words: those of the document that the vocabulary lacks.

With S the spelt distribution without a memory, U its share for unknown words, and Q_k the speller
and then each cache of new words:

    known:    sum_k a_k S(w | h)
    unknown:  sum_k (a_k U(h) + b_k) Q_k(w | h)

A gate gives the a_k and b_k, which together sum to 1. It does not see U, which would take a second
pass of the whole model at every known word.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lmcore import Counts, Histories, Model
from lmcore.toolkit import (
    BOS,
    EOS,
    UNK,
    Evidence,
    Gate,
    Part,
    Recalled,
    WordMemory,
    kernel,
    require,
    unknown_log10,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SOURCES = ("spelling", "recent", "whole memory", "after the last word", "used again")
CACHES = len(SOURCES) - 1
FEATURES = 11
LATEST = 16  # unknown words, which show how the document is going now
RARE_COUNT = 2  # the words seen this often at most stand in for new ones
PRIOR_TOKENS = 10
ADDED_SUPPORT = 0.02  # each b_k starts small, since most words are known


def last_word_features(counts: Counts) -> np.ndarray:
    """For each word, the logs of its count and of the share of rare words among its followers."""
    seen = counts.unigrams
    rare = (seen <= RARE_COUNT).astype(np.float64)
    rare[UNK] = 1
    usual = (seen @ rare + 1) / (seen.sum() + 1)
    share = (counts.bigrams() @ rare + PRIOR_TOKENS * usual) / (seen + PRIOR_TOKENS)
    return np.log(np.column_stack([seen + 1, share])).astype(np.float32)


class Held(NamedTuple):
    """The unknown words that some histories hold, in the order of the text."""

    places: np.ndarray
    words: np.ndarray
    """Their ids in the original text. A literal `<unk>` is counted, but never recalled."""
    before: np.ndarray
    """The word before each, as `_key` gives it."""
    earlier: np.ndarray
    """The entry before each with the same spelling, or -1."""
    spans: np.ndarray
    """For each history: its position, its last word, the first entry that it holds, the first
    whose word before it holds too, and the end of its entries."""


def read(histories: Histories, reach: int, last_words: np.ndarray) -> tuple[Held, Evidence]:
    """What the histories hold, and the gate's inputs. The probabilities are left unfilled."""
    text, positions = histories.text, np.asarray(histories.positions, np.int64)
    starts = histories.document_starts().astype(np.int64)
    tokens, original = text.tokens, (text.original or text).tokens
    held = Held(*_find(tokens, original, positions, starts, reach))
    found = Evidence.empty(len(positions), 2 * len(SOURCES), FEATURES)
    lengths = np.minimum(positions - starts, reach)
    _describe(*held, lengths, last_words, found.support, found.features)
    return held, found


@dataclass(eq=False, repr=False)
class NewWords(WordMemory, kind="new-words"):
    """Caches of the unknown words in the last `reach` tokens, and the gate that weighs them."""

    reach: int
    last_words: np.ndarray
    """From `last_word_features`."""
    gate: Gate

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.last_words, np.float32, None, 2)
        require(self.gate.output_bias, np.float32, 2 * len(SOURCES))
        if self.reach < 1:
            raise ValueError("a memory holds at least one token")

    def _shares(
        self, histories: Histories, unknown: np.ndarray
    ) -> tuple[Held, np.ndarray, np.ndarray]:
        """What is held, the sum of the a_k, and each a_k U + b_k."""
        held, found = read(histories, self.reach, self.last_words)
        weights = self.gate.weights(found.features, found.support)
        scaled, added = weights[:, : len(SOURCES)], weights[:, len(SOURCES) :]
        return held, scaled.sum(axis=1), scaled * unknown[:, None] + added

    def recall(
        self, histories: Histories, unknown: np.ndarray, words: np.ndarray
    ) -> Recalled[np.ndarray]:
        held, known, shares = self._shares(histories, unknown)
        cached = np.einsum("ij,ij->i", shares[:, 1:], _probabilities(*held, words))
        return Recalled(known, shares[:, 0], cached)

    def recall_all(self, histories: Histories, unknown: np.ndarray) -> "Recalled[csr_array]":
        from scipy.sparse import csr_array

        held, known, shares = self._shares(histories, unknown)
        text = histories.text.original or histories.text
        cached = csr_array(_rows(*held, shares), shape=(len(known), len(text.vocabulary)))
        return Recalled(known, shares[:, 0], cached)


@dataclass(eq=False, repr=False)
class Columns(Part):
    """What the gate is fitted on: each column's probability of the token that the text has next.

    Only the ratios within a row matter. So a known word has 1 in place of S(w | h), and an unknown
    one is divided by its highest Q_k, since a spelling's probability may be too small for a float.
    """

    base: Model
    reach: int
    last_words: np.ndarray

    names = (*SOURCES, *(f"{name}, added" for name in SOURCES))
    reads = "document"

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        held, found = read(histories, self.reach, self.last_words)
        found.probabilities[:] = np.repeat([1, 0], len(SOURCES))
        if len(rows := np.flatnonzero(words == UNK)):
            text, new = histories.text, histories[rows]
            ids = (text.original or text).tokens[new.positions]
            with np.errstate(divide="ignore"):
                plain = np.log10(self.base.probabilities(new, words[rows]))
                cached = np.log10(_probabilities(*held._replace(spans=held.spans[rows]), ids))
            share, spelling = unknown_log10(new, plain)
            sources = np.column_stack([spelling, cached])
            sources = 10 ** (sources - sources.max(axis=1, keepdims=True))
            found.probabilities[rows] = np.hstack([10 ** share[:, None] * sources, sources])
        return found


@kernel
def _key(tokens: np.ndarray, original: np.ndarray, place: int) -> int:
    """A known word's id, or a negative number that tells the unknown words apart."""
    return tokens[place] if tokens[place] != UNK else -1 - original[place]


@kernel
def _find(
    tokens: np.ndarray, original: np.ndarray, positions: np.ndarray, starts: np.ndarray, reach: int
) -> tuple[np.ndarray, ...]:
    """The fields of `Held`. The text is read once for all the histories."""
    firsts = np.maximum(starts, positions - reach)
    low, high = (firsts.min(), positions.max()) if len(positions) else (0, 0)
    places, count = np.empty(high - low + 1, np.int64), 0
    for place in range(low, high):
        places[count] = place
        count += tokens[place] == UNK
    places, words, before = places[:count], np.empty(count, np.int32), np.empty(count, np.int32)
    for j, place in enumerate(places):
        words[j], before[j] = original[place], _key(tokens, original, max(place - 1, 0))
    spans = np.empty((len(positions), 5), np.int64)
    for i, position in enumerate(positions):
        spans[i, 0] = position
        spans[i, 1] = _key(tokens, original, position - 1) if position > firsts[i] else EOS
        spans[i, 2] = np.searchsorted(places, firsts[i])
        spans[i, 4] = np.searchsorted(places, position)
        spans[i, 3] = min(np.searchsorted(places, firsts[i] + 1), spans[i, 4])
    return places, words, before, _earlier(words), spans


@kernel
def _earlier(words: np.ndarray) -> np.ndarray:
    """For each entry, the one before it with the same spelling, or -1."""
    size = 1 << int(np.log2(len(words) + 1) + 2)
    latest, earlier = np.full(size, -1, np.int32), np.full(len(words), -1, np.int32)
    for j, word in enumerate(words):
        if word != UNK:
            slot = (word * 2654435761 >> 8) & (size - 1)
            while latest[slot] >= 0 and words[latest[slot]] != word:
                slot = (slot + 1) & (size - 1)
            earlier[j], latest[slot] = latest[slot], j
    return earlier


@kernel
def _describe(
    places: np.ndarray,
    words: np.ndarray,
    before: np.ndarray,
    earlier: np.ndarray,
    spans: np.ndarray,
    lengths: np.ndarray,
    last_words: np.ndarray,
    support: np.ndarray,
    features: np.ndarray,
) -> None:
    """Fill the support, and the features: how many unknown words there are, how dense they are
    and how often they recurred, overall and lately, and what the last word says of the next."""
    for i in range(len(spans)):
        position, last, first, second, end = spans[i]
        spelt = recurred = followed = lately = 0
        own, back = words[first:end], earlier[first:end]
        for j in range(len(own)):
            spelt += own[j] != UNK
            recurred += back[j] >= first
        own, back = words[second:end], before[second:end]
        for j in range(len(own)):
            followed += (back[j] == last) & (own[j] != UNK)
        latest = max(first, end - LATEST)
        for j in range(latest, end):
            lately += earlier[j] >= first
        stretch = position - places[latest] if end - first >= LATEST else lengths[i]

        row = features[i]
        row[0] = np.log1p(end - first)
        row[1] = np.log((end - first + 1) / (lengths[i] + 20))
        row[2] = np.log((end - latest + 1) / (stretch + 20))
        row[3] = np.log((recurred + 0.5) / (end - first + 4))
        row[4] = np.log((lately + 0.5) / (end - latest + 4))
        row[5] = np.log1p(position - places[end - 1] if end > first else lengths[i])
        row[6] = np.log1p(followed)
        row[7], row[8] = last < 0, last == BOS
        row[9], row[10] = last_words[max(last, UNK), 0], last_words[max(last, UNK), 1]
        for k, present in enumerate((True, spelt > 0, spelt > 0, followed > 0, recurred > 0)):
            support[i, k], support[i, CACHES + 1 + k] = present, present * ADDED_SUPPORT


@kernel
def _weigh(
    places: np.ndarray, words: np.ndarray, before: np.ndarray, earlier: np.ndarray, span: np.ndarray
) -> np.ndarray:
    """A row for each entry of one history, with its share of each cache."""
    position, last, first, second, end = span
    weights = np.zeros((end - first, CACHES))
    totals = np.full(CACHES, 1e-300)  # an empty cache has shares of 0
    for j in range(first, end):
        if words[j] != UNK:
            distance = position - places[j]
            recent, whole = 1 / (distance + 50) ** 2, 1 / (distance + 1000)
            follows, again = j >= second and before[j] == last, earlier[j] >= first
            for k, weight in enumerate((recent, whole, whole * follows, whole * again)):
                weights[j - first, k] = weight
                totals[k] += weight
    for k in range(CACHES):
        weights[:, k] *= 1 / totals[k]
    return weights


@kernel
def _probabilities(
    places: np.ndarray,
    words: np.ndarray,
    before: np.ndarray,
    earlier: np.ndarray,
    spans: np.ndarray,
    asked: np.ndarray,
) -> np.ndarray:
    """Each cache's probability of the word asked[i] after history i."""
    found = np.zeros((len(spans), CACHES))
    for i in range(len(spans)):
        own = words[spans[i, 2] : spans[i, 4]]
        if asked[i] != UNK and asked[i] in own:
            weights = _weigh(places, words, before, earlier, spans[i])
            for j in range(len(own)):
                if own[j] == asked[i]:
                    found[i] += weights[j]
    return found


@kernel
def _rows(
    places: np.ndarray,
    words: np.ndarray,
    before: np.ndarray,
    earlier: np.ndarray,
    spans: np.ndarray,
    shares: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The caches, mixed by `shares`, as the arrays of a CSR matrix with each word once in a row."""
    room = (spans[:, 4] - spans[:, 2]).sum()
    values, columns = np.zeros(room), np.empty(room, np.int32)
    cells, edges, used = np.empty(len(words), np.int64), np.zeros(len(spans) + 1, np.int32), 0
    for i in range(len(spans)):
        first, weights = spans[i, 2], _weigh(places, words, before, earlier, spans[i])
        for j in range(first, spans[i, 4]):
            if words[j] == UNK:
                continue
            if earlier[j] >= first:
                cells[j] = cells[earlier[j]]
            else:
                cells[j], columns[used] = used, words[j]
                used += 1
            for k in range(CACHES):
                values[cells[j]] += shares[i, 1 + k] * weights[j - first, k]
        edges[i + 1] = used
    return values[:used], columns[:used], edges
