"""A thesaurus's neighbour lists, in the form that this plugin's kernels read."""

from typing import Any

import numpy as np

from lmcore import Thesaurus
from lmcore.toolkit import NONE, Call, ContextTable, Sparse, find_contexts, in_place, kernel

Lists = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Where each word's list starts, the words in the lists, and their weights."""

TREE: Any = np.int64(0)
"""The table of words has one tree. A plain 0 would make numba compile a version for that value."""
MOST_FOLLOWERS = 50
"""After a context with more distinct followers, neighbours add little and are slow."""
SUPPORT = 0.3
"""The weight that neighbours start from, beside the base's 1."""

SHARPNESS = 4


def closeness(thesaurus: Thesaurus) -> Sparse:
    """Similarities on a scale up to 1, sharpened so that the nearest words count most."""
    weights = thesaurus.weights
    sharp = (weights / weights.data.max(initial=1e-300)).power(SHARPNESS).astype(np.float32)
    sharp.data = np.maximum(sharp.data, 1e-9)
    return sharp


def lists_of(matrix: Sparse) -> Lists:
    """The rows of a matrix, in arrays of fixed types, so that each kernel is compiled once."""
    return (
        matrix.indptr.astype(np.int64),
        np.array(matrix.indices, np.int32),
        np.array(matrix.data, np.float32),
    )


@in_place
@kernel
def draw_entry(weights: np.ndarray, start: int, stop: int, uniform: float) -> int:
    """An index from `start` up to `stop`, drawn by weights that sum to 1 there."""
    while start < stop - 1 and uniform >= weights[start]:
        uniform -= weights[start]
        start += 1
    return start


def longest_list(matrix: Sparse) -> int:
    """The most entries that a row has."""
    return int(np.diff(matrix.indptr).max())


def contexts_of(
    table: ContextTable, most_followers: int, window: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Call]:
    """Two arrays and the call that fills them.

    Row k of the first has the context of each history's last k + 1 words. The second says which of
    those are rare: unseen, or with at most `most_followers` distinct words after them.
    """
    nodes, rare = np.empty(window.shape, np.int64), np.empty(window.shape, np.bool_)
    labels = np.empty(window.shape[1], np.int32)
    return nodes, rare, (_contexts, table.arrays, most_followers, window, labels, nodes, rare)


@in_place
@kernel
def _contexts(
    table: Any,
    most_followers: int,
    window: np.ndarray,
    labels: np.ndarray,
    nodes: np.ndarray,
    rare: np.ndarray,
) -> None:
    starts = table.starts
    for depth in range(len(window)):
        for i in range(len(labels)):
            nodes[depth, i], labels[i] = nodes[depth - 1, i] if depth else 0, window[depth, i]
        find_contexts(table, TREE, depth, nodes[depth], labels)
        for i in range(len(labels)):
            node = nodes[depth, i]
            rare[depth, i] = node == NONE or starts[node + 1] - starts[node] <= most_followers
