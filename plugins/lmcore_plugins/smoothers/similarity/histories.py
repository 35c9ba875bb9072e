"""Similar histories: what followed when a neighbour stood in place of a word of the history.

P(w|h) = sum over h' of a(h') P(w|h'), with a(h') in proportion to similarity^4 count(h')^0.3
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from lmcore import Histories, Thesaurus, Vocabulary
from lmcore.toolkit import (
    BOS,
    NONE,
    PAD,
    ContextTable,
    Evidence,
    Part,
    Sparse,
    Step,
    add_shares,
    draw_target,
    find_contexts,
    find_shares,
    kernel,
)

from .neighbours import (
    MOST_FOLLOWERS,
    SHARPNESS,
    SUPPORT,
    TREE,
    Lists,
    are_rare,
    closeness,
    contexts_of,
    draw_entry,
    lists_of,
)

_COUNT_POWER = 0.3


@dataclass(eq=False, repr=False)
class SimilarHistories(Part, kind="similar-histories"):
    vocabulary: Vocabulary
    neighbours: Sparse
    """A row for each word: how near its neighbours are."""
    table: ContextTable
    """The words after the last word, after the last two, and so on."""
    length: int
    """The longest context that a word is replaced in."""
    most_followers: int = 2**32
    """It says nothing after a context that has more distinct followers than this."""

    title = "similar histories"

    def __post_init__(self) -> None:
        if self.neighbours.shape != (len(self.vocabulary),) * 2 or not 1 <= self.length <= 8:
            raise ValueError("the neighbours or the length of the contexts are out of range")
        self.order = self.length + 1
        # For each distribution: how far back the replaced word is, and the context's length.
        self._shapes = [(b, n) for b in range(1, self.order) for n in range(b, self.order)]
        self.names = [
            " ".join("similar" if b == back else "word" for b in range(n, 0, -1)) + " → word"
            for back, n in self._shapes
        ]

    @classmethod
    def of(cls, thesaurus: Thesaurus, table: ContextTable, length: int) -> Self:
        return cls(thesaurus.vocabulary, closeness(thesaurus), table, length, MOST_FOLLOWERS)

    @cached_property
    def _arrays(self) -> tuple[Any, Lists, np.ndarray, np.ndarray, int]:
        powers = self.table.count_values**_COUNT_POWER
        return (
            self.table.arrays,
            lists_of(self.neighbours),
            self.table.count_codes,
            powers,
            self.most_followers,
        )

    def _matches(self, histories: Histories) -> tuple[np.ndarray, ...]:
        return _matches(*self._arrays, histories.by_distance(self.length))

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        window, words = histories.by_distance(self.length), np.array(words, np.int32)
        return Evidence(*_evidence(*self._arrays, window, words))

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        starts, nodes, shares, _, _ = self._matches(histories)
        _add(self.table.arrays, starts, nodes, shares, np.array(weights, float, order="C"), rows)

    def draw(
        self, histories: Histories, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        starts, nodes, shares, _, _ = self._matches(histories)
        lists = columns.astype(np.int64) * len(columns) + np.arange(len(columns))
        return _draw(
            self.table.arrays, starts, nodes, shares, lists, random.random((len(lists), 2))
        )

    def reasons(self, history: Histories, word: int, column: int, weight: float) -> list[Step]:
        (starts, *found), (back, length) = self._matches(history), self._shapes[column]
        nodes, shares, neighbours = (
            array[slice(*starts[column : column + 2])] for array in found[:3]
        )
        probabilities = self.table.probabilities(nodes, np.full(len(nodes), word))
        amounts = weight * shares * probabilities
        context, steps = history.by_distance(length)[::-1, 0].copy(), []
        for i in np.argsort(-amounts, kind="stable")[: np.count_nonzero(amounts)]:
            context[-back] = neighbours[i]
            spelt = " ".join(self.vocabulary[number] for number in context)
            count = self.table.count(nodes[i])
            seen = f"count {'about ' * (count > 63)}{count:,}"
            steps.append(
                Step(f"after '{spelt}' ({seen}) it has {probabilities[i]:.3g}", float(amounts[i]))
            )
        return steps


@kernel
def _matches(
    table: Any,
    lists: Lists,
    count_codes: np.ndarray,
    powers: np.ndarray,
    most_followers: int,
    window: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The similar contexts that the text has, for each distribution d and each of n histories i.

    Those of (d, i) are starts[d n + i]:starts[d n + i + 1]. For each it gives the node, a(h') and
    the neighbour. It also gives the features: their summed weight, number and mean similarity.
    """
    bounds, near, closeness = lists
    length, size = window.shape
    shapes, room = length * (length + 1) // 2, 0
    for back in range(length):
        for i in range(size):
            word = max(window[back, i], 0)
            room += (length - back) * (bounds[word + 1] - bounds[word])
    starts, nodes = np.zeros(shapes * size + 1, np.int64), np.empty(room, np.int64)
    shares, neighbours = np.empty(room), np.empty(room, np.int32)
    features = np.zeros((size, 3 * shapes), np.float32)
    # The candidates of one distribution: their history, their entry in `lists`, and their node.
    owners, entries, found = np.empty((3, room), np.int64)
    labels = np.empty(room, np.int32)
    own = contexts_of(table, window)
    rare = are_rare(table, own, most_followers)
    shape = used = 0
    for back in range(length):
        count = 0
        for i in range(size):
            word = window[back, i]
            nearer = own[back - 1, i] if back else 0  # the words after the one that is replaced
            if rare[length - 1, i] and nearer != NONE and word != PAD and word != BOS:
                for entry in range(bounds[word], bounds[word + 1]):
                    owners[count], entries[count], found[count] = i, entry, nearer
                    count += 1
        for depth in range(back, length):
            for j in range(count):
                labels[j] = near[entries[j]] if depth == back else window[depth, owners[j]]
            find_contexts(table, TREE, depth, found[:count], labels[:count])
            kept = j = 0
            for i in range(size):
                first, total, nearness = used, 0.0, 0.0
                while j < count and owners[j] == i:
                    if found[j] != NONE:
                        owners[kept], entries[kept], found[kept] = i, entries[j], found[j]
                        kept += 1
                    if found[j] != NONE and rare[depth, i]:
                        nodes[used], neighbours[used] = found[j], near[entries[j]]
                        shares[used] = closeness[entries[j]] * powers[count_codes[found[j]]]
                        total, nearness = total + shares[used], nearness + closeness[entries[j]]
                        used += 1
                    j += 1
                starts[shape * size + i + 1] = used
                if used > first:
                    for match in range(first, used):
                        shares[match] /= total
                    features[i, 3 * shape] = math.log1p(total)
                    features[i, 3 * shape + 1] = math.log(1.0 + used - first)
                    features[i, 3 * shape + 2] = (nearness / (used - first)) ** (1 / SHARPNESS)
            count, shape = kept, shape + 1
    return starts, nodes[:used], shares[:used], neighbours[:used], features


