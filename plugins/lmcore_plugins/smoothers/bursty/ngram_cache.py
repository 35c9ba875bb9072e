"""A cache of n-grams: what came next when the document last had the words that it has now."""

from dataclasses import dataclass

import numpy as np

from lmcore import Histories
from lmcore.toolkit import BOS, Evidence, Part, Step, kernel, unchecked_kernel

from .word_cache import queries

MOST_MEMORY = 2**20
MOST_MATCHES = 256
"""Only this many of a word's latest occurrences are looked at, which bounds the work per token."""
HALF_WEIGHT = 50
"""A match this many tokens back counts half as much as one just seen."""
_LONGEST = 8
_FEW_HISTORIES = 4  # in one document; for more, linking its tokens is quicker than searching them
_RUN = 64  # tokens that are compared at once


@dataclass(eq=False, repr=False)
class NGramCache(Part, kind="ngram-cache"):
    """Distribution k is over the words that followed the same k + 1 words, after a gap or not."""

    memory: int
    """How many tokens back a match may start."""
    longest: int
    """The most words that are matched."""
    gap: int = 0
    """The words between those matched and the one predicted, which may be anything."""

    uses_document = True

    def __post_init__(self) -> None:
        limits = (self.memory, 1, MOST_MEMORY), (self.longest, 1, _LONGEST), (self.gap, 0, _LONGEST)
        if not all(type(value) is int and low <= value <= high for value, low, high in limits):
            raise ValueError("an n-gram cache's sizes are out of range")
        self.reach = self.memory
        kind = "skipping " * bool(self.gap)
        self.names = [f"document's {kind}{n + 2 + self.gap}-grams" for n in range(self.longest)]

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        found, totals, matches, agreeing = self._match(histories, words, *np.empty((2, 0, 0)))
        support = totals > 0
        divisor = np.where(support, totals, 1)
        features = np.hstack([np.log(totals + 1e-3), np.log1p(matches), agreeing / divisor])
        return Evidence(found / divisor, support, features)

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        words = np.zeros(len(histories), np.int32)
        totals = self._match(histories, words, *np.empty((2, 0, 0)))[1]
        self._match(histories, words, weights / np.where(totals > 0, totals, 1), rows)

    def _match(
        self, histories: Histories, words: np.ndarray, scales: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        results = np.zeros((4, len(histories), self.longest))
        latest = np.zeros(len(histories.text.vocabulary), np.int64)
        links = np.empty(1 << self.memory.bit_length(), np.int64)
        sizes = self.memory, self.gap
        _match(*queries(histories, words), *sizes, latest, links, results, scales, rows)
        return results

    def reasons(self, history: Histories, word: int, column: int, weight: float) -> list[Step]:
        matches = self._match(history, np.array([word]), *np.empty((2, 0, 0)))[2, 0, column]
        end = int(history.positions[0]) - self.gap
        context = [history.text.vocabulary[i] for i in history.text.tokens[end - column - 1 : end]]
        return [Step(f"'{' '.join(context + ['_'] * self.gap)}' × {matches:.0f} in memory")]


@kernel
def _match(
    tokens: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    words: np.ndarray,
    memory: int,
    gap: int,
    latest: np.ndarray,
    links: np.ndarray,
    results: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Walk back through the occurrences of each history's last word.

    They are found by links kept in a ring, or by a search if the document has few histories.

    The results, for each length matched: the weight of the word asked for, the weight of all
    matches, their number, and the weight of those that agree with the latest one.
    """
    ring, longest = len(links) - 1, results.shape[2]
    newest = np.empty(longest, np.int64)
    linked, places = 0, np.empty(MOST_MATCHES, np.int64)
    for rank, i in enumerate(order):
        end = positions[i]
        oldest, last = max(starts[i], end - memory), end - 1 - gap
        if last < oldest:
            continue
        ahead = rank + _FEW_HISTORIES
        if linked > oldest or (ahead < len(order) and starts[order[ahead]] == starts[i]):
            for j in range(max(linked, oldest), end):
                links[j & ring], latest[tokens[j]] = latest[tokens[j]] - 1, j + 1
            linked, count, j = end, 0, links[last & ring]
            while j >= oldest and count < MOST_MATCHES:
                places[count], count, j = j, count + 1, links[j & ring]
        else:
            count = _search(tokens[oldest:last], tokens[last], oldest, places)
        for j in places[:count]:
            word, weight = tokens[j + 1 + gap], HALF_WEIGHT / (HALF_WEIGHT + last - j)
            if word == BOS:
                continue
            for k in range(longest):
                if j - k < oldest or tokens[j - k] != tokens[last - k]:
                    break
                if not results[2, i, k]:
                    newest[k] = word
                results[0, i, k] += weight * (word == words[i])
                results[1, i, k] += weight
                results[2, i, k] += 1
                results[3, i, k] += weight * (word == newest[k])
                if len(rows):
                    rows[i, word] += scales[i, k] * weight


@unchecked_kernel
def _search(tokens: np.ndarray, word: int, first: int, places: np.ndarray) -> int:
    """Fill `places` with where the word is, the latest first, from `first` on. Gives how many."""
    count = 0
    for stop in range(len(tokens), 0, -_RUN):
        start, present = max(stop - _RUN, 0), False
        run = tokens[start:stop]
        for j in range(len(run)):
            present |= run[j] == word
        for j in range(len(run) * present - 1, -1, -1):
            if run[j] == word:
                if count == len(places):
                    return count
                places[count], count = first + start + j, count + 1
    return count
