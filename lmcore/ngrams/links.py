"""Following suffix links between two orders, a window of the lower order at a time.

These are the only steps of estimation that visit an array at random. In memory there is one
window; on disk the links are read once for each.
"""

import numpy as np

from lmcore.base.kernels import prefetch, unchecked_kernel
from lmcore.base.threads import blocks, parallel_map
from lmcore.ngrams.counts import Counts
from lmcore.storage.columns import Column
from lmcore.storage.workspace import Workspace

_AHEAD = 32


def at_suffixes(values: Column, counts: Counts, n: int, workspace: Workspace) -> Column:
    """For each n-gram, its suffix's entry in `values`, which has one for each (n-1)-gram."""
    first = counts.trie.level(n - 1).start
    return gather(values, counts.suffixes, counts.trie.level(n), first, workspace)


def tally(links: Column, above: slice, level: slice, workspace: Workspace) -> Column:
    """How often each node of `level` occurs in `links[above]`."""
    result = workspace.zeros(level.stop - level.start, np.uint32)
    for window in workspace.windows(result):
        held = result[window]
        for span in blocks(above.stop, workspace.block, above.start):
            _tally(held, links[span], level.start + window.start)
        result[window] = held
        del held
    return result


def gather(values: Column, links: Column, level: slice, first: int, workspace: Workspace) -> Column:
    """`values[links[level] - first]`."""
    result = workspace.zeros(level.stop - level.start, values.dtype)

    def gather_window(window: slice) -> None:
        held = values[window]

        def gather_block(span: slice) -> None:
            nodes = links[level.start + span.start : level.start + span.stop]
            found = result[span]
            _gather(held, nodes, first + window.start, found)
            result[span] = found

        parallel_map(gather_block, blocks(len(result), workspace.block), workspace.threads)

    for window in workspace.windows(values):
        gather_window(window)
    return result


@unchecked_kernel
def _tally(tallies: np.ndarray, nodes: np.ndarray, first: int) -> None:
    for i in range(len(nodes)):
        prefetch(tallies, nodes[min(i + _AHEAD, len(nodes) - 1)] - first)
        if 0 <= nodes[i] - first < len(tallies):
            tallies[nodes[i] - first] += 1


@unchecked_kernel
def _gather(values: np.ndarray, nodes: np.ndarray, first: int, found: np.ndarray) -> None:
    for i in range(len(nodes)):
        prefetch(values, nodes[min(i + _AHEAD, len(nodes) - 1)] - first)
        if 0 <= nodes[i] - first < len(values):
            found[i] = values[nodes[i] - first]
