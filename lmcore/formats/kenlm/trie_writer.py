"""Writing a trie with compressed pointers.

Quantised values are the means of bins of equal counts (Federico and Bertoldi, 2006), as in
`build_binary`, so the two files have the same perplexity. Centres of least squared error would keep
the sums nearer to 1, but raise the perplexity by up to 0.3% at 8 bits and 3% at 4.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lmcore.base.kernels import kernel, prefetch
from lmcore.base.threads import blocks, parallel_map, stream_map
from lmcore.formats.kenlm.layout import QUANTIZER_VERSION, Layout, Level
from lmcore.formats.kenlm.orders import Orders
from lmcore.ngrams.counts import insertion_sort
from lmcore.storage.columns import Column

_UNIGRAM = np.dtype([("log10", "<f4"), ("backoff", "<f4"), ("pointer", "<u8")])
_ZEROS = np.array([-0.0, 0.0], np.float32)  # the weights of codes 0 and 1
_AHEAD = 16
_HALF = np.uint64(32)

Placed = tuple[int, np.ndarray]  # an array, after its place in the file

_SAMPLE = 1 << 22
_BLOCK = 1 << 19


def trie_arrays(
    orders: Orders, layout: Layout, hashes: np.ndarray, words: np.ndarray
) -> Iterator[Placed]:
    """Arrays, each after its place in the file. `words` has our id for each id of the file."""
    size = len(words)
    yield layout.hashes, np.append(np.uint64(size - 1), hashes[words[1:]])
    if layout.quantized:
        bits = [QUANTIZER_VERSION, layout.log10_bits, layout.backoff_bits]
        yield layout.ngrams, np.array(bits, np.uint8)

    starts = _starts(orders, 1, words)
    unigrams = np.zeros(size + 1, _UNIGRAM)
    unigrams["log10"][:-1] = orders.log10(1, slice(0, len(hashes)))[words]
    unigrams["backoff"][:-1] = orders.backoff(1, slice(0, len(hashes)))[words]
    unigrams["pointer"] = starts[:]
    yield layout.levels[0].start // 8, unigrams

    # `ngrams` has the table's n-gram for each entry of the file, and `entries` is its inverse.
    ngrams: Column = words
    unlisted = np.flatnonzero(~orders.listed).astype(np.uint32)
    firsts = entries = _inverse(orders, np.append(words, unlisted))
    end = layout.levels[0].start // 8 + 16 * (size + 2)
    for n, level in enumerate(layout.levels[1:], 2):
        firsts = orders.from_contexts(n, firsts)
        ngrams, keys = _sorted(orders, orders.at(entries, orders.suffixes[n]), firsts, starts)
        fields = [(0, keys)]
        for place, table, codes in _encoded(orders, n, level):
            if table:
                yield table
            fields.append((place, orders.at(codes, ngrams)))
        if n < orders.order:
            entries, starts = _inverse(orders, ngrams), _starts(orders, n, ngrams)
            yield end, np.array([0, layout.most_high_bits], np.uint8)
            yield level.steps // 8, _steps(starts, level, orders.workspace.block)
            fields.append((level.pointer, starts))
        spans = blocks(level.slots + 1, orders.workspace.block // 8 * 8)  # whole bytes
        yield from stream_map(partial(_packed, level, fields), spans, orders.workspace.threads)
        end = (level.start + (level.slots + 1) * level.width + 7) // 8 + 8


def _encoded(orders: Orders, n: int, level: Level) -> Iterator[tuple[int, Placed | None, Column]]:
    """For probabilities and then any weights: their place in an entry, any table, and codes."""
    for read, place, bits, table, zeros in (
        (orders.log10, level.log10, level.log10_bits, level.log10_table, _ZEROS[:0]),
        (orders.backoff, level.backoff, level.backoff_bits, level.backoff_table, _ZEROS),
    ):
        if table:
            values = orders.column(level.slots, np.float32, partial(read, n))
            chosen = centres(values, (1 << bits) - len(zeros), without_zero=len(zeros) > 0)
            encode = partial(_codes, values, (chosen[1:] + chosen[:-1]) / 2, len(zeros))
            codes = orders.column(level.slots, np.uint32, encode)
            yield place, (table // 8, np.append(zeros, chosen)), codes
        elif bits:
            yield place, None, orders.column(level.slots, np.uint32, partial(_plain, read, n, bits))


def _plain(read: Callable[[int, slice], np.ndarray], n: int, bits: int, span: slice) -> np.ndarray:
    """The low `bits` bits of each float. A probability's 31 leave out its sign."""
    return read(n, span).view(np.uint32) & np.uint32((1 << bits) - 1)


