"""Cutting UTF-8 bytes at ASCII white space and numbering the distinct words."""

import numpy as np

from lmcore.kernels import unchecked_kernel
from lmcore.text.lexicon import FNV_START, NEWLINE, append_word, fnv, slot_of
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, UNK

_SEED = " ".join(SPECIAL).encode() + b"\n"  # scanned first, so that these get ids 0, 1 and 2


def scan(data: bytes, keep_blank: bool) -> tuple[np.ndarray, np.ndarray, bytes]:
    """The tokens, where each line starts among them, and the words with newlines between.

    `data` ends in a newline. A blank line is `<s> </s>` if `keep_blank`, and otherwise nothing.
    """
    text = np.frombuffer(_SEED + data, np.uint8)
    lines = np.empty(data.count(b"\n") + 2, np.int64)
    tokens = np.empty(len(text) // 2 + 2 * len(lines), np.int32)
    spelling = np.empty(len(text), np.uint8)
    slots = max(1024, 1 << (len(text) // 16).bit_length())
    while (size := _scan(text, keep_blank, slots, tokens, lines, spelling)) < 0:
        slots *= 4
    return tokens[lines[1] : lines[-1]].copy(), lines[1:] - lines[1], spelling[: size - 1].tobytes()


@unchecked_kernel
def _scan(
    text: np.ndarray,
    keep_blank: bool,
    slots: int,
    tokens: np.ndarray,
    lines: np.ndarray,
    spelling: np.ndarray,
) -> int:
    """Fill the last three arrays. Returns the bytes of spelling, or -1 if slots ran short."""
    table = np.zeros(slots, np.int32)
    starts = np.zeros(slots // 2 + 1, np.int64)  # of each word in `spelling`
    types = count = line = i = lines[0] = 0
    opened = closed = False  # whether the line has a sentence, and has just said </s>
    while i < len(text):
        byte = text[i]
        if byte == 32 or 9 <= byte <= 13:
            i += 1
            if byte == NEWLINE:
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

        first, digest = i, FNV_START
        while not (byte == 32 or 9 <= byte <= 13):
            digest = fnv(digest, byte)
            i += 1
            byte = text[i]
        slot = slot_of(text, first, i - first, digest, table, starts, spelling)
        if not table[slot]:
            if types == slots // 2:
                return -1
            append_word(text, first, i - first, starts, spelling, types)
            types += 1
            table[slot] = types
        word = table[slot] - 1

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
