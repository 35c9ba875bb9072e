"""What a model or a part reads of its history, and the state that it may carry through a text."""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from lmcore.base.threads import blocks, cores
from lmcore.storage.stored import Stored
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import BOS, UNK, Vocabulary

BLOCK = 1 << 11
"""The most histories that a plugin is asked about at a time."""
_PIECE_BYTES, _PIECE_TOKENS = 1 << 25, 1 << 17  # a longer text is prepared in pieces

Value = TypeVar("Value")


class _Default(Generic[Value]):
    """An attribute that is computed unless a subclass or an instance sets it."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute

    def __get__(self, instance: object, owner: type) -> Value:
        if instance is None:  # or a dataclass would take this for the default of its field
            raise AttributeError(self.compute.__name__)
        return self.compute(instance)


class Predictor(Stored):
    """What `Model` and `Part` share. Its methods may be called from several threads.

    To carry a state, define `start` and `advance`, and ask for `histories.states(self)`. A state is
    a row of one array, of a fixed shape and dtype. Without one, the last ids are all that is kept.

    Attributes:
        reads: A number of tokens back in the sentence, "sentence" or "document". If it is not set,
            it follows from `order`, `uses_document` and `built_on`. With a state it is "sentence".
        order: `reads` + 1. With "sentence", the order of the table that distilling makes.
        uses_document: Whether `reads` is "document".
        reach: With "document", the most tokens back that it reads. None is all of them.
    """

    @_Default
    def reads(self) -> int | Literal["sentence", "document"]:
        found: list[Any] = [self.order - 1, *(inner.reads for inner in self.built_on())]
        if self.uses_document or "document" in found:
            return "document"
        return "sentence" if "sentence" in found or _has_state(self) else max(found)

    @_Default
    def order(self) -> int:
        own = self.reads if _sets(self, "reads") else 0
        return max([own + 1 if isinstance(own, int) else 1, *(x.order for x in self.built_on())])

    @_Default
    def uses_document(self) -> bool:
        if _sets(self, "reads"):
            return self.reads == "document"
        return any(inner.uses_document for inner in self.built_on())

    @_Default
    def reach(self) -> int | None:
        inherited = self.uses_document and not (_declares(self) or self.stateful())
        return ids_kept(self) if inherited else None

    def built_on(self) -> Sequence["Predictor"]:
        """The models or parts that it passes its histories to. It reads whatever they read."""
        return ()

    def stateful(self) -> list["Predictor"]:
        """Whatever carries a state, among this one and all that it is built on."""
        return [self] * _has_state(self) + [x for one in self.built_on() for x in one.stateful()]

    def start(self, count: int) -> np.ndarray:
        """`count` rows, each the state before any token has been read, even `<s>`."""
        return np.empty((count, 0))

    def advance(self, states: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The state after states[i] has read words[i], for each i. It may overwrite `states`.

        `<s>` is read like any word, and so is `</s>` if `reads` is "document".
        """
        return states

    def prepare(self, text: Corpus) -> np.ndarray:
        """The state before each of `text.tokens`. Override it for speed.

        Each of `text.documents` is read from `start`. Unless `reads` is "document", each is one
        sentence. The result is kept, so do not change what it depends on afterwards.

        A long text comes in pieces of about 32 MB of states, and only a few pieces are kept.
        Where one document spans several, the later ones are read by `advance`.
        """
        return read_through(self, text)


def _sets(predictor: Predictor, name: str) -> bool:
    return name in vars(predictor) or hasattr(type(predictor), name)


def _declares(predictor: Predictor) -> bool:
    """Whether it says itself that it reads more than its order and what it is built on imply."""
    return _sets(predictor, "reads") or (
        _sets(predictor, "uses_document") and predictor.uses_document
    )


def _has_state(predictor: Predictor) -> bool:
    return type(predictor).advance is not Predictor.advance


def ids_kept(predictor: Predictor) -> int | None:
    """How many of a history's last ids it needs besides any states, or None for all it reads."""
    kept = [1, predictor.order - 1, *map(ids_kept, predictor.built_on())]  # a gate sees one
    if _declares(predictor) and not _has_state(predictor):
        reads = predictor.reads
        kept.append(
            predictor.reach if reads == "document" else None if reads == "sentence" else reads
        )
    return None if None in kept else max(count or 0 for count in kept)


