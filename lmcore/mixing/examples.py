"""What the gate is fitted on: the parts' evidence about held-out tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lmcore.base.threads import blocks, parallel_map
from lmcore.mixing.gate import Gate
from lmcore.mixing.part import Evidence, Part
from lmcore.model import Histories
from lmcore.states import BLOCK
from lmcore.storage.stored import mapped
from lmcore.text.vocabulary import UNK, Vocabulary

_STARVED = 0.02
_RUN = 400  # tokens that go together to fitting or to checking: neighbours share their topic


class Examples(NamedTuple):
    """The evidence about held-out tokens that `fit_gate` takes. `of` gathers it from parts."""

    evidence: Evidence
    checked: np.ndarray
    """The rows that are kept out of fitting, to decide when to stop and how far to trust it."""
    unknown: np.ndarray
    """The rows whose token is `<unk>`."""

    def columns(self) -> tuple[int, int]:
        """How many distributions and features there are."""
        return self.evidence.support.shape[1], self.evidence.features.shape[1]

    def beside(self, other: Evidence) -> "Examples":
        """With more columns, for the same rows."""
        return self._replace(evidence=Evidence.join([self.evidence, other], np.float32))

    def beside_silent(self, other: Evidence) -> "Examples":
        """With the columns of `other`, but with no support, and its features at their means."""
        silent = np.zeros((len(self.checked), other.support.shape[1]), np.float32)
        means = np.tile(other.features.mean(axis=0), (len(silent), 1))
        return self.beside(Evidence(silent, silent, means))

    @classmethod
    def of(
        cls, parts: Sequence[Part], views: list[Histories], words: Vocabulary, most: int, seed: int
    ) -> "Examples":
        """About the token after each history, or after a sample of `most` of them."""
        if (total := sum(map(len, views))) > most:
            random = np.random.default_rng(seed)
            views = [view[random.random(len(view)) < most / total] for view in views]
        batches = [view[span] for view in views for span in blocks(len(view), BLOCK)]
        batches = batches or [Histories.of(words, [[]])]  # to learn the shapes from
        # Part by part, so that only one is mapped at a time if they are on disk.
        evidence = Evidence.join([_evidence(mapped(part), batches) for part in parts], np.float32)
        positions = np.concatenate([batch.positions for batch in batches])
        tokens = np.concatenate([batch.text.tokens[batch.positions] for batch in batches])
        return cls(evidence, _checked(positions), tokens == UNK)

    def mixed_by(self, gate: Gate) -> np.ndarray:
        """The probability of each of the `checked` tokens under this gate."""
        probabilities, support, features = (x[self.checked] for x in self.evidence.arrays())
        return np.einsum("ij,ij->i", gate.weights(features, support), probabilities)

    def starves_unknown(self) -> bool:
        """Whether the base gives `<unk>` far less than its share, as with `min_count = 1`."""
        own = self.evidence.probabilities[self.unknown, 0]
        return len(own) > 0 and bool(np.median(own) < _STARVED * self.unknown.mean())

    def cap_unknown(self) -> None:
        """Let no part gain by giving `<unk>` more than the base does."""
        found = self.evidence.probabilities
        found[self.unknown] = np.minimum(found[self.unknown], found[self.unknown, :1])


def _evidence(part: Part, batches: list[Histories]) -> Evidence:
    found = parallel_map(lambda h: part.evidence(h, h.text.tokens[h.positions]), batches)
    columns = zip(*((e.probabilities, e.support, e.features) for e in found), strict=True)
    return Evidence(*(np.concatenate(pieces, dtype=np.float32) for pieces in columns))


def _checked(positions: np.ndarray) -> np.ndarray:
    """Mark an eighth of the text, or a third of a short one, where a gain is harder to show."""
    length = int(positions.max())
    one_in = 8 if length > 3000 else 3
    return positions // min(_RUN, 1 + length // 32) % one_in == 1
