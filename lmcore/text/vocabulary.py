"""Words and their ids."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.limits import MAX_VOCABULARY
from lmcore.storage.stored import Stored, require
from lmcore.text.lexicon import NEWLINE, Lexicon

UNK, BOS, EOS = 0, 1, 2
SPECIAL = ("<unk>", "<s>", "</s>")


def word_of(form: str) -> str:
    """The word that one of a vocabulary's `written_forms` stands for."""
    return "<unk>" if form == "<UNK>" else unicodedata.normalize("NFC", form)


@dataclass(eq=False, repr=False)
class Vocabulary(Stored, kind="vocabulary"):
    """Words and their ids: `vocabulary[3]` is a word, and `vocabulary.index["tea"]` an id.

    Ids 0, 1 and 2 are `<unk>`, `<s>` and `</s>`. In a trained model the most frequent words come
    next. `len`, `in` and iteration work as on a list of the words.

    Attributes:
        text: The words in UTF-8, with a newline between them (uint8).
        imported: Whether another tool wrote the words. They may then be in any Unicode form, and
            a word is also found under its NFC and NFD spellings.
        written: None, or `written_forms` as UTF-8 lines of a form, a space and a count (uint8).
        new_share: The share of new text that these words will lack, beyond the share that `<unk>`
            had in training. The spelt figures set it aside for unknown words.
    """

    text: np.ndarray
    imported: bool = False
    written: np.ndarray | None = None
    new_share: float = 0.0

    listed = True
    """False if the words can only be looked up, as in a KenLM binary that holds only hashes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.text, np.uint8, None)
        if self.written is not None:
            require(self.written, np.uint8, None)
        if not 0 <= self.new_share < 1:
            raise ValueError("the share of new words lies between 0 and 1")
        if tuple(self.text.tobytes().decode().split("\n", 3)[:3]) != SPECIAL:
            raise ValueError(f"a vocabulary starts with {SPECIAL}")
        self._size = int(np.count_nonzero(self.text == NEWLINE)) + 1
        if self._size > MAX_VOCABULARY:
            raise InputError(f"the vocabulary passes the limit of {MAX_VOCABULARY:,} words")

    @cached_property
    def words(self) -> list[str]:
        """The words, in the order of their ids."""
        return self.text.tobytes().decode().split("\n")

    @classmethod
    def of(cls, words: Iterable[str], imported: bool = False) -> Self:
        """Build one from distinct words. `<unk>`, `<s>` and `</s>` go first, given or not."""
        ordinary = [word for word in words if word not in SPECIAL]
        return cls(np.frombuffer("\n".join([*SPECIAL, *ordinary]).encode(), np.uint8), imported)

    @classmethod
    def by_frequency(
        cls, words: Sequence[str], counts: np.ndarray, min_count: int = 1, most: int | None = None
    ) -> Self:
        """Build one from the `most` commonest of the words seen at least `min_count` times.

        `words` and `counts` are aligned, and start with the three special words, which always stay.
        """
        ids = np.flatnonzero(counts[len(SPECIAL) :] >= min_count) + len(SPECIAL)
        if most is not None:  # so that the order of the lines does not decide a tie at the cut
            ids = np.array(sorted(ids.tolist(), key=words.__getitem__), np.int64)
        ids = ids[np.argsort(-counts[ids].astype(np.int64), kind="stable")][:most]
        kept = [*SPECIAL, *np.array(words, object)[ids].tolist()]
        return cls(np.frombuffer("\n".join(kept).encode(), np.uint8))

    def with_words(self, words: Iterable[str]) -> Self:
        """A vocabulary of other words, with all else that this one knows of its text."""
        return replace(self, text=self.of(words).text, written=None).written_as(
            self.written_forms()
        )

    @cached_property
    def index(self) -> dict[str, int]:
        """The id of each word. To look up many words at once, use `ids`."""
        index = dict(zip(self.words, range(len(self)), strict=True))
        if self._has_aliases:
            for number, word in enumerate(self.words):
                index.setdefault(unicodedata.normalize("NFC", word), number)
                index.setdefault(unicodedata.normalize("NFD", word), number)
        return index

    @cached_property
    def _has_aliases(self) -> bool:
        return self.imported and not unicodedata.is_normalized("NFC", self.text.tobytes().decode())

    @property
    def by_bytes(self) -> bool:
        """Whether `lexicon` finds all that `index` does."""
        return self.listed and not self._has_aliases

    @cached_property
    def lexicon(self) -> Lexicon:
        """The words, as kernels look them up."""
        return Lexicon(self.text.tobytes())

    def spelling(self) -> tuple[np.ndarray, np.ndarray]:
        """The words with a newline after each, and where each starts, followed by the length."""
        text = np.append(self.text, np.uint8(NEWLINE))
        return text, np.append(0, np.flatnonzero(text == NEWLINE) + 1)

    def written_forms(self) -> dict[str, int]:
        """How the training text spelt the words that reading respelt, with each form's count.

        Words are kept in NFC, but other tools compare bytes, so export writes these forms.
        """
        lines = [] if self.written is None else self.written.tobytes().decode().split("\n")
        return {form: int(count) for form, count in (line.split(" ") for line in lines)}

    def written_as(self, forms: Mapping[str, int]) -> Self:
        """The same words, with those of these `written_forms` that spell one of them."""
        lines = [f"{form} {count}" for form, count in forms.items() if word_of(form) in self]
        if not lines:
            return self
        return replace(self, written=np.frombuffer("\n".join(lines).encode(), np.uint8))

    def has_twins(self) -> bool:
        """Whether two words differ only in Unicode form, such as `é` as one or two characters."""
        text = self.text.tobytes().decode()
        composed = unicodedata.normalize("NFC", text)
        return composed != text and len(set(composed.split("\n"))) < len(self)

    def ids(self, words: Iterable[str]) -> np.ndarray:
        """The id of each word, and UNK for those that are not here."""
        if isinstance(words, Vocabulary):
            return self.ids_of_spelling(words.text.tobytes())
        return np.fromiter(map(self.index.get, words, repeat(UNK)), np.int32)

    def ids_of_spelling(self, spelling: bytes) -> np.ndarray:
        """`ids` for words in UTF-8 with a newline between them, with no Python object for each."""
        if self._has_aliases:
            return self.ids(spelling.decode().split("\n"))
        return self.lexicon.find(spelling)

    def same_words(self, other: "Vocabulary") -> bool:
        """Whether the two hold the same words, under any ids."""
        if self is other or len(self) != len(other) or not (self.listed and other.listed):
            return self is other
        return set(self.words) == set(other.words)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __getitem__(self, number: int) -> str:
        return self.words[number]

    def __contains__(self, word: object) -> bool:
        return word in self.index

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} words>"
