"""The Evaluator contract."""

from typing import TYPE_CHECKING, Any

from lmcore.components.base import Component

if TYPE_CHECKING:
    import numpy as np

    from lmcore.model import Model
    from lmcore.ngrams.counts import Counts
    from lmcore.text.corpus import Corpus


class Evaluator(Component):
    """A measure of a model, split into sums over sentences so that it can be resampled."""

    kind = "evaluator"

    def statistics(self, model: "Model", test: "Corpus", counts: "Counts") -> Any:
        """A matrix, dense or sparse, with a row per test sentence, whose rows add up.

        `test` is in the model's vocabulary. `counts` are the training text's, up to bigrams at
        least; `test.recode(counts.vocabulary)` gives the ids that go with them.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no statistics method")

    def summary(self, sums: "np.ndarray") -> dict[str, float | None]:
        """The metrics, from the sum of any of those rows."""
        raise NotImplementedError(f"{type(self).__name__} defines no summary method")
