"""The Model contract: probabilities of words after histories, in batches."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from lmcore.base.calls import in_place
from lmcore.base.errors import InputError
from lmcore.base.kernels import kernel
from lmcore.base.threads import blocks
from lmcore.states import BLOCK, Predictor, states_at
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import BOS, EOS, Vocabulary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Cached = TypeVar("Cached")

BITS = math.log2(10)
"""The bits in one unit of log10."""
PAD = -1
"""Stands where a history has no word: before the start of its sentence."""


@dataclass(frozen=True)
class Histories:
    """A batch of histories, as places in a text. `last(n)` gives their last words.

    History i is what its document holds before `text.tokens[positions[i]]`. Positions may repeat
    and come in any order. A model must not look at the token at a position, nor at any after it.
    A document may begin without `<s>`, and its first history is then empty.
    """

    text: Corpus
    positions: np.ndarray

    @classmethod
    def of(cls, vocabulary: Vocabulary, histories: Iterable[Sequence[int] | np.ndarray]) -> Self:
        """From the ids of each history, usually starting with `<s>`."""
        text = Corpus.of(vocabulary, ([*ids, EOS] for ids in histories))
        return cls(text, text.documents[1:] - 1)

    @classmethod
    def of_rows(cls, vocabulary: Vocabulary, rows: np.ndarray) -> Self:
        """`of`, with no loop, for histories of one length."""
        ids = np.pad(rows.astype(np.int32), ((0, 0), (0, 1)), constant_values=EOS)
        starts = np.arange(len(ids) + 1) * ids.shape[1]
        return cls(Corpus(vocabulary, ids.ravel(), starts), starts[1:] - 1)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: slice | np.ndarray) -> "Histories":
        return Histories(self.text, self.positions[rows])

    def document_starts(self) -> np.ndarray:
        """Where each history begins in `text.tokens`."""
        documents = self.text.documents
        return documents[documents[1:].searchsorted(self.positions, "right")]

    def last(self, n: int) -> np.ndarray:
        """The last n ids of each history, oldest first. They stop at `<s>`, with PAD before it."""
        words = np.empty((len(self), n), np.int32)
        _last(self.text.tokens, self.positions, self.document_starts(), words)
        return words

    def states(self, predictor: Predictor) -> np.ndarray:
        """A row for each history: the state of this model or part after reading it."""
        return states_at(predictor, self.text, self.positions)

    def by_distance(self, n: int) -> np.ndarray:
        """Row b has each history's word b + 1 places back. `<s>` repeats before a sentence.

        The result is shared: do not write to it.
        """
        # Each part of a mixture asks for these, so the longest answer is kept.
        if (known := self.__dict__.get("_window")) is None or len(known) < n:
            known = np.empty((n, len(self)), np.int32)
            self.fill_window(known)
            self.__dict__["_window"] = known  # only now, or another thread could read it unfilled
        return known[:n]

    def fill_window(self, rows: np.ndarray) -> None:
        """Write `by_distance` in an int32 array."""
        _by_distance(self.text.tokens, self.positions, self.document_starts(), rows)


@in_place
@kernel
def _by_distance(
    tokens: np.ndarray, positions: np.ndarray, starts: np.ndarray, rows: np.ndarray
) -> None:
    for i in range(len(positions)):
        word = PAD
        for back in range(len(rows)):
            if word != BOS:
                word = tokens[positions[i] - back - 1] if positions[i] - back > starts[i] else PAD
            rows[back, i] = word


@in_place
@kernel
def _last(tokens: np.ndarray, positions: np.ndarray, starts: np.ndarray, words: np.ndarray) -> None:
    for row in range(len(words)):
        inside = True
        for back in range(1, words.shape[1] + 1):
            inside = inside and positions[row] - back >= starts[row]
            words[row, -back] = tokens[positions[row] - back] if inside else PAD
            inside = inside and words[row, -back] != BOS


@dataclass(frozen=True)
class Step:
    """One line of an explanation: a piece of evidence, and the probability that it gave."""

    description: str
    probability: float | None = None
    details: Sequence["Step"] = ()

    def scaled(self, weight: float) -> "Step":
        """The same evidence, as a share of a mixture."""
        probability = None if self.probability is None else weight * self.probability
        return Step(self.description, probability, [step.scaled(weight) for step in self.details])


def draw_from(rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each row of weights, a column drawn in proportion to them. `</s>` if it has none."""
    return _draw_from(np.ascontiguousarray(rows, np.float64), random.random(len(rows)))


