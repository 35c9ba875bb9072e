"""Scoring a sentence a word at a time, so that the steps add up to its score.

How a word is cut can depend on the words around it: `char` puts ▁ between two words, `nltk` frees a
full stop only at the end of a sentence, and `--sentences` sees an end only when the next word
comes. A state then keeps the last words as typed, its *tail*. A step cuts the tail with and without
the new word, and scores the difference.
"""

import math
import re
from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import add
from typing import NamedTuple, TypeGuard

import numpy as np

from lmcore.api.encoding import CAPITALISED, Originals, Spellings, sentence_ids, spellings_of
from lmcore.base.errors import InputError
from lmcore.model import PAD, Histories, Model, probabilities_of
from lmcore.ngrams.backoff import BackingOff
from lmcore.ngrams.spelling import speller_of, spelt_log10
from lmcore.states import carry, ids_kept, walk
from lmcore.storage.snapshot import mapped_files
from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor
from lmcore.text.sentences import STOPS
from lmcore.text.tokenizers import SPACE, Memo
from lmcore.text.vocabulary import BOS, EOS, UNK

_TAIL_WORDS, _TAIL_CHARACTERS = 3, 80  # more than the rules for sentence ends read
_ANY_WORD = "a"
_LETTER, _NO_STOP = r"[^\W\d_]", rf"[^{STOPS};\u037e<>\r\n]"
_AFTER_A_WORD = re.compile(f"{_NO_STOP}*?{_LETTER}")  # matched backwards
_WITHOUT_STOP = re.compile(f"(?=.*{_LETTER}){_NO_STOP}+")
_BY_TOKEN = "Use step_token, on the tokens of lm.vocabulary, or score the whole sentence."
_FOREIGN = "a state belongs to another model: it holds words that this one lacks"
_ID = 4  # bytes
_MOST_COSTS = 250_000

State = tuple[bytes, str, Spellings]
"""What still matters of a history: its last ids, `packed`, its tail, and for a model that remembers
words, the spellings of those ids. After equal states, every word scores the same. It is a plain
tuple because a class takes too long to build.

If the model carries states, the ids may come after PAD, the number of them that those states
have read, and the bytes of each state."""


class Move(NamedTuple):
    """What a word does to a state.

    Attributes:
        history: The ids that stay.
        added: The ids that follow them now.
        undone: The ids that followed them before.
        tail: The new tail.
        spare: How many more ids to keep than the model reads, in case a later word undoes them.
        new: The spellings of `added`, if they are wanted, after those that the state keeps.
        old: The same for `undone`.
    """

    history: bytes
    added: bytes
    undone: bytes = b""
    tail: str = ""
    spare: int = 0
    new: Spellings = ()
    old: Spellings = ()


def is_state(value: object) -> TypeGuard[State]:
    """No sequence of words is a state, since a state's last item is a tuple."""
    return type(value) is tuple and list(map(type, value)) == [bytes, str, tuple]


def packed(*ids: int) -> bytes:
    """Ids as the bytes of an int32 array, which are quick to join, to hash and to give a kernel."""
    return array("i", ids).tobytes()


def unpacked(ids: bytes) -> list[int]:
    """The inverse of `packed`."""
    return array("i", ids).tolist()


_BOS, _EOS, _PAD, _UNK = map(packed, (BOS, EOS, PAD, UNK))


