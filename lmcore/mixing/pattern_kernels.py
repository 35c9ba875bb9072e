"""The compiled side of `Patterns`: one call answers for all the patterns that share a table.

Searches that do not wait for each other go to `extend` together, so that their cache misses overlap
even for one history. With n histories, row r of `nodes` is nodes[r n : (r + 1) n].
"""

from typing import NamedTuple

import numpy as np

from lmcore.base.calls import in_place
from lmcore.base.kernels import kernel, prefetch
from lmcore.mixing.context_table import SHIFT, TableArrays, add_shares, draw_target
from lmcore.mixing.groups import share_out
from lmcore.model import PAD
from lmcore.ngrams.trie import NONE, extend

WORDS = -1
"""In place of a grouping: the words themselves."""
PARENT, HISTORY, BACK, FIRST, STOP = range(5)
COLUMN, CONTEXT, TARGET, SHORTER = range(4)
_AHEAD = 24  # how many histories early a node's numbers start to load


class Layout(NamedTuple):
    contexts: np.ndarray
    """For each row of `nodes`: its parent's row (for a root, its node), the grouping and the row of
    the window that give its last label, and the range of `firsts` that its tree has."""
    lengths: np.ndarray
    """The contexts of n labels are the rows lengths[n]:lengths[n + 1]."""
    distributions: np.ndarray
    """For each: the part's column, its row of `nodes`, the grouping of its targets, and the row
    here of the same pattern's next shorter context, or NONE."""
    rounds: np.ndarray
    """Those with k shorter ones in their pattern are the rows rounds[k]:rounds[k + 1]."""
    longest: np.ndarray
    """For each pattern, the row of its last distribution, and how many it has."""


@in_place
@kernel
def find_nodes(
    firsts: np.ndarray,
    listed: np.ndarray,
    children: np.ndarray,
    contexts: np.ndarray,
    lengths: np.ndarray,
    group_of: np.ndarray,
    window: np.ndarray,
    labels: np.ndarray,
    nodes: np.ndarray,
) -> None:
    """Fill `nodes` with each context of each history. `labels` is room of the same size."""
    size = window.shape[1]
    for length in range(len(lengths) - 1):
        for row in range(lengths[length], lengths[length + 1]):
            parent, grouping = contexts[row, PARENT], contexts[row, HISTORY]
            back, first, stop = contexts[row, BACK], contexts[row, FIRST], contexts[row, STOP]
            for i in range(size):
                label, at = window[back, i], row * size + i
                if grouping != WORDS and label != PAD:
                    label = group_of[grouping, label]
                if length > 1:
                    nodes[at], labels[at] = nodes[parent * size + i], label + SHIFT
                elif length:
                    nodes[at] = firsts[first + label] if 0 <= label < stop - first else NONE
                else:
                    nodes[at] = parent
        if length > 1:
            low, high = lengths[length] * size, lengths[length + 1] * size
            extend(listed, children, nodes[low:high], labels[low:high])


@in_place
@kernel
def find_entries(
    listed: np.ndarray,
    starts: np.ndarray,
    distributions: np.ndarray,
    rounds: np.ndarray,
    group_of: np.ndarray,
    nodes: np.ndarray,
    words: np.ndarray,
    targets: np.ndarray,
    entries: np.ndarray,
) -> None:
    """Fill `entries` with each word's entry in each distribution, or NONE. `targets` is room."""
    size = len(words)
    for k in range(len(rounds) - 1):
        for row in range(rounds[k], rounds[k + 1]):
            context, grouping = distributions[row, CONTEXT], distributions[row, TARGET]
            shorter = distributions[row, SHORTER]
            for i in range(size):
                # A target that a context lacks is in none of its children. This sets all the bits.
                lacking = entries[shorter * size + i] >> 63 if k else 0
                entries[row * size + i] = nodes[context * size + i] | lacking
                word = words[i]
                targets[row * size + i] = word if grouping == WORDS else group_of[grouping, word]
        low, high = rounds[k] * size, rounds[k + 1] * size
        extend(listed, starts, entries[low:high], targets[low:high])


@in_place
@kernel
def shares(
    scales: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    distributions: np.ndarray,
    within: np.ndarray,
    nodes: np.ndarray,
    entries: np.ndarray,
    words: np.ndarray,
    found: np.ndarray,
) -> None:
    """The probability of each entry, times the word's share of its group."""
    size = len(words)
    for row in range(len(distributions)):
        column, context = distributions[row, COLUMN], distributions[row, CONTEXT]
        grouping = distributions[row, TARGET]
        for i in range(size):  # with no branch to guess wrong
            node, entry, share = nodes[context * size + i], entries[row * size + i], 0.0
            prefetch(scales, nodes[min(context * size + i + _AHEAD, len(nodes) - 1)])
            prefetch(codes, entries[min(row * size + i + _AHEAD, len(entries) - 1)])
            if len(codes):
                share = scales[max(node, 0)] * values[codes[max(entry, 0)]]
            if grouping != WORDS:
                share *= within[grouping, words[i]]
            found[i, column] = share * (entry != NONE)


@in_place
@kernel
def gate_inputs(
    numbers: tuple[np.ndarray, ...],
    distributions: np.ndarray,
    longest: np.ndarray,
    nodes: np.ndarray,
    support: np.ndarray,
    features: np.ndarray,
) -> None:
    """A pattern's features are log(1 + count) of each of its contexts, then log(left) of each."""
    count_codes, left_codes, lefts, log_counts, log_lefts = numbers
    size = len(support)
    for pattern in range(len(longest)):
        last, width = longest[pattern, 0], longest[pattern, 1]
        first = distributions[last, COLUMN] + 1 - width
        for i in range(size):
            row, reaching = last, np.float32(1)  # the mass that longer contexts have left
            for k in range(width - 1, -1, -1):
                at = distributions[row, CONTEXT] * size + i
                node, later = nodes[at], nodes[min(at + _AHEAD, len(nodes) - 1)]
                prefetch(left_codes, later)
                prefetch(count_codes, later)
                node, seen = max(node, 0), np.float32(node >= 0)
                left = left_codes[node]
                kept = seen * (np.float32(1) - lefts[left])
                support[i, first + k] = reaching * kept
                reaching -= reaching * kept
                features[i, 2 * first + k] = seen * log_counts[count_codes[node]]
                features[i, 2 * first + width + k] = seen * log_lefts[left]
                row = distributions[row, SHORTER]


@in_place
@kernel
def add_distributions(
    table: TableArrays,
    by_target: np.ndarray,
    group_of: np.ndarray,
    within: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    rows: np.ndarray,
) -> None:
    """History by history, so that a row stays in the processor's cache.

    `by_target` is `distributions` in order of grouping. `sums` has a 0 for each group of any.
    """
    size = len(rows)
    for i in range(size):
        for row in range(len(by_target)):
            grouping, weight = by_target[row, TARGET], weights[i, by_target[row, COLUMN]]
            node = nodes[by_target[row, CONTEXT] * size + i]
            add_shares(table, node, weight, rows[i] if grouping == WORDS else sums)
            ends = row + 1 == len(by_target) or by_target[row + 1, TARGET] != grouping
            if ends and grouping != WORDS:
                share_out(sums, group_of[grouping], within[grouping], rows[i])
                for group in range(len(sums)):
                    sums[group] = 0


@in_place
@kernel
def draw(table: TableArrays, nodes: np.ndarray, uniforms: np.ndarray, drawn: np.ndarray) -> None:
    """A word or a group after each context."""
    for i in range(len(nodes)):
        drawn[i] = draw_target(table, nodes[i], uniforms[i])
