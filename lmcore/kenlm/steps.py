"""Where KenLM's steps differ from lmcore's own: at markers, blanks and probabilities of zero."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from lmcore.api.language_model import LanguageModel
from lmcore.api.stepping import Move, State, Stepper, packed, unpacked
from lmcore.base.errors import InputError
from lmcore.formats.markers import MISSING_UNKNOWN
from lmcore.ngrams.backoff import BackingOff
from lmcore.text.corpus import Corpus
from lmcore.text.tokenizers import SPACE, Memo
from lmcore.text.vocabulary import BOS, EOS, UNK

_BOS, _EOS, _UNK = map(packed, (BOS, EOS, UNK))


def decoded(text: str | bytes) -> str:
    """The text as a string, in which bytes that are not UTF-8 become escapes."""
    if not isinstance(text, str | bytes):
        raise TypeError(f"Cannot convert {type(text)} to string")
    return text if isinstance(text, str) else text.decode(errors="backslashreplace")


def words_of(text: str | bytes) -> list[str]:
    """The `decoded` text, cut at ASCII white space."""
    return list(map(bytes.decode, decoded(text).encode().split()))


class KenLMStepper(Stepper):
    """A `Stepper` that takes any string as a word, and gives each a finite score.

    Attributes:
        known: Whether the model knows every token of a word.
        single: The id of each word seen so far that `score_last` alone can score, and b"" for the
            others.
    """

    def __init__(self, lm: LanguageModel) -> None:
        super().__init__(lm.model, lm.preprocessor)
        self._remembers = False  # KenLM has no spelt scores, so its states need no spellings
        self._markers = lm.recipe.get("markers", {})
        self._tokens = Memo(self._tokens_of)
        self.known = Memo(lambda word: UNK not in unpacked(self._tokens[word]))
        self.single = Memo(self._single)
        if self._backs_off and min(self.score_last(_UNK), self.score_last(_EOS))[0] == -math.inf:
            self.score_last = partial(self._floored, self.score_last)

    def _tokens_of(self, word: str) -> bytes:
        """A blank, or a string with white space in it, is one unknown word."""
        ids = self._ids[word] if words_of(word) == [word] else _UNK
        listed = ids != _EOS or self.model.predicts_end or "</s>" in self._markers
        return ids if listed else _UNK

    def _single(self, word: str) -> bytes:
        ids = self._tokens[word] if self._backs_off and not self._has_tail else b""
        return ids if len(ids) == len(_BOS) and ids != _BOS else b""

    def scored(self, state: State, word: str) -> tuple[float, State]:
        """A word's log10 probability, and the state after it."""
        if added := self.single[word]:
            score, order = self.score_last(ids := state[0] + added)
            return score, (ids[self.kept[order]], "", ())
        if self._tokens[word] == _BOS:
            if self._backs_off:
                return self._weights(state[0]) + self._markers.get("<s>", 0.0), (_BOS, "", ())
            # After </s>, the state has opened a sentence already, and may hold a document.
            return 0.0, (state if state[0].endswith(_BOS) else (_BOS, "", ()))
        score, after, _ = self.word(state, word)
        return (MISSING_UNKNOWN if score == -math.inf else score), after

    def matched(self, state: State, word: str) -> tuple[int, bool]:
        """The order that the word's last token matches, and whether any token is unknown."""
        if added := self.single[word]:
            return self.score_last(state[0] + added)[1], added == _UNK
        if self._tokens[word] == _BOS:
            return 1, False
        if not self._tokens[word]:
            return 0, False
        history, added, *_ = self._move(state, word)
        ids = self._opened([history + added])[0][0] if self._starts else history + added
        tokens = np.frombuffer(bytearray(ids), np.int32)[-self.model.order :]
        text = Corpus(self.model.vocabulary, tokens, np.array([0, len(tokens)]))
        return max(int(self.model.matched_orders(text)[-1]), 1), UNK in unpacked(added)

    def _move(self, state: State, word: str, spelt: bool = False) -> Move:
        if self._marks_spaces and SPACE in word:
            raise InputError(
                f"this model cuts words itself, and {word!r:.40} is a token. For a program that "
                'passes tokens, call lmcore.kenlm.install(tokenizer="whitespace").'
            )
        if self._tokens[word] == _UNK != self._ids[word]:
            return Move(state[0], _UNK)
        return super()._move(state, word, spelt)

    def _state(self, ids: bytes, order: int, move: Move) -> State:
        if self._backs_off and ids.endswith(_EOS):  # only <s> opens a sentence
            return ids[self.kept[order]], "", ()
        return super()._state(ids, order, move)

    def _floored(
        self, score_last: Callable[[bytes], tuple[float, int]], ids: bytes
    ) -> tuple[float, int]:
        score, order = score_last(ids)
        if score == -math.inf:
            listed = self._markers.get("</s>") if ids.endswith(_EOS) else None
            score = self._weights(ids[: -len(_UNK)]) + (listed or MISSING_UNKNOWN)
        return score, order

    def _weights(self, history: bytes) -> float:
        """The log10 weight of backing off from a history all the way down to single words."""
        assert isinstance(self.model, BackingOff)
        ids = unpacked(history)
        lengths = range(1, min(len(ids), self.model.order - 1) + 1)
        return sum(found[1] for n in lengths if (found := self.model.entry(ids[-n:])))
