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
    Call,
    CompiledPart,
    ContextTable,
    Evidence,
    Sparse,
    Step,
    add_shares,
    draw_target,
    fill_shares,
    find_contexts,
    in_place,
    kernel,
    run_calls,
)

from .neighbours import (
    MOST_FOLLOWERS,
    SHARPNESS,
    SUPPORT,
    TREE,
    Lists,
    closeness,
    contexts_of,
    draw_entry,
    lists_of,
    longest_list,
)

_COUNT_POWER = 0.3


@dataclass(eq=False, repr=False)
class SimilarHistories(CompiledPart, kind="similar-histories"):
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
        self.feature_count = 3 * len(self.names)

    @classmethod
    def of(cls, thesaurus: Thesaurus, table: ContextTable, length: int) -> Self:
        return cls(thesaurus.vocabulary, closeness(thesaurus), table, length, MOST_FOLLOWERS)

    @cached_property
    def _arrays(self) -> tuple[Any, Lists, np.ndarray, np.ndarray]:
        powers = self.table.count_values**_COUNT_POWER
        return self.table.arrays, lists_of(self.neighbours), self.table.count_codes, powers

    @cached_property
    def _longest(self) -> int:
        return longest_list(self.neighbours)

    def _matching(
        self, window: np.ndarray, features: np.ndarray
    ) -> tuple[tuple[np.ndarray, ...], list[Call]]:
        """The arrays of `_matches`, and the calls that fill them and the features."""
        window, shapes, most = window[: self.length], len(self.names), len(features) * self._longest
        own, rare, finding = contexts_of(self.table, self.most_followers, window)
        starts = np.zeros(shapes * len(features) + 1, np.int64)
        found = starts, *(np.empty(shapes * most, kind) for kind in (np.int64, float, np.int32))
        room = np.empty((3, most), np.int64), np.empty(most, np.int32)
        matching = _matches, *self._arrays, window, own, rare, *room, *found, features
        return found, [finding, matching]

    def _matches(self, histories: Histories) -> tuple[np.ndarray, ...]:
        features = np.empty((len(histories), self.feature_count), np.float32)
        found, calls = self._matching(histories.by_distance(self.length), features)
        run_calls(calls)
        return *found, features

    def calls(self, window: np.ndarray, words: np.ndarray, found: Evidence) -> list[Call]:
        matches, calls = self._matching(window, found.features)
        room = np.empty_like(matches[1]), np.empty_like(matches[2])
        outputs = found.probabilities, found.support
        return [*calls, (_evidence, self.table.arrays, *matches, words, *room, *outputs)]

    def gate_inputs(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        starts, *_, features = self._matches(histories)
        sizes = np.diff(starts).reshape(len(self.names), len(histories)).T
        return np.ascontiguousarray(sizes > 0) * np.float32(SUPPORT), features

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


@in_place
@kernel
def _matches(
    table: Any,
    lists: Lists,
    count_codes: np.ndarray,
    powers: np.ndarray,
    window: np.ndarray,
    own: np.ndarray,
    rare: np.ndarray,
    room: np.ndarray,
    labels: np.ndarray,
    starts: np.ndarray,
    nodes: np.ndarray,
    shares: np.ndarray,
    neighbours: np.ndarray,
    features: np.ndarray,
) -> None:
    """The similar contexts that the text has, for each distribution d and each of n histories i.

    Those of (d, i) are starts[d n + i]:starts[d n + i + 1]. For each it gives the node, a(h') and
    the neighbour. It also gives the features: their summed weight, number and mean similarity.
    """
    bounds, near, closeness = lists
    length, size = window.shape
    # The candidates of one distribution: their history, their entry in `lists`, and their node.
    owners, entries, found = room[0], room[1], room[2]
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
                for match in range(first, used):
                    shares[match] /= total
                weight = number = similarity = 0.0
                if used > first:
                    weight, number = math.log1p(total), math.log(1.0 + used - first)
                    similarity = (nearness / (used - first)) ** (1 / SHARPNESS)
                features[i, 3 * shape], features[i, 3 * shape + 1] = weight, number
                features[i, 3 * shape + 2] = similarity
            count, shape = kept, shape + 1


@in_place
@kernel
def _evidence(
    table: Any,
    starts: np.ndarray,
    nodes: np.ndarray,
    shares: np.ndarray,
    targets: np.ndarray,
    words: np.ndarray,
    entries: np.ndarray,
    found: np.ndarray,
    probabilities: np.ndarray,
    support: np.ndarray,
) -> None:
    """From the arrays of `_matches`. The neighbours are overwritten, as `targets`."""
    size, shapes = probabilities.shape
    for shape in range(shapes):
        for i in range(size):
            for match in range(starts[shape * size + i], starts[shape * size + i + 1]):
                targets[match] = words[i]
    fill_shares(table, nodes[: starts[-1]], targets, entries, found)
    for shape in range(shapes):
        for i in range(size):
            first, stop, probability = starts[shape * size + i], starts[shape * size + i + 1], 0.0
            for match in range(first, stop):
                probability += shares[match] * found[match]
            probabilities[i, shape], support[i, shape] = probability, SUPPORT * (stop > first)


@in_place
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
