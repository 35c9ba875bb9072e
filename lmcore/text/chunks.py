"""Cutting a long text by cutting each distinct chunk, a string between spaces, only once."""

import numpy as np

from lmcore.base.kernels import unchecked_kernel
from lmcore.text.lexicon import NEWLINE
from lmcore.text.scan import scan
from lmcore.text.sentences import BREAK
from lmcore.text.tokenizers import Tokenizer
from lmcore.text.vocabulary import BOS, EOS

_LONG = 1 << 16  # characters. In a shorter text, too few chunks repeat.
_SPACE = ord(" ")


def cut_by_chunks(tokenizer: Tokenizer, text: str) -> str:
    """The same as `tokenizer.cut_lines(text)`, with most of the work outside the interpreter."""
    if len(text) < _LONG or not tokenizer.cuts_chunks_alone:
        return tokenizer.cut_lines(text)
    data = text.encode(errors="surrogatepass") + b"\n"
    codes = np.frombuffer(data, np.uint8)
    controls = codes[codes < _SPACE]
    ends = controls[(controls == NEWLINE) | (controls == ord(BREAK))]
    if b">" in data:  # Hide <s> and </s> from `scan`, with a byte that UTF-8 never uses.
        data = data.replace(b"s>", b"s\xff")
    chunks, _, spelling = scan(data.replace(BREAK.encode(), b"\n"), keep_blank=True)
    distinct = spelling.replace(b"\xff", b">").decode(errors="surrogatepass").split("\n")
    cut = "\n".join([*tokenizer.cut_chunks(distinct), ""]).encode(errors="surrogatepass")
    tokens = np.frombuffer(cut, np.uint8)
    starts = np.append(0, np.flatnonzero(tokens == NEWLINE) + 1)
    joined = np.empty(np.bincount(chunks, minlength=len(distinct)) @ np.diff(starts), np.uint8)
    size = _join(chunks, tokens, starts, ends, joined)
    return str(joined[: size - 1].data, "utf-8", "surrogatepass")


@unchecked_kernel
def _join(
    chunks: np.ndarray, tokens: np.ndarray, starts: np.ndarray, ends: np.ndarray, joined: np.ndarray
) -> int:
    """Write the tokens of each chunk, and the next of `ends` for each EOS. Returns the size."""
    size = sentence = opened = 0
    for chunk in chunks:
        first, last = starts[chunk], starts[chunk + 1] - 1
        if chunk == EOS:
            joined[size] = ends[sentence]
            sentence += 1
            size += 1
            opened = size
        elif chunk != BOS and first < last:
            if size > opened:
                joined[size] = _SPACE
                size += 1
            for k in range(first, last):
                joined[np.uint64(size)] = tokens[np.uint64(k)]
                size += 1
    return size
