"""Scoring a sentence a word at a time, so that the steps add up to its score.

How a word is cut can depend on the words around it: `char` puts ▁ between two words, `nltk` frees a
full stop only at the end of a sentence, and `--sentences` sees an end only when the next word
comes. A state then keeps the last words as typed, its *tail*. A step cuts the tail with and without
the new word, and scores the difference.
"""

import math
from array import array
from collections.abc import Sequence
from functools import cached_property
from operator import add

import numpy as np

from lmcore.api.encoding import sentence_ids
from lmcore.base.errors import InputError
from lmcore.model import PAD, Histories, Model, probabilities_of
from lmcore.ngrams.backoff import BackingOff
from lmcore.states import carry, ids_kept, walk
from lmcore.storage.snapshot import mapped_files
from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor
from lmcore.text.tokenizers import SPACE, Memo
from lmcore.text.vocabulary import BOS, EOS

_TAIL_WORDS, _TAIL_CHARACTERS = 3, 80  # more than the rules for sentence ends read
_ANY_WORD = "a"
_BY_TOKEN = "Use step_token, on the tokens of lm.vocabulary, or score the whole sentence."
_ID = 4  # bytes

State = tuple[bytes, str]
"""What still matters of a history: its last ids, `packed`, and its tail. After equal states, every
word scores the same. It is a plain tuple because a class takes too long to build.

If the model carries states, the ids may come after PAD, the number of them that those states
have read, and the bytes of each state."""

Move = tuple[bytes, bytes, bytes, str, int]
"""What a word does: the ids that stay, those that it adds, those that it undoes, the new tail, and
how many more ids to keep than the model reads, in case a later word undoes them."""


def packed(*ids: int) -> bytes:
    """Ids as the bytes of an int32 array, which are quick to join, to hash and to give a kernel."""
    return array("i", ids).tobytes()


def unpacked(ids: bytes) -> list[int]:
    """The inverse of `packed`."""
    return array("i", ids).tolist()


_BOS, _EOS, _PAD = map(packed, (BOS, EOS, PAD))


