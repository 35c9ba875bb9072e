"""Scoring from a mapped file, with KenLM's rules and its single-precision sums.

An n-gram is found from its last word backwards. A run of n-grams takes each step together, so that
their cache misses overlap. `tokens` have our ids, and `ids` has the file's id for each of those.

`level` is a record with the fields of `layout.Level`. Kernels read a file only through `peek`, so
no pointer in a damaged one leads outside it.
"""

import math
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from lmcore.base.kernels import brief_kernel, inline_kernel, prefetch, unchecked_kernel
from lmcore.formats.kenlm.layout import ngram_hash
from lmcore.text.vocabulary import BOS

SIGN = 1 << 31
"""The sign bit of a float. On a weight of 0, it says that the n-gram is the context of no other.
On a probability in a hash table, it says that the n-gram is the suffix of no other."""

_RUN = 512
_LN10 = math.log(10)
# numba would compile `match` once more for each of the literals True and False.
_TEXT, _ONE_HISTORY = np.True_, np.False_
# The columns of a search: which token it is for, the word before, and the entry to look at. In a
# trie, also the entries that are left and the words that they may have; in a hash table, the key.
_TOKEN, _WORD, _ENTRY, _START, _STOP, _LEAST, _MOST, _KEY = range(8)


def _peek(typing: Any, data: Any, place: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, int64 = context.make_array(data)(context, builder, arguments[0]), ir.IntType(64)
        byte, last = builder.lshr(arguments[1], int64(3)), builder.sub(array.nitems, int64(8))
        byte = builder.select(builder.icmp_unsigned("<", byte, last), byte, last)
        address = builder.bitcast(builder.gep(array.data, [byte]), int64.as_pointer())
        shift = builder.and_(builder.sub(arguments[1], builder.shl(byte, int64(3))), int64(63))
        return builder.lshr(builder.load(address, align=1), shift)

    return numba.int64(data, numba.int64), build


peek: Any = intrinsic(_peek)
"""In a kernel, `peek(data, place)` is the bits from a place on: 64 at the start of a byte, and at
least 57 elsewhere, or all that are left. A place outside the bytes, of which there must be 8, reads
from the last ones."""


@inline_kernel
def field(data: np.ndarray, level: Any, entry: int, place: int, bits: int) -> int:
    """The number in `bits` bits of an entry, from `place` on."""
    return peek(data, level.start + entry * level.width + place) & ((1 << bits) - 1)


@inline_kernel
def values(data: np.ndarray, level: Any, entry: int) -> tuple[np.float32, np.float32]:
    """An entry's log10 probability and back-off weight.

    `data` is last read outside any branch. Otherwise numba counts a reference to it in each call.
    """
    log10 = field(data, level, entry, level.log10, level.log10_bits)
    log10 = peek(data, level.log10_table + 32 * log10) if level.log10_table else log10 | SIGN
    backoff = field(data, level, entry, level.backoff, level.backoff_bits)
    binned = peek(data, level.backoff_table + 32 * backoff * (level.backoff_table != 0))
    backoff = binned if level.backoff_table else backoff
    return np.uint32(log10).view(np.float32), np.uint32(backoff).view(np.float32)


@inline_kernel
def _high_bits(data: np.ndarray, level: Any, entry: int) -> int:
    """The last step that is at or before the entry."""
    step, size = 0, level.step_count
    while size > 1:
        half = size >> 1
        step += half & -np.int64(peek(data, level.steps + 64 * (step + half)) <= entry)
        size -= half
    return step


@inline_kernel
def children(data: np.ndarray, level: Any, entry: int) -> tuple[int, int]:
    """Where a trie entry's children start and stop in the next order."""
    first = last = _high_bits(data, level, entry)
    if first + 1 < level.step_count and peek(data, level.steps + 64 * (first + 1)) <= entry + 1:
        last = _high_bits(data, level, entry + 1)
    bits = level.pointer_bits
    start = first << bits | field(data, level, entry, level.pointer, bits)
    return start, last << bits | field(data, level, entry + 1, level.pointer, bits)


@inline_kernel
def _slot(data: np.ndarray, level: Any, key: int, slot: int) -> tuple[int, int]:
    """The first slot from `slot` on that holds the key or 0, and which. It is -1 if none does."""
    for _ in range(level.slots):
        held = peek(data, level.start + slot * level.width)
        if held == 0 or held == key:
            return slot, held
        slot = slot + 1 if slot + 1 < level.slots else 0
    return -1, 0


@unchecked_kernel
def _probe(data: np.ndarray, level: Any, searches: np.ndarray, count: int) -> int:
    """Look for each key from its slot on. Move the searches that succeed first, and count them."""
    found = 0
    for k in range(count):
        soon = (level.start + searches[min(k + 8, count - 1), _ENTRY] * level.width) >> 3
        prefetch(data, soon)
        prefetch(data, soon + 64)  # a search that fails looks at about five slots
        key = searches[k, _KEY]
        slot, held = _slot(data, level, key, searches[k, _ENTRY])
        if slot < 0:
            return -1
        searches[found, _TOKEN], searches[found, _KEY] = searches[k, _TOKEN], key
        searches[found, _ENTRY] = slot
        found += held != 0
    return found


@unchecked_kernel
def _interpolate(data: np.ndarray, level: Any, searches: np.ndarray, count: int) -> int:
    """`_probe` for a trie. Words are numbered by their hashes, so a list of them rises evenly,
    and a word's share of the range of ids is a good guess of its place."""
    running, left = np.arange(count), count
    while left:
        for k in running[:left]:
            start, size = searches[k, _START], searches[k, _STOP] - searches[k, _START]
            least = searches[k, _LEAST]
            share = (searches[k, _WORD] - least + 0.5) / (searches[k, _MOST] - least + 1)
            entry = searches[k, _ENTRY] = start + min(np.int64(share * size), size - 1)
            prefetch(data, (level.start + entry * level.width) >> 3)
        still = 0
        for k in running[:left]:
            entry, wanted = searches[k, _ENTRY], searches[k, _WORD]
            word = field(data, level, entry, 0, level.word_bits)
            above = word > wanted  # an index in place of a branch that cannot be predicted
            searches[k, _START + above] = entry + 1 - above
            searches[k, _LEAST + above] = word + 1 - 2 * above
            searches[k, _KEY] = word == wanted
            running[still] = k
            still += (word != wanted) & (searches[k, _START] < searches[k, _STOP])
        left = still
    found = 0
    for k in range(count):
        searches[found, _TOKEN], searches[found, _ENTRY] = searches[k, _TOKEN], searches[k, _ENTRY]
        found += searches[k, _KEY]
    return found


@unchecked_kernel
def match(
    data: np.ndarray,
    levels: np.ndarray,
    ids: np.ndarray,
    tokens: np.ndarray,
    history: np.ndarray,
    is_text: bool | np.bool_,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values of the n-grams that end in each token, a row for each order, and how many orders
    are found. The tokens are a text, or else each of them follows the same `history`.

    A LookupError means that a hash table has no empty slot, as only a damaged one can.
    """
    order = len(levels) if is_text else min(len(levels), len(history) + 1)
    log10 = np.empty((order, len(tokens)), np.float32)
    backoff = np.empty((order, len(tokens)), np.float32)
    depths, searches = np.zeros(len(tokens), np.int64), np.empty((len(tokens), 8), np.int64)
    hashed, count = levels[0].pointer_bits == 0, 0
    for i in range(len(tokens)):
        if 0 <= tokens[i] < len(ids):
            word = ids[tokens[i]]
            searches[count, _TOKEN], searches[count, _ENTRY], searches[count, _KEY] = i, word, word
            prefetch(data, (levels[0].start + word * levels[0].width) >> 3)
            count += 1
    for n in range(order):
        level = levels[n]
        for k in range(count):
            i = searches[k, _TOKEN]
            log10[n, i], backoff[n, i] = values(data, level, searches[k, _ENTRY])
            depths[i] = n + 1
        if n + 1 == order:
            break
        longer, kept = levels[n + 1], 0
        for k in range(count):
            i, entry = searches[k, _TOKEN], searches[k, _ENTRY]
            if tokens[i] == BOS or (is_text and (i == 0 or depths[i - 1] <= n)):
                continue  # the context is not listed, so the n-gram is not
            # Apart from `ids[...]`, or numba would count a reference to `ids` for each token.
            before = tokens[i - n - 1] if is_text else history[len(history) - n - 1]
            word = ids[before]
            searches[kept, _TOKEN] = i
            if not hashed:
                start, stop = children(data, level, entry)
                stop = min(stop, longer.slots, start + len(ids))
                searches[kept, _START], searches[kept, _STOP] = start, stop
                searches[kept, _LEAST], searches[kept, _MOST] = 0, levels[0].slots
                searches[kept, _WORD] = word
                kept += start < stop
            elif not field(data, level, entry, level.log10, 32) & SIGN:
                key = ngram_hash(np.uint64(searches[k, _KEY]), np.uint64(word))
                slot = np.int64(key % np.uint64(longer.slots))
                searches[kept, _KEY], searches[kept, _ENTRY] = np.int64(key), slot
                kept += 1
        if hashed:
            count = _probe(data, longer, searches, kept)
        else:
            count = _interpolate(data, longer, searches, kept)
        if count < 0:
            raise LookupError
    return log10, backoff, depths


@unchecked_kernel
def score(
    data: np.ndarray,
    levels: np.ndarray,
    ids: np.ndarray,
    tokens: np.ndarray,
    start: int,
    scores: np.ndarray,
    orders: np.ndarray,
) -> np.ndarray:
    """Fill `scores` and `orders` for the tokens from `start` on. Returns KenLM's state after the
    last: the weight of each context, shortest first, up to the longest that can matter."""
    order, state = len(levels), np.empty(0, np.float32)
    for run in range(0, len(scores), _RUN):
        skip = min(start + run, order - 1)  # tokens that are here only as history
        text = tokens[start + run - skip : start + min(run + _RUN, len(scores))]
        log10, backoff, depths = match(data, levels, ids, text, text, _TEXT)
        marks, length = backoff.view(np.uint32), 0
        for i in range(len(text)):
            matched, total = min(depths[i], length + 1), np.float32(0)
            if text[i] == BOS:
                matched, length = 0, 1
            elif matched:
                total = log10[matched - 1, i]
                for n in range(matched - 1, length):
                    total += backoff[n, i - 1]
                length = min(matched, order - 1)
                while length and marks[length - 1, i] == SIGN:
                    length -= 1
            else:
                length = 0
            if i >= skip:
                scores[run + i - skip], orders[run + i - skip] = total, matched
        state = backoff[:length, len(text) - 1].copy()
    return state


@brief_kernel
def score_last(
    data: np.ndarray, levels: np.ndarray, ids: np.ndarray, packed: bytes
) -> tuple[float, int]:
    """`score` for the last of some tokens, given as the bytes of an int32 array."""
    tokens = np.frombuffer(packed, np.int32).copy()
    scores, orders = np.empty(1), np.empty(1, np.int8)
    score(data, levels, ids, tokens, len(tokens) - 1, scores, orders)
    return scores[0], orders[0]


@brief_kernel
def probe_last(
    data: np.ndarray, levels: np.ndarray, ids: np.ndarray, packed: bytes
) -> tuple[float, int]:
    """`score_last` for a probing file, where the arrays of `match` cost more than the look-ups.

    It finds the longest n-gram that ends in the last token, and then adds the weights of the
    longer contexts, which end in the token before.
    """
    tokens = np.frombuffer(packed, np.int32)
    longest, total, matched = min(len(tokens), len(levels)), np.float32(0), 0
    if not longest or tokens[-1] == BOS:
        return 0.0, 0
    for back in range(2):
        key = np.uint64(0)
        for n in range(longest - back):
            token, level = tokens[len(tokens) - 1 - back - n], levels[n]
            if not 0 <= token < len(ids):
                break
            entry = int(np.int64(ids[token]))
            key = ngram_hash(key, np.uint64(entry)) if n else np.uint64(entry)
            if n:
                first = int(np.int64(key % np.uint64(level.slots)))
                entry, held = _slot(data, level, int(np.int64(key)), first)
                if entry < 0:
                    raise LookupError
                if not held:
                    break
            log10, backoff = values(data, level, entry)
            if not back:
                total, matched = log10, n + 1
            elif n + 1 >= matched:
                total += backoff
            if token == BOS or field(data, level, entry, level.log10, 32) & SIGN:
                break
        if matched == 0 or matched == longest:
            break
    return np.float64(total), matched


@unchecked_kernel
def distribution(
    data: np.ndarray,
    levels: np.ndarray,
    ids: np.ndarray,
    unigram: np.ndarray,
    history: np.ndarray,
    state: np.ndarray,
    first: int,
    row: np.ndarray,
) -> None:
    """Fill `row` with the probabilities of the words from `first` on. `history` has as many words
    as its `state` has weights. No index leads from a context to its words, so each is looked up."""
    above = np.zeros(len(state) + 1)  # the summed weights of the contexts of over n words
    for n in range(len(state) - 1, -1, -1):
        above[n] = above[n + 1] + state[n]
    scale, words = math.exp(above[0] * _LN10), np.empty(_RUN, np.int32)
    for run in range(0, len(row), _RUN):
        size = min(_RUN, len(row) - run)
        for i in range(size):
            words[i] = first + run + i
        log10, _, depths = match(data, levels, ids, words[:size], history, _ONE_HISTORY)
        for i in range(size):
            n = depths[i] - 1
            if n > 0:
                row[run + i] = math.exp((log10[n, i] + above[n]) * _LN10)
            else:
                row[run + i] = scale * unigram[first + run + i]