def advanced(predictor: Predictor, states: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Advance `states` in place, a block at a time. `<s>` restarts one that reads the sentence."""
    if (words == BOS).any() and predictor.reads != "document":
        states[words == BOS] = predictor.start(1)
    for span in blocks(len(words), BLOCK):
        np.copyto(states[span], predictor.advance(states[span], words[span]))
    return states


def walk(
    predictor: Predictor, first: np.ndarray, tokens: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """The state before each token. The runs between `edges` go side by side, from `first`."""
    states = np.empty((len(tokens), *first.shape[1:]), first.dtype)
    filled = np.diff(edges) > 0
    places, ends = edges[:-1][filled], edges[1:][filled]
    states[places] = first[filled]
    while (goes_on := places + 1 < ends).any():
        places, ends = places[goes_on] + 1, ends[goes_on]
        states[places] = advanced(predictor, states[places - 1], tokens[places - 1])
    return states


def read_through(predictor: Predictor, text: Corpus) -> np.ndarray:
    """`prepare`, by `start` and `advance` alone."""
    return walk(predictor, predictor.start(len(text.documents) - 1), text.tokens, text.documents)


class Recoded(Predictor):
    """A predictor's state, for a text in other ids. `ids` gives its own for each, or -1."""

    def __init__(self, own: Predictor, vocabulary: Vocabulary, ids: np.ndarray) -> None:
        self.own, self.vocabulary, self.ids = own, vocabulary, np.maximum(ids, UNK)
        self.reads = own.reads

    def start(self, count: int) -> np.ndarray:
        return self.own.start(count)

    def advance(self, states: np.ndarray, words: np.ndarray) -> np.ndarray:
        return self.own.advance(states, self.ids[words])

    def prepare(self, text: Corpus) -> np.ndarray:
        return self.own.prepare(Corpus(self.vocabulary, self.ids[text.tokens], text.documents))


class _Pieces:
    """The states of one text, prepared a piece at a time. Only the latest pieces are kept."""

    def __init__(self, predictor: Predictor, text: Corpus) -> None:
        size = min(max(_PIECE_BYTES // max(predictor.start(1).nbytes, 1), BLOCK), _PIECE_TOKENS)
        whole = predictor.reads == "document"
        self.runs = np.union1d(text.documents, text.documents if whole else text.sentences)
        # A piece begins where a run does, unless the run is too long and its state can be carried.
        grid = np.arange(0, len(text.tokens), size)
        begins = self.runs[self.runs.searchsorted(grid, "right") - 1]
        cuts = np.where((grid - begins >= size) & _has_state(predictor), grid, begins)
        self.edges = np.union1d(cuts, len(text.tokens))
        self.continues = ~np.isin(self.edges, self.runs)
        self.first: dict[int, np.ndarray] = {}  # of each piece that continues a run
        self.kept: dict[int, np.ndarray] = {}
        self.lock = threading.Lock()

    def __call__(self, predictor: Predictor, text: Corpus, positions: np.ndarray) -> np.ndarray:
        numbers = self.edges.searchsorted(positions, "right") - 1
        found = []
        for number in np.unique(numbers).tolist():
            with self.lock:
                known = number
                while self.continues[known] and known not in self.first:
                    known -= 1
                for each in range(known, number + 1):
                    states = self._piece(predictor, text, each)
            found.append(states[positions[numbers == number] - self.edges[number]])
        if not found:
            return predictor.start(0)
        return np.concatenate(found)[np.argsort(np.argsort(numbers, kind="stable"))]

    def _piece(self, predictor: Predictor, text: Corpus, number: int) -> np.ndarray:
        if number in self.kept:
            return self.kept[number]
        start, stop = self.edges[number : number + 2]
        tokens = np.asarray(text.tokens[start:stop])
        inside = self.runs[slice(*self.runs.searchsorted([start, stop]))]
        runs = np.union1d(inside, [start, stop]) - start
        if self.continues[number]:
            first = np.concatenate([self.first[number], predictor.start(len(runs) - 2)])
            states = walk(predictor, first, tokens, runs)
        else:
            states = predictor.prepare(Corpus(text.vocabulary, tokens, runs))
        if self.continues[number + 1]:
            self.first[number + 1] = advanced(predictor, states[-1:].copy(), tokens[-1:])
        self.kept[number] = states
        if len(self.kept) > cores() + 2:  # enough for the blocks that threads work on at once
            del self.kept[next(iter(self.kept))]
        return states


_Lookup = Callable[[Predictor, Corpus, np.ndarray], np.ndarray]
_known: dict[int, weakref.WeakKeyDictionary[Corpus, _Lookup]] = {}


def _texts_of(predictor: Predictor) -> weakref.WeakKeyDictionary[Corpus, _Lookup]:
    """Where its states are kept, for as long as both it and their text live."""
    if id(predictor) not in _known:  # by id, since a dataclass may have no hash
        weakref.finalize(predictor, _known.pop, id(predictor), None)
    return _known.setdefault(id(predictor), weakref.WeakKeyDictionary())


def states_at(predictor: Predictor, text: Corpus, positions: np.ndarray) -> np.ndarray:
    """The state before each of these tokens."""
    texts = _texts_of(predictor)
    lookup = texts.get(text) or texts.setdefault(text, _Pieces(predictor, text))
    return lookup(predictor, text, positions)


def carry(predictor: Predictor, text: Corpus, positions: np.ndarray, states: np.ndarray) -> None:
    """Give the states at these positions, in a text that holds only the ends of its histories."""
    rows = np.full(len(text.tokens), len(states))  # any other position is out of range
    rows[positions] = np.arange(len(states))
    _texts_of(predictor)[text] = lambda _, __, at: states[rows[at]]


def borrow(
    predictor: Predictor, text: Corpus, positions: np.ndarray, source: Corpus, places: np.ndarray
) -> None:
    """Say that the states at these ascending positions are those at `places` of another text."""
    _texts_of(predictor)[text] = lambda own, _, at: states_at(
        own, source, places[positions.searchsorted(at)]
    )
