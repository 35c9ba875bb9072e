"""Splitting labelled documents, and measuring a classifier on a test set."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.notices import some
from lmcore.categorization.metrics import METRICS, Measures, bootstrap_weights, measure, ratio
from lmcore.categorization.trained import Trained
from lmcore.components.classifier import Documents, Label, numbers

logger = logging.getLogger(__name__)

RESAMPLES = 100
MAX_SCORES = 2**28  # test documents times classes: MAP ranks them all at once


@dataclass(frozen=True)
class Result:
    """One classifier's metrics."""

    means: dict[str, float]
    spreads: dict[str, float | None]
    """The standard deviation over the splits, or over resamples of a single test set."""
    classes: dict[Label, dict[str, float]]
    """For each class, means over the splits in which it occurs or is predicted."""

    @classmethod
    def of(cls, runs: Sequence[tuple[list[Label], Measures]]) -> Self:
        means, spreads = {}, {}
        for metric in METRICS:
            values = np.array([measures.summary()[metric] for _, measures in runs])
            samples = values[:, 0] if len(runs) > 1 else values[0, 1:]
            means[metric] = float(values[:, 0].mean())
            spreads[metric] = float(samples.std(ddof=1)) if len(samples) > 1 else None
        rows = defaultdict(list)
        for names, found in runs:
            precision, recall = (
                ratio(found.right, found.predicted),
                ratio(found.right, found.support),
            )
            table = np.array([precision, recall, found.f1, found.average_precision, found.support])
            for number in np.flatnonzero((found.support + found.predicted)[:, 0]):
                rows[names[number]].append(table[:, number, 0])
        columns = "precision", "recall", "f1", "average_precision", "documents"
        classes = {
            label: dict(zip(columns, np.mean(rows[label], axis=0).tolist(), strict=True))
            for label in sorted(rows, key=str)
        }
        return cls(means, spreads, classes)


def split_masks(labels: Sequence[Label], splits: int, share: float, seed: int) -> list[np.ndarray]:
    """For each split, the test documents: `share` of each class, but never all of one."""
    classes = numbers(labels, sorted(set(labels), key=str))
    sizes = np.bincount(classes)
    # Round each class's quota down, then give one more to those with the largest remainders.
    quotas = np.minimum(share * sizes, sizes - 1)
    taken = np.floor(quotas).astype(np.int64)
    if not quotas.any():
        raise InputError("every class has one document, so none can be held out. Give --test.")
    spare = max(round(quotas.sum()), 1) - taken.sum()
    random = np.random.default_rng(seed)
    masks = []
    for _ in range(splits):
        wanted = taken.copy()
        wanted[np.lexsort([random.random(len(sizes)), taken - quotas])[:spare]] += 1
        order = np.lexsort([random.random(len(classes)), classes])
        rank = np.arange(len(classes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        mask = np.empty(len(classes), bool)
        mask[order] = rank < np.repeat(wanted, sizes)
        masks.append(mask)
    return masks


class HeldOut:
    """A test set, ready for any classifier that was trained on these classes and words."""

    def __init__(
        self,
        documents: Documents,
        labels: Sequence[Label],
        classes: list[Label],
        seed: int = 0,
        resamples: int = RESAMPLES,
    ) -> None:
        if len(labels) * len(classes) > MAX_SCORES:
            raise InputError(
                f"{len(labels):,} test documents in {len(classes):,} classes pass the limit of "
                f"{MAX_SCORES:,} scores. Test on fewer, or check which column holds the labels."
            )
        self.documents = documents
        self.names = classes + sorted(set(labels) - set(classes), key=str)
        self.truth = numbers(labels, self.names)
        self.weights = bootstrap_weights(len(labels), resamples, seed)
        if unseen := self.names[len(classes) :]:
            logger.warning(
                f"test documents whose label is not in training count as errors "
                f"({(self.truth >= len(classes)).sum():,} of {len(labels):,}): {some(unseen)}"
            )
        warn_of_empty(int((documents.lengths == 0).sum()), len(documents), classes)

    def run(self, trained: Trained) -> tuple[list[Label], Measures]:
        """One run for `Result.of`: the classes, then any other test labels, with their measures."""
        return self.names, measure(trained.scores(self.documents), self.truth, self.weights)

    def result(self, trained: Trained) -> Result:
        return Result.of([self.run(trained)])


def warn_of_empty(empty: int, total: int, classes: list[Label]) -> None:
    if empty:
        logger.warning(
            f"documents with no known word get the largest class, {some(classes[:1])} "
            f"({empty:,} of {total:,})"
        )
