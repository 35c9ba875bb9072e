"""Similar targets: a word seen after the history passes its probability to the words like it.

P(w|h) = sum over v of P(v|h) T(w|v), where T(w|v) is in proportion to how near v is in w's list,
times w's frequency to the power 0.6, and sums to 1 over w.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from lmcore import Histories, Thesaurus, Vocabulary
from lmcore.toolkit import (
    BOS,
    NONE,
    ContextTable,
    Evidence,
    Part,
    Sparse,
    Step,
    add_shares,
    draw_target,
    find_shares,
    kernel,
)

from .neighbours import (
    MOST_FOLLOWERS,
    SUPPORT,
    Lists,
    are_rare,
    closeness,
    contexts_of,
    draw_entry,
    lists_of,
)

_FREQUENCY_POWER = 0.6
_SELF = 0.02  # of the mean closeness: a word that is nobody's neighbour keeps its probability


@dataclass(eq=False, repr=False)
class SimilarTargets(Part, kind="similar-targets"):
    vocabulary: Vocabulary
    spread: Sparse
    """T(w|v), with a row for each w."""
    table: ContextTable
    """The words after the last word, after the last two, and so on."""
    length: int
    """The longest context that is read."""
    most_followers: int = 2**32
    """It says nothing after a context that has more distinct followers than this."""

    title = "similar targets"

    def __post_init__(self) -> None:
        if self.spread.shape != (len(self.vocabulary),) * 2 or not 1 <= self.length <= 8:
            raise ValueError("the neighbours or the length of the contexts are out of range")
        self.order = self.length + 1
        self.names = ["word " * length + "→ similar" for length in range(1, self.order)]

    @classmethod
    def of(
        cls, thesaurus: Thesaurus, table: ContextTable, length: int, frequencies: np.ndarray
    ) -> Self:
        near = closeness(thesaurus)
        to_itself = _SELF * near.data.mean() if near.nnz else 1
        near = near + scipy.sparse.eye_array(len(frequencies)) * to_itself
        prior = (frequencies + 0.5) ** _FREQUENCY_POWER
        prior[BOS] = 0
        spread = scipy.sparse.csr_array(scipy.sparse.diags_array(prior) @ near)
        spread.eliminate_zeros()
        spread.data /= spread.sum(axis=0)[spread.indices]
        return cls(thesaurus.vocabulary, spread.astype(np.float32), table, length, MOST_FOLLOWERS)

    @cached_property
    def _by_target(self) -> Lists:
        return lists_of(self.spread)

    @cached_property
    def _by_source(self) -> Lists:
        return lists_of(self.spread.T.tocsr())

    def _contexts(self, histories: Histories) -> np.ndarray:
        return contexts_of(self.table.arrays, histories.by_distance(self.length))

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        window, words = histories.by_distance(self.length), np.array(words, np.int32)
        found = _evidence(self.table.arrays, self._by_target, self.most_followers, window, words)
        return Evidence(*found, np.empty((len(words), 0), np.float32))

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        weights = np.array(weights, float, order="C")
        _add(self.table.arrays, self._by_source, self._contexts(histories), weights, rows)

    def draw(
        self, histories: Histories, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        nodes = self._contexts(histories)[columns, np.arange(len(columns))]
        return _draw(self.table.arrays, self._by_source, nodes, random.random((len(nodes), 2)))

    def reasons(self, history: Histories, word: int, column: int, weight: float) -> list[Step]:
        near = self.spread[[word]]
        nodes = np.repeat(self._contexts(history)[column], near.nnz)
        found = self.table.probabilities(nodes, near.indices)
        amounts = weight * near.data.astype(np.float64) * found
        return [
            Step(
                f"'{self.vocabulary[near.indices[i]]}' has {found[i]:.3g} "
                f"and passes on {near.data[i]:.2g} of it",
                float(amounts[i]),
            )
            for i in np.argsort(-amounts, kind="stable")[: np.count_nonzero(amounts)]
        ]


@kernel
def _evidence(
    table: Any, by_target: Lists, most: int, window: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    bounds, sources, shares = by_target
    contexts, count = contexts_of(table, window), 0
    rare = are_rare(table, contexts, most)
    for word in words:
        count += bounds[word + 1] - bounds[word]
    owners, entries, nodes = np.empty((3, count), np.int64)
    targets, count = np.empty(count, np.int32), 0
    for i in range(len(words)):
        for entry in range(bounds[words[i]], bounds[words[i] + 1]):
            owners[count], entries[count] = i, entry
            count += 1
    probabilities = np.zeros((len(words), len(window)))
    support = np.zeros((len(words), len(window)), np.float32)
    for depth in range(len(window)):
        for i in range(len(words)):
            support[i, depth] = SUPPORT * (contexts[depth, i] != NONE and rare[depth, i])
        for j in range(count):
            nodes[j] = contexts[depth, owners[j]] if support[owners[j], depth] else NONE
            targets[j] = sources[entries[j]]
        found, kept = find_shares(table, nodes[:count], targets[:count]), 0
        for j in range(count):
            # A word that never followed this context never followed a longer one.
            if found[j] or (nodes[j] == NONE and contexts[depth, owners[j]] != NONE):
                probabilities[owners[j], depth] += shares[entries[j]] * found[j]
                owners[kept], entries[kept] = owners[j], entries[j]
                kept += 1
        count = kept
    return probabilities, support


@kernel
def _add(
    table: Any, by_source: Lists, contexts: np.ndarray, weights: np.ndarray, rows: np.ndarray
) -> None:
    followers = np.zeros(len(by_source[0]) - 1)
    for i in range(len(rows)):
        for depth in range(len(contexts)):
            add_shares(table, contexts[depth, i], weights[i, depth], followers)
        for depth in range(len(contexts)):  # every word in `followers` is among these entries
            node = contexts[depth, i]
            if weights[i, depth] and node != NONE:
                sources = table.targets[table.starts[node] : table.starts[node + 1]]
                _pass_on(followers, sources, by_source, rows[i])


@kernel
def _pass_on(followers: np.ndarray, sources: np.ndarray, by_source: Lists, row: np.ndarray) -> None:
    """Add followers @ T to the row for these sources, and clear them."""
    bounds, words, shares = by_source
    for source in sources:
        amount, followers[source] = followers[source], 0
        for entry in range(bounds[source], bounds[source + 1] if amount else 0):
            row[words[entry]] += amount * shares[entry]


@kernel
def _draw(table: Any, by_source: Lists, nodes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Draw a word that followed the context, and then the word that it passes its share to."""
    bounds, words, shares = by_source
    drawn = np.empty(len(nodes), np.int32)
    for i in range(len(nodes)):
        source = draw_target(table, nodes[i], uniforms[i, 0])
        drawn[i] = words[draw_entry(shares, bounds[source], bounds[source + 1], uniforms[i, 1])]
    return drawn
