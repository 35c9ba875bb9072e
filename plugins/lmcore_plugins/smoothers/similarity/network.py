"""A small network that predicts the next word's group from the groups of the last words.

    P(w|h) = softmax(max(0, sum of the vectors of h's groups) U + b)[group of w] P(w | its group)

The counted parts each see one exact context. This one weighs all the places of the history
together, so it has something to say where no context of that length was seen.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lmcore import Corpus, Histories
from lmcore.toolkit import (
    BOS,
    UNK,
    Call,
    CompiledPart,
    Evidence,
    WordGroups,
    blocks,
    draw_from,
    in_place,
    kernel,
    progress,
    require,
    run_calls,
    unchecked_kernel,
)

UNITS = 48
PASSES = 4
MOST_EXAMPLES = 3_600_000
"""The most tokens to train on. A long text gets a quarter of its tokens, up to 3 times this."""
_BATCH = 256
_RATE = 0.12
_SUPPORT = 1.0
_LIMIT = 30  # on a logit


@dataclass(eq=False, repr=False)
class GroupNetwork(CompiledPart, kind="group-network"):
    history_groups: list[WordGroups]
    target_groups: WordGroups
    vectors: np.ndarray
    """For each place back, a vector for each group of each of `history_groups` in turn."""
    output_weights: np.ndarray
    output_bias: np.ndarray

    title = "network over groups"
    feature_count = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        rows, size = sum(groups.size for groups in self.history_groups), self.target_groups.size
        require(self.vectors, np.float32, None, rows, None)
        require(self.output_weights, np.float32, self.vectors.shape[2], size)
        require(self.output_bias, np.float32, size)
        if not 1 <= len(self.vectors) <= 8:
            raise ValueError("a network reads from 1 to 8 words of the history")
        self.order = len(self.vectors) + 1
        self.names = [f"{'group ' * len(self.vectors)}→ group (of {size})"]

    @classmethod
    def fit(
        cls, text: Corpus, places: int, history: list[WordGroups], target: WordGroups, seed: int
    ) -> Self:
        """By Adagrad on the log-likelihood of the next group, with a rate that falls to 0."""
        random, rows = np.random.default_rng(seed), _rows(history)
        shape = places, sum(groups.size for groups in history), UNITS
        vectors = random.normal(0, 0.1, shape).astype(np.float32)
        weights = random.normal(0, 0.1, (UNITS, target.size)).astype(np.float32)
        bias = np.log(np.bincount(target.group_of, text.frequencies) + 0.1).astype(np.float32)
        bias -= bias.max()
        squares = np.full(shape[:2], 0.05, np.float32), np.ones_like(weights), np.ones_like(bias)
        size = len(text.tokens)
        total = min(PASSES * size, max(MOST_EXAMPLES, min(size // 4, 3 * MOST_EXAMPLES)))
        passes = [
            random.choice(size, min(size, span.stop - span.start), replace=False)
            for span in blocks(total, min(size, 1 << 21))
        ]
        order = np.concatenate(passes)
        order = order[text.tokens[order] != BOS]
        with progress("Training the network", len(order)) as advance:
            for span in blocks(len(order), _BATCH):
                window = Histories(text, order[span]).by_distance(places)
                hidden = np.empty((window.shape[1], UNITS), np.float32)
                _hidden(vectors, rows, window, hidden)
                errors = np.exp(np.minimum(hidden @ weights + bias, _LIMIT))
                errors *= 1 / errors.sum(axis=1, keepdims=True)
                errors[np.arange(len(errors)), target.group_of[text.tokens[order[span]]]] -= 1
                rate = np.float32(_RATE * min(1, 2 * (1 - span.start / len(order))))
                _descend(
                    vectors, squares[0], rows, window, (errors @ weights.T) * (hidden > 0), rate
                )
                steps = (weights, hidden.T @ errors), (bias, errors.sum(axis=0))
                for (values, gradient), square in zip(steps, squares[1:], strict=True):
                    square += gradient * gradient
                    values -= rate * gradient / np.sqrt(square)
                advance(len(errors))
        return cls(history, target, vectors, weights, bias)

    @cached_property
    def _rows(self) -> np.ndarray:
        return _rows(self.history_groups)

    def group_probabilities(self, histories: Histories) -> np.ndarray:
        """A row for each history. It does not sum to 1: divide it by its sum in float64."""
        size, groups = len(histories), self.target_groups.size
        window, words = histories.by_distance(self.order), np.full(size, UNK, np.int32)
        outputs = np.zeros((size, groups + 4), np.float32)
        run_calls(self._calls(window, words, outputs, Evidence.empty(size, 1, 1)))
        return outputs[:, :groups]

    def calls(self, window: np.ndarray, words: np.ndarray, found: Evidence) -> list[Call]:
        outputs = np.zeros((1, self.target_groups.size + 4), np.float32)
        return self._calls(window, words, outputs, found)

    def _calls(
        self, window: np.ndarray, words: np.ndarray, outputs: np.ndarray, found: Evidence
    ) -> list[Call]:
        units, groups = len(self.output_weights), self.target_groups
        hidden, active = np.empty((len(words), units), np.float32), np.zeros(units + 4, np.uint64)
        fixed = self.output_weights, self.output_bias, groups.group_of, groups.within
        return [
            (_hidden, self.vectors, self._rows, window, hidden),
            (_evidence, *fixed, hidden, words, active, outputs, *found.arrays()),
        ]

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        found = self.group_probabilities(histories).astype(np.float64)
        self.target_groups.share_out(found * (weights / found.sum(axis=1, keepdims=True)), rows)

    def draw(
        self, histories: Histories, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        return self.target_groups.draw(
            draw_from(self.group_probabilities(histories), random), random
        )


def _rows(groupings: list[WordGroups]) -> np.ndarray:
    """For each word, the rows of `vectors` that stand for it."""
    starts = np.cumsum([0, *(groups.size for groups in groupings)])[:-1]
    return (np.column_stack([groups.group_of for groups in groupings]) + starts).astype(np.int32)


@in_place
@unchecked_kernel
def _hidden(vectors: np.ndarray, rows: np.ndarray, window: np.ndarray, hidden: np.ndarray) -> None:
    for i in range(len(hidden)):
        for unit in range(hidden.shape[1]):
            hidden[i, unit] = 0
        for place in range(len(vectors)):
            word = window[place, i]
            for grouping in range(rows.shape[1] if 0 <= word < len(rows) else 0):
                row = np.uint64(rows[word, grouping])
                for unit in range(hidden.shape[1]):
                    hidden[i, unit] += vectors[place, row, unit]
        for unit in range(hidden.shape[1]):
            hidden[i, unit] = max(hidden[i, unit], np.float32(0))


@unchecked_kernel
def _descend(
    vectors: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    window: np.ndarray,
    gradients: np.ndarray,
    rate: np.float32,
) -> None:
    """Adagrad, with one rate for each vector."""
    for i in range(len(gradients)):
        square = 0.0
        for unit in range(gradients.shape[1]):
            square += gradients[i, unit] ** 2
        for place in range(len(vectors)):
            word = window[place, i]
            for grouping in range(rows.shape[1] if 0 <= word < len(rows) else 0):
                row = np.uint64(rows[word, grouping])
                squares[place, row] += square / gradients.shape[1]
                step = rate / np.sqrt(squares[place, row])
                for unit in range(gradients.shape[1]):
                    vectors[place, row, unit] -= step * gradients[i, unit]


@in_place
@unchecked_kernel
def _output(
    hidden: np.ndarray, weights: np.ndarray, bias: np.ndarray, active: np.ndarray, found: np.ndarray
) -> None:
    """found = exp(hidden @ weights + bias), from the units that are not 0, four at a time.

    `active` is room for their numbers and four more, and holds only numbers of units.
    """
    count = 0
    for unit in range(len(hidden)):
        active[count] = unit
        count += hidden[unit] > 0
    for k in range(len(found)):
        found[k] = bias[k]
    for j in range(0, count, 4):
        u, v, w, x = active[j], active[j + 1], active[j + 2], active[j + 3]
        a, b = hidden[u], hidden[v] * np.float32(j + 1 < count)
        c, d = hidden[w] * np.float32(j + 2 < count), hidden[x] * np.float32(j + 3 < count)
        for k in range(len(found)):
            found[k] += (
                a * weights[u, k] + b * weights[v, k] + c * weights[w, k] + d * weights[x, k]
            )
    # exp(x) as (1 + y + y²/2)^256 with y = x/256, which compiles to vector code.
    for k in range(len(found)):
        y = min(max(found[k], np.float32(-_LIMIT)), np.float32(_LIMIT)) * np.float32(1 / 256)
        value = np.float32(1) + y * (np.float32(1) + y * np.float32(0.5))
        for _ in range(8):
            value *= value
        found[k] = value
    found[BOS] = 0  # <s> is alone in its group


@in_place
@kernel
def _evidence(
    weights: np.ndarray,
    bias: np.ndarray,
    group_of: np.ndarray,
    within: np.ndarray,
    hidden: np.ndarray,
    words: np.ndarray,
    active: np.ndarray,
    outputs: np.ndarray,
    probabilities: np.ndarray,
    support: np.ndarray,
    features: np.ndarray,
) -> None:
    """The feature says how sure the network is: the log of the sum of its squared probabilities.

    `outputs` has a row for each history, or one that serves each in turn. Each ends in four 0s.
    """
    for i in range(len(words)):
        found = outputs[min(i, len(outputs) - 1)]
        _output(hidden[i], weights, bias, active, found[: len(bias)])
        total, squares = _sums(found)
        probabilities[i, 0] = found[group_of[words[i]]] / total * within[words[i]]
        support[i, 0], features[i, 0] = _SUPPORT, np.log(squares / total**2)


@in_place
@unchecked_kernel
def _sums(values: np.ndarray) -> tuple[float, float]:
    """Of the values and their squares, four at a time. The last three values must be 0."""
    total = squares = 0.0
    for k in range(0, len(values) - 3, 4):
        a, b, c, d = values[k], values[k + 1], values[k + 2], values[k + 3]
        total += (a + b) + (c + d)
        squares += (a * a + b * b) + (c * c + d * d)
    return total, squares
