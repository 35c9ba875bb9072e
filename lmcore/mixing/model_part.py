"""Any model as a part. A mixture's first part is its base."""

import math
from dataclasses import dataclass

import numpy as np

from lmcore.base.kernels import kernel
from lmcore.mixing.part import Evidence, Part
from lmcore.model import PAD, Histories, Model, Step
from lmcore.ngrams.backoff import BackoffModel, score_after, suffix_contexts
from lmcore.ngrams.trie import NONE
from lmcore.text.vocabulary import BOS, UNK

_CONTEXTS = 6  # longer contexts than this say little more about how far to trust the model


@dataclass(eq=False, repr=False)
class ModelPart(Part, kind="model-part"):
    """A model's distribution. Its features say how well the model knows the history."""

    model: Model

    names = ("base model",)

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise TypeError("a model part holds a Model")
        table: Model | None = self.model
        while table is not None and not isinstance(table, BackoffModel):
            table = table.underlying()
        self._table = table

    def built_on(self) -> list[Model]:
        return [self.model]

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        found, support, features = self._from_table(histories, words)
        if type(self.model) is not BackoffModel:
            found = self.model.probabilities(histories, words)
        return Evidence(found[:, None], support, features)

    def gate_inputs(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        return self._from_table(histories, np.full(len(histories), UNK, np.int32))[1:]

    def _from_table(
        self, histories: Histories, words: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probabilities under the model's table if it has one, the support and the features."""
        support, table = np.ones((len(words), 1), np.float32), self._table
        if table is None:
            return np.empty(0), support, histories.last(1) == np.array([BOS, UNK, PAD])
        window = histories.by_distance(table.order)
        found, features = _evidence(table.arrays, table.order, window, np.array(words, np.int32))
        return found, support, features

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        _add_scaled(self.model.distributions(histories), np.array(weights[:, 0], float), rows)

    def draw(
        self, histories: Histories, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        return self.model.draw(histories, random)

    def reasons(self, history: Histories, word: int, column: int, weight: float) -> list[Step]:
        return [step.scaled(weight) for step in self.model.explain(history, word)]


@kernel
def _evidence(
    arrays: tuple[np.ndarray, ...], order: int, window: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities, and the features: whether the last word is `<s>`, `<unk>` or missing, and
    for each context whether it was seen, its number of followers and its back-off weight."""
    children, backoff = arrays[1], arrays[3]
    contexts = suffix_contexts(arrays, order, window)
    found = score_after(arrays, contexts, words)
    features = np.zeros((len(words), 3 + 3 * min(order - 1, _CONTEXTS)), np.float32)
    for i in range(len(words)):
        found[i] = math.exp(found[i] * math.log(10))
        last = window[0, i]
        features[i, 0], features[i, 1], features[i, 2] = last == BOS, last == UNK, last == PAD
        for k in range(min(order - 1, _CONTEXTS)):
            node = contexts[k, i]
            if node != NONE:
                features[i, 3 + 3 * k] = 1
                features[i, 4 + 3 * k] = math.log(1.0 + children[node + 1] - children[node])
                features[i, 5 + 3 * k] = max(backoff[node], -10)
    return found, features


@kernel
def _add_scaled(values: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> None:
    for i in range(len(rows)):
        for word in range(rows.shape[1]):
            rows[i, word] += weights[i] * values[i, word]
