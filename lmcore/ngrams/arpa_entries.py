"""From the lines of one ARPA section to arrays: `probability word... [back-off weight]`."""

from dataclasses import dataclass

import numpy as np

from lmcore.kernels import kernel

_TAB, _NEWLINE, _RETURN, _SPACE, _PLUS, _MINUS, _POINT, _ZERO = b"\t\n\r +-.0"
_LOWER = 32  # the bit that makes an ASCII letter lower case
_E = ord("e")
_INFINITY = np.frombuffer(b"infinity", np.uint8)
_POWERS = 10.0 ** np.arange(301)
_EXACT = 7  # words up to this many bytes are equal if their digests and lengths are
_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


@dataclass(frozen=True)
class Entries:
    """The entries of a block of lines. Lines count from 0 in the block."""

    text: np.ndarray
    values: np.ndarray
    """The log10 probabilities, and in a second row the weights, 0 where they are absent."""
    words: np.ndarray
    """For each word of each entry in turn: its digest, its start in `text` and its length."""
    lines: np.ndarray
    line_count: int
    """How many lines were read."""
    complete: bool
    """False if reading stopped at a line that is no entry."""
    loose: int
    """The first line that lacks a tab where KenLM wants one, or ends in a blank; or -1."""


def parse_entries(block: bytes, n: int) -> Entries:
    """`block` is whole lines, each ending in a newline."""
    text = np.frombuffer(block, np.uint8)
    room = len(text) // (2 * n + 2) + 1
    values, lines = np.empty((room, 2), np.float32), np.empty(room, np.int32)
    words = np.empty((room * n, 3), np.int64)
    count, line_count, complete, loose = _split(text, n, values, words, lines)
    kept = values[:count].T.copy(), words[: count * n], lines[:count].copy()
    return Entries(text, *kept, line_count, complete, loose)


class WordTable:
    """Finds words by their bytes. A word's id is its place in the list."""

    def __init__(self, words: list[bytes]) -> None:
        self._entries = parse_entries(b"0 " + b"\n0 ".join(words) + b"\n", 1)
        self._slots = np.zeros((2 << len(words).bit_length(), 2), np.int64)
        self._search(self._entries, insert=True)

    def ids(self, entries: Entries) -> np.ndarray:
        """The id of each word of the entries, or -1."""
        return self._search(entries, insert=False)

    def _search(self, entries: Entries, insert: bool) -> np.ndarray:
        ids = np.empty(len(entries.words), np.int32)
        known = self._slots, self._entries.text, self._entries.words
        _look_up(*known, entries.text, entries.words, insert, ids)
        return ids


@kernel
def _split(
    text: np.ndarray, n: int, values: np.ndarray, words: np.ndarray, lines: np.ndarray
) -> tuple[int, int, bool, int]:
    """Fill the last three arrays. Returns the number of entries and the rest of `Entries`."""
    count = line = field = i = end = 0  # `end` is that of the last field
    loose = -1
    while i < len(text):
        byte = text[np.uint64(i)]
        if byte == _NEWLINE:
            if field > n:
                if loose < 0 and i != end and (i != end + 1 or text[end] != _RETURN):
                    loose = line
                lines[count] = line
                count += 1
            elif field:
                return count, line, False, loose
            line, field, i = line + 1, 0, i + 1
        elif byte == _SPACE or byte == _TAB or byte == _RETURN:  # noqa: SIM109
            i += 1
        elif 1 <= field <= n:
            if n == 1 and loose < 0 and text[end] != _TAB:
                loose = line
            start, digest = i, 0
            while byte > _SPACE or not (byte == _SPACE or byte in (_TAB, _NEWLINE, _RETURN)):
                digest = digest * 257 + byte
                i += 1
                byte = text[np.uint64(i)]
            row = count * n + field - 1
            words[row, 0], words[row, 1], words[row, 2] = digest, start, i - start
            field, end = field + 1, i
        elif field > n + 1:
            return count, line, False, loose
        else:
            if field and loose < 0 and text[end] != _TAB:
                loose = line
            sign = -1.0 if byte == _MINUS else 1.0
            i += byte in (_MINUS, _PLUS)
            start, point, digits, exponent = i, -1, 0, 0
            while True:
                byte = text[np.uint64(i)]
                if _ZERO <= byte <= _ZERO + 9:
                    if digits < 10**17:
                        digits = digits * 10 + (byte - _ZERO)
                    else:
                        exponent += 1
                elif byte == _POINT and point < 0:
                    point = i
                else:
                    break
                i += 1
            valid = i - start > (point >= 0)
            if point >= 0:
                exponent -= i - point - 1
            if valid and byte | _LOWER == _E:
                direction = -1 if text[i + 1] == _MINUS else 1
                i += 1 + (text[i + 1] in (_MINUS, _PLUS))
                first, written = i, 0
                while _ZERO <= text[i] <= _ZERO + 9:
                    written = min(written * 10 + (text[i] - _ZERO), 10**9)
                    i += 1
                valid, exponent = i > first, exponent + direction * written
            power = _POWERS[min(abs(exponent), 300)]
            value = digits / power if exponent < 0 else digits * power
            if i == start and sign < 0:
                while i - start < 8 and text[i] | _LOWER == _INFINITY[i - start]:
                    i += 1
                valid, value = i - start in (3, 8), np.inf
            if not valid or text[i] not in (_TAB, _NEWLINE, _SPACE, _RETURN):
                return count, line, False, loose
            values[count, 1] = 0
            values[count, min(field, 1)] = sign * value
            field, end = field + 1, i
    return count, line, True, loose


@kernel
def _look_up(
    slots: np.ndarray,
    known_text: np.ndarray,
    known: np.ndarray,
    text: np.ndarray,
    words: np.ndarray,
    insert: bool,
    ids: np.ndarray,
) -> None:
    """Open addressing. A slot holds a digest, and a length above an id; 0 if it is free."""
    mask = len(slots) - 1
    for i in range(len(words)):
        digest, start, length = words[i, 0], words[i, 1], words[i, 2]
        slot = np.int64((np.uint64(digest) * _SCATTER) >> np.uint64(34)) & mask
        found = -1
        while slots[slot, 1] != 0:
            held = slots[slot, 1]
            if slots[slot, 0] == digest and held >> 32 == length:
                word = held & 0xFFFFFFFF
                differences = 0
                if length > _EXACT:
                    other = known[word, 1]
                    for k in range(length):
                        differences |= text[np.uint64(start + k)] ^ known_text[np.uint64(other + k)]
                if not differences:
                    found = word
                    break
            slot = (slot + 1) & mask
        if insert and found < 0:
            slots[slot, 0], slots[slot, 1] = digest, length << 32 | i
        ids[i] = found
