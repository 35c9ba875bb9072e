"""A trained LSTM (Hochreiter and Schmidhuber, 1997), as a part and as a model. It needs only numpy.

With x the embedding of the word that is read, the state is the pair h, c:

    i, f, g, o = [x h] W + b      c = σ(f) c + σ(i) tanh(g)      h = σ(o) tanh(c)

A row's logit is its embedding times h, plus its bias: input and output share their embeddings.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lmcore import Histories, Model, Vocabulary
from lmcore.toolkit import BOS, MAX_ORDER, Evidence, Part, Step, draw_from, require

from .shortlist import HEAD, NO_HISTORY, Shortlist

_LEAST_LOGIT = -50  # below the highest, so that float32 gives no word a probability of 0


@dataclass(eq=False, repr=False)
class Network(Part, kind="recurrent-network"):
    shortlist: Shortlist
    embeddings: np.ndarray
    output_bias: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    names = ("recurrent network",)
    reads = "sentence"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.shortlist, Shortlist):
            raise TypeError("a network holds a shortlist")
        require(self.embeddings, np.float32, self.shortlist.rows, None)
        self.units = self.embeddings.shape[1]
        require(self.output_bias, np.float32, self.shortlist.rows)
        require(self.weights, np.float32, 2 * self.units, 4 * self.units)
        require(self.bias, np.float32, 4 * self.units)

    def start(self, count: int) -> np.ndarray:
        return self._with_no_history.repeat(count, axis=0)

    @cached_property
    def _with_no_history(self) -> np.ndarray:
        return self._read(np.zeros((1, 2, self.units), np.float32), np.array([NO_HISTORY]))

    def advance(self, states: np.ndarray, words: np.ndarray) -> np.ndarray:
        states[words == BOS] = 0
        return self._read(states, self.shortlist.row_of[words])

    def _read(self, states: np.ndarray, rows: np.ndarray) -> np.ndarray:
        gates = np.concatenate([self.embeddings[rows], states[:, 0]], axis=1) @ self.weights
        gates += self.bias
        i, f, g, o = gates.reshape(len(rows), 4, self.units).swapaxes(0, 1)
        states[:, 1] = _sigmoid(f) * states[:, 1] + _sigmoid(i) * np.tanh(g)
        states[:, 0] = _sigmoid(o) * np.tanh(states[:, 1])
        return states

    def _softmax(self, hidden: np.ndarray, span: slice) -> np.ndarray:
        found = hidden @ self.embeddings[span].T
        found += self.output_bias[span]
        found -= found.max(axis=1, keepdims=True)
        np.exp(np.maximum(found, _LEAST_LOGIT, out=found), out=found)
        found *= 1 / found.sum(axis=1, keepdims=True)
        return found

    def _head(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """h after each history, and the probabilities of the head."""
        hidden = histories.states(self)[:, 0]
        return hidden, self._softmax(hidden, self.shortlist.spans[0])

    def _in_bands(
        self, hidden: np.ndarray, bands: np.ndarray
    ) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
        """For each band that is asked for: by whom, its first row, and its probabilities."""
        for band in set(bands.tolist()) - {0}:
            asking, span = np.flatnonzero(bands == band), self.shortlist.spans[band]
            yield asking, span.start, self._softmax(hidden[asking], span)

    def _gate_inputs(self, head: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gate learns how sure the network is, and how much it expects a less common word."""
        bands = self.shortlist.bands
        sure = np.einsum("ij,ij->i", head[:, bands:], head[:, bands:])
        shares = np.column_stack([sure, head[:, : bands + 1].sum(axis=1), head[:, bands]])
        return np.ones((len(head), 1), np.float32), np.log(shares + 1e-9)

    def gate_inputs(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        return self._gate_inputs(self._head(histories)[1])

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        shortlist, (hidden, head) = self.shortlist, self._head(histories)
        rows = shortlist.row_of[words]
        found = head[np.arange(len(rows)), shortlist.head_column(rows)] * shortlist.within[words]
        for asking, first, band in self._in_bands(hidden, shortlist.band_of(rows)):
            found[asking] *= band[np.arange(len(asking)), rows[asking] - first]
        return Evidence(found[:, None], *self._gate_inputs(head))

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        shortlist, (hidden, head) = self.shortlist, self._head(histories)
        found = np.zeros((len(head), shortlist.rows))
        found[:, shortlist.spans[0]] = head * weights
        for column, span in enumerate(shortlist.spans[1:], HEAD):
            np.multiply(self._softmax(hidden, span), found[:, column, None], out=found[:, span])
        rows += found.take(shortlist.row_of, axis=1) * shortlist.within

    def draw(
        self, histories: Histories, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """From the head, then from a band if one was drawn, and then among the row's words."""
        hidden, head = self._head(histories)
        rows = HEAD + draw_from(head, random)
        bands = np.where(rows < self.shortlist.rare, rows - HEAD + 1, 0)
        for asking, first, band in self._in_bands(hidden, bands):
            rows[asking] = first + draw_from(band, random)
        return self.shortlist.draw(rows, random)

    def details(self) -> dict[str, Any]:
        return {"recurrent_units": self.units}


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 * np.tanh(0.5 * values) + 0.5  # which cannot overflow, as exp can


@dataclass(eq=False, repr=False)
class NetworkModel(Model, kind="recurrent-model"):
    """The network by itself."""

    vocabulary: Vocabulary
    network: Network
    order: int
    """Of the table that distilling makes. The network reads the whole sentence."""

    def __post_init__(self) -> None:
        if not isinstance(self.network, Network):
            raise TypeError("a recurrent model holds a network")
        require(self.network.shortlist.row_of, np.int32, len(self.vocabulary))
        if not 1 <= self.order <= MAX_ORDER:
            raise ValueError(f"an order lies between 1 and {MAX_ORDER}")

    def built_on(self) -> list[Network]:
        return [self.network]

    def probabilities(self, histories: Histories, words: np.ndarray) -> np.ndarray:
        return self.network.evidence(histories, words).probabilities[:, 0]

    def distributions(self, histories: Histories) -> np.ndarray:
        rows = np.zeros((len(histories), len(self.vocabulary)))
        self.network.add_distributions(histories, np.ones((len(rows), 1)), rows)
        return rows

    def draw(self, histories: Histories, random: np.random.Generator) -> np.ndarray:
        return self.network.draw(histories, np.zeros(len(histories), int), random)

    def explain(self, history: Histories, word: int) -> list[Step]:
        return self.network.explain(history, word, np.ones(1))

    def details(self) -> dict[str, Any]:
        return self.network.details()
