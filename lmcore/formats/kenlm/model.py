"""A KenLM binary as a model, which scores from the file's own bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lmcore.base.errors import InputError
from lmcore.base.kernels import bound
from lmcore.base.threads import blocks, parallel_map
from lmcore.formats.arpa.writer import LOG_ZERO
from lmcore.formats.kenlm import search
from lmcore.formats.kenlm.layout import CUT_SHORT, Layout, Level, distinct, word_hashes
from lmcore.formats.kenlm.unpacking import unpack
from lmcore.ngrams.backoff import BackingOff, BackoffModel
from lmcore.storage.stored import require
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, Vocabulary

_LEVEL = np.dtype([(name, np.int64) for name in Level._fields])
_BLOCK = 1 << 16

_SLOT = np.dtype([("hash", "<u8"), ("id", "<u4")])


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
            self.vocabulary, ids = read_words(self.data, self.layout, self.encoding)
        except ValueError as error:
            raise InputError(f"cannot read the KenLM binary {self.name}: {error}.") from None
        self.order = len(self.layout.counts)
        self._file = self.data, np.array(list(map(tuple, self.layout.levels)), _LEVEL), ids
        self.predicts_end = bool(ids[EOS]) and not self._unigrams(EOS, EOS + 1)[0] <= LOG_ZERO

    def _unigrams(self, start: int, stop: int) -> np.ndarray:
        words = np.arange(start, stop, dtype=np.int32)
        return search.match(*self._file, words, words[:0], False)[0][0]

    @cached_property
    def unigram(self) -> np.ndarray:
        """The lowest-order distribution."""
        with np.errstate(all="ignore"):
            return 10 ** self._unigrams(0, len(self.vocabulary)).astype(np.float64)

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
        score_last = bound(search.score_last, *self._file, like=b"")

        def checked(packed: bytes) -> tuple[float, int]:
            try:
                found = score_last(packed)
            except LookupError:
                raise self._damaged() from None
            if not found[0] < -LOG_ZERO:
                raise self._damaged()
            return found

        return checked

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


def read_words(data: np.ndarray, layout: Layout, encoding: str) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary, and the file's id of each of its words. A ValueError says what is wrong.

    As in KenLM, a missing `<s>` or `</s>` has the id of `<unk>`, which is 0.
    """
    text = data[layout.words :]
    if text[:6].tobytes() != b"<unk>\0"[: len(text)]:
        raise ValueError("it is damaged: its words are not where its header puts them")
    starts = np.append(0, np.flatnonzero(text == 0) + 1)
    count, stored = len(starts) - 1, _stored_hashes(data, layout)
    if count <= len(stored):
        raise ValueError(f"{CUT_SHORT}: it has {count:,} of its {len(stored) + 1:,} words")
    hashes = word_hashes(text, starts)[1:]
    spelling = text[: starts[-1]].tobytes()
    if not np.array_equal(hashes, stored) or b"\n" in spelling:
        raise ValueError("it is damaged: its words do not match their hashes")
    if not distinct(hashes):
        raise ValueError("it lists a word twice")

    markers = [0]
    for marker in SPECIAL[1:]:
        before = spelling.find(f"\0{marker}\0".encode())
        markers.append(int(starts.searchsorted(before + 1)))
    ids = np.append(markers, np.delete(np.arange(count), markers)).astype(np.int32)
    for marker in SPECIAL[1:]:
        spelling = spelling.replace(f"\0{marker}\0".encode(), b"\0", 1)
    try:
        ordinary = spelling[len("<unk>") : -1].replace(b"\0", b"\n").decode(encoding)
    except (UnicodeError, LookupError):
        raise ValueError(
            f"its words are not in {encoding}. Name their encoding to `lmcore convert --encoding`"
        ) from None
    joined = ("\n".join(SPECIAL) + ordinary).encode()
    vocabulary = Vocabulary(np.frombuffer(joined, np.uint8), imported=True)
    if len(vocabulary) != len(ids):
        raise ValueError(f"its words are not in {encoding}")
    return vocabulary, ids


def _stored_hashes(data: np.ndarray, layout: Layout) -> np.ndarray:
    """The hash of each word after `<unk>`, by id."""
    table = data[layout.hashes : layout.ngrams]
    if layout.hashed:
        slots = table[8:].view(_SLOT)
        version, count = table[:8].view("<u4").tolist()
        # KenLM adds <unk> to a model that has none, and does not count it.
        if not version and slots["id"].max() < count <= layout.counts[0] + 1:
            hashes = np.zeros(count, np.uint64)
            hashes[slots["id"]] = slots["hash"]
            return hashes[1:]
    elif (count := int(table[:8].view("<u8")[0])) < layout.counts[0]:
        return table[8:].view("<u8")[:count]
    raise ValueError("its table of words is damaged")
