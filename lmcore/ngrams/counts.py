"""Counting n-grams by sorting positions, one order at a time.

The positions of each (n-1)-gram lie together. Sorting them by the node of the (n-1)-gram that
starts one position later gives that context's n-grams in trie order, with their suffixes.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from lmcore.base.errors import InputError
from lmcore.base.kernels import inline_kernel, prefetch, unchecked_kernel
from lmcore.base.limits import MAX_NGRAMS, MAX_SHARD_TOKENS
from lmcore.base.progress import progress
from lmcore.base.sparse import Sparse
from lmcore.base.threads import blocks, cores, parallel_map
from lmcore.ngrams.trie import Trie
from lmcore.text.vocabulary import EOS, Vocabulary

_SHIFT = 31  # a sort key is a suffix's node above a position
_POSITION = (1 << _SHIFT) - 1
_AHEAD = 32  # how far ahead scattered memory is fetched
_RADIX_BITS = 11
_SHORT = 32  # runs up to this long are sorted by insertion


@dataclass(eq=False, repr=False)
class Counts:
    """The n-grams of a text and how often each occurs. `Training.counts` gives them.

    `unigrams`, `bigrams()` and `of(rows_of_ids)` read them. To go further, `trie` numbers the
    n-grams, and `counts` has the count of each number.
    """

    vocabulary: Vocabulary
    trie: Trie
    counts: np.ndarray
    """How often each node's n-gram occurs (uint32)."""
    suffixes: np.ndarray
    """The node of each n-gram without its first word (uint32); 0 for a single word."""

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return self.trie.order

    @property
    def unigrams(self) -> np.ndarray:
        """The count of each id, `<s>` included."""
        return self.counts[self.trie.level(1)].astype(np.int64)

    @property
    def continuation_counts(self) -> np.ndarray:
        """For each id, how many distinct words came before it. It needs an order of 2 or more."""
        return np.bincount(self.trie.words[self.trie.level(2)], minlength=len(self.vocabulary))

    def bigrams(self) -> Sparse:
        """c(u, w), with a row for each u."""
        size, level = len(self.vocabulary), self.trie.level(2)
        starts = self.trie.children[: size + 1].astype(np.int64) - size
        arrays = self.counts[level].astype(np.float64), self.trie.words[level].copy(), starts
        return scipy.sparse.csr_array(arrays, shape=(size, size))

    def of(self, ngrams: np.ndarray) -> np.ndarray:
        """The count of each row of ids."""
        nodes = self.trie.nodes(ngrams)
        return np.where(nodes >= 0, self.counts[nodes], 0).astype(np.int64)

    def truncated(self, order: int) -> "Counts":
        """The counts up to a lower order, sharing this object's memory."""
        if order == self.order:
            return self
        trie = self.trie.truncated(order)
        return Counts(self.vocabulary, trie, self.counts[: len(trie)], self.suffixes[: len(trie)])


def count(tokens: np.ndarray, vocabulary: Vocabulary, order: int) -> Counts:
    """Count the n-grams of whole sentences, in memory."""
    return Counts(vocabulary, *count_ids(tokens, len(vocabulary), order))