class Stepper:
    """Moves from state to state under one model and its text settings.

    Attributes:
        plain: The id of a word that is one scored token wherever it stands, and b"" for any other.
            It is b"" for all unless the model backs off.
        score_last: A back-off model's `last_scorer`.
        guarded_last: The same, for a caller that does not check the model's files.
        kept: For each matched order, the part of the ids that the state keeps.
    """

    def __init__(self, model: Model, preprocessor: Preprocessor) -> None:
        self.model, self.preprocessor = model, preprocessor
        self._ids = Memo(
            lambda text: sentence_ids(text, preprocessor, model.vocabulary, False, False).tobytes()
        )
        self._marks_spaces = preprocessor.tokenizer in ("char", "sentencepiece")
        self._looks_ahead = preprocessor.sentences or preprocessor.tokenizer == "nltk"
        self._has_tail = self._marks_spaces or self._looks_ahead
        self._unscored = (_BOS,) if model.predicts_end else (_BOS, _EOS)
        self._reach = ids_kept(model)
        self._uses_document = model.reads == "document"
        self._starts = [(each, each.start(1)) for each in model.stateful()]
        self._backs_off = isinstance(model, BackingOff)
        self.plain = Memo(self._plain)
        self.kept = [_last(self._reach)]
        if isinstance(model, BackingOff):
            self.score_last = model.last_scorer()
            self.guarded_last = mapped_files(model, preprocessor).guarded(self.score_last)
            self.kept = [_last(min(max(n, 1), model.order - 1)) for n in range(model.order + 1)]

    def _plain(self, word: str) -> bytes:
        ids = self._ids[word] if self._backs_off and not self._has_tail else b""
        return ids if len(ids) == _ID and ids not in self._unscored else b""

    def word(self, state: State, word: str) -> tuple[float, State, bytes]:
        """A word's log10 probability, the state after it, and the ids that it added."""
        history, added, undone, tail, spare = self._move(state, word)
        if not (added or undone):
            return 0.0, state, added
        score, after = self.tokens(history, added, tail, spare)
        if undone and math.isfinite(counted := self.tokens(history, undone)[0]):
            score -= counted
        return score, after, added

    def words(
        self, states: Sequence[State], words: Sequence[str]
    ) -> tuple[np.ndarray, list[State], bytes]:
        """`word` for each state and its word, with one call of the model."""
        if not (self._has_tail or self._starts):
            added: Sequence[bytes] = list(map(self._ids.__getitem__, words))
            texts = list(map(add, [state[0] for state in states], added))
            scores, orders, usual = self._score_many(self._joined(texts), added)
            kept = self.kept
            after = [(ids[kept[n]], "") for ids, n in zip(texts, orders, strict=True)]
            for i in np.flatnonzero(~usual).tolist():
                after[i] = self._state(texts[i], orders[i], "", 0) if added[i] else states[i]
            return scores, after, b"".join(added)

        histories, added, undone, tails, spares = zip(*map(self._move, states, words), strict=True)
        scores, moved = self._many(histories, added, tails, spares)
        if any(undone):
            counted = self._many(histories, undone, tails, spares)[0]
            scores -= np.where(np.isfinite(counted), counted, 0)
        after = [moved[i] if added[i] or undone[i] else old for i, old in enumerate(states)]
        return scores, after, b"".join(added)

    def tokens(
        self, history: bytes, added: bytes, tail: str = "", spare: int = 0
    ) -> tuple[float, State]:
        """The log10 probability of some ids after a history, and the state after them."""
        if self._starts:
            scores, (after,) = self._many([history], [added], [tail], [spare])
            return float(scores[0]), after
        ids, score, order = history + added, 0.0, 0
        if len(added) == _ID and not self._backs_off and added not in self._unscored:
            tokens, place = np.frombuffer(bytearray(ids), np.int32), len(history) // _ID
            edges = np.array((0, place + 1, place))
            histories = Histories(Corpus(self.model.vocabulary, tokens, edges[:2]), edges[2:])
            found = self.model.probabilities(histories, tokens[place:]).item()
            return math.log10(found) if found else -math.inf, self._state(ids, 0, tail, spare)
        starts = range(len(history), len(ids), _ID)
        places = [i // _ID for i in starts if ids[i : i + _ID] not in self._unscored]
        if self._backs_off:
            for place in places:
                found, order = self.score_last(ids[: _ID * (place + 1)])
                score += found
            if ids and len(ids) // _ID - 1 not in places:
                order = self.score_last(ids)[1]
        elif places:
            tokens, positions = np.frombuffer(bytearray(ids), np.int32), np.array(places, np.int64)
            text = Corpus(self.model.vocabulary, tokens, np.array([0, len(tokens)]))
            each = probabilities_of(self.model, Histories(text, positions), tokens[positions])
            score = sum([math.log10(p) if p else -math.inf for p in each.tolist()])
        return score, self._state(ids, order, tail, spare)

    def _many(
        self,
        histories: Sequence[bytes],
        added: Sequence[bytes],
        tails: Sequence[str],
        spares: Sequence[int],
    ) -> tuple[np.ndarray, list[State]]:
        """`tokens` for each history."""
        if not self._starts:
            texts = list(map(add, histories, added))
            scores, orders, _ = self._score_many(self._joined(texts), added)
            return scores, list(map(self._state, texts, orders, tails, spares))

        texts, unread, first = self._opened(list(map(add, histories, added)))
        text = self._joined(texts)
        # The states read the unread ids of each text, up to the gap that follows it.
        edges = np.append(0, np.cumsum(unread + 1))
        places = np.arange(edges[-1]) + (text.documents[1:] - edges[1:]).repeat(unread + 1)
        states = []
        for (each, _), state in zip(self._starts, first, strict=True):
            states.append(walk(each, state, text.tokens[places], edges))
            carry(each, text, places, states[-1])
        after = []
        for i, ids in enumerate(texts):
            kept, tail = self._state(ids, 0, tails[i], spares[i])
            ended = ids.endswith(_EOS)
            if self._uses_document or not ended:
                # A later word may undo the spare ids, so the states stop before them.
                back = 0 if ended else min(spares[i], int(unread[i]))
                rows = [state[edges[i + 1] - 1 - back].tobytes() for state in states]
                kept = b"".join([packed(PAD, len(kept) // _ID - back - ended), *rows, kept])
            after.append((kept, tail))
        return self._score_many(text, added)[0], after

    def _opened(self, texts: list[bytes]) -> tuple[list[bytes], np.ndarray, list[np.ndarray]]:
        """The ids of each text, how many of them its states have yet to read, and those states."""
        unread = np.empty(len(texts), np.int64)
        states = [start.repeat(len(texts), axis=0) for _, start in self._starts]
        for i, text in enumerate(texts):
            if not text.startswith(_PAD):
                unread[i] = len(text) // _ID
                continue
            at = 2 * _ID
            for state in states:
                row = state[i : i + 1]
                row[:] = np.frombuffer(text, row.dtype, row.size, at).reshape(row.shape)
                at += row.nbytes
            texts[i] = text[at:]
            unread[i] = len(texts[i]) // _ID - unpacked(text[_ID : 2 * _ID])[0]
        return texts, unread, states

    def _joined(self, texts: Sequence[bytes]) -> Corpus:
        """Each text as a document, with a gap after it."""
        gap = _PAD if self._backs_off else _EOS
        tokens = np.frombuffer(bytearray(gap).join([*texts, b""]), np.int32)
        sizes = np.fromiter(map(len, texts), np.int64) // _ID
        return Corpus(self.model.vocabulary, tokens, np.append(0, np.cumsum(sizes + 1)))

    def _score_many(
        self, text: Corpus, added: Sequence[bytes]
    ) -> tuple[np.ndarray, list[int], np.ndarray]:
        """For `_joined` texts that end in `added`: the log10 probability of those ids, the order
        that the last id matches, and whether some are added and the sentence goes on."""
        model, tokens, gaps = self.model, text.tokens, text.documents[1:] - 1
        counts = np.fromiter(map(len, added), np.int64) // _ID
        rows = np.arange(len(added)).repeat(counts)
        places = np.arange(len(rows)) + (gaps - counts.cumsum())[rows]
        scored = model.scored(text)[places]
        rows, places = rows[scored], places[scored]
        if isinstance(model, BackingOff):
            scores, orders = model.score_tokens(tokens)
            scores, matched = scores[places], orders[gaps - 1].tolist()
        else:
            each = probabilities_of(model, Histories(text, places), tokens[places])
            with np.errstate(divide="ignore"):
                scores, matched = np.log10(each), [0] * len(added)
        sums = np.bincount(rows, scores, len(added)).astype(np.float64, copy=False)
        return sums, matched, (counts > 0) & (tokens[gaps - 1] != EOS)

    def _state(self, ids: bytes, order: int, tail: str, spare: int) -> State:
        if ids.endswith(_EOS):
            return ((ids + _BOS)[_last(self._reach)] if self._uses_document else _BOS), ""
        if spare and self._reach is not None:
            return ids[_last(self._reach + spare)], tail
        return ids[self.kept[order]], tail

    def _move(self, state: State, word: str) -> Move:
        history, tail = state
        if not self._has_tail:
            return history, self._ids[word], b"", "", 0
        if self._marks_spaces and SPACE in word:
            raise InputError(f"step takes words as typed, and {word!r:.40} is a token. {_BY_TOKEN}")
        if self._marks_spaces and self._joins_words:
            raise InputError(f"this tokeniser has pieces that span several words. {_BY_TOKEN}")

        text = f"{tail} {word}" if tail else word
        old, new = self._ids[tail], self._ids[text]
        same = len(old)
        while not new.startswith(old[:same]):
            same -= _ID
        undone, added = old[same:], new[same:]
        if not history.endswith(undone):
            raise InputError(f"{word!r:.40} changes how earlier words are cut. {_BY_TOKEN}")

        if not self._looks_ahead:
            tail, spare = _ANY_WORD, 0
        elif word.isalpha() and word.islower() and len(word) > 1:
            tail, spare = word, 0  # no rule reads back past a plain word, or cuts it again
        else:
            tail, spare = _last_words(text), len(new) // _ID
        return history.removesuffix(undone), added, undone, tail, spare

    @cached_property
    def _joins_words(self) -> bool:
        return any(SPACE in token.strip(SPACE) for token in self.model.vocabulary)


def _last(count: int | None) -> slice:
    """The last `count` packed ids, or all of them for None."""
    return slice(0) if count == 0 else slice(count and -_ID * count, None)


def _last_words(text: str) -> str:
    """At least the last `_TAIL_CHARACTERS` and the last `_TAIL_WORDS`, in whole words."""
    before_words = len(text.rsplit(" ", _TAIL_WORDS)[0])
    end = max(min(before_words, len(text) - _TAIL_CHARACTERS), 0)
    return text[text.rfind(" ", 0, end) + 1 :]
