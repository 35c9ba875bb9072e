"""The ids of one ordinary line, found inside the kernel that scores them."""

import numpy as np

from lmcore.base.kernels import inline_kernel
from lmcore.text.lexicon import FNV_START, NEWLINE, fnv, slot_of
from lmcore.text.vocabulary import BOS, EOS, UNK

_RETURN = 13
_LONGEST = 1 << 16  # bytes. A longer line may have a token that is refused, and holds up threads.


@inline_kernel
def line_ids(
    table: np.ndarray,
    starts: np.ndarray,
    spelling: np.ndarray,
    bos: bool,
    eos: bool,
    line: bytes,
) -> tuple[np.ndarray, int]:
    """The ids of a line's words in `Lexicon.arrays`, and how many of them are unknown.

    There are no ids if the line is left to `scan`: it is several lines, or has a marker.
    """
    text = np.frombuffer(line, np.uint8)
    size = len(line) if len(line) <= _LONGEST else 0
    ids = np.empty(size // 2 + 3, np.int32)
    ids[0], count, unknown = BOS, np.int64(bos), 0
    ordinary, ended, first, digest = size == len(line), False, 0, FNV_START
    for i in range(size + 1):
        byte = text[np.uint64(i)] if i < size else NEWLINE
        if byte > 32 or not (byte == 32 or 9 <= byte <= 13):
            digest = fnv(digest, byte)
            continue
        if i > first:
            slot = slot_of(text, first, i - first, digest, table, starts, spelling)
            word = ids[count] = max(table[slot] - 1, UNK)
            count, unknown = count + 1, unknown + (word == UNK)
            ordinary &= not ended and word != BOS and word != EOS
        ended |= byte in (NEWLINE, _RETURN)
        first, digest = i + 1, FNV_START
    ids[count] = EOS
    return ids[: (count + eos) * ordinary], unknown