def _codes(values: Column, borders: np.ndarray, zeros: int, span: slice) -> np.ndarray:
    return _nearest(values[span], borders, zeros)


@kernel
def _nearest(values: np.ndarray, borders: np.ndarray, zeros: int) -> np.ndarray:
    """The code of each value's centre. `zeros` codes come first, for -0 and 0."""
    codes = np.zeros(len(values), np.uint32)
    for first in range(0, len(values), 1024):  # binary searches in step, with no branch
        some, found = values[first : first + 1024], codes[first : first + 1024]
        size = len(borders) + 1
        while size > 1:
            half = size >> 1
            for i in range(len(some)):
                found[i] += half * (borders[np.uint64(found[i] + half - 1)] < some[i])
            size -= half
        for i in range(len(some)):
            is_zero = zeros > 0 and some[i] == 0
            found[i] = 1 - np.signbit(some[i]) if is_zero else found[i] + zeros
    return codes


def _starts(orders: Orders, n: int, ngrams: Column) -> Column:
    """Where the children of each entry of order n start, and where the last end."""
    sizes = orders.at(orders.extensions(n), ngrams)
    starts, total = orders.workspace.zeros(len(sizes) + 1, np.uint32), 0
    for span in blocks(len(sizes), orders.workspace.block):
        ends = sizes[span].cumsum(dtype=np.uint32) + np.uint32(total)
        starts[span.start + 1 : span.stop + 1], total = ends, int(ends[-1])
    return starts


def _steps(starts: Column, level: Level, block: int) -> np.ndarray:
    """Item k is the number of pointers whose high bits are below k."""
    counts = np.zeros(level.step_count + 1, np.int64)
    for span in blocks(len(starts), block):
        high = starts[span].astype(np.int64) >> level.pointer_bits
        counts[high[0] + 1 : high[-1] + 2] += np.bincount(high - high[0])
    return counts[:-1].cumsum()


def _inverse(orders: Orders, permutation: Column) -> Column:
    result = orders.workspace.zeros(len(permutation), np.uint32)
    for window in orders.workspace.windows(result):
        held = result[window]
        for span in blocks(len(permutation), orders.workspace.block):
            _scatter(permutation[span], span.start, window.start, held)
        result[window] = held
        del held
    return result


@kernel
def _scatter(places: np.ndarray, number: int, first: int, window: np.ndarray) -> None:
    for i in range(len(places)):
        prefetch(window, places[min(i + _AHEAD, len(places) - 1)] - first)
        if 0 <= places[i] - first < len(window):
            window[places[i] - first] = number + i


def _sorted(
    orders: Orders, parents: Column, firsts: Column, starts: Column
) -> tuple[Column, Column]:
    """The n-grams by the entry of their suffix and then by first word, and those first words."""
    workspace, most = orders.workspace, orders.room_for(20)
    ngrams, words = (workspace.zeros(len(parents), np.uint32) for _ in range(2))
    first = 0
    while first < len(starts) - 1:  # as many parents at a time as there is room for
        bounds = starts[first : first + most + 1]
        offset, bounds = int(bounds[0]), bounds - bounds[0]
        count = max(int(bounds.searchsorted(np.uint32(min(most, bounds[-1])), "right")) - 1, 1)
        bounds = bounds[: count + 1]
        pairs, places = np.empty(bounds[-1], np.uint64), bounds[:-1].copy()
        for span in blocks(len(parents), workspace.block):
            _distribute(parents[span], firsts[span], span.start, first, places, pairs)
        runs = [bounds[span.start : span.stop + 1] for span in blocks(count, 1 << 12)]
        parallel_map(partial(_sort_each, pairs), runs, workspace.threads)
        for span in blocks(len(pairs), workspace.block):
            halves = pairs[span].view(np.uint32)
            target = slice(offset + span.start, offset + span.stop)
            ngrams[target], words[target] = halves[::2], halves[1::2]
        first += count
        del pairs, places, bounds, runs
    return ngrams, words


