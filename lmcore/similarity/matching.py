"""From a thesaurus's entries, which are often lemmas in another case, to a text's own words."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy

from lmcore.base.errors import InputError
from lmcore.base.kernels import kernel
from lmcore.base.sparse import Sparse, row_ids
from lmcore.base.threads import blocks
from lmcore.text.vocabulary import SPECIAL, UNK, Vocabulary
from lmcore.thesaurus import Thesaurus

_ENDING = 4  # letters compared to tell which forms are inflected alike
_TYPOGRAPHY = str.maketrans({"’": "'", "œ": "oe", "æ": "ae", "Œ": "Oe", "Æ": "Ae", " ": "_"})


@cache
def _lemmatizer() -> Any:
    import simplemma

    return simplemma.Lemmatizer(cache_max_size=0)


def check_language(code: str) -> str:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    if code not in SUPPORTED_LANGUAGES:
        known = ", ".join(sorted(SUPPORTED_LANGUAGES))
        raise ValueError(f"there are no lemmas for '{code}'. The language codes are {known}.")
    return code


@dataclass(frozen=True)
class Matcher:
    """Finds a word's entry: by its spelling, or else ignoring case, or else by its lemma."""

    language: str | None = None
    ignore_case: bool = True

    def key(self, word: str) -> str:
        """What the spellings of one word have in common."""
        word = unicodedata.normalize("NFC", word).translate(_TYPOGRAPHY)
        return word.lower() if self.ignore_case else word

    def spellings(self, words: Sequence[str]) -> list[list[str]]:
        """The words, and then their lemmas if there is a language."""
        if self.language is None:
            return [list(words)]
        lemmatize = _lemmatizer().lemmatize
        return [list(words), [word and lemmatize(word, self.language) for word in words]]

    def match(self, spellings: list[list[str]], entries: dict[str, int]) -> np.ndarray:
        """The id of each word's entry, and UNK where there is none."""
        loose: dict[str, int] = {}
        for entry, number in entries.items():
            if (key := self.key(entry)) == entry or key not in loose:
                loose[key] = number
        found = np.full(len(spellings[0]), UNK, np.int32)
        for words in spellings:
            for i in np.flatnonzero(found == UNK).tolist():
                found[i] = entries.get(words[i]) or loose.get(self.key(words[i]), UNK)
        found[found < len(SPECIAL)] = UNK
        return found

    def project(
        self, listed: Thesaurus, vocabulary: Vocabulary, length: int, source: str
    ) -> Thesaurus:
        """The thesaurus that `listed` gives to the words of another vocabulary.

        A word takes its entry's list. Each neighbour is replaced by its form in the text that ends
        most like the word: if "manger" lists "boire", then "mangeait" gets "buvait".
        """
        entries, spellings = listed.vocabulary, self.spellings(vocabulary.words)
        heads = listed.heads()
        own_list, entry = self.match(spellings, heads), self.match(spellings, entries.index)
        words, known = np.flatnonzero(own_list), np.flatnonzero(entry)
        reached = np.isin(np.arange(len(entries)), entry[known])
        lists = Thesaurus(entries, listed.weights * reached).top(length + 1).weights
        forms = known[np.argsort(entry[known], kind="stable")]
        starts = np.searchsorted(entry[forms], np.arange(len(entries) + 1))
        as_head, as_form = (self._shapes(vocabulary, entries, ids) for ids in (own_list, entry))

        def expand(span: slice) -> Sparse:
            rows = lists[own_list[words[span]]]
            row, neighbours = row_ids(rows), rows.indices.astype(np.int64)
            which = words[span][row]
            _choose_forms(which, neighbours, starts, forms, as_head, as_form)
            arrays = rows.data * (neighbours != which), (row, neighbours.astype(np.int32))
            return scipy.sparse.csr_array(arrays, shape=(rows.shape[0], len(vocabulary)))

        result = Thesaurus.from_lists(
            vocabulary, words, [expand(span) for span in blocks(len(words), 1 << 14)]
        )
        if not result.weights.nnz:
            raise self.mismatch(source, list(heads), vocabulary, len(words))
        return result

    def _shapes(self, vocabulary: Vocabulary, entries: Vocabulary, ids: np.ndarray) -> np.ndarray:
        """For each word: whether it has a capital, and, if it is inflected, its last letters."""
        shapes = np.zeros((len(ids), 2 + _ENDING), np.int32)
        for number in np.flatnonzero(ids).tolist():
            word = vocabulary[number]
            shapes[number, 0] = word[:1].isupper()
            if self.key(word) != self.key(entries[ids[number]]):
                shapes[number, 1:] = 1, *map(ord, word.lower()[::-1][:_ENDING].ljust(_ENDING))
        return shapes

    def mismatch(
        self, source: str, entries: Sequence[str], vocabulary: Vocabulary, shared: int = 0
    ) -> InputError:
        """The error for a thesaurus that gives no word of the text a neighbour."""
        words = vocabulary.words[len(SPECIAL) :]
        problem = "shares no word with the text"
        if shared:
            problem = f"lists {shared:,} of the text's words, but none of their neighbours is there"
        causes = ["they are in different languages"]
        if self.language is None:
            causes.append('it lists lemmas and the text has other forms (set lemmatize = "fr"...)')
        causes.append(
            "the text is not cut into words (see --tokenizer; case is ignored)"
            if self.ignore_case
            else "they differ in case (leave ignore_case = true)"
        )
        return InputError(
            f"{source} {problem}. It has {_some(entries)}; the text has {_some(words)}. "
            f"Likely causes: {'; '.join(causes)}."
        )


def _some(words: Sequence[str]) -> str:
    return ", ".join(repr(word[:30]) for word in words[:5]) or "no word"


@kernel
def _choose_forms(
    words: np.ndarray,
    neighbours: np.ndarray,
    starts: np.ndarray,
    forms: np.ndarray,
    as_head: np.ndarray,
    as_form: np.ndarray,
) -> None:
    """Replace each neighbouring entry by its form whose shape is most like the word's."""
    width = as_head.shape[1]
    for i in range(len(words)):
        entry, best = neighbours[i], -1
        for j in range(starts[entry], starts[entry + 1]):
            alike = 1
            while alike < width and as_head[words[i], alike] == as_form[forms[j], alike]:
                alike += 1
            alike += width * (as_head[words[i], 0] == as_form[forms[j], 0])
            if alike > best:
                best, neighbours[i] = alike, forms[j]
