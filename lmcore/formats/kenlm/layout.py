"""Where everything lies in a KenLM binary of format version 5. The reader and the writer share it.

A file has a header, a table of the words' hashes, the n-grams order by order, and the words.

- In a probing file each order above 1 is a hash table, keyed by a 64-bit hash of the n-gram.
- In a trie each order is a list of packed entries. It runs backwards: the children of `b c` are the
  n-grams `a b c`, sorted by `a`. An entry has `a`, its values and a pointer to its first child.
"""

import struct
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from lmcore.base.kernels import kernel
from lmcore.base.limits import MAX_ORDER

PROBING, REST_PROBING, TRIE, QUANTIZED_TRIE, ARRAY_TRIE, QUANTIZED_ARRAY_TRIE = range(6)
"""The variants. Rest costs serve a translation decoder's search, and change no score."""

USUAL_ORDER = 6
"""The highest order that KenLM loads, unless it was compiled for more."""
MOST_BITS = 25
EXACT_BITS = 32
"""The number of bits that asks for a trie of plain floats."""
QUANTIZER_VERSION = 2
CUT_SHORT = "it is cut short"

_MAGIC = b"mmap lm http://kheafield.com/code format version 5\n"
# Known numbers follow, which show the byte order and the sizes of types.
_START = struct.pack("<56s3f3IQ", _MAGIC, 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
_PARAMETERS = struct.Struct("<B3xfI?3xI")  # order, slots per entry, variant, has words, version

_MURMUR, _SHIFT = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)
_SUFFIX_FACTOR, _WORD_FACTOR = np.uint64(8978948897894561157), np.uint64(17894857484156487943)


class Level(NamedTuple):
    """The entries of one order. All places and widths are in bits."""

    start: int
    slots: int
    """The number of entries, or the size of a hash table."""
    width: int
    word_bits: int = 0
    log10: int = 0
    """The place in an entry of its probability: a float without its sign bit, or a code."""
    log10_bits: int = 31
    log10_table: int = 0
    """The place in the file of the float for each code, or 0 if the order is not quantised."""
    backoff: int = 0
    backoff_bits: int = 0
    backoff_table: int = 0
    pointer: int = 0
    pointer_bits: int = 0
    steps: int = 0
    """The place in the file of an array that stands for the high bits of the rising pointers: item
    k is the first entry whose high bits are at least k (Raj and Whittaker, 2003)."""
    step_count: int = 0


