"""Cutting UTF-8 bytes at ASCII white space and numbering the distinct words.

A row of the hash table is two numbers: a key of twelve bytes, and then the word's id + 1. A short
word is its own key, so one load finds it. Any other word's key is its hash and `_HASHED`.
"""

import numpy as np

from lmcore.base.kernels import inline_kernel, prefetch, unchecked_kernel
from lmcore.text.lexicon import FNV_START, NEWLINE, append_word, fnv, is_word
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, UNK

_SEED = " ".join(SPECIAL).encode() + b"\n"  # scanned first, so that these get ids 0, 1 and 2
_SHORT = 12
_RUN = 256  # words that are cut before any is looked up, so that their cache misses overlap
_MARGIN = 16  # bytes after the text, so that the last word can be read sixteen at once
_ONES, _HALF, _MIX = np.uint64(0x0101010101010101), np.uint64(32), np.uint64(0x9E3779B97F4A7C15)
_TOPS = _ONES << np.uint64(7)
_ONE, _ID = np.uint64(1), np.uint64(0xFFFFFFFF)
_HASHED = np.uint64(1)  # a control byte, which no short word holds


def scan(data: bytes, keep_blank: bool) -> tuple[np.ndarray, np.ndarray, bytes]:
    """The tokens, where each line starts among them, and the words with newlines between.

    `data` ends in a newline. A blank line is `<s> </s>` if `keep_blank`, and otherwise nothing.
    """
    text = np.frombuffer(b"".join([_SEED, data, bytes(_MARGIN)]), np.uint8)
    lines = np.empty(np.count_nonzero(text == NEWLINE) + 1, np.int64)
    tokens = np.empty(len(text) // 2 + 2 * len(lines), np.int32)
    spelling = np.empty(len(text), np.uint8)
    size = _scan(text, keep_blank, tokens, lines, spelling)
    return tokens[lines[1] : lines[-1]].copy(), lines[1:] - lines[1], spelling[: size - 1].tobytes()


@inline_kernel
def _is_space(byte: int) -> bool:
    return (byte == 32) | ((byte >= 9) & (byte <= 13))


@inline_kernel
def _eight(text: np.ndarray, i: int) -> tuple[np.uint64, np.uint64]:
    """Eight bytes as one number, and a mask of those before the first space or control byte."""
    value = np.uint64(0)
    for k in range(8):  # compiles to one load
        value |= np.uint64(text[np.uint64(i) + np.uint64(k)]) << np.uint64(8 * k)
    stops = ~(value | (value & ~_TOPS) + _ONES * np.uint64(127 - 32)) & _TOPS
    return value, ((stops & (~stops + np.uint64(1))) >> np.uint64(7)) - np.uint64(1)


@inline_kernel
def _short_word(text: np.ndarray, i: int) -> tuple[np.uint64, np.uint64, int]:
    """The bytes from i up to a space or control byte, at most sixteen, and their number."""
    low, first = _eight(text, i)
    high, second = _eight(text, i + 8)
    second *= first >> np.uint64(63)
    length = ((first & _ONES) + (second & _ONES)) * _ONES >> np.uint64(56)
    return low & first, high & second, int(np.int64(length))


@inline_kernel
def _home(low: np.uint64, high: np.uint64, table: np.ndarray) -> np.uint64:
    mixed = (low ^ (low >> _HALF)) * _MIX + high
    return ((mixed ^ (mixed >> _HALF)) * _MIX >> _HALF) & np.uint64(len(table) - 2)


@inline_kernel
def _next(row: np.uint64, table: np.ndarray) -> np.uint64:
    return (row + np.uint64(2)) & np.uint64(len(table) - 2)


@unchecked_kernel
def _cut(text: np.ndarray, i: int, table: np.ndarray, run: np.ndarray) -> tuple[int, int]:
    """Fill `run` with the key, home, start and length of each word from i on. A line's end has the
    length 0. Returns their number, and where to go on."""
    count = 0
    while count < len(run) and i < len(text) - _MARGIN:
        if _is_space(text[i]):
            run[count, 4] = 0
            count += text[i] == NEWLINE
            i += 1
            continue
        low, high, length = _short_word(text, i)
        if length > _SHORT or not _is_space(text[i + length]):
            low, high, length = FNV_START, _HASHED, 0
            while not _is_space(text[i + length]):
                low = fnv(low, text[i + length])
                length += 1
        row = _home(low, high, table)
        prefetch(table, row)
        run[count, 0], run[count, 1], run[count, 2] = low, high, row
        run[count, 3], run[count, 4] = i, length
        count += 1
        i += length + (text[i + length] != NEWLINE)
    return count, i


@unchecked_kernel
def _move(table: np.ndarray, larger: np.ndarray) -> None:
    for old in range(0, len(table), 2):
        if table[old + 1]:
            row = _home(table[old], table[old + 1] >> _HALF, larger)
            while larger[row + _ONE]:
                row = _next(row, larger)
            larger[row], larger[row + _ONE] = table[old], table[old + 1]


@unchecked_kernel
def _scan(
    text: np.ndarray, keep_blank: bool, tokens: np.ndarray, lines: np.ndarray, spelling: np.ndarray
) -> int:
    """Fill the last three arrays. Returns the bytes of spelling."""
    table, run = np.zeros(8 * _RUN, np.uint64), np.empty((_RUN, 5), np.uint64)
    starts = np.empty(len(text) // 2 + 1, np.int64)  # of each word in `spelling`
    types = count = line = i = lines[0] = starts[0] = 0
    opened = closed = False  # whether the line has a sentence, and has just said </s>
    while i < len(text) - _MARGIN:
        if 4 * (types + _RUN) > len(table):  # it stays at most half full
            smaller, table = table, np.zeros(4 * len(table), np.uint64)
            _move(smaller, table)
        cut, i = _cut(text, i, table, run)
        for k in range(cut):
            low, high, row = run[k, 0], run[k, 1], run[k, 2]
            first, length = int(np.int64(run[k, 3])), int(np.int64(run[k, 4]))
            if not length:
                if keep_blank and not opened:
                    tokens[count] = BOS
                    count += 1
                if keep_blank or opened:
                    tokens[count] = EOS
                    count += 1
                opened = closed = False
                line += 1
                lines[line] = count
                continue

            while True:
                if not table[row + _ONE]:
                    append_word(text, first, length, starts, spelling, types)
                    types += 1
                    table[row], table[row + _ONE] = low, high << _HALF | np.uint64(types)
                word = np.int64(table[row + _ONE] & _ID) - 1
                same_key = table[row] == low and table[row + _ONE] >> _HALF == high
                if same_key and (
                    high != _HASHED or is_word(text, first, length, spelling, starts[word])
                ):
                    break
                row = _next(row, table)

            # Markers around a sentence count once. A stray one inside it is an unknown word.
            if closed:
                tokens[count] = EOS if word == BOS else UNK
                count += 1
                opened = word != BOS
            closed = word == EOS
            if not opened:
                tokens[count] = BOS
                count += 1
            if not closed and (opened or word != BOS):
                tokens[count] = UNK if word == BOS else word
                count += 1
            opened = True
    return starts[types]
