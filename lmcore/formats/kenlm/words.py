"""The vocabulary of a KenLM binary, which finds words by their hashes and may not list them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from lmcore.base.errors import InputError
from lmcore.formats.kenlm.layout import CUT_SHORT, Layout, word_hashes
from lmcore.text.vocabulary import SPECIAL, UNK, Vocabulary

_SLOT = np.dtype([("hash", "<u8"), ("id", "<u4")])
_REMEMBERED = 1 << 17  # words whose ids are kept, since hashing one alone takes microseconds


@dataclass(eq=False, repr=False, kw_only=True)
class HashedVocabulary(Vocabulary):
    """The words of a file from `build_binary -v`. They can be looked up, but not listed."""

    text: np.ndarray = field(init=False)
    hashes: np.ndarray
    """The hash of each word, by id."""
    name: str
    encoding: str

    listed = False

    def __post_init__(self) -> None:
        self._size = len(self.hashes)
        self._ids = self.hashes.argsort().astype(np.int32)
        self._sorted = self.hashes[self._ids]

    def __getattr__(self, name: str) -> Any:
        if name == "text":  # all that lists words reads this
            raise self.unlisted()
        raise AttributeError(name)

    def unlisted(self) -> InputError:
        """The error for a task that needs the words themselves."""
        return InputError(
            f"this needs the model's words, and {self.name} holds only their hashes, as from "
            "`build_binary -v`. It can score text. For more, use the ARPA file it was built from."
        )

    @cached_property
    def index(self) -> Mapping[str, int]:  # type: ignore[override]
        return _Index(self)

    def ids(self, words: Iterable[str]) -> np.ndarray:
        if isinstance(words, Vocabulary):
            return self.ids_of_spelling(words.text.tobytes())
        return np.array([self.index.get(word, UNK) for word in words], np.int32)

    def ids_of_spelling(self, spelling: bytes) -> np.ndarray:
        # A character that the encoding lacks becomes an escape, which matches no word.
        spelling = spelling.decode().encode(self.encoding, "namereplace") + b"\n"
        return self.ids_of_hashes(_hashes(np.frombuffer(spelling, np.uint8), ord("\n")))

    def ids_of_hashes(self, hashes: np.ndarray) -> np.ndarray:
        """The id of the word with each hash, or UNK."""
        places = self._sorted.searchsorted(hashes).clip(max=self._size - 1)
        return np.where(self._sorted[places] == hashes, self._ids[places], np.int32(UNK))

    def has_twins(self) -> bool:
        return False  # as far as can be told

    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: value for name, value in vars(self).items() if name != "index"}
        return object.__new__, (type(self),), state


class _Index(Mapping[str, int]):
    """`Vocabulary.index`, by hashing."""

    def __init__(self, vocabulary: HashedVocabulary) -> None:
        self._vocabulary = vocabulary
        self._find = lru_cache(_REMEMBERED)(self._look_up)

    def _look_up(self, word: object) -> int | None:
        if not isinstance(word, str) or "\n" in word:
            return None
        number = int(self._vocabulary.ids_of_spelling(word.encode(errors="namereplace"))[0])
        return number if number != UNK or word == SPECIAL[UNK] else None

    def get(self, word: str, default: Any = None) -> Any:
        return default if (number := self._find(word)) is None else number

    def __getitem__(self, word: str) -> int:
        if (number := self._find(word)) is None:
            raise KeyError(word)
        return number

    def __iter__(self) -> Iterator[str]:
        raise self._vocabulary.unlisted()

    def __len__(self) -> int:
        return len(self._vocabulary)


def read_words(
    data: np.ndarray, layout: Layout, name: str, encoding: str
) -> tuple[Vocabulary, np.ndarray, int]:
    """The vocabulary, the file's id of each of its words, and how many bytes are not in `encoding`.

    As in KenLM, a missing `<s>` or `</s>` has the id of `<unk>`, which is 0. Bytes that are not
    in `encoding` are shown and exported as escapes. A ValueError says what is wrong.
    """
    try:
        usable = "\n<s>".encode(encoding).endswith(b"\n<s>")
    except LookupError:
        usable = False
    if not usable:
        raise ValueError(f"its words are not in {encoding}")
    stored = _stored_hashes(data, layout)
    reached = _reached(stored, layout)
    special = _hashes(np.frombuffer("\0".join([*SPECIAL, ""]).encode(), np.uint8), 0)
    markers = [int((reached & (stored == marker)).argmax()) for marker in special]
    reached[markers] = False
    ids = np.append(markers, np.flatnonzero(reached)).astype(np.int32)
    if not layout.has_words:
        hashes = np.append(special, stored[reached])
        return HashedVocabulary(imported=True, hashes=hashes, name=name, encoding=encoding), ids, 0

    text = data[layout.words :]
    if text[:6].tobytes() != b"<unk>\0"[: len(text)]:
        raise ValueError("it is damaged: its words are not where its header puts them")
    starts = np.append(0, np.flatnonzero(text == 0) + 1)
    if (count := len(starts) - 1) < len(stored):
        raise ValueError(f"{CUT_SHORT}: it has {count:,} of its {len(stored):,} words")
    text = text[: starts[-1]]
    if not np.array_equal(word_hashes(text, starts)[1:], stored[1:]) or ord("\n") in text:
        raise ValueError("it is damaged: its words do not match their hashes")
    spelling = text[reached.repeat(np.diff(starts))].tobytes().replace(b"\0", b"\n")
    ordinary = spelling.decode(encoding, "backslashreplace")
    escaped = ordinary.count("\\") - spelling.decode(encoding, "ignore").count("\\")
    joined = "\n".join([*SPECIAL, ordinary]).encode()[:-1]
    vocabulary = Vocabulary(np.frombuffer(joined, np.uint8), imported=True)
    if len(vocabulary) != len(ids):
        raise ValueError(f"its words are not in {encoding}")
    return vocabulary, ids, escaped


def _hashes(text: np.ndarray, end: int) -> np.ndarray:
    """The hash of each word, where the byte `end` follows each."""
    return word_hashes(text, np.append(0, np.flatnonzero(text == end) + 1))


def _stored_hashes(data: np.ndarray, layout: Layout) -> np.ndarray:
    """The hash of each word by id, with 0 for `<unk>`."""
    table = data[layout.hashes : layout.ngrams]
    if layout.hashed:
        slots = table[8:].view(_SLOT)
        version, count = table[:8].view("<u4").tolist()
        # KenLM adds <unk> to a model that has none, and does not count it.
        if not version and slots["id"].max() < count <= layout.counts[0] + 1:
            hashes = np.zeros(count, np.uint64)
            hashes[slots["id"]] = slots["hash"]
            if hashes[1:].all():
                return hashes
    elif (count := int(table[:8].view("<u8")[0])) < layout.counts[0]:
        hashes = np.append(np.uint64(0), table[8:].view("<u8")[:count])
        if (hashes[1:] >= hashes[:-1]).all():
            return hashes
    raise ValueError("its table of words is damaged")


def _reached(hashes: np.ndarray, layout: Layout) -> np.ndarray:
    """Which ids KenLM's look-up can give. Of a word that is listed twice, it only ever finds one:
    the first in a hash table, and in a trie the one on which its search lands."""
    _, found, copies = np.unique(hashes, return_index=True, return_counts=True)
    if not layout.hashed:
        found[copies > 1] = [_search(hashes, int(hashes[first])) for first in found[copies > 1]]
    reached = np.zeros(len(hashes), bool)
    reached[found] = True
    return reached


def _search(hashes: np.ndarray, wanted: int) -> int:
    """Interpolation search for a hash that is present, in single precision as KenLM does it."""
    low, least, high, most = 0, 0, len(hashes), 2**64 - 1
    while high - low > 1:
        size = high - low - 1
        above, span = np.array([wanted - least, most - least], np.uint64).astype(np.float32)
        guess = low + 1 + min(int(above / span * np.float32(size)), size - 1)
        if (held := int(hashes[guess])) == wanted:
            return guess
        if held < wanted:
            low, least = guess, held
        else:
            high, most = guess, held
    raise ValueError("its table of words is damaged")
