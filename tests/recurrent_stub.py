"""A part and a model with a state, which count their work."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from lmcore import Model, Vocabulary
from lmcore.toolkit import BOS, SPECIAL, Evidence, Mixing, Part

WORK = Counter()


def topical_lines(count, seed=0):
    """Sentences that keep repeating their first word, which no short history shows."""
    random = np.random.default_rng(seed)
    lines = []
    for _ in range(count):
        words = [f"w{n}" for n in random.integers(40, size=random.integers(5, 14))]
        lines.append(" ".join(words[0] if random.random() < 0.4 else word for word in words))
    return lines


class Fading:
    """The state is a count of each word, which fades with every token."""

    def start(self, count):
        return np.zeros((count, self.size), np.float32)

    def advance(self, states, words):
        WORK["steps"] += len(words)
        states *= np.float32(0.95)
        states[np.arange(len(words)), words] += words >= len(SPECIAL)
        return states

    def shares(self, histories, words):
        WORK["batch"] = max(WORK["batch"], len(words))
        counts = histories.states(self).astype(float) + 1e-3
        counts[:, BOS] = 0
        return counts[np.arange(len(words)), words] / counts.sum(axis=1)


@dataclass(eq=False)
class FadingPart(Fading, Part, kind="test-fading-part"):
    size: int
    reads: str

    names = ("recent words",)

    def evidence(self, histories, words):
        held = histories.states(self).sum(axis=1, keepdims=True)
        return Evidence(self.shares(histories, words)[:, None], np.ones_like(held), held)


@dataclass(eq=False)
class FadingModel(Fading, Model, kind="test-fading-model"):
    vocabulary: Vocabulary
    reads: str

    def __post_init__(self):
        self.size = len(self.vocabulary)

    def probabilities(self, histories, words):
        return self.shares(histories, words)


class Remembering(Mixing):
    name = "remembering"
    reads: str = "sentence"

    def costly_parts(self, data):
        WORK["trained"] += 1
        return [FadingPart(len(data.vocabulary), self.reads)]