@dataclass
class Layout:
    """The parameters of a file, and the places in bytes that follow from them."""

    variant: int
    counts: list[int]
    multiplier: float = 1.5
    """The slots for each entry of a hash table."""
    log10_bits: int = 0
    backoff_bits: int = 0
    most_high_bits: int = 0
    """How many of a pointer's bits may move into the array of steps."""
    has_words: bool = True
    """If not, whatever follows the n-grams is ignored, such as the rest of a DeepSpeech scorer."""

    def __post_init__(self) -> None:
        self.hashed = self.variant < TRIE
        self.quantized = self.variant in (QUANTIZED_TRIE, QUANTIZED_ARRAY_TRIE)
        self.hashes = _aligned(len(_START) + _PARAMETERS.size + 8 * len(self.counts))
        words = self.counts[0]
        self.ngrams = self.hashes + 8 + (12 * self.slots(words) if self.hashed else 8 * words)
        self.levels: list[Level] = []
        self.words = self._place_tables() if self.hashed else self._place_trie()

    @classmethod
    def read(cls, data: np.ndarray) -> Self:
        """The layout of a file's bytes. A ValueError says what is wrong with them."""
        start = _take(data, 0, len(_START))
        if b"incomplete" in start:
            raise ValueError("build_binary did not finish writing it")
        if not start.startswith(_MAGIC):
            raise ValueError("its format is not version 5. Build it again from its ARPA file")
        if start != _START:
            raise ValueError("its header is damaged, or is from a big-endian or old 32-bit machine")
        parameters = _PARAMETERS.unpack(_take(data, len(_START), _PARAMETERS.size))
        order, multiplier, variant, has_words, version = parameters
        if variant > QUANTIZED_ARRAY_TRIE or version != (variant >= TRIE):
            raise ValueError(f"it is of an unknown variant (type {variant}, version {version})")
        if not 2 <= order <= MAX_ORDER:
            raise ValueError(f"its order is {order}, and not from 2 to {MAX_ORDER}")
        counts = struct.unpack(f"<{order}Q", _take(data, len(_START) + _PARAMETERS.size, 8 * order))
        if variant < TRIE and not 1 <= multiplier <= len(data):
            raise ValueError("its header is damaged")

        # A trie keeps its other parameters further on, at places that depend on the earlier ones.
        layout = cls(variant, list(counts), multiplier)
        bits = [0, 0]
        if layout.quantized:
            version, *bits = _take(data, layout.ngrams, 3)
            if version != QUANTIZER_VERSION or not 1 <= min(bits) <= max(bits) <= MOST_BITS:
                raise ValueError("its quantisation is damaged, or of an unknown version")
            layout = cls(variant, layout.counts, multiplier, bits[0], bits[1])
        if variant >= ARRAY_TRIE and order > 2:
            version, most = _take(data, layout.levels[0].start // 8 + 16 * (counts[0] + 2), 2)
            if version:
                raise ValueError("its pointer compression is damaged, or of an unknown version")
            layout = cls(variant, layout.counts, multiplier, bits[0], bits[1], most)
        layout.has_words = has_words
        if layout.words + has_words > len(data):
            raise ValueError(
                f"{CUT_SHORT}: it has {len(data):,} bytes, and its header asks for at least "
                f"{layout.words + has_words:,}"
            )
        return layout

    def header(self) -> bytes:
        """The first bytes of a file with this layout."""
        order, version = len(self.counts), int(not self.hashed)
        parameters = _PARAMETERS.pack(order, self.multiplier, self.variant, self.has_words, version)
        counts = struct.pack(f"<{order}Q", *self.counts)
        return (_START + parameters + counts).ljust(self.hashes, b"\0")

    def slots(self, entries: int) -> int:
        """The size of a hash table. KenLM multiplies in single precision."""
        return max(entries + 1, int(np.float32(self.multiplier) * np.float32(entries)))

    def _place_tables(self) -> int:
        at = self.ngrams
        for n, count in enumerate(self.counts, 1):
            top = n == len(self.counts)
            key, slots = (0, count + 1) if n == 1 else (64, self.slots(count))
            width = key + (32 if top else 96 if self.variant == REST_PROBING else 64)
            level = Level(8 * at, slots, width, log10=key)
            self.levels.append(level._replace(backoff=key + 32, backoff_bits=0 if top else 32))
            at += slots * width // 8
        return at

    def _place_trie(self) -> int:
        words, order = self.counts[0], len(self.counts)
        word_bits, at = words.bit_length(), self.ngrams + 8 * self.quantized
        levels = []
        for n in range(2, order + 1):
            level = Level(0, self.counts[n - 1], 0, word_bits)
            if self.quantized:  # the tables come before all entries, and a weight before its entry
                bits = self.backoff_bits if n < order else 0
                level = level._replace(log10_bits=self.log10_bits, log10_table=8 * at)
                level = level._replace(log10=word_bits + bits, backoff=word_bits, backoff_bits=bits)
                at += 4 << self.log10_bits
                if bits:
                    level = level._replace(backoff_table=8 * at)
                    at += 4 << bits
            else:
                bits = 32 if n < order else 0
                level = level._replace(log10=word_bits, backoff=word_bits + 31, backoff_bits=bits)
            levels.append(level._replace(pointer=word_bits + level.log10_bits + bits))

        unigrams = Level(8 * at, words, 128, backoff=32, backoff_bits=32)
        self.levels.append(unigrams._replace(pointer=64, pointer_bits=57))
        at += 16 * (words + 2)
        for level, children in zip(levels, [*self.counts[2:], None], strict=True):
            low = (children or 0).bit_length()
            if children is not None and self.variant >= ARRAY_TRIE:
                low = self._low_bits(level.slots + 1, children)
                steps = (children >> low) + 1
                level = level._replace(steps=8 * (_aligned(at) + 8), step_count=steps)
                at += 8 * (1 + steps) + 7
            width = level.pointer + low
            self.levels.append(level._replace(start=8 * at, width=width, pointer_bits=low))
            at += ((level.slots + 1) * width + 7) // 8 + 8  # a last entry ends the last children
        return at

    def _low_bits(self, pointers: int, largest: int) -> int:
        """How many bits of each pointer stay in its entry: the number that makes the file least."""
        bits = largest.bit_length()
        choices = range(bits, bits - min(bits, self.most_high_bits) - 1, -1)
        return min(choices, key=lambda low: 64 * (largest >> low) + pointers * low)


def _aligned(place: int) -> int:
    return -(-place // 8) * 8


def _take(data: np.ndarray, start: int, size: int) -> bytes:
    if start + size > len(data):
        raise ValueError(CUT_SHORT)
    return data[start : start + size].tobytes()


@kernel
def ngram_hash(suffix: Any, word: Any) -> Any:
    """The hash of `a b c`, from that of `b c` and the id of `a`. One word's hash is its id.

    It takes uint64 numbers, or arrays of them.
    """
    return (suffix * _SUFFIX_FACTOR) ^ ((word + np.uint64(1)) * _WORD_FACTOR)


@kernel
def word_hashes(text: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Appleby's MurmurHash64A, with seed 0, of each word. One byte follows each word in `text`."""
    hashes = np.empty(len(starts) - 1, np.uint64)
    for word in range(len(hashes)):
        end = starts[word + 1] - 1
        value = np.uint64(end - starts[word]) * _MURMUR
        for first in range(starts[word], end, 8):
            piece = np.uint64(0)
            for k in range(min(8, end - first)):
                piece |= np.uint64(text[first + k]) << np.uint64(8 * k)
            if end - first >= 8:
                piece *= _MURMUR
                piece = (piece ^ (piece >> _SHIFT)) * _MURMUR
            value = (value ^ piece) * _MURMUR
        value = (value ^ (value >> _SHIFT)) * _MURMUR
        hashes[word] = value ^ (value >> _SHIFT)
    return hashes


def distinct(hashes: np.ndarray) -> bool:
    """Whether no two are equal and none is 0, which marks an empty slot."""
    return bool(np.diff(np.sort(hashes), prepend=np.uint64(0)).all())
