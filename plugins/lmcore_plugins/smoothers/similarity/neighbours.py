"""A thesaurus's neighbour lists, in the form that this plugin's kernels read."""

from typing import Any

import numpy as np

from lmcore import Thesaurus
from lmcore.toolkit import NONE, Sparse, find_contexts, kernel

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


@kernel
def draw_entry(weights: np.ndarray, start: int, stop: int, uniform: float) -> int:
    """An index from `start` up to `stop`, drawn by weights that sum to 1 there."""
    while start < stop - 1 and uniform >= weights[start]:
        uniform -= weights[start]
        start += 1
    return start


@kernel
def contexts_of(table: Any, window: np.ndarray) -> np.ndarray:
    """Row k has the context of each history's last k + 1 words."""
    nodes = np.zeros(window.shape, np.int64)
    for depth in range(len(window)):
        for i in range(window.shape[1]):
            nodes[depth, i] = nodes[max(depth - 1, 0), i]
        find_contexts(table, TREE, depth, nodes[depth], window[depth].copy())
    return nodes


@kernel
def are_rare(table: Any, contexts: np.ndarray, most_followers: int) -> np.ndarray:
    """Which contexts are unseen, or have at most `most_followers` distinct words after them."""
    starts, rare = table.starts, np.ones(contexts.shape, np.bool_)
    for depth in range(len(contexts)):
        for i in range(contexts.shape[1]):
            node = contexts[depth, i]
            if node != NONE:
                rare[depth, i] = starts[node + 1] - starts[node] <= most_followers
    return rare