@kernel
def _distribute(
    parents: np.ndarray,
    words: np.ndarray,
    number: int,
    first: int,
    places: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Put each n-gram's word and number in the next place of its parent, if that is among these."""
    for i in range(len(parents)):
        prefetch(places, parents[min(i + 2 * _AHEAD, len(parents) - 1)] - first)
        soon, parent = parents[min(i + _AHEAD, len(parents) - 1)] - first, parents[i] - first
        if 0 <= soon < len(places):
            prefetch(pairs, places[soon])
        if 0 <= parent < len(places):
            pairs[places[parent]] = np.uint64(words[i]) << _HALF | np.uint64(number + i)
            places[parent] += 1


def _sort_each(pairs: np.ndarray, bounds: np.ndarray) -> None:
    """Sort each list between two bounds. Nearly all are too short to be worth a call of numpy."""
    for k in _sort_short(pairs, bounds).tolist():
        pairs[bounds[k] : bounds[k + 1]].sort()


@kernel
def _sort_short(pairs: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Sort the short lists by insertion, and return the numbers of the others."""
    long, count = np.empty(len(bounds), np.int64), 0
    for k in range(len(bounds) - 1):
        start, stop = np.int64(bounds[k]), np.int64(bounds[k + 1])
        if stop - start > 48:
            long[count] = k
            count += 1
            continue
        insertion_sort(pairs, int(start), int(stop))
    return long[:count]


def _packed(level: Level, fields: list[tuple[int, Column]], span: slice) -> Placed:
    """Some entries, from the place in an entry and the column of each field."""
    size = ((span.stop - span.start) * level.width + 7) // 8
    bits = np.zeros(size // 8 + 2, np.uint64)
    for place, column in fields:
        mask = (1 << (level.pointer_bits if place == level.pointer else 32)) - 1
        _pack(column[span], mask, place, level.width, bits)
    return (level.start + span.start * level.width) // 8, bits.view(np.uint8)[:size]


@kernel
def _pack(values: np.ndarray, mask: int, place: int, width: int, bits: np.ndarray) -> None:
    for i in range(len(values)):
        at, value = place + i * width, np.uint64(values[i] & mask)
        bits[at >> 6] |= value << np.uint64(at & 63)
        bits[(at >> 6) + 1] |= value >> np.uint64(1) >> np.uint64(63 - (at & 63))


def centres(values: Column, count: int, without_zero: bool = False) -> np.ndarray:
    """`count` rising float32 numbers that are near the values. The last may be repeated."""
    step = len(values) // max(_SAMPLE, count) + 1
    pieces = (values[span][::step].copy() for span in blocks(len(values), _BLOCK))
    sample = np.concatenate([np.empty(0, np.float32), *pieces])
    sample = sample[sample != 0] if without_zero else sample
    sample.sort()
    chosen = np.append(sample[:-1][sample[1:] != sample[:-1]], sample[-1] if len(sample) else 0)
    if len(chosen) > count:
        edges = len(sample) * np.arange(count + 1) // count
        chosen = np.add.reduceat(sample, edges[:-1], dtype=np.float64) / np.diff(edges)
    # Adding 0 turns -0, which has a meaning of its own, into 0.
    return np.pad(chosen.astype(np.float32), (0, count - len(chosen)), "edge") + np.float32(0)
