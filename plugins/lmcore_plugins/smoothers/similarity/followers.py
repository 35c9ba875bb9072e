"""The words that the base has seen after the history, all equally likely.

Most long contexts occur once. The counted parts leave those out to save room, since the base's
table holds them already. This part lets the gate decide how far to believe them.
"""

from dataclasses import dataclass

import numpy as np

from lmcore import Histories
from lmcore.toolkit import (
    NONE,
    BackoffModel,
    Call,
    CompiledPart,
    Evidence,
    in_place,
    kernel,
    run_calls,
)

SHORTEST, LONGEST = 2, 4
MOST_FOLLOWERS = 2
"""A context with more distinct followers is frequent enough for the counted parts."""
_SUPPORT = 0.2


@dataclass(eq=False, repr=False)
class Followers(CompiledPart, kind="followers"):
    base: BackoffModel

    title = "what alone followed these words"

    def __post_init__(self) -> None:
        self.order = min(self.base.order, LONGEST + 1)
        self.names = ["word " * n + "→ word" for n in range(SHORTEST, self.order)]

    def _listing(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[Call]]:
        """Arrays for `_lists`, and the calls that fill them."""
        trie, size = self.base.trie, window.shape[1]
        contexts = np.empty((self.order - 1, size), np.int64)
        starts, sizes = np.empty((2, size, len(self.names)), np.int64)
        listing = _lists, trie.children, contexts[SHORTEST - 1 :], starts, sizes
        return starts, sizes, [trie.suffix_call(window, contexts), listing]

    def _lists(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """For each history and distribution, the base's first entry and its number of entries."""
        starts, sizes, calls = self._listing(histories.by_distance(self.order))
        run_calls(calls)
        return starts, sizes

    def calls(self, window: np.ndarray, words: np.ndarray, found: Evidence) -> list[Call]:
        starts, sizes, calls = self._listing(window)
        outputs = found.probabilities, found.support
        return [*calls, (_evidence, self.base.trie.words, starts, sizes, words, *outputs)]

    def gate_inputs(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        support = (self._lists(histories)[1] > 0) * np.float32(_SUPPORT)
        return support, np.empty((len(histories), 0), np.float32)

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        starts, sizes = self._lists(histories)
        for place in range(MOST_FOLLOWERS):
            at = np.nonzero(sizes > place)
            np.add.at(
                rows, (at[0], self.base.trie.words[starts[at] + place]), weights[at] / sizes[at]
            )

    def draw(
        self, histories: Histories, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        starts, sizes = (
            array[np.arange(len(columns)), columns] for array in self._lists(histories)
        )
        return self.base.trie.words[starts + random.integers(sizes)]


@in_place
@kernel
def _lists(
    children: np.ndarray, contexts: np.ndarray, starts: np.ndarray, sizes: np.ndarray
) -> None:
    for k in range(len(contexts)):
        for i in range(contexts.shape[1]):
            node, start, size = contexts[k, i], 0, 0
            if node != NONE:
                start = children[node]
                size = children[node + 1] - start
            starts[i, k], sizes[i, k] = start, size if size <= MOST_FOLLOWERS else 0


@in_place
@kernel
def _evidence(
    listed: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    words: np.ndarray,
    probabilities: np.ndarray,
    support: np.ndarray,
) -> None:
    for i in range(len(words)):
        for k in range(sizes.shape[1]):
            start, size, probability = starts[i, k], sizes[i, k], 0.0
            for entry in range(start, start + size):
                probability += (listed[entry] == words[i]) / size
            probabilities[i, k], support[i, k] = probability, _SUPPORT * (size > 0)
