"""The model that mixes parts: P(w|h) = sum_k weight_k(h) P_k(w|h)."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from lmcore.base.threads import blocks, cores, parallel_map
from lmcore.mixing.compiled_part import CompiledPart, WordScorer
from lmcore.mixing.gate import Gate
from lmcore.mixing.model_part import ModelPart
from lmcore.mixing.part import Evidence, Part
from lmcore.model import Histories, Model, Step, WordMemory, draw_from
from lmcore.states import BLOCK, Predictor

_THREAD_WORTH = 256  # histories; fewer take less time than starting a thread saves


@dataclass(eq=False, repr=False)
class GatedMixture(Model, kind="gated-mixture"):
    """Each part sums to 1 and the weights never see the predicted word, so this sums to 1."""

    parts: list[Part]
    """The first is a `ModelPart`: the base."""
    gate: Gate
    word_memory: WordMemory | None = None

    most_histories = 1 << 17  # it cuts them into blocks for its threads

    def __post_init__(self) -> None:
        first = self.parts[0]
        if not (isinstance(first, ModelPart) and all(isinstance(p, Part) for p in self.parts)):
            raise TypeError("a mixture holds parts, and the first is a ModelPart")
        if not isinstance(self.word_memory, WordMemory | None):
            raise TypeError("a mixture's memory for new words is a WordMemory")
        self.base = first.model
        self.vocabulary, self.predicts_end = self.base.vocabulary, self.base.predicts_end
        self.names = [name for part in self.parts for name in part.names]
        if len(self.names) != len(self.gate.output_bias):
            raise ValueError("the gate and the parts have different numbers of distributions")
        self._compiled = [p for p in self.parts if isinstance(p, CompiledPart) and p.is_compiled()]
        self._idle: list[WordScorer] = []

    def built_on(self) -> list[Predictor]:
        return [*self.parts, *filter(None, [self.word_memory])]

    def weights(self, histories: Histories) -> np.ndarray:
        """The weight of each of `names` after each history."""
        inputs = zip(*(part.gate_inputs(histories) for part in self.parts), strict=True)
        support, features = (np.concatenate(each, 1, dtype=np.float32) for each in inputs)
        return self.gate.weights(features, support)

    def _by_part(self, weights: np.ndarray) -> list[tuple[Part, np.ndarray]]:
        edges = pairwise(accumulate((len(part.names) for part in self.parts), initial=0))
        return [(part, weights[..., a:b]) for part, (a, b) in zip(self.parts, edges, strict=True)]

    def probabilities(self, histories: Histories, words: np.ndarray) -> np.ndarray:
        if len(words) == 1 and len(self._compiled) == len(self.parts):
            try:
                scorer = self._idle.pop()  # so that no other thread uses it meanwhile
            except IndexError:
                scorer = WordScorer(self._compiled, self.gate)
            found = scorer.probabilities(histories, words)
            self._idle.append(scorer)
            return found

        def mix(histories: Histories, words: np.ndarray) -> np.ndarray:
            found = Evidence.join([part.evidence(histories, words) for part in self.parts])
            weights = self.gate.weights(found.features, found.support)
            return np.einsum("ij,ij->i", weights, found.probabilities)

        if len(words) < 2 * _THREAD_WORTH:
            return mix(histories, words)
        threads = min(cores(), len(words) // _THREAD_WORTH)
        spans = blocks(len(words), min(BLOCK, math.ceil(len(words) / threads)))
        return np.concatenate(parallel_map(lambda span: mix(histories[span], words[span]), spans))

    def distributions(self, histories: Histories) -> np.ndarray:
        rows = np.zeros((len(histories), len(self.vocabulary)))

        def fill(span: slice) -> None:
            some = histories[span]
            for part, weights in self._by_part(self.weights(some)):
                if weights.any():
                    part.add_distributions(some, np.ascontiguousarray(weights), rows[span])

        parallel_map(fill, blocks(len(rows), min(1 + (1 << 19) // rows.shape[1], BLOCK)))
        return rows

    def draw(self, histories: Histories, random: np.random.Generator) -> np.ndarray:
        """Draw one distribution by the gate's weights, and then a word from that one alone."""
        drawn = np.empty(len(histories), np.int32)
        for span in blocks(len(histories), BLOCK):
            columns, first = draw_from(self.weights(histories[span]), random), 0
            for part in self.parts:
                rows = np.flatnonzero((first <= columns) & (columns < first + len(part.names)))
                if len(rows):
                    chosen = histories[span.start + rows], columns[rows] - first
                    drawn[span.start + rows] = part.draw(*chosen, random)
                first += len(part.names)
        return drawn

    def explain(self, history: Histories, word: int) -> list[Step]:
        steps = [
            step
            for part, weights in self._by_part(self.weights(history)[0])
            for step in part.explain(history, word, weights)
        ]
        return sorted(steps, key=lambda step: -(step.probability or 0))

    def details(self) -> dict[str, Any]:
        own = {"mixed_distributions": len(self.names), "remembers_words": self.remembers_words}
        return super().details() | own | {k: v for x in self.parts for k, v in x.details().items()}
