"""Hashes of sentences: to find those that two texts share, and to recognise a text later."""

import base64
import re

import numpy as np

from lmcore.base.kernels import kernel
from lmcore.base.threads import blocks
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import EOS

SKETCH_SIZE = 8192
BASE = 0x9E3779B97F4A7C15
_LONG = 30  # bytes of letters; a shorter sentence could be guessed from its hash


def fingerprints(text: Corpus, like: Corpus | None = None) -> np.ndarray:
    """64 bits for each sentence, from its words before any became `<unk>`.

    Those of two texts can be compared if one is given `like`, the other.
    """
    text = text.original or text
    text = text.recode((like.original or like).vocabulary) if like else text
    size = len(text.vocabulary)
    values = np.random.default_rng(0).integers(1 << 64, size=size, dtype=np.uint64)
    return _folded(text, np.full(size, BASE, np.uint64), values)


def also_in(text: Corpus, other: Corpus) -> np.ndarray:
    """Which sentences of `text` occur in `other`."""
    return np.isin(fingerprints(text, like=other), fingerprints(other))


def sketch(text: Corpus) -> str:
    """The smallest hashes of the text's long sentences, in base 64. They do not give its words."""
    hashes = _letter_hashes(text)[:SKETCH_SIZE].astype("<u8")
    return base64.b64encode(hashes.view(np.uint8).reshape(-1, 8)[:, :6].tobytes()).decode()


def in_sketch(text: Corpus, sketched: str) -> np.ndarray:
    """For each long sentence of `text` whose hash is in the sketch's range: is it listed?"""
    listed = np.frombuffer(base64.b64decode(sketched), np.uint8).reshape(-1, 6)
    known, hashes = np.pad(listed, [(0, 0), (0, 2)]).view("<u8").ravel(), _letter_hashes(text)
    return np.isin(hashes[hashes <= known.max()] if len(known) >= SKETCH_SIZE else hashes, known)


def _letter_hashes(text: Corpus) -> np.ndarray:
    """48 bits for each distinct long sentence, sorted. Saved sketches rely on this very hash.

    Only the letters count, in lower case, so that the tokeniser does not matter.
    """
    text = text.original or text
    letters = re.sub(r"[^\w\n]|[\d_]", "", "\n".join(text.vocabulary).casefold())
    words = letters.encode().split(b"\n")
    words[1:3] = b"", b""  # <s> and </s>
    prime = 1099511628211
    values = np.array([_polynomial(word, prime) for word in words], np.uint64)
    lengths = np.array([len(word) for word in words], np.uint64)
    long = _folded(text, np.ones_like(lengths), lengths) >= _LONG
    hashes = _folded(text, np.uint64(prime) ** lengths, values)[long]
    return np.unique(hashes * np.uint64(BASE) >> np.uint64(16))


def _polynomial(data: bytes, base: int) -> int:
    value = 0
    for byte in data:
        value = (value * base + byte) % (1 << 64)
    return value


def _folded(text: Corpus, scales: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each sentence, h = h * scale + value over its words, modulo 2^64."""
    starts = text.sentences
    found = np.empty(len(starts) - 1, np.uint64)
    for span in blocks(len(found), 1 << 15):  # the text may be on disk
        _fold(text.tokens[starts[span.start] : starts[span.stop]], scales, values, found[span])
    return found


@kernel
def _fold(tokens: np.ndarray, scales: np.ndarray, values: np.ndarray, found: np.ndarray) -> None:
    state, sentence = np.uint64(0), 0
    for token in tokens:
        state = state * scales[token] + values[token]
        if token == EOS:
            found[sentence] = state
            state, sentence = np.uint64(0), sentence + 1
