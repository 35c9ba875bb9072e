"""How a model's tokeniser cuts words into pieces."""

import json
import unicodedata
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from lmcore import InputError
from lmcore.toolkit import Sparse, blocks, import_extra

from .files import EXTRA

LAST_PIECE = 2.5
"""The weight of a word's last piece, which says most about its class. The others weigh 1."""
_BATCH = 1 << 14


class Pieces:
    """The tokeniser in a tokenizer.json, for a table of `rows` embeddings."""

    def __init__(self, path: Path, rows: int) -> None:
        tokenizers = import_extra("tokenizers", EXTRA)
        # Transformers needs a version below 1.0, which changed how a tokeniser is set up.
        is_old = tokenizers.__version__.startswith("0.")
        try:
            self.tokenizer = tokenizers.Tokenizer.from_file(str(path))
            if not is_old:
                self.tokenizer = self.tokenizer.compile()
        except Exception as error:  # the library raises nothing narrower
            raise InputError(f"{path} cannot be read as a tokeniser: {error}") from None
        self._options: dict[str, Any] = {}
        if is_old:
            self.tokenizer.no_padding()
            self.tokenizer.no_truncation()
            self.tokenizer.encode_special_tokens = True
        else:
            self._options = {"padding": None, "truncation": None, "encode_special_tokens": True}
        self.rows, self.ids = rows, self.tokenizer.get_vocab(with_added_tokens=False)
        if max(self.ids.values(), default=0) >= rows:
            raise InputError(f"{path} has more pieces than the model's {rows:,} embeddings")
        model = json.loads(path.read_bytes())["model"]
        self.unknown = {model.get("unk_id"), self.ids.get(model.get("unk_token"))}
        self.spaces = {self.ids.get(mark) for mark in "▁Ġ"}
        # Inside a sentence a word follows a space. Llama's tokeniser adds that space itself.
        spaced, bare = self._encode([" a", "a"])
        self.space = " " * (len(spaced) <= len(bare))

    def _encode(self, texts: list[str]) -> list[list[int]]:
        encoded = self.tokenizer.encode_batch(texts, add_special_tokens=False, **self._options)
        return [each.ids for each in encoded]

    def of(self, words: Sequence[str]) -> list[list[int]]:
        """Each word's known pieces. There are none if the model knows nothing of the word."""
        found = []
        for pieces in self._encode([self.space + word for word in words]):
            known = [piece for piece in pieces if piece not in self.unknown and piece < self.rows]
            found.append([] if self.spaces.issuperset(known) else known)
        return found

    def weights(self, words: Sequence[str]) -> Sparse:
        """For each word, the shares of its pieces, which sum to 1 unless there are none.

        Lowercased text has "chicago", which is several pieces where "Chicago" is one. Such a word
        takes the one.
        """
        rows = [scipy.sparse.csr_array((0, self.rows), dtype=np.float32)]
        for span in blocks(len(words), _BATCH):
            some = words[span]
            both = zip(self.of(some), self.of([word.capitalize() for word in some]), strict=True)
            cut = [capital if len(capital) == 1 < len(own) else own for own, capital in both]
            sizes = np.array(list(map(len, cut)))
            ends, shares = np.cumsum(sizes), np.ones(sizes.sum(), np.float32)
            shares[ends[sizes > 0] - 1] = LAST_PIECE
            shares /= np.repeat(sizes - 1 + LAST_PIECE, sizes)
            arrays = shares, np.fromiter(chain(*cut), np.int32), np.append(0, ends)
            rows.append(scipy.sparse.csr_array(arrays, shape=(len(cut), self.rows)))
        return scipy.sparse.vstack(rows, "csr")

    def whole_words(self) -> dict[str, int]:
        """The words of two letters or more that are one piece, each with that piece, in order."""
        ids = sorted(set(self.ids.values()) - self.unknown)
        spelt = {piece: self.tokenizer.decode([piece]).strip() for piece in ids}
        spelt = {piece: word for piece, word in spelt.items() if _is_word(word)}
        cut = zip(spelt.items(), self.of(list(spelt.values())), strict=True)
        return {word: piece for (piece, word), pieces in cut if pieces == [piece]}


def _is_word(text: str) -> bool:
    """Letters, and the marks with which many scripts write their vowels."""
    return len(text) > 1 and all(unicodedata.category(letter)[0] in "LM" for letter in text)