@kernel
def _draw_from(rows: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    drawn = np.full(len(rows), EOS, np.int32)
    for i in range(len(rows)):
        left = uniforms[i] * rows[i].sum()
        for column in range(rows.shape[1]):
            if rows[i, column] > 0:
                drawn[i] = column
                left -= rows[i, column]
                if left < 0:
                    break
    return drawn


def perplexity_of(log10: float, tokens: float) -> float | None:
    """10 ** (-log10 / tokens), or None if there is no token or a probability is too near 0."""
    return 10 ** (-log10 / tokens) if tokens and -log10 / tokens < 308 else None


def bits_per_character(log10: float, characters: float) -> float | None:
    """-log2 of a probability for each character, or None if there is none, or it is 0."""
    return 0 - log10 * BITS / characters if characters and math.isfinite(log10) else None


def probabilities_of(model: "Model", histories: Histories, words: np.ndarray) -> np.ndarray:
    """`model.probabilities` for any number of histories, in batches of a size that it takes."""
    if 0 < len(words) <= model.most_histories:
        return model.probabilities(histories, words)
    spans = blocks(len(words), model.most_histories)
    return np.concatenate([[], *(model.probabilities(histories[at], words[at]) for at in spans)])


class Recalled(NamedTuple, Generic[Cached]):
    """How a `WordMemory` shares out the probability after each history."""

    known: np.ndarray
    """The factor on the spelt probability of every known word."""
    unspelt: np.ndarray
    """What is left for words to be spelt."""
    cached: Cached
    """What it adds for unknown words that it holds."""


class WordMemory(Predictor):
    """Remembers a document's unknown words by their ids in `histories.text.original`.

    It changes only the spelt figures and completions. `unknown` is the probability of all unknown
    words without the memory. So known * (1 - unknown) + unspelt + the sum of cached is 1, and
    `known` must not depend on `unknown`. A `Mixing` smoother gathers evidence for its memory in
    `memory_examples`, and returns it from `word_memory`.
    """

    reads = "document"

    def recall(
        self, histories: Histories, unknown: np.ndarray, words: np.ndarray
    ) -> Recalled[np.ndarray]:
        """For words[i] after histories[i]. It is an original id, or `<unk>` to ask about none."""
        raise NotImplementedError(f"{type(self).__name__} defines no recall method")

    def recall_all(self, histories: Histories, unknown: np.ndarray) -> "Recalled[csr_array]":
        """With a row for each history and a column for each original id."""
        raise NotImplementedError(f"{type(self).__name__} defines no recall_all method")


class Model(Predictor):
    """A distribution over the vocabulary, without `<s>`, after any history.

    A subclass sets `order` or `reads`, and defines `probabilities`. The other methods follow from
    it, and may be overridden to be faster. It can be saved if it is a dataclass that is declared
    with `kind="..."`.

    Attributes:
        vocabulary: The words that it predicts.
        predicts_end: False for an imported model that has no `</s>`, which is then not scored.
        word_memory: What remembers the unknown words of a history, if anything does.
        most_histories: The largest batch that `probabilities` and `draw` are given.
    """

    vocabulary: Vocabulary
    predicts_end: bool = True
    word_memory: WordMemory | None = None
    most_histories: ClassVar[int] = BLOCK

    @property
    def remembers_words(self) -> bool:
        """Whether the spellings of a history's unknown words change its spelt figures."""
        return self.word_memory is not None

    def probabilities(self, histories: Histories, words: np.ndarray) -> np.ndarray:
        """P(words[i] | histories[i]) as float64. `words` are int32 ids, never `<s>`."""
        raise NotImplementedError(f"{type(self).__name__} defines no probabilities method")

    def distributions(self, histories: Histories) -> np.ndarray:
        """A row for each history and a column for each id. The column of `<s>` is 0."""
        words = np.delete(np.arange(len(self.vocabulary), dtype=np.int32), BOS)
        rows = np.zeros((len(histories), len(self.vocabulary)))
        for row in range(len(histories)):
            rows[row, words] = probabilities_of(self, histories[np.full(len(words), row)], words)
        return rows

    def draw(self, histories: Histories, random: np.random.Generator) -> np.ndarray:
        """A word drawn at random after each history. Override it to spare whole distributions."""
        spans = blocks(len(histories), 1 + (1 << 21) // len(self.vocabulary))
        drawn = [draw_from(self.distributions(histories[span]), random) for span in spans]
        return np.concatenate([np.empty(0, np.int32), *drawn])

    def score(self, text: Corpus) -> np.ndarray:
        """The log10 probability of each of `text.tokens`, and 0 at `<s>`."""
        scores = np.zeros(len(text.tokens))
        for span in blocks(len(text.positions), self.most_histories):
            positions = text.positions[span]
            found = self.probabilities(Histories(text, positions), text.tokens[positions])
            with np.errstate(divide="ignore"):
                scores[positions] = np.log10(found)
        return scores

    def scored(self, text: Corpus) -> np.ndarray:
        """Which of `text.tokens` count in a perplexity: not `<s>`, nor `</s>` if it has none."""
        return (text.tokens != BOS) & ((text.tokens != EOS) | self.predicts_end)

    def matched_orders(self, text: Corpus) -> np.ndarray:
        """For each token, the length of the longest known n-gram that it ends; 0 if not told."""
        base = self.underlying()
        return np.zeros(len(text.tokens), np.int8) if base is None else base.matched_orders(text)

    def underlying(self) -> "Model | None":
        """The model that this one refines, over the same vocabulary, if there is one."""
        return getattr(self, "base", None)

    def built_on(self) -> Sequence[Predictor]:
        return [base] if isinstance(base := self.underlying(), Model) else []

    def explain(self, history: Histories, word: int) -> list[Step]:
        """Where the probability of one word after one history comes from."""
        return []

    def details(self) -> dict[str, Any]:
        """Plain facts for `lmcore info`."""
        base = self.underlying()
        return {} if base is None else base.details()

    def as_backoff(self) -> "Model":
        """The same model as a `BackoffModel`, which is what ARPA holds. Most have no such form."""
        reason = (
            "its probabilities depend on the whole document"
            if self.uses_document
            else "it does not give unseen words a fixed share of a shorter history's distribution"
        )
        other = "" if self.uses_document else ", or make a table that is near it: lmcore distill"
        raise InputError(f"this model has no exact ARPA form: {reason}. Save it as .lm{other}.")
