"""Parts whose evidence is a list of kernel calls, which a mixture can repeat for each word."""

from collections.abc import Sequence

import numpy as np

from lmcore.base.calls import Call, repeatable, run_calls
from lmcore.mixing.gate import Gate
from lmcore.mixing.part import Evidence, Part
from lmcore.model import Histories


class CompiledPart(Part):
    """A `Part` that defines `calls` in place of `evidence`. A mixture of them steps faster.

    Attributes:
        feature_count: How many features it gives the gate.
    """

    feature_count: int = 0

    def calls(self, window: np.ndarray, words: np.ndarray, found: Evidence) -> list[Call]:
        """The kernel calls that fill all of `found`, given `Histories.by_distance(order)`.

        They may be run again with other ids in `window` and `words`, so read only the shapes here.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no calls method")

    def is_compiled(self) -> bool:
        """Whether `calls` gives the whole of `evidence`."""
        return type(self).evidence is CompiledPart.evidence

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        return self.run(histories.by_distance(self.order), words)

    def run(self, window: np.ndarray, words: np.ndarray) -> Evidence:
        """What the calls find."""
        found = Evidence.empty(len(words), len(self.names), self.feature_count)
        run_calls(self.calls(window, np.array(words, np.int32), found))
        return found


class WordScorer:
    """The calls of some parts and their gate for one word. It serves one thread at a time."""

    def __init__(self, parts: Sequence[CompiledPart], gate: Gate) -> None:
        self._window = np.empty((max(part.order for part in parts), 1), np.int32)
        self._words = np.empty(1, np.int32)
        columns = np.cumsum([0, *(len(part.names) for part in parts)])
        features = np.cumsum([0, *(part.feature_count for part in parts)])
        found, calls = Evidence.empty(1, columns[-1], features[-1]), []
        for k, part in enumerate(parts):
            # Some columns of a single row are contiguous, so the kernels of batches serve.
            own, its = slice(*columns[k : k + 2]), slice(*features[k : k + 2])
            piece = found.probabilities[:, own], found.support[:, own], found.features[:, its]
            calls += part.calls(self._window[: part.order], self._words, Evidence(*piece))
        self._probabilities, self._weights = found.probabilities, np.empty((1, columns[-1]))
        self._run = repeatable([*calls, gate.call(found.features, found.support, self._weights)])

    def probabilities(self, history: Histories, word: np.ndarray) -> np.ndarray:
        """`Model.probabilities` for a batch of one."""
        history.fill_window(self._window)
        self._words[0] = word[0]
        self._run()
        return np.einsum("ij,ij->i", self._weights, self._probabilities)
