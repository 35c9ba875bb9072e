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
    Call,
    CompiledPart,
    ContextTable,
    Evidence,
    Sparse,
    Step,
    add_shares,
    draw_target,
    fill_shares,
    in_place,
    kernel,
    run_calls,
)

from .neighbours import (
    MOST_FOLLOWERS,
    SUPPORT,
    Lists,
    closeness,
    contexts_of,
    draw_entry,
    lists_of,
    longest_list,
)

_FREQUENCY_POWER = 0.6
_SELF = 0.02  # of the mean closeness: a word that is nobody's neighbour keeps its probability


@dataclass(eq=False, repr=False)
class SimilarTargets(CompiledPart, kind="similar-targets"):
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

    @cached_property
    def _longest(self) -> int:
        return longest_list(self.spread)

    def _contexts(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        window = histories.by_distance(self.length)
        contexts, rare, finding = contexts_of(self.table, self.most_followers, window)
        run_calls([finding])
        return contexts, rare

    def calls(self, window: np.ndarray, words: np.ndarray, found: Evidence) -> list[Call]:
        *contexts, finding = contexts_of(self.table, self.most_followers, window[: self.length])
        most = len(words) * self._longest
        room = np.empty((4, most), np.int64), np.empty(most, np.int32), np.empty(most)
        arguments = *contexts, words, *room, found.probabilities, found.support
        return [finding, (_evidence, self.table.arrays, self._by_target, *arguments)]

    def gate_inputs(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        contexts, rare = self._contexts(histories)
        support = np.ascontiguousarray(((contexts != NONE) & rare).T) * np.float32(SUPPORT)
        return support, np.empty((len(histories), 0), np.float32)

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        contexts, weights = self._contexts(histories)[0], np.array(weights, float, order="C")
        followers = np.zeros(len(self.vocabulary))
        _add(self.table.arrays, self._by_source, contexts, weights, followers, rows)

    def draw(
        self, histories: Histories, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        nodes = self._contexts(histories)[0][columns, np.arange(len(columns))]
        return _draw(self.table.arrays, self._by_source, nodes, random.random((len(nodes), 2)))

    def reasons(self, history: Histories, word: int, column: int, weight: float) -> list[Step]:
        near = self.spread[[word]]
        nodes = np.repeat(self._contexts(history)[0][column], near.nnz)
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


@in_place
@kernel
def _evidence(
    table: Any,
    by_target: Lists,
    contexts: np.ndarray,
    rare: np.ndarray,
    words: np.ndarray,
    room: np.ndarray,
    targets: np.ndarray,
    found: np.ndarray,
    probabilities: np.ndarray,
    support: np.ndarray,
) -> None:
    bounds, sources, shares = by_target
    owners, entries, nodes, count = room[0], room[1], room[2], 0
    for i in range(len(words)):
        for entry in range(bounds[words[i]], bounds[words[i] + 1]):
            owners[count], entries[count] = i, entry
            count += 1
    for depth in range(len(contexts)):
        for i in range(len(words)):
            probabilities[i, depth] = 0
            support[i, depth] = SUPPORT * (contexts[depth, i] != NONE and rare[depth, i])
        for j in range(count):
            nodes[j] = contexts[depth, owners[j]] if support[owners[j], depth] else NONE
            targets[j] = sources[entries[j]]
        fill_shares(table, nodes[:count], targets, room[3], found)
        kept = 0
        for j in range(count):
            # A word that never followed this context never followed a longer one.
            if found[j] or (nodes[j] == NONE and contexts[depth, owners[j]] != NONE):
                probabilities[owners[j], depth] += shares[entries[j]] * found[j]
                owners[kept], entries[kept] = owners[j], entries[j]
                kept += 1
        count = kept


@in_place
@kernel
def _add(
    table: Any,
    by_source: Lists,
    contexts: np.ndarray,
    weights: np.ndarray,
    followers: np.ndarray,
    rows: np.ndarray,
) -> None:
    """`followers` has a 0 for each word."""
    for i in range(len(rows)):
        for depth in range(len(contexts)):
            add_shares(table, contexts[depth, i], weights[i, depth], followers)
        for depth in range(len(contexts)):  # every word in `followers` is among these entries
            node = contexts[depth, i]
            if weights[i, depth] and node != NONE:
                sources = table.targets[table.starts[node] : table.starts[node + 1]]
                _pass_on(followers, sources, by_source, rows[i])


@in_place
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