class Stepper:
    """Moves from state to state under one model and its text settings.

    Attributes:
        plain: The id of a word that is one scored token wherever it stands, and b"" for any other.
            It is b"" for all unless the model backs off.
        score_last: A back-off model's `last_scorer`.
        guarded_last: The same, for a caller that does not check the model's files.
        kept: For each matched order, the part of the ids that the state keeps.
        anchors: Whether a word adds a token, and is cut the same way whatever stands around it.
        horizon: After this many anchors, nothing before them matters. None if it always may.
    """

    def __init__(self, model: Model, preprocessor: Preprocessor) -> None:
        self.model, self.preprocessor = model, preprocessor
        self._ids = Memo(
            lambda text: sentence_ids(text, preprocessor, model.vocabulary, False, False).tobytes()
        )
        self._spellings = Memo(lambda text: spellings_of(text, preprocessor, model.vocabulary))
        self._costs = {"<unk>": 0.0}
        self._originals = Originals()
        self._remembers = model.remembers_words
        self._marks_spaces = preprocessor.tokenizer in ("char", "sentencepiece")
        self._looks_ahead = preprocessor.sentences or preprocessor.tokenizer == "nltk"
        self._has_tail = self._marks_spaces or self._looks_ahead
        self._unscored = (_BOS,) if model.predicts_end else (_BOS, _EOS)
        self._reach = ids_kept(model)
        self._uses_document = model.reads == "document"
        self._starts = [(each, each.start(1)) for each in model.stateful()]
        self._backs_off = isinstance(model, BackingOff)
        self.plain = Memo(self._plain)
        self.anchors = Memo(self._is_anchor)
        reads_further = self._starts or self._uses_document or self._remembers
        self.horizon = None if reads_further else self._reach
        self.kept = [_last(self._reach)]
        if isinstance(model, BackingOff):
            self.score_last = model.last_scorer()
            self.guarded_last = mapped_files(model, preprocessor).guarded(self.score_last)
            self.kept = [_last(min(max(n, 1), model.order - 1)) for n in range(model.order + 1)]

    def _plain(self, word: str) -> bytes:
        ids = self._ids[word] if self._backs_off and not self._has_tail else b""
        return ids if len(ids) == _ID and ids not in self._unscored else b""

    def ngram(self, state: State) -> bytes:
        """The ids of a state that the model reads, without those kept for its tail."""
        return state[0][_last(self._reach)]

    def _is_anchor(self, word: str) -> bool:
        return (not self._looks_ahead or _is_lower_case_word(word)) and bool(self._ids[word])

    def word(self, state: State, word: str, spelt: bool = False) -> tuple[float, State, bytes]:
        """A word's log10 probability, the state after it, and the ids that it added."""
        if spelt:
            scores, (after,), added = self.words([state], [word], spelt)
            return float(scores[0]), after, added
        move = self._move(state, word)
        if not (move.added or move.undone):
            return 0.0, state, b""
        try:
            score, after = self._tokens_after(move)
        except IndexError:  # to check each state beforehand would slow every step
            if self.fits(state):
                raise
            raise InputError(_FOREIGN) from None
        if move.undone and math.isfinite(counted := self._tokens_after(_undoing(move))[0]):
            score -= counted
        return score, after, move.added

    def words(
        self, states: Sequence[State], words: Sequence[str], spelt: bool = False
    ) -> tuple[np.ndarray, list[State], bytes]:
        """`word` for each state and its word, with one call of the model."""
        if not (self._has_tail or self._starts or self._uses_document or self._remembers):
            added = list(map(self._ids.__getitem__, words))
            texts = list(map(add, [state[0] for state in states], added))
            new = list(map(self._spellings.__getitem__, words)) if spelt else None
            scores, orders, usual = self._score_many(self._joined(texts), added, new)
            kept = self.kept
            after: list[State] = [(x[kept[n]], "", ()) for x, n in zip(texts, orders, strict=True)]
            for i in np.flatnonzero(~usual).tolist():
                move = Move(states[i][0], added[i])
                after[i] = self._state(texts[i], orders[i], move) if added[i] else states[i]
            return scores, after, b"".join(added)

        moves = [self._move(state, word, spelt) for state, word in zip(states, words, strict=True)]
        scores, moved = self._many(moves, spelt)
        if rows := [i for i, move in enumerate(moves) if move.undone]:
            counted = self._many([_undoing(moves[i]) for i in rows], spelt)[0]
            scores[rows] -= np.where(np.isfinite(counted), counted, 0)
        after = [moved[i] if x.added or x.undone else states[i] for i, x in enumerate(moves)]
        return scores, after, b"".join([move.added for move in moves])

    def token(self, state: State, token: str) -> tuple[float, State]:
        """The log10 probability of one token, which is not cut, and the state after it."""
        known = self.model.vocabulary.index
        token = token if token in known else self.preprocessor.fold(token)
        number, new = known.get(token, UNK), state[2]
        if number == UNK and self._remembers:
            new += (token if token.isprintable() and token.split() == [token] else "<unk>",)
        return self._tokens_after(Move(state[0], packed(number), new=new))

    def history(self, state: State) -> Histories:
        """A state in the form that the model's methods take, as `history_ids` reads a line."""
        ids, spellings = state[0], state[2]
        if self.preprocessor.sentences and state[1]:
            move = self._move(state, CAPITALISED)
            if unpacked(move.added).count(EOS) > unpacked(move.undone).count(EOS):
                ids = move.history + move.added.removesuffix(self._ids[CAPITALISED])
                spellings = move.new[: len(move.new) - len(self._spellings[CAPITALISED])]
        text = self._read([ids], _EOS)[0]
        self._originals.add(text, [spellings])
        return Histories(text, text.documents[1:] - 1)

    def fits(self, state: State) -> bool:
        """Whether a state has the layout, the ids and the spellings that this model's could."""
        try:
            (text,), (unread,), _ = (
                self._opened([state[0]]) if self._starts else ([state[0]], [0], 0)
            )
            ids = np.frombuffer(text, np.int32)
        except (ValueError, IndexError):
            return False
        return bool(
            0 <= unread <= len(ids)
            and ((ids >= 0) & (ids < len(self.model.vocabulary))).all()
            and len(state[2]) == np.count_nonzero(ids == UNK) * self._remembers
            and all(type(word) is str and word and "\n" not in word for word in state[2])
        )

    def _tokens_after(self, move: Move) -> tuple[float, State]:
        """The log10 probability of the ids that a move adds, and the state after them."""
        if self._starts:
            scores, (after,) = self._many([move], False)
            return float(scores[0]), after
        history, added = move.history, move.added
        ids, score, order = history + added, 0.0, 0
        if len(added) == _ID and not self._backs_off and added not in self._unscored:
            tokens, place = np.frombuffer(bytearray(ids), np.int32), len(history) // _ID
            edges = np.array((0, place + 1, place))
            histories = Histories(Corpus(self.model.vocabulary, tokens, edges[:2]), edges[2:])
            found = self.model.probabilities(histories, tokens[place:]).item()
            return math.log10(found) if found else -math.inf, self._state(ids, 0, move)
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
        return score, self._state(ids, order, move)

    def _many(self, moves: Sequence[Move], spelt: bool) -> tuple[np.ndarray, list[State]]:
        """`_tokens_after` for each move."""
        added, new = [x.added for x in moves], [x.new for x in moves] if spelt else None
        if not self._starts:
            texts = [move.history + move.added for move in moves]
            firsts: Iterable[int] = range(len(moves))
            owners = None
            if self._uses_document and len(moves) > 1:
                firsts, owners = np.unique(_first_alike(moves), return_inverse=True)
            text = self._joined([texts[i] for i in firsts])
            scores, orders, _ = self._score_many(
                text, added, new and [new[i] for i in firsts], owners
            )
            return scores, list(map(self._state, texts, orders, moves))

        text, texts, unread, states = self._read([x.history + x.added for x in moves])
        after, ends = [], np.cumsum(unread + 1) - 1
        for i, ids in enumerate(texts):
            kept, tail, spellings = self._state(ids, 0, moves[i])
            ended = ids.endswith(_EOS)
            if self._uses_document or not ended:
                # A later word may undo the spare ids, so the states stop before them.
                back = 0 if ended else min(moves[i].spare, int(unread[i]))
                rows = [state[ends[i] - back].tobytes() for state in states]
                kept = b"".join([packed(PAD, len(kept) // _ID - back - ended), *rows, kept])
            after.append((kept, tail, spellings))
        return self._score_many(text, added, new)[0], after

    def _read(
        self, texts: list[bytes], gap: bytes = b""
    ) -> tuple[Corpus, list[bytes], np.ndarray, list[np.ndarray]]:
        """The `_joined` texts, with the model's states brought to the gap after each.

        Then come each text's ids, how many of them were unread, and the states along those.
        """
        texts, unread, first = self._opened(texts)
        text, states = self._joined(texts, gap), []
        if self._starts:
            edges = np.append(0, np.cumsum(unread + 1))
            places = np.arange(edges[-1]) + (text.documents[1:] - edges[1:]).repeat(unread + 1)
            for (each, _), state in zip(self._starts, first, strict=True):
                states.append(walk(each, state, text.tokens[places], edges))
                carry(each, text, places, states[-1])
        return text, texts, unread, states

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

    def _joined(self, texts: Sequence[bytes], gap: bytes = b"") -> Corpus:
        """Each text as a document, with a gap after it."""
        gap = gap or (_PAD if self._backs_off else _EOS)
        tokens = np.frombuffer(bytearray(gap).join([*texts, b""]), np.int32)
        if tokens.max() >= len(self.model.vocabulary):
            raise InputError(_FOREIGN)
        sizes = np.fromiter(map(len, texts), np.int64) // _ID
        return Corpus(self.model.vocabulary, tokens, np.append(0, np.cumsum(sizes + 1)))

    def _score_many(
        self,
        text: Corpus,
        added: Sequence[bytes],
        spellings: Sequence[Spellings] | None,
        owners: np.ndarray | None = None,
    ) -> tuple[np.ndarray, list[int], np.ndarray]:
        """For `_joined` texts that end in `added`: the log10 probability of those ids, the order
        that the last id matches, and whether some are added and the sentence goes on.

        With the `spellings` of each text, as in `Move.new`, the probabilities are spelt ones.
        `owners` gives the text of each of `added`, if some share one as in `_first_alike`.
        """
        model, tokens, gaps = self.model, text.tokens, text.documents[1:] - 1
        gaps = gaps if owners is None else gaps[owners]
        counts = np.fromiter(map(len, added), np.int64) // _ID
        rows = np.arange(len(added)).repeat(counts)
        places = np.arange(len(rows)) + (gaps - counts.cumsum())[rows]
        words = np.frombuffer(b"".join(added), np.int32)
        scored = model.scored(Corpus(text.vocabulary, words, np.array([0, len(words)])))
        rows, places, words = rows[scored], places[scored], words[scored]
        if isinstance(model, BackingOff):
            scores, orders = model.score_tokens(tokens)
            scores, matched = scores[places], orders[gaps - 1].tolist()
        else:
            each = probabilities_of(model, Histories(text, places), words)
            with np.errstate(divide="ignore"):
                scores, matched = np.log10(each), [0] * len(added)
        if spellings is not None:
            if self._remembers:
                self._originals.add(text, spellings)
            scores = spelt_log10(model, Histories(text, places), scores.astype(np.float64))
            if not self._remembers:  # the text has no original, so the spelling is yet to be paid
                scores[words == UNK] += self._spelling_log10(spellings)
        sums = np.bincount(rows, scores, len(added)).astype(np.float64, copy=False)
        return sums, matched, (counts > 0) & (tokens[gaps - 1] != EOS)

    def _spelling_log10(self, spellings: Sequence[Spellings]) -> list[float]:
        """The cost of spelling each word. A search tries the same ones often, so they are kept."""
        if len(self._costs) > _MOST_COSTS:
            self._costs = {"<unk>": 0.0}
        costs, words = self._costs, list(chain.from_iterable(spellings))
        if new := [word for word in set(words) if word not in costs]:
            found = np.full(len(new), np.nan)  # without words to learn spelling from
            if self.model.vocabulary.listed:
                found = speller_of(self.model.vocabulary).log10("\n".join([*new, ""]))
            costs.update(zip(new, found.tolist(), strict=True))
        return list(map(costs.__getitem__, words))

    def _state(self, ids: bytes, order: int, move: Move) -> State:
        tail = move.tail
        if ids.endswith(_EOS):
            ids, tail = (ids + _BOS)[_last(self._reach)] if self._uses_document else _BOS, ""
        elif move.spare and self._reach is not None:
            ids = ids[_last(self._reach + move.spare)]
        else:
            ids = ids[self.kept[order]]
        if not (self._remembers and move.new):
            return ids, tail, ()
        known = np.count_nonzero(np.frombuffer(ids, np.int32))
        return ids, tail, move.new[len(move.new) - (len(ids) // _ID - known) :]

    def _move(self, state: State, word: str, spelt: bool = False) -> Move:
        history, tail, kept = state
        spelt = spelt or self._remembers
        if not self._has_tail or (
            not self._marks_spaces and _is_lower_case_word(tail) and _is_lower_case_word(word)
        ):
            spellings = kept + self._spellings[word] if spelt else ()
            return Move(history, self._ids[word], tail=tail and word, new=spellings)
        if self._marks_spaces and SPACE in word:
            raise InputError(f"step takes words as typed, and {word!r:.40} is a token. {_BY_TOKEN}")
        if self._marks_spaces and self._joins_words:
            raise InputError(f"this tokeniser has pieces that span several words. {_BY_TOKEN}")

        text = f"{tail} {word}" if tail else word
        old, new = self._ids[tail], self._ids[text]
        same = len(old)
        while not new.startswith(old[:same]):
            same -= _ID
        before: Spellings = ()
        after: Spellings = ()
        if spelt:  # an unknown word that is cut again may still be <unk>, with another spelling
            before, after = self._spellings[tail], self._spellings[text]
            for place in [i for i, number in enumerate(unpacked(old[:same])) if number == UNK]:
                if before[0] != after[0]:
                    same = _ID * place
                    break
                before, after = before[1:], after[1:]
            kept = kept[: len(kept) - len(before)]
        undone, added = old[same:], new[same:]
        if not history.endswith(undone):
            raise InputError(f"{word!r:.40} changes how earlier words are cut. {_BY_TOKEN}")

        if not self._looks_ahead:
            tail, spare = _ANY_WORD, 0
        elif _is_lower_case_word(word):
            tail, spare = word, 0
        elif _AFTER_A_WORD.match(tail[::-1]) and _WITHOUT_STOP.fullmatch(word):
            tail, spare = f"{_ANY_WORD} {word}", 0  # no sentence ends here, whatever follows
        else:
            tail, spare = _last_words(text), len(new) // _ID
        history = history.removesuffix(undone)
        return Move(history, added, undone, tail, spare, kept + after, kept + before)

    @cached_property
    def _joins_words(self) -> bool:
        return any(SPACE in token.strip(SPACE) for token in self.model.vocabulary)


def _first_alike(moves: Sequence[Move]) -> list[int]:
    """For each move, the first that can stand for it in a text, so that a document is read once.

    Those that add one known token to the same state can: a model is given the token apart from
    the text, and spelling scales all known words alike.
    """
    first: dict[tuple[int, int], int] = {}
    return [
        first.setdefault((id(move.history), id(move.new)), i)
        if len(move.added) == _ID and move.added != _UNK
        else i
        for i, move in enumerate(moves)
    ]


def _is_lower_case_word(word: str) -> bool:
    """No rule reads back past such a word, or cuts it again."""
    return word.isalpha() and word.islower() and len(word) > 1


def _undoing(move: Move) -> Move:
    """The move that added what this one undoes."""
    return move._replace(added=move.undone, new=move.old)


def _last(count: int | None) -> slice:
    """The last `count` packed ids, or all of them for None."""
    return slice(0) if count == 0 else slice(count and -_ID * count, None)


def _last_words(text: str) -> str:
    """At least the last `_TAIL_CHARACTERS` and the last `_TAIL_WORDS`, in whole words."""
    before_words = len(text.rsplit(" ", _TAIL_WORDS)[0])
    end = max(min(before_words, len(text) - _TAIL_CHARACTERS), 0)
    return text[text.rfind(" ", 0, end) + 1 :]
