"""The keys that a typist saves by taking a model's completions."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from lmcore import Corpus, Counts, Evaluator, Histories, Model, hookimpl
from lmcore.toolkit import SPECIAL, NextWords, Preprocessor, next_words, progress

_AS_IT_IS = Preprocessor(normalize=False)  # the test text's tokens are already folded


class Keystrokes(Evaluator):
    """The share of keystrokes that completions save in typing the test text.

    Words are offered before each word and after each letter. Taking one is one key, and adds the
    space. Otherwise each letter and the space are a key each.
    """

    name = "keystrokes"
    better: ClassVar = {"keystroke_savings": ("higher", "share of keystrokes saved")}
    headings: ClassVar = {"keystroke_savings": "Keys saved"}
    any_vocabulary: ClassVar = ("keystroke_savings",)

    suggestions: PositiveInt = 3
    """How many words are offered at a time."""

    def statistics(self, model: Model, test: Corpus, counts: Counts) -> np.ndarray:
        """The keys saved, and the keys needed with no help. A literal `<unk>` is not typed."""
        text = test.original or test
        positions = np.flatnonzero(text.tokens >= len(SPECIAL))
        saved, unaided = np.zeros((2, len(text.tokens)))
        offers = next_words(model, Histories(test, positions))
        with progress("Typing", len(positions)) as advance:
            for position, offer in zip(positions, offers, strict=True):
                word = text.vocabulary[text.tokens[position]]
                saved[position], unaided[position] = self._saved(word, offer), len(word) + 1
                advance(1)
        return np.column_stack([test.sum_by_sentence(saved), test.sum_by_sentence(unaided)])

    def _saved(self, word: str, offer: NextWords) -> int:
        """The letters that are left when the word is first offered."""
        for typed in range(len(word)):
            if word in dict(offer.completions(_AS_IT_IS, word[:typed], self.suggestions)):
                return len(word) - typed
        return 0

    def summary(self, sums: np.ndarray) -> dict[str, float | None]:
        saved, unaided = sums
        return {
            "keystroke_savings": float(saved / unaided) if unaided else None,
            "keystrokes": int(unaided - saved),
            "keystrokes_unaided": int(unaided),
        }


@hookimpl
def lmcore_evaluators() -> list[type[Evaluator]]:
    return [Keystrokes]
