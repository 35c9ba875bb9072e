"""The likeliest words that start with what has been typed."""

import unicodedata
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmcore.base.threads import blocks
from lmcore.model import Histories, Model
from lmcore.ngrams.spelling import spelt_distributions
from lmcore.text.languages import lower, upper
from lmcore.text.preprocess import Preprocessor
from lmcore.text.vocabulary import SPECIAL, Vocabulary

_CELLS = 1 << 22  # probabilities held at a time


class _SortedWords:
    """A vocabulary's ordinary words in sorted order, where those with one prefix are neighbours."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        ordinary = len(vocabulary.words) - len(SPECIAL)  # raises if the words are not listed
        index = vocabulary.index
        self._forms = sorted(index.keys() - set(SPECIAL))
        self._ids = vocabulary.ids(self._forms)
        self._has_aliases = len(self._forms) > ordinary

    def starting(self, prefix: str) -> np.ndarray:
        """The ids of the words that start with it, each once."""
        first = bisect_left(self._forms, prefix)
        last = bisect_right(self._forms, prefix, first, key=lambda form: form[: len(prefix)])
        return np.unique(self._ids[first:last]) if self._has_aliases else self._ids[first:last]


_sorted: "weakref.WeakKeyDictionary[Vocabulary, _SortedWords]" = weakref.WeakKeyDictionary()


def _starting(vocabulary: Vocabulary, prefixes: set[str]) -> np.ndarray:
    if vocabulary not in _sorted:
        _sorted[vocabulary] = _SortedWords(vocabulary)
    return np.concatenate([_sorted[vocabulary].starting(prefix) for prefix in prefixes])


@dataclass(frozen=True)
class NextWords:
    """What may follow one history.

    Attributes:
        vocabulary: The model's words.
        known: The probability of each.
        spellings: The vocabulary that holds the new words.
        new_ids: The new words that the model remembers.
        new: The probability of each.
    """

    vocabulary: Vocabulary
    known: np.ndarray
    spellings: Vocabulary
    new_ids: np.ndarray
    new: np.ndarray

    def likeliest(self, k: int) -> list[tuple[str, float]]:
        """The k likeliest tokens, among which `</s>` and `<unk>` may be."""
        return self._best(np.arange(len(self.known)), slice(None), k)

    def completions(
        self, preprocessor: Preprocessor, prefix: str, k: int
    ) -> list[tuple[str, float]]:
        """The k likeliest words that start with `prefix`, written with its capitals."""
        if not (folded := preprocessor.fold(prefix)):
            return self._best(np.arange(len(SPECIAL), len(self.known)), slice(None), k)
        starts, language = {folded}, preprocessor.language
        ids = _starting(self.vocabulary, starts)
        ignores_capitals = (
            not preprocessor.uppercase
            and lower(prefix, language) != prefix
            and (preprocessor.lowercase or not len(ids))
        )
        if not ignores_capitals:
            return self._best(ids, self._remembered(starts), k)

        # A capital sigma has one lower case at the end of a word, and another inside it.
        for ending in ("", "a"):
            starts.add(preprocessor.fold(lower(prefix + ending, language).removesuffix(ending)))
        ids, found = _starting(self.vocabulary, starts), dict[str, float]()
        # A word may come up twice, as it is known and as it was typed.
        for word, probability in self._best(ids, self._remembered(starts), len(starts) * k):
            found.setdefault(_as_typed(word, prefix, starts, preprocessor), probability)
        return list(found.items())[:k]

    def _remembered(self, starts: set[str]) -> np.ndarray | slice:
        if not len(self.new_ids):
            return slice(None)
        wanted = np.zeros(len(self.spellings), bool)
        wanted[_starting(self.spellings, starts)] = True
        return wanted[self.new_ids]

    def _best(self, ids: np.ndarray, new: np.ndarray | slice, k: int) -> list[tuple[str, float]]:
        """In a tie, known words go by their ids, and then new words by their spelling."""
        ids = ids[_highest(self.known[ids], k)]
        ids = ids[np.lexsort((ids, -self.known[ids]))[:k]]
        found = _pairs(self.vocabulary, ids, self.known[ids])
        if len(probabilities := self.new[new]):
            top = _highest(probabilities, k)
            found += sorted(_pairs(self.spellings, self.new_ids[new][top], probabilities[top]))
        return sorted(found, key=lambda pair: -pair[1])[:k]


def _highest(probabilities: np.ndarray, k: int) -> np.ndarray:
    """Which are the k highest, or tie with one of those. None is 0."""
    least = np.partition(probabilities, -k)[-k] if len(probabilities) > k else 0
    return probabilities >= least if least > 0 else probabilities > 0


def _pairs(words: Vocabulary, ids: np.ndarray, values: np.ndarray) -> list[tuple[str, float]]:
    return list(zip(map(words.words.__getitem__, ids.tolist()), values.tolist(), strict=True))


def _as_typed(word: str, prefix: str, starts: set[str], preprocessor: Preprocessor) -> str:
    """The prefix and the rest of the word, which is in capitals after two or more and no other."""
    forms = word, unicodedata.normalize("NFC", word), unicodedata.normalize("NFD", word)
    rest = next(form[len(start) :] for form in forms for start in starts if form.startswith(start))
    if prefix.isupper() and sum(map(str.isupper, prefix)) > 1:
        rest = upper(rest, preprocessor.language)
    return unicodedata.normalize("NFC", prefix + rest) if preprocessor.normalize else prefix + rest


def next_words(model: Model, histories: Histories) -> Iterator[NextWords]:
    """What may follow each history, with the new words that the model remembers of it."""
    vocabulary, spellings = model.vocabulary, (histories.text.original or histories.text).vocabulary
    for span in blocks(len(histories), 1 + _CELLS // len(vocabulary)):
        if model.remembers_words:
            rows, new = spelt_distributions(model, histories[span])
            for row, first, last in zip(rows, new.indptr[:-1], new.indptr[1:], strict=True):
                own = slice(first, last)
                yield NextWords(vocabulary, row, spellings, new.indices[own], new.data[own])
        else:
            for row in model.distributions(histories[span]):
                yield NextWords(vocabulary, row, spellings, np.empty(0, np.int32), np.empty(0))


def completions(
    model: Model, preprocessor: Preprocessor, history: Histories, prefix: str, k: int
) -> list[tuple[str, float]]:
    """`NextWords.completions` after one history. None is `<unk>`, `<s>` or `</s>`."""
    return next(next_words(model, history)).completions(preprocessor, prefix, k)
