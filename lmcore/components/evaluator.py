"""The Evaluator contract."""

import weakref
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lmcore.components.base import Component
from lmcore.model import Model
from lmcore.ngrams.counts import Counts
from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor


@dataclass(frozen=True)
class Curve:
    """A line for the report, which draws all the models' on one chart with a logarithmic x."""

    title: str
    x_label: str
    y_label: str
    x: list[float]
    y: list[float]


class Evaluator(Component):
    """A measure of a model. A subclass sets `name`, and defines `statistics` and `summary`.

    The measure is split into sums over sentences, so that the bootstrap can resample it. One that
    brings items of its own, in place of the test text, defines `item_statistics` instead.

    Class attributes:
        headings: The metrics that tables show, each with its heading. By default, all but counts.
        better: So that a winner can be named, whether a metric is better "lower" or "higher", and
            its name in a sentence: `{"wer": ("lower", "word error rate")}`.
        any_vocabulary: The metrics on which models with different vocabularies can be compared.
            For an evaluator with its own items, all can.
        untested: Figures that get no interval and no test, such as a weight that was tuned.
    """

    kind = "evaluator"
    headings: ClassVar[dict[str, str]] = {}
    better: ClassVar[dict[str, tuple[str, str]]] = {}
    any_vocabulary: ClassVar[tuple[str, ...]] = ()
    untested: ClassVar[tuple[str, ...]] = ()

    def statistics(self, model: Model, test: Corpus, counts: Counts) -> Any:
        """A matrix, dense or sparse, with a row per test sentence, whose rows add up.

        `test` is in the model's vocabulary. `counts` are the training text's, up to bigrams at
        least; `test.recode(counts.vocabulary)` gives the ids that go with them.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no statistics method")

    def item_statistics(self, model: Model, preprocessor: Preprocessor) -> Any:
        """A matrix like that of `statistics`, with a row for each of the evaluator's own items.

        Give the same items in the same order for every model, and cut them with `preprocessor`.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no item_statistics method")

    def item_groups(self) -> np.ndarray | None:
        """A number for each item, if those with the same number are not independent.

        Where there are enough groups, the bootstrap draws them whole.
        """
        return None

    def has_own_items(self) -> bool:
        """Whether its class defines `item_statistics`."""
        return type(self).item_statistics is not Evaluator.item_statistics

    def summary(self, sums: np.ndarray) -> dict[str, float | None]:
        """The metrics, from the sum of any of those rows. An `int` is a count: it is not tested."""
        raise NotImplementedError(f"{type(self).__name__} defines no summary method")

    def curve(self, sums: np.ndarray) -> Curve | None:
        """What the report should draw from the same sums, if anything."""
        return None


_scored: "weakref.WeakKeyDictionary[Corpus, tuple[Any, np.ndarray]]" = weakref.WeakKeyDictionary()


def scores_of(model: Model, test: Corpus) -> np.ndarray:
    """`model.score(test)`, read-only, computed once for all the evaluators that want it."""
    if test not in _scored or _scored[test][0]() is not model:
        scores = model.score(test).view()
        scores.flags.writeable = False
        _scored[test] = weakref.ref(model), scores
    return _scored[test][1]
