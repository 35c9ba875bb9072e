"""Sources with the option `k`."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import ClassVar, Self

from pydantic import Field

from lmcore.base.errors import InputError
from lmcore.components.source import SimilaritySource
from lmcore.components.training import Training
from lmcore.text.vocabulary import SPECIAL
from lmcore.thesaurus import Thesaurus

logger = logging.getLogger(__name__)

LIST_LENGTH = 100
"""Neighbours kept for each word when `k` is unset: as many as FreDist lists."""
MAX_NEIGHBOURS = 1000
SHARED_PAIRS = 1 << 24
"""A search keeps up to this many pairs, even if `k` asks for fewer, so that a grid over `k` can
share it. That is 100 neighbours a word up to 167,000 words, and 30 at 555,000."""

_ONE_CASE = 0.99  # PTB is in lower case, apart from its N for a number


class RankedSource(SimilaritySource):
    """A source that finds each word's nearest neighbours. A subclass defines `search`.

    It gets the option `k`, and one search serves every `k` of a grid. With no `k`, a word has
    up to `usual_length` neighbours.
    """

    usual_length: ClassVar[int] = LIST_LENGTH
    main_option: ClassVar[str] = "path"
    """The option that `NAME:VALUE` sets in the workbench."""

    k: int | None = Field(None, ge=1, le=MAX_NEIGHBOURS)
    """Neighbours for each word. Unset, the smoother takes as many as suit it, up to 100."""

    def search(self, data: Training, length: int) -> Thesaurus:
        """Each word's `length` nearest neighbours, or all that it has. More are allowed."""
        raise NotImplementedError(f"{type(self).__name__} defines no search method")

    def build(self, data: Training) -> Thesaurus:
        # One search serves a whole grid over k, as far as the vocabulary's size allows.
        spare = min(LIST_LENGTH, SHARED_PAIRS // len(data.vocabulary))
        length = max(self.length(LIST_LENGTH) or 0, spare)
        key = "search", self.with_length(length).key()
        return data.shared(key, lambda: self.search(data, length).top(length)).top(self.k or length)

    def offered_words(self, data: Training) -> Iterable[str]:
        """Words that this source knows, the likeliest to be of use for the text first.

        `new_words` takes those that the text lacks and that are one token.
        """
        return ()

    def new_words(self, data: Training, most: int) -> list[str]:
        def choose() -> list[str]:
            words = list(islice(as_new_tokens(self.offered_words(data), data), most))
            if words:
                logger.info(f"{self.name} gives {len(words):,} new words.")
            else:
                logger.warning(
                    f"new_words: {self.name} has no word to add to this vocabulary. New words come "
                    "from a thesaurus file, a pretrained model or another corpus, and each must "
                    "be one token."
                )
            return words

        return data.shared(("new words", self.key(), most), choose)

    def without_text(self, length: int, words: Sequence[str] = ()) -> Thesaurus:
        """The thesaurus over its own words. If `words` are given, only they need have lists."""
        raise needs_text(self)

    def with_length(self, length: int) -> Self:
        return self.model_copy(update={"k": length})


def needs_text(source: SimilaritySource) -> InputError:
    """The error for a source that the workbench was given no text for."""
    return InputError(
        f"'{source.name}' needs a text: TEXT for `build`, --text for `show` and `evaluate`"
    )


def as_new_tokens(words: Iterable[str], data: Training) -> Iterator[str]:
    """Each word as the text would write it, if that is one token which the vocabulary lacks.

    A text that came in lower case gets "paris" for "Paris", and one with no underscore does not
    get "hot_dog".
    """
    own, preprocessor = data.vocabulary.words[len(SPECIAL) :], data.preprocessor
    seen, characters = set(data.vocabulary), set("".join(own))
    cases = (
        case
        for case in (str.lower, str.upper)
        if sum(case(word) == word for word in own) >= _ONE_CASE * len(own)
    )
    in_case = str if preprocessor.lowercase or preprocessor.uppercase else next(cases, str)
    for word in words:
        tokens = preprocessor.apply(in_case(word)).split()
        if len(tokens) == 1 and (token := preprocessor.fold(tokens[0])) not in seen:
            seen.add(token)
            if all(letter.isalpha() or letter in characters for letter in token):
                yield token
