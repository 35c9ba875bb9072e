"""Any model as a part. A mixture's first part is its base."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lmcore.base.calls import Call, in_place
from lmcore.base.kernels import kernel
from lmcore.mixing.compiled_part import CompiledPart
from lmcore.mixing.part import Evidence
from lmcore.model import PAD, Histories, Model, Step
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.trie import NONE, extend
from lmcore.text.vocabulary import BOS, UNK

_CONTEXTS = 6  # longer contexts than this say little more about how far to trust the model


@dataclass(eq=False, repr=False)
class ModelPart(CompiledPart, kind="model-part"):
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
        self.feature_count = 3 + (0 if table is None else 3 * min(table.order - 1, _CONTEXTS))

    def built_on(self) -> list[Model]:
        return [self.model]

    def is_compiled(self) -> bool:
        return type(self) is ModelPart and type(self.model) is BackoffModel

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        found = self._from_table(histories, words)
        if self.is_compiled():
            return found
        return replace(found, probabilities=self.model.probabilities(histories, words)[:, None])

    def gate_inputs(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        found = self._from_table(histories, np.full(len(histories), UNK, np.int32))
        return found.support, found.features

    def _from_table(self, histories: Histories, words: np.ndarray) -> Evidence:
        """The probabilities under the model's table if it has one, the support and the features."""
        if self._table is not None:
            return self.run(histories.by_distance(self._table.order), words)
        features = histories.last(1) == np.array([BOS, UNK, PAD])
        return Evidence(np.empty(0), np.ones((len(words), 1), np.float32), features)

    def calls(self, window: np.ndarray, words: np.ndarray, found: Evidence) -> list[Call]:
        table = self._table
        assert table is not None
        contexts = np.empty((table.order - 1, len(words)), np.int64)
        arguments = window, contexts, words, np.empty(len(words), np.int64), *found.arrays()
        return [table.trie.suffix_call(window, contexts), (_evidence, *table.arrays, *arguments)]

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


@in_place
@kernel
def _evidence(
    listed: np.ndarray,
    children: np.ndarray,
    log10: np.ndarray,
    backoff: np.ndarray,
    window: np.ndarray,
    contexts: np.ndarray,
    words: np.ndarray,
    nodes: np.ndarray,
    found: np.ndarray,
    support: np.ndarray,
    features: np.ndarray,
) -> None:
    """The probabilities, and the features: whether the last word is `<s>`, `<unk>` or missing, and
    for each context whether it was seen, its number of followers and its back-off weight."""
    for i in range(len(words)):
        last, found[i, 0], support[i, 0] = window[0, i], log10[words[i]], 1
        features[i, 0], features[i, 1], features[i, 2] = last == BOS, last == UNK, last == PAD
    for k in range(len(contexts)):
        for i in range(len(words)):
            nodes[i] = contexts[k, i]
        extend(listed, children, nodes, words)
        for i in range(len(words)):
            context, followers, weight = contexts[k, i], 0.0, 0.0
            if context != NONE:
                followers = math.log(1.0 + children[context + 1] - children[context])
                weight = backoff[context]
            found[i, 0] = found[i, 0] + weight if nodes[i] == NONE else log10[nodes[i]]
            if k < _CONTEXTS:
                features[i, 3 + 3 * k], features[i, 4 + 3 * k] = context != NONE, followers
                features[i, 5 + 3 * k] = -10.0 if weight < -10 else weight
    for i in range(len(words)):
        found[i, 0] = math.exp(found[i, 0] * math.log(10))


@in_place
@kernel
def _add_scaled(values: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> None:
    for i in range(len(rows)):
        for word in range(rows.shape[1]):
            rows[i, word] += weights[i] * values[i, word]
