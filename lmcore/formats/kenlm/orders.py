"""A table's n-grams as both kinds of KenLM file need them: linked to their suffixes.

Every column is worked on by slices, so the table and the columns may be on disk.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import DTypeLike

from lmcore.base.errors import InputError
from lmcore.base.threads import blocks, parallel_map, stream_map
from lmcore.formats.arpa.writer import LOG_ZERO
from lmcore.formats.markers import MISSING_UNKNOWN, Markers, lacks_end, special_log10
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.editing import with_suffixes
from lmcore.ngrams.links import gather, tally
from lmcore.ngrams.trie import NONE, extend
from lmcore.storage.columns import Column
from lmcore.storage.workspace import Workspace
from lmcore.text.vocabulary import EOS, UNK


class Orders:
    """Columns for each order n, with an item for each n-gram in the table's sequence.

    KenLM reaches an n-gram through its suffixes, so any that are missing are added.
    """

    def __init__(self, table: BackoffModel, workspace: Workspace, markers: Markers) -> None:
        self.workspace = workspace
        self._special = special_log10(table, markers)
        if self._special[UNK] == -np.inf:
            self._special[UNK] = MISSING_UNKNOWN
        if table.order == 1:  # KenLM wants bigrams, and accepts that there are none
            size = len(table.vocabulary)
            trie = table.trie.with_order(np.empty(0, np.int32), np.zeros(size + 1, np.uint32))
            table = BackoffModel(table.vocabulary, trie, table.log10[:], np.zeros(size, np.float32))
        if not self._link(table):
            self._link(with_suffixes(table)[0])
        self.listed = np.ones(self.count(1), bool)
        """Which words the file has."""
        is_context = np.diff(self.trie.children[EOS : EOS + 2]).any()
        self.listed[EOS] = is_context or not lacks_end(table, markers)

    def count(self, n: int) -> int:
        """The number of n-grams."""
        return int(self.trie.bounds[n] - self.trie.bounds[n - 1])

    def column(self, length: int, dtype: DTypeLike, make: Callable[[slice], np.ndarray]) -> Column:
        """A column whose slices are made on threads."""
        result = self.workspace.zeros(length, dtype)

        def fill(span: slice) -> None:
            result[span] = make(span)

        parallel_map(fill, blocks(length, self.workspace.block), self.workspace.threads)
        return result

    def at(self, values: Column, places: Column) -> Column:
        """`values[places]`."""
        return gather(values, places, slice(0, len(places)), 0, self.workspace)

    def extensions(self, n: int) -> Column:
        """Of how many (n + 1)-grams each n-gram is the suffix."""
        above = self.suffixes[n + 1]
        return tally(above, slice(0, len(above)), slice(0, self.count(n)), self.workspace)

    def from_contexts(self, n: int, values: Column) -> Column:
        """For each n-gram, its context's item in `values`."""
        result = self.workspace.zeros(self.count(n), values.dtype)
        for contexts, starts in self._contexts(n, self.workspace.block):
            result[starts[0] : starts[-1]] = values[contexts].repeat(np.diff(starts))
        return result

    def log10(self, n: int, span: slice) -> np.ndarray:
        """The probabilities of some n-grams: finite, and with the sign bit set."""
        values = np.array(self.table.log10[self._nodes(n, span)])
        if n == 1:
            values[: len(self._special[span])] = self._special[span]
        return -np.abs(_finite(values).clip(max=0))

    def backoff(self, n: int, span: slice) -> np.ndarray:
        """The weights of some n-grams. A weight of 0 is -0 unless the n-gram is a context."""
        nodes = self._nodes(n, span)
        values = _finite(self.table.backoff[nodes])
        is_context = np.diff(self.trie.children[nodes.start : nodes.stop + 1]) > 0
        return np.where(values == 0, np.where(is_context, np.float32(0), np.float32(-0.0)), values)

    def room_for(self, size: int) -> int:
        """How many items of this many bytes may be held at once."""
        return max(self.workspace.room() // 2 // size, 1) if self.workspace.on_disk else 1 << 32

    def _nodes(self, n: int, span: slice) -> slice:
        first = self.trie.level(n).start
        return slice(first + span.start, first + span.stop)

    def _contexts(self, n: int, size: int) -> Iterator[tuple[slice, np.ndarray]]:
        """`Trie.context_blocks`, with places that count from the first of each order."""
        first = self.trie.level(n - 1).start
        for contexts, starts in self.trie.context_blocks(n, size):
            places = slice(contexts.start - first, contexts.stop - first)
            yield places, starts - self.trie.level(n).start

    def _link(self, table: BackoffModel) -> bool:
        """Find the place of each n-gram's suffix in the order below, and say if all have one."""
        self.table, self.trie, self.order = table, table.trie, table.order
        self.suffixes = {
            2: self.column(self.count(2), np.uint32, lambda at: self.trie.words[self._nodes(2, at)])
        }
        for n in range(3, self.order + 1):
            self.suffixes[n] = self.workspace.zeros(self.count(n), np.uint32)
            windows = self._contexts(n - 1, self.room_for(32))
            if sum(self._link_window(n, *window) for window in windows) < self.count(n):
                return False
        return True

    def _link_window(self, n: int, window: slice, starts: np.ndarray) -> int:
        """Link the n-grams whose suffix has its context in the window, and count them.

        The suffix of `a b c` is the child `c` of the suffix of `a b`.
        """
        words = self.trie.words[self._nodes(n - 1, slice(starts[0], starts[-1]))]
        children = (starts - starts[0]).astype(np.uint32)
        words.flags.writeable = children.flags.writeable = False  # as `extend` is compiled for

        def link(block: tuple[slice, np.ndarray]) -> int:
            contexts, bounds = block
            span = slice(bounds[0], bounds[-1])
            nodes = self.suffixes[n - 1][contexts].astype(np.int64) - window.start
            nodes = nodes.repeat(np.diff(bounds))
            extend(words, children, nodes, np.array(self.trie.words[self._nodes(n, span)]))
            found = nodes != NONE
            self.suffixes[n][span] = np.where(found, nodes + starts[0], self.suffixes[n][span])
            return int(np.count_nonzero(found))

        blocks = self._contexts(n, self.workspace.block)
        return sum(stream_map(link, blocks, self.workspace.threads))


def _finite(values: np.ndarray) -> np.ndarray:
    if not values.max(initial=0) < np.inf:
        raise InputError("the model holds values that are not numbers, so it is damaged")
    return np.where(values == -np.inf, np.float32(LOG_ZERO), values)
