"""The words that the base has seen after the history, all equally likely.

Most long contexts occur once. The counted parts leave those out to save room, since the base's
table holds them already. This part lets the gate decide how far to believe them.
"""

from dataclasses import dataclass

import numpy as np

from lmcore import Histories
from lmcore.toolkit import NONE, BackoffModel, Evidence, Part, kernel

SHORTEST, LONGEST = 2, 4
MOST_FOLLOWERS = 2
"""A context with more distinct followers is frequent enough for the counted parts."""
_SUPPORT = 0.2


@dataclass(eq=False, repr=False)
class Followers(Part, kind="followers"):
    base: BackoffModel

    title = "what alone followed these words"

    def __post_init__(self) -> None:
        self.order = min(self.base.order, LONGEST + 1)
        self.names = ["word " * n + "→ word" for n in range(SHORTEST, self.order)]

    def _contexts(self, histories: Histories) -> np.ndarray:
        return self.base.context_nodes(histories)[SHORTEST - 1 : self.order - 1]

    def _lists(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """For each history and distribution, the base's first entry and its number of entries."""
        return _lists(self.base.trie.children, self._contexts(histories))

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        trie, words = self.base.trie, np.array(words, np.int32)
        found = _evidence(trie.words, trie.children, self._contexts(histories), words)
        return Evidence(*found, np.empty((len(words), 0), np.float32))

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


@kernel
def _lists(children: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts, sizes = np.zeros((2, contexts.shape[1], len(contexts)), np.int64)
    for k in range(len(contexts)):
        for i in range(contexts.shape[1]):
            if contexts[k, i] != NONE:
                starts[i, k] = children[contexts[k, i]]
                size = children[contexts[k, i] + 1] - starts[i, k]
                sizes[i, k] = size if size <= MOST_FOLLOWERS else 0
    return starts, sizes


@kernel
def _evidence(
    listed: np.ndarray, children: np.ndarray, contexts: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    starts, sizes = _lists(children, contexts)
    probabilities, support = np.zeros(sizes.shape), np.zeros(sizes.shape, np.float32)
    for i in range(len(words)):
        for k in range(sizes.shape[1]):
            for entry in range(starts[i, k], starts[i, k] + sizes[i, k]):
                probabilities[i, k] += (listed[entry] == words[i]) / sizes[i, k]
                support[i, k] = _SUPPORT
    return probabilities, support
