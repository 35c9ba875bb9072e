"""A KenLM binary as a model, which scores from the file's own bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lmcore.base.errors import InputError
from lmcore.base.kernels import bound, brief_kernel
from lmcore.base.threads import blocks, parallel_map
from lmcore.formats.arpa.writer import LOG_ZERO
from lmcore.formats.kenlm import search
from lmcore.formats.kenlm.layout import Layout, Level
from lmcore.formats.kenlm.unpacking import unpack
from lmcore.formats.kenlm.words import HashedVocabulary, read_words
from lmcore.formats.markers import markers_of
from lmcore.ngrams.backoff import BackingOff, BackoffModel, LineScorer
from lmcore.storage.stored import require
from lmcore.text.lexicon import Lexicon
from lmcore.text.line import line_ids
from lmcore.text.vocabulary import BOS, EOS

_LEVEL = np.dtype([(name, np.int64) for name in Level._fields])
_BLOCK = 1 << 16


@dataclass(eq=False, repr=False)
class KenLMBinary(BackingOff, kind="kenlm-binary"):
    """A file as `build_binary` writes it. Only its words are read before they are needed.

    A saved model that is built on one, such as a mixture, holds a copy of its bytes.
    """

    data: np.ndarray
    """The bytes of the file."""
    name: str
    """What messages call it."""
    encoding: str = "utf-8"
    """The encoding of its words."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.data, np.uint8, None)
        try:
            self.layout = Layout.read(self.data)
            words = read_words(self.data, self.layout, self.name, self.encoding)
        except ValueError as error:
            raise InputError(f"cannot read the KenLM binary {self.name}: {error}.") from None
        self.vocabulary, ids, self.escaped_bytes = words
        self.order = len(self.layout.counts)
        self._file = self.data, np.array(list(map(tuple, self.layout.levels)), _LEVEL), ids
        self.predicts_end = bool(ids[EOS]) and self._can_end()
        start, end = self._unigrams(BOS, EOS + 1)
        self.markers = markers_of(start, end if ids[EOS] and not self.predicts_end else None)

    def _can_end(self) -> bool:
        """Whether `</s>` has a probability of its own, or after some word."""
        if not self._unigrams(EOS, EOS + 1)[0] <= LOG_ZERO:
            return True
        pairs = np.full(2 * len(self.vocabulary), EOS, np.int32)
        pairs[::2] = np.arange(len(self.vocabulary))
        depths = self._checked(search.match, *self._file, pairs, pairs, True)[2]
        return bool((depths[1::2] > 1).any())

    def _unigrams(self, start: int, stop: int) -> np.ndarray:
        words = np.arange(start, stop, dtype=np.int32)
        return search.match(*self._file, words, words[:0], False)[0][0]

    @cached_property
    def unigram(self) -> np.ndarray:
        """The lowest-order distribution."""
        with np.errstate(all="ignore"):
            unigram = 10 ** self._unigrams(0, len(self.vocabulary)).astype(np.float64)
        unigram[BOS] = 0
        return unigram

    def score_tokens(self, ids: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        tokens = np.array(ids, np.int32)
        scores, orders = np.empty(len(tokens)), np.empty(len(tokens), np.int8)

        def score(span: slice) -> None:
            search.score(*self._file, tokens, span.start, scores[span], orders[span])

        self._checked(parallel_map, score, blocks(len(tokens), _BLOCK))
        if not scores.max(initial=0) < -LOG_ZERO:
            raise self._damaged()
        if not self.predicts_end:
            scores[tokens == EOS] = -np.inf
        return scores, orders

    def last_scorer(self) -> Callable[[bytes], tuple[float, int]]:
        kernel = search.probe_last if self.layout.hashed else search.score_last
        score_last = bound(kernel, *self._file, like=b"")

        def checked(packed: bytes) -> tuple[float, int]:
            try:
                found = score_last(packed)
            except LookupError:
                raise self._damaged() from None
            if not found[0] < -LOG_ZERO:
                raise self._damaged()
            return found

        return checked

    def line_scorer(self, lexicon: Lexicon, bos: bool, eos: bool) -> LineScorer:
        return bound(_score_line, *self._file, *lexicon.arrays, bos, eos, like=b"")

    def distributions_after(self, windows: np.ndarray) -> np.ndarray:
        windows = np.array(windows, np.int32, order="C")
        rows, unigram = np.empty((len(windows), len(self.vocabulary))), self.unigram

        def fill(task: tuple[slice, slice]) -> None:
            some, words = task
            unused = np.empty(windows.shape[1]), np.empty(windows.shape[1], np.int8)
            for window, row in zip(windows[some], rows[some], strict=True):
                state = search.score(*self._file, window, 0, *unused)
                history = window[len(window) - len(state) :]
                search.distribution(*self._file, unigram, history, state, words.start, row[words])

        size = len(unigram)
        some = blocks(len(rows), 1 + _BLOCK // size)
        self._checked(parallel_map, fill, product(some, blocks(size, _BLOCK)))
        rows[:, BOS] = 0
        if not self.predicts_end:
            rows[:, EOS] = 0
        largest = rows.max(axis=1)
        if not ((largest > 0) & (largest < 10**-LOG_ZERO)).all():
            raise self._damaged()
        return rows

    def entry(self, ngram: Sequence[int]) -> tuple[float, float] | None:
        tokens = np.array(ngram, np.int32)
        found = self._checked(search.match, *self._file, tokens[-1:], tokens[:-1], False)
        log10, backoff, depths = found
        if depths[0] < len(ngram):
            return None
        if not backoff[-1, 0] < -LOG_ZERO or not log10[-1, 0] < -LOG_ZERO:
            raise self._damaged()
        return float(log10[-1, 0]), float(backoff[-1, 0])

    def details(self) -> dict[str, Any]:
        layout = self.layout
        form = "KenLM probing" if layout.hashed else "KenLM trie"
        if layout.quantized:
            form += f", {layout.log10_bits}-bit probabilities, {layout.backoff_bits}-bit weights"
        return {"ngrams": layout.counts, "format": form}

    def as_backoff(self) -> BackoffModel:
        if isinstance(self.vocabulary, HashedVocabulary):
            raise self.vocabulary.unlisted()
        if self.layout.hashed:
            raise InputError(
                f"{self.name} is a KenLM probing file, which lists no n-grams, only their hashes. "
                "Use the model that it was built from, or a trie."
            )
        data, levels, ids = self._file
        table = self._checked(unpack, data, levels, self.vocabulary, ids)
        if self.predicts_end:
            return table
        log10 = table.log10.copy()
        log10[EOS] = -np.inf
        return BackoffModel(table.vocabulary, table.trie, log10, table.backoff)

    def _checked(self, read: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return read(*arguments)
        except LookupError:
            raise self._damaged() from None

    def _damaged(self) -> InputError:
        return InputError(f"the n-grams of the KenLM binary {self.name} are damaged")


@brief_kernel
def _score_line(
    data: np.ndarray,
    levels: np.ndarray,
    ids: np.ndarray,
    table: np.ndarray,
    starts: np.ndarray,
    spelling: np.ndarray,
    bos: bool,
    eos: bool,
    line: bytes,
) -> tuple[float, int, int]:
    """A score that only a damaged file can give makes the sum NaN."""
    tokens, unknown = line_ids(table, starts, spelling, bos, eos, line)
    if not len(tokens):
        return np.nan, 0, 0
    scores, orders, total = np.empty(len(tokens)), np.empty(len(tokens), np.int8), 0.0
    search.score(data, levels, ids, tokens, int(np.int64(0)), scores, orders)
    for i in range(len(tokens)):
        total += scores[i] if scores[i] < -LOG_ZERO else np.nan
    return total, len(tokens) - bos, unknown