@kernel
def _evidence(
    table: Any,
    lists: Lists,
    count_codes: np.ndarray,
    powers: np.ndarray,
    most_followers: int,
    window: np.ndarray,
    words: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts, nodes, shares, targets, features = _matches(
        table, lists, count_codes, powers, most_followers, window
    )
    size, shapes = len(words), features.shape[1] // 3
    for shape in range(shapes):
        for i in range(size):
            for match in range(starts[shape * size + i], starts[shape * size + i + 1]):
                targets[match] = words[i]
    found = find_shares(table, nodes, targets)
    probabilities, support = np.zeros((size, shapes)), np.zeros((size, shapes), np.float32)
    for shape in range(shapes):
        for i in range(size):
            for match in range(starts[shape * size + i], starts[shape * size + i + 1]):
                probabilities[i, shape] += shares[match] * found[match]
                support[i, shape] = SUPPORT
    return probabilities, support, features


@kernel
def _add(
    table: Any,
    starts: np.ndarray,
    nodes: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
) -> None:
    size = len(rows)
    for i in range(size):
        for shape in range(weights.shape[1]):
            for match in range(starts[shape * size + i], starts[shape * size + i + 1]):
                add_shares(table, nodes[match], weights[i, shape] * shares[match], rows[i])


@kernel
def _draw(
    table: Any,
    starts: np.ndarray,
    nodes: np.ndarray,
    shares: np.ndarray,
    lists: np.ndarray,
    uniforms: np.ndarray,
) -> np.ndarray:
    """Draw one similar context, and then a word after it."""
    drawn = np.empty(len(lists), np.int32)
    for i in range(len(lists)):
        match = draw_entry(shares, starts[lists[i]], starts[lists[i] + 1], uniforms[i, 0])
        drawn[i] = draw_target(table, nodes[match], uniforms[i, 1])
    return drawn