def count_ids(tokens: np.ndarray, size: int, order: int) -> tuple[Trie, np.ndarray, np.ndarray]:
    """The trie, counts and suffixes of `Counts`, for any ids below `size` with EOS as a stop."""
    if len(tokens) > MAX_SHARD_TOKENS:
        raise InputError(
            f"at most {MAX_SHARD_TOKENS:,} tokens are counted in memory. Use --memory."
        )
    if len(tokens) and (tokens[-1] != EOS or tokens.min() < 0 or tokens.max() >= size):
        raise ValueError("tokens are ids of the vocabulary, and end in </s>")
    # Room for the worst case costs nothing: pages that are never touched are never resident.
    room = size + (order - 1) * len(tokens)
    words = np.empty(room, np.int32)
    counts, suffixes, children = (np.empty(room + 1, np.uint32) for _ in range(3))
    ids = tokens.astype(np.uint32)  # the node of the n-gram that starts at each position
    words[:size], suffixes[:size] = np.arange(size), 0
    keys = np.empty(len(tokens), np.int64)
    starts = _group_by_word(ids, counts[:size], keys)

    # A chunk is a range of contexts with their positions. It keeps its first words at each order.
    pieces = min(16 * cores(), len(tokens) // 50_000 + 1)
    cuts = np.searchsorted(starts, np.linspace(0, starts[-1], pieces + 1)[1:-1])
    edges = np.unique([0, *cuts, size])
    chunks = [
        keys[start:stop] for start, stop in zip(starts[edges[:-1]], starts[edges[1:]], strict=True)
    ]
    bounds = [0, size]

    def sort(i: int) -> int:
        span = slice(edges[i], edges[i + 1])
        scratch, buckets = np.empty_like(chunks[i]), np.empty(1 << _RADIX_BITS, np.int64)
        return _sort_contexts(chunks[i], ids, words[span], counts[span], scratch, buckets)

    def emit(i: int) -> np.ndarray:
        last = len(bounds) == order
        arrays = words, counts, suffixes, children
        kept = _emit(chunks[i], ids, *arrays, edges[i], edges[i + 1], following[i], last)
        return chunks[i][:kept]

    with progress("Counting", order - 1) as advance:
        for _ in range(order - 1):
            following = np.cumsum([bounds[-1], *parallel_map(sort, range(len(chunks)))])
            check_ngram_total(int(following[-1]))
            chunks = parallel_map(emit, range(len(chunks)))
            edges = following
            bounds.append(int(following[-1]))
            advance()
    total = children[bounds[-2]] = bounds[-1]
    trie = Trie(words[:total], children[: bounds[-2] + 1], np.array(bounds, np.int64))
    return trie, counts[:total], suffixes[:total]


def check_ngram_total(total: int) -> None:
    if total > MAX_NGRAMS:
        raise InputError(
            f"the n-grams pass the limit of {MAX_NGRAMS:,}. Lower the order, or raise --min-count."
        )


def _group_by_word(ids: np.ndarray, counts: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Count words, and list their positions word by word. Returns where each list starts."""
    spans = blocks(len(ids), max(len(ids) // min(cores(), 4) + 1, 1 << 16))
    tallies = np.zeros((len(spans), len(counts)), np.int64)
    parallel_map(lambda i: _tally(ids[spans[i]], tallies[i]), range(len(spans)))
    counts[:] = tallies.sum(axis=0)
    tallies[:, EOS] = 0  # nothing follows it
    starts = np.append(0, tallies.sum(axis=0).cumsum())
    cursors = starts[:-1] + tallies.cumsum(axis=0) - tallies
    parallel_map(
        lambda i: _place(ids[spans[i]], spans[i].start, cursors[i], keys), range(len(spans))
    )
    return starts


@unchecked_kernel
def _tally(ids: np.ndarray, tallies: np.ndarray) -> None:
    for word in ids:
        tallies[word] += 1


@unchecked_kernel
def _place(ids: np.ndarray, first: int, cursors: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(ids)):
        prefetch(keys, cursors[ids[min(i + _AHEAD, len(ids) - 1)]])
        if ids[i] != EOS:
            keys[cursors[ids[i]]] = first + i
            cursors[ids[i]] += 1


@unchecked_kernel
def _sort_contexts(
    keys: np.ndarray,
    ids: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    scratch: np.ndarray,
    buckets: np.ndarray,
) -> int:
    """Sort each context's positions by suffix. Returns the number of distinct n-grams."""
    for i in range(len(keys)):
        prefetch(ids, keys[min(i + _AHEAD, len(keys) - 1)] & _POSITION)
        position = keys[i] & _POSITION
        keys[i] = (np.int64(ids[position + 1]) << _SHIFT) | position
    start = distinct = 0
    for context in range(len(words)):
        if words[context] == EOS or counts[context] == 0:
            continue
        stop = start + counts[context]
        if stop - start > _SHORT:
            _radix_sort(keys[start:stop], scratch, buckets)
        else:
            insertion_sort(keys, start, stop)
        distinct += 1
        for i in range(start + 1, stop):
            distinct += keys[i] >> _SHIFT != keys[i - 1] >> _SHIFT
        start = stop
    return distinct


@inline_kernel
def insertion_sort(keys: np.ndarray, start: int, stop: int) -> None:
    """Sort keys[start:stop] in place. It is the fastest way for a few dozen."""
    for i in range(start + 1, stop):
        key, j = keys[i], i
        while j > start and keys[j - 1] > key:
            keys[j] = keys[j - 1]
            j -= 1
        keys[j] = key


@inline_kernel
def _radix_sort(keys: np.ndarray, scratch: np.ndarray, buckets: np.ndarray) -> None:
    """Sort by suffix, least significant digit first. A context's suffixes span a narrow range."""
    low = high = keys[0] >> _SHIFT
    for key in keys:
        low, high = min(low, key >> _SHIFT), max(high, key >> _SHIFT)
    bits = 6
    while bits < _RADIX_BITS and 1 << bits < len(keys):
        bits += 1
    mask, shift = (1 << bits) - 1, 0
    while (high - low) >> shift:
        for digit in range(mask + 1):
            buckets[digit] = 0
        for i in range(len(keys)):
            scratch[i] = keys[i]
            buckets[((keys[i] >> _SHIFT) - low) >> shift & mask] += 1
        total = 0
        for digit in range(mask + 1):
            buckets[digit], total = total, total + buckets[digit]
        for i in range(len(keys)):
            digit = ((scratch[i] >> _SHIFT) - low) >> shift & mask
            keys[buckets[digit]] = scratch[i]
            buckets[digit] += 1
        shift += bits


@unchecked_kernel
def _emit(
    keys: np.ndarray,
    ids: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    suffixes: np.ndarray,
    children: np.ndarray,
    first_context: int,
    last_context: int,
    node: int,
    last_order: bool,
) -> int:
    """Number the runs of equal suffix from `node` on. Keep the positions that go on, in front."""
    i = kept = 0
    for context in range(first_context, last_context):
        children[context] = node
        stop = i if words[context] == EOS else i + counts[context]
        while i < stop:
            start, suffix = i, keys[i] >> _SHIFT
            word = words[suffix]
            while i < stop and keys[i] >> _SHIFT == suffix:
                ahead = keys[min(i + _AHEAD, len(keys) - 1)]
                prefetch(words, ahead >> _SHIFT)
                if not last_order:
                    prefetch(ids, ahead & _POSITION)
                    ids[keys[i] & _POSITION] = node
                    keys[kept] = keys[i]
                    kept += word != EOS
                i += 1
            words[node], counts[node], suffixes[node] = word, i - start, suffix
            node += 1
    return kept
