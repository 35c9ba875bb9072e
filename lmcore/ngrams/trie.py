"""All n-grams of all orders in two sorted arrays."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmcore.base.calls import STACK, Call, in_place, stack_array
from lmcore.base.errors import InputError
from lmcore.base.kernels import kernel, prefetch, unchecked_kernel
from lmcore.base.limits import MAX_NGRAMS, MAX_ORDER, MAX_VOCABULARY
from lmcore.base.threads import blocks, parallel_map
from lmcore.storage.stored import Stored, require
from lmcore.text.vocabulary import BOS

NONE = -1
"""The node of an n-gram that is not in the trie."""

Run = tuple[slice, np.ndarray, np.ndarray]
"""Some nodes of one order, their contexts as rows of ids, and how many nodes each context has."""

_LANES = STACK // 4


@dataclass(eq=False, repr=False)
class Trie(Stored, kind="trie"):
    """A set of n-grams, each with a number: its node. Values are kept in arrays indexed by node.

    Nodes are numbered by order, then by context, then by last word. A word's id is its node.
    """

    words: np.ndarray
    """The last word of each node."""
    children: np.ndarray
    """The n-grams that extend node i are children[i]:children[i + 1]. The top order has none."""
    bounds: np.ndarray
    """The nodes of order n are bounds[n - 1]:bounds[n]."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.bounds, np.int64, None)
        if not 1 <= self.order <= MAX_ORDER or self.bounds[0] or min(np.diff(self.bounds)) < 0:
            raise ValueError("the orders of the trie are out of range")
        require(self.words, np.int32, int(self.bounds[-1]))
        require(self.children, np.uint32, int(self.bounds[-2]) + 1)

    @classmethod
    def of_words(cls, size: int) -> "Trie":
        """The trie of order 1 for a vocabulary of this size. `with_order` adds longer n-grams."""
        bounds = np.array([0, size], np.int64)
        return cls(np.arange(size, dtype=np.int32), np.array([size], np.uint32), bounds)

    def with_order(self, words: np.ndarray, starts: np.ndarray) -> "Trie":
        """This trie and one more order, whose n-grams are sorted by context and then by last word.

        `words` has their last words. The k-th node of the present top order is the context of
        `words[starts[k]:starts[k + 1]]`.
        """
        if (total := len(self) + len(words)) > MAX_NGRAMS:
            raise InputError(f"the model would pass the limit of {MAX_NGRAMS:,} n-grams")
        children = starts.astype(np.uint32, copy=False) + np.uint32(len(self))
        return Trie(
            np.concatenate([self.words, words], dtype=np.int32) if len(words) else self.words,
            np.concatenate([self.children[:-1], children]),
            np.append(self.bounds, total),
        )

    def with_ngrams(self, contexts: np.ndarray, words: np.ndarray) -> tuple["Trie", np.ndarray]:
        """`with_order`, from the context's node and the last word of n-grams in any sequence,
        repeats included. Also returns the new node of each."""
        keys, places = np.unique(contexts * MAX_VOCABULARY + words, return_inverse=True)
        contexts, words = np.divmod(keys, MAX_VOCABULARY)
        top = self.level(self.order)
        sizes = np.bincount(contexts - top.start, minlength=top.stop - top.start)
        return self.with_order(words, np.append(0, sizes.cumsum())), places + len(self)

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return len(self.bounds) - 1

    def __len__(self) -> int:
        return len(self.words)

    def level(self, n: int) -> slice:
        """The nodes of order n."""
        return slice(int(self.bounds[n - 1]), int(self.bounds[n]))

    def truncated(self, order: int) -> "Trie":
        """The n-grams up to `order`, sharing this trie's memory."""
        if order == self.order:
            return self
        bounds = self.bounds[: order + 1]
        return Trie(self.words[: bounds[-1]], self.children[: bounds[-2] + 1], bounds)

    def parents(self, n: int) -> np.ndarray:
        """The context's node for each n-gram of order n >= 2."""
        contexts = self.level(n - 1)
        sizes = np.diff(self.children[contexts.start : contexts.stop + 1])
        return np.repeat(np.arange(contexts.start, contexts.stop), sizes)

    def context_blocks(self, n: int, size: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of contexts with about `size` n-grams of order n, and where their children start."""
        level = self.level(n - 1)
        for span in blocks(level.stop, size, level.start):
            starts = self.children[span.start : span.stop + 1].astype(np.int64)
            cuts = np.searchsorted(starts, np.arange(starts[0] + size, starts[-1], size))
            edges = np.unique([0, *cuts, len(starts) - 1]).tolist()
            for first, last in itertools.pairwise(edges):
                yield slice(span.start + first, span.start + last), starts[first : last + 1]

    def runs(self, n: int, size: int, first: int = 0) -> Iterator[Run]:
        """The nodes of order n from `first` on, `size` at a time. The trie may be on disk."""
        if n == 1:
            for span in blocks(self.level(1).stop, size, first):
                yield span, np.empty((1, 0), np.int32), np.array([span.stop - span.start], np.int64)
            return
        for parents, contexts in self.spelt_blocks(n - 1, size):
            starts = self.children[parents.start : parents.stop + 1].astype(np.int64)
            for span in blocks(int(starts[-1]), size, max(int(starts[0]), first)):
                low = np.searchsorted(starts, span.start, "right") - 1
                high = np.searchsorted(starts, span.stop)
                inside = starts[low : high + 1].clip(span.start, span.stop)
                yield span, contexts[low:high], np.diff(inside)

    def spelt_blocks(self, n: int, size: int) -> Iterator[tuple[slice, np.ndarray]]:
        """The nodes of order n, `size` at a time, with a row of word ids for each."""
        for span, contexts, sizes in self.runs(n, size):
            yield span, np.column_stack([contexts.repeat(sizes, axis=0), self.words[span]])

    def find(self, parents: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The node that extends each parent by each word. NONE or PAD gives NONE."""
        parents, words = np.array(parents, np.int64), np.array(words, np.int32)
        if parents.shape != words.shape or parents.ndim != 1:
            raise ValueError("find takes as many parents as words")

        def search(span: slice) -> None:
            extend(self.words, self.children, parents[span], words[span])

        parallel_map(search, blocks(len(words), 1 << 17))
        return parents

    def nodes(self, ngrams: np.ndarray) -> np.ndarray:
        """The node of each row of ids."""
        nodes = ngrams[:, 0].astype(np.int64)
        for column in range(1, ngrams.shape[1]):
            nodes = self.find(nodes, ngrams[:, column])
        return nodes

    def suffix_nodes(self, windows: np.ndarray) -> np.ndarray:
        """Row k of the result has the node of each window's last k + 1 ids."""
        nodes = np.empty(windows.shape[::-1], np.int64)
        for k in range(len(nodes)):
            nodes[k] = self.nodes(windows[:, -k - 1 :])
        return nodes

    def suffix_call(self, window: np.ndarray, nodes: np.ndarray) -> Call:
        """Fills row k with the node of each history's last k + 1 words, given `by_distance`."""
        return _find_suffixes, self.words, self.children, window, nodes

    def walk(self, tokens: np.ndarray) -> np.ndarray:
        """Row k of the result has the node of the (k + 1)-gram that ends at each token."""
        nodes = np.full((self.order, len(tokens)), NONE, np.int64)
        nodes[0] = tokens
        for k in range(1, self.order):
            nodes[k, 1:] = self.find(nodes[k - 1, :-1], tokens[1:])
        return nodes

    def spell(self, nodes: np.ndarray, n: int) -> np.ndarray:
        """The ids of nodes of order n, a row each."""
        ngrams = np.empty((len(nodes), n), np.int32)
        for column in reversed(range(n)):
            ngrams[:, column] = self.words[nodes]
            nodes = np.searchsorted(self.children, np.asarray(nodes, np.uint32), "right") - 1
        return ngrams


@in_place
@unchecked_kernel
def extend(words: np.ndarray, children: np.ndarray, nodes: np.ndarray, targets: np.ndarray) -> None:
    """Replace each node by its child with the target word. Nothing is extended by `<s>`.

    Many binary searches advance in turn, without branches, so that their cache misses overlap.
    """
    searches = stack_array()  # four numbers each: the range left, its target, and where it goes
    for first in range(0, len(nodes), _LANES):
        running = 0
        for i in range(first, min(first + _LANES, len(nodes))):
            prefetch(children, nodes[min(i + 16, len(nodes) - 1)])
            node, nodes[i] = nodes[i], NONE
            if 0 <= node < len(children) - 1 and targets[i] != BOS:
                start = np.int64(children[node])
                # Children are distinct and sorted, so word w is among the first w + 1. Frequent
                # words have low ids, which makes most searches short.
                size = min(min(children[node + 1], len(words)) - start, targets[i] + 1)
                prefetch(words, start + (size >> 1))
                searches[4 * running], searches[4 * running + 1] = start, size
                searches[4 * running + 2], searches[4 * running + 3] = targets[i], i
                running += 1 if size > 0 else 0
        while running:
            left = 0
            for k in range(running):
                start, size = searches[4 * k], searches[4 * k + 1]
                target, i = searches[4 * k + 2], searches[4 * k + 3]
                half = size >> 1
                word = words[np.uint64(start + half)]
                nodes[np.uint64(i)] = (start + half) | -np.int64(word != target)
                above = -np.int64(word < target)  # all ones to go on above the middle
                start += (half + 1) & above
                size = half - (~size & 1 & above)
                prefetch(words, start + (size >> 1))
                at = 4 * left & STACK - 1  # the mask spares a test for a negative index
                searches[at], searches[at + 1] = start, size
                searches[at + 2], searches[at + 3] = target, i
                left += (size > 0) & (word != target)
            running = left


@in_place
@kernel
def _find_suffixes(
    words: np.ndarray, children: np.ndarray, window: np.ndarray, nodes: np.ndarray
) -> None:
    for k in range(len(nodes)):
        for i in range(window.shape[1]):
            nodes[k, i] = window[k, i]
        for back in range(k - 1, -1, -1):
            extend(words, children, nodes[k], window[back])
