"""A hash table from the bytes of words to their ids, for lookups that run on threads."""

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.kernels import inline_kernel, prefetch, unchecked_kernel
from lmcore.base.limits import MAX_VOCABULARY

NEWLINE = 10
FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


class Lexicon:
    """Numbers words. A `spelling` is a list of words as UTF-8, with a newline between them."""

    def __init__(self, spelling: bytes) -> None:
        self._rebuild(spelling, 0, 0)

    def spelling(self) -> np.ndarray:
        return self._spelling[: self._starts[self._size] - 1]

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The table, the starts and the spelling, as `slot_of` takes them."""
        return self._table, self._starts, self._spelling

    def find(self, spelling: bytes) -> np.ndarray:
        """The id of each word, and 0 for those that are not here."""
        return self._number(spelling, add=False)

    def add(self, spelling: bytes) -> np.ndarray:
        """The id of each word. New words get the next ones."""
        words = spelling.count(b"\n") + 1
        full = self._starts[self._size] + len(spelling) >= len(self._spelling)
        if full or self._size + words >= len(self._starts):
            self._rebuild(self.spelling().tobytes(), words, 2 * len(spelling))
        return self._number(spelling, add=True)

    def _rebuild(self, spelling: bytes, more_words: int, more_bytes: int) -> None:
        words = spelling.count(b"\n") + 1
        if words > MAX_VOCABULARY:
            raise InputError(f"the vocabulary passes the limit of {MAX_VOCABULARY:,} words")
        capacity = 1 << (words + more_words).bit_length()
        self._table = np.zeros(2 * capacity, np.int32)
        self._starts = np.zeros(capacity + 1, np.int64)
        self._spelling = np.empty(2 * len(spelling) + more_bytes + 2, np.uint8)
        self._size = 0
        self._number(spelling, add=True)

    def _number(self, spelling: bytes, add: bool) -> np.ndarray:
        text = np.frombuffer(spelling + b"\n", np.uint8)
        ids = np.empty(spelling.count(b"\n") + 1, np.int32)
        size = _number(text, self._table, self._starts, self._spelling, self._size, add, ids)
        if add:
            self._size = size
        return ids


@inline_kernel
def fnv(digest: np.uint64, byte: int) -> np.uint64:
    """One step of the FNV-1a hash."""
    return (digest ^ np.uint64(byte)) * _FNV_PRIME


@inline_kernel
def _home(digest: np.uint64, table: np.ndarray) -> int:
    return int(np.int64((digest ^ (digest >> np.uint64(29))) & np.uint64(len(table) - 1)))


@inline_kernel
def is_word(text: np.ndarray, first: int, length: int, spelling: np.ndarray, at: int) -> bool:
    """Whether these bytes of the text are the word that starts at `spelling[at]`."""
    same = 0
    while same < length and spelling[at + same] == text[first + same]:
        same += 1
    return (same == length) & (spelling[at + same] == NEWLINE)


@inline_kernel
def slot_of(
    text: np.ndarray,
    first: int,
    length: int,
    digest: np.uint64,
    table: np.ndarray,
    starts: np.ndarray,
    spelling: np.ndarray,
) -> int:
    """The slot that holds a word's id + 1, or the empty one where it would go.

    The table's length is a power of two, and it is at most half full.
    """
    slot = _home(digest, table)
    while table[slot]:
        if is_word(text, first, length, spelling, starts[table[slot] - 1]):
            break
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inline_kernel
def append_word(
    text: np.ndarray, first: int, length: int, starts: np.ndarray, spelling: np.ndarray, word: int
) -> None:
    at = starts[word]
    for k in range(length):
        spelling[at + k] = text[first + k]
    spelling[at + length] = NEWLINE
    starts[word + 1] = at + length + 1


@unchecked_kernel
def _number(
    text: np.ndarray,
    table: np.ndarray,
    starts: np.ndarray,
    spelling: np.ndarray,
    size: int,
    add: bool,
    ids: np.ndarray,
) -> int:
    digests, firsts = np.empty(len(ids), np.uint64), np.zeros(len(ids) + 1, np.int64)
    for k in range(len(ids)):
        i, digest = firsts[k], FNV_START
        while text[i] != NEWLINE:
            digest = fnv(digest, text[i])
            i += 1
        digests[k], firsts[k + 1] = digest, i + 1
    for k in range(len(ids)):
        if k + 24 < len(ids):  # a lookup is three loads in a chain, so start each one early
            prefetch(table, _home(digests[k + 24], table))
            prefetch(starts, table[_home(digests[k + 16], table)] - 1)
            prefetch(spelling, starts[max(table[_home(digests[k + 8], table)] - 1, 0)])
        first, length = firsts[k], firsts[k + 1] - firsts[k] - 1
        slot = slot_of(text, first, length, digests[k], table, starts, spelling)
        if add and not table[slot]:
            append_word(text, first, length, starts, spelling, size)
            size += 1
            table[slot] = size
        ids[k] = max(table[slot] - 1, 0)
    return size
