"""The Part contract: one kind of evidence about the next word."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from lmcore.base.threads import blocks
from lmcore.model import Histories, Step, draw_from
from lmcore.states import BLOCK, Predictor
from lmcore.text.vocabulary import BOS, UNK


@dataclass(frozen=True)
class Evidence:
    """What a part says of some words after some histories. Each array has a row per history.

    Attributes:
        probabilities: The word's probability under each of the part's distributions.
        support: For each distribution, a prior weight that the gate scales up or down. Where it is
            0 or False, the distribution has nothing to say and need not sum to 1.
        features: Any number of finite columns for the gate. Take logs of counts.

    `support` and `features` depend on the history alone, never on the word.
    """

    probabilities: np.ndarray
    support: np.ndarray
    features: np.ndarray

    @classmethod
    def empty(cls, rows: int, columns: int, features: int) -> "Evidence":
        """Arrays to fill, of the types that kernels take."""
        support = np.empty((rows, columns), np.float32)
        return cls(np.empty(support.shape), support, np.empty((rows, features), np.float32))

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probabilities, the support and the features."""
        return self.probabilities, self.support, self.features

    @classmethod
    def join(cls, pieces: Sequence["Evidence"], precision: type = np.float64) -> "Evidence":
        """The columns of several pieces, side by side."""
        return cls(
            np.concatenate([piece.probabilities for piece in pieces], 1, dtype=precision),
            np.concatenate([piece.support for piece in pieces], 1, dtype=np.float32),
            np.concatenate([piece.features for piece in pieces], 1, dtype=np.float32),
        )


class Part(Predictor):
    """One or more distributions over the vocabulary without `<s>`, each summing to 1.

    A subclass sets `names`, and `order` or `reads`, and defines `evidence`.

    Attributes:
        names: What to call each distribution.
        title: If given, an explanation gathers the distributions under it.
    """

    names: Sequence[str]
    title: str = ""

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        """The probability of words[i] after histories[i], and what the gate should know."""
        raise NotImplementedError(f"{type(self).__name__} defines no evidence method")

    def gate_inputs(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """The support and the features alone. Override it if the probabilities are costly."""
        found = self.evidence(histories, np.full(len(histories), UNK, np.int32))
        return found.support, found.features

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        """Add weights[i, k] times distribution k after history i to rows[i]. Override for speed.

        A weight is 0 wherever the support is.
        """
        words = np.delete(np.arange(rows.shape[1], dtype=np.int32), BOS)
        for i, span in product(range(len(rows)), blocks(len(words), BLOCK)):
            found = self.evidence(histories[np.full(len(words[span]), i)], words[span])
            rows[i, words[span]] += found.probabilities @ weights[i]

    def draw(
        self, histories: Histories, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """A word drawn from distribution columns[i] after history i. Override for speed."""
        size, drawn = len(histories.text.vocabulary), [np.empty(0, np.int32)]
        for span in blocks(len(columns), 1 + (1 << 21) // size):
            rows = np.zeros((len(columns[span]), size))
            self.add_distributions(histories[span], np.eye(len(self.names))[columns[span]], rows)
            drawn.append(draw_from(rows, random))
        return np.concatenate(drawn)

    def explain(self, history: Histories, word: int, weights: np.ndarray) -> list[Step]:
        """A step for each distribution that has a weight, with what it adds to the mixture."""
        found = self.evidence(history, np.array([word], np.int32)).probabilities[0]
        steps = [
            Step(
                f"{name}: {weight:.3g} × {probability:.3g}",
                float(weight * probability),
                self.reasons(history, word, column, float(weight)),
            )
            for column, (name, weight, probability) in enumerate(
                zip(self.names, weights, found, strict=True)
            )
            if weight > 0
        ]
        if not (self.title and steps):
            return steps
        steps.sort(key=lambda step: -(step.probability or 0))
        return [Step(f"{self.title}, weight {weights.sum():.3g}", float(weights @ found), steps)]

    def reasons(self, history: Histories, word: int, column: int, weight: float) -> list[Step]:
        """What lies behind one distribution's probability. Scale any amounts by `weight`."""
        return []

    def details(self) -> dict[str, Any]:
        """Plain facts for `lmcore info`."""
        return {}
