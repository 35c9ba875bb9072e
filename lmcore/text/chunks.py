"""Cutting a long text by cutting each distinct chunk, a string between spaces, only once."""

import threading

import numpy as np

from lmcore.base.kernels import unchecked_kernel
from lmcore.text.lexicon import NEWLINE, Lexicon
from lmcore.text.scan import scan
from lmcore.text.sentences import BREAK
from lmcore.text.tokenizers import Tokenizer
from lmcore.text.vocabulary import BOS, EOS, SPECIAL

_LONG = 1 << 16  # characters. In a shorter text, too few chunks repeat.
_MOST_BYTES = 1 << 23  # of the chunks and tokens that are remembered: some 350,000 chunks
_SPACE = ord(" ")
_HIDDEN = b"\xff"  # UTF-8 never uses it, so it can hide the > of <s> and </s> from `scan`


class _Known:
    """The chunks that a tokeniser has cut, and their tokens with a newline after each chunk."""

    def __init__(self) -> None:
        special = "\n".join(SPECIAL).encode()
        self._chunks = Lexicon(special)
        self.tokens = np.frombuffer(special + b"\n", np.uint8)
        self.starts = np.append(0, np.flatnonzero(self.tokens == NEWLINE) + 1)

    def add(self, spelling: bytes, tokenizer: Tokenizer) -> np.ndarray:
        """The id of each chunk. Those that are new are cut."""
        before = len(self._chunks.spelling())
        ids = self._chunks.add(spelling)
        new = self._chunks.spelling()[before:].tobytes().replace(_HIDDEN, b">")
        chunks = new.decode(errors="surrogatepass").split("\n")[1:]
        cut = "\n".join([*map(tokenizer.cut_chunk, chunks), ""]).encode(errors="surrogatepass")
        tokens = np.frombuffer(cut, np.uint8)
        starts = np.flatnonzero(tokens == NEWLINE) + 1 + len(self.tokens)
        self.tokens, self.starts = np.append(self.tokens, tokens), np.append(self.starts, starts)
        return ids

    def size(self) -> int:
        return len(self._chunks.spelling()) + len(self.tokens)


_known: dict[Tokenizer, _Known] = {}
_lock = threading.Lock()


def forget_chunks() -> None:
    """Free the memory of the chunks that have been cut."""
    _known.clear()


def _tokens_of(spelling: bytes, tokenizer: Tokenizer) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An array of bytes, and where the tokens of each chunk start and end in it."""
    with _lock:
        known = _known.pop(tokenizer, None) or _Known()  # so that an interrupted one is dropped
        ids = known.add(spelling, tokenizer)
        if known.size() < _MOST_BYTES:
            _known[tokenizer] = known
        return known.tokens, known.starts[ids], known.starts[ids + 1] - 1


def cut_by_chunks(tokenizer: Tokenizer, text: str) -> str:
    """The same as `tokenizer.cut_lines(text)`, with most of the work outside the interpreter."""
    if len(text) < _LONG or not tokenizer.cuts_chunks_alone:
        return tokenizer.cut_lines(text)
    data = text.encode(errors="surrogatepass") + b"\n"
    codes = np.frombuffer(data, np.uint8)
    controls = codes[codes < _SPACE]
    ends = controls[(controls == NEWLINE) | (controls == ord(BREAK))]
    if b">" in data:
        data = data.replace(b"s>", b"s" + _HIDDEN)
    chunks, _, spelling = scan(data.replace(BREAK.encode(), b"\n"), keep_blank=True)
    tokens, firsts, lasts = _tokens_of(spelling, tokenizer)
    joined = np.empty(np.bincount(chunks, minlength=len(firsts)) @ (lasts - firsts + 1), np.uint8)
    size = _join(chunks, tokens, firsts, lasts, ends, joined)
    return str(joined[: size - 1].data, "utf-8", "surrogatepass")


@unchecked_kernel
def _join(
    chunks: np.ndarray,
    tokens: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    ends: np.ndarray,
    joined: np.ndarray,
) -> int:
    """Write the tokens of each chunk, and the next of `ends` for each EOS. Returns the size."""
    size = sentence = opened = 0
    for chunk in chunks:
        first, last = firsts[chunk], lasts[chunk]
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
