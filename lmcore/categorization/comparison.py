"""Running classifiers on labelled files, and showing how they did."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

from lmcore.base.notices import quiet, some
from lmcore.base.progress import progress
from lmcore.base.table_printer import table_lines
from lmcore.categorization.evaluation import RESAMPLES, HeldOut, Result, split_masks
from lmcore.categorization.metrics import METRICS
from lmcore.categorization.reading import Examples
from lmcore.categorization.trained import Trained
from lmcore.categorization.words import Extractor
from lmcore.components.classifier import Classifier, Label, Labelled

logger = logging.getLogger(__name__)

_NOTABLE = 0.01  # share of repeated documents that can move a figure


@dataclass(frozen=True)
class Comparison:
    """How each classifier did, by name."""

    results: dict[str, Result]
    test_documents: int
    splits: int
    """0 for a test set."""

    def as_json(self) -> dict[str, Any]:
        classifiers = {
            name: result.means
            | {f"{metric}_spread": result.spreads[metric] for metric in METRICS}
            | {"classes": result.classes}
            for name, result in self.results.items()
        }
        facts = {"test_documents": self.test_documents, "splits": self.splits}
        return {"classifiers": classifiers, **facts}

    def table(self, per_class: bool = False) -> Iterator[str]:
        rows = [["classifier", "accuracy", "macro F1", "MAP"]]
        sign = " ± " if max(map(len, self.results)) <= 35 else "±"  # to fit 80 columns
        for name, result in self.results.items():
            figures = (f"{result.means[m]:.3f}{sign}{result.spreads[m] or 0:.3f}" for m in METRICS)
            rows.append([name, *figures])
        yield from table_lines(rows)
        over = f"{self.splits} splits with" if self.splits > 1 else "resamples of the"
        yield f"\n± is the standard deviation over {over} {self.test_documents:,} test documents."
        for name, result in self.results.items() if per_class else ():
            rows = [[name, "precision", "recall", "F1", "AP", "documents"]]
            for label, figures_of in result.classes.items():
                *rates, documents = figures_of.values()
                rows.append([str(label), *(f"{rate:.3f}" for rate in rates), f"{documents:,.0f}"])
            yield ""
            yield from table_lines(rows)


class Study:
    """Training documents, read once for every classifier and split."""

    def __init__(self, train: Examples, extractor: Extractor, seed: int = 0) -> None:
        self.train, self.extractor, self.seed = train, extractor, seed
        self.documents = extractor.documents(train.texts)
        self.data = Labelled.of(self.documents, train.labels, extractor.preprocessor, seed)
        logger.info(
            f"{len(self.data):,} documents in {len(self.data.classes):,} classes, with "
            f"{len(self.data.words):,} distinct words."
        )
        self._last: tuple[Classifier, Trained] | None = None

    def fit(self, classifier: Classifier) -> Trained:
        """Train on all the documents. The latest result is kept for --test and then --save."""
        if self._last is None or self._last[0] is not classifier:
            self._last = classifier, Trained.fit(classifier, self.data, self.extractor)
        return self._last[1]

    def on_test(self, classifiers: Mapping[str, Classifier], test: Examples) -> Comparison:
        repeated = sum(map((set(self.train.texts) - {""}).__contains__, test.texts))
        _warn_of_repeats(repeated, len(test.texts), "test documents also occur in training")
        documents = self.extractor.documents(test.texts, self.data.corpus.vocabulary)
        held = HeldOut(documents, test.labels, self.data.classes, self.seed)
        results = {}
        with progress("Categorising", len(classifiers)) as advance:
            for name, classifier in classifiers.items():
                results[name] = held.result(self.fit(classifier))
                advance()
        return Comparison(results, len(documents), 0)

    def on_splits(
        self, classifiers: Mapping[str, Classifier], splits: int = 5, share: float = 0.2
    ) -> Comparison:
        """Every classifier on the same random splits. Each split has a vocabulary of its own."""
        texts = [text for text in self.train.texts if text]
        repeats = "documents repeat another, which a split may leave in training"
        _warn_of_repeats(len(texts) - len(set(texts)), len(self.train.texts), repeats)
        labels, preprocessor = self.train.labels, self.extractor.preprocessor
        masks = split_masks(labels, splits, share, self.seed)
        if lone := [label for label, size in Counter(labels).items() if size == 1]:
            logger.warning(
                f"a class with one document is trained on but never tested: {some(lone)}"
            )
        runs = defaultdict(list)
        with progress("Categorising", splits * len(classifiers)) as advance:
            for number, mask in enumerate(masks):
                kept, tested = (list(compress(labels, side)) for side in (~mask, mask))
                train = Labelled.of(self.documents.select(~mask), kept, preprocessor, self.seed)
                test = self.documents.select(mask).recode(train.corpus.vocabulary)
                with quiet(True):  # its warnings are meant for a test set that the user gave
                    held = HeldOut(
                        test, tested, train.classes, self.seed, RESAMPLES * (splits == 1)
                    )
                for name, classifier in classifiers.items():
                    with quiet(number > 0):
                        runs[name].append(held.run(Trained.fit(classifier, train, self.extractor)))
                    advance()
        results = {name: Result.of(found) for name, found in runs.items()}
        return Comparison(results, int(masks[0].sum()), splits)


def retest(trained: Trained, test: Examples, seed: int = 0) -> Comparison:
    """A saved classifier on a test set."""
    documents = trained.extractor.documents(test.texts, trained.vocabulary)
    classes: list[Label] = [*map(str, trained.classes)]  # files spell integer labels as text
    result = HeldOut(documents, test.labels, classes, seed).result(trained)
    return Comparison({trained.recipe["use"]: result}, len(documents), 0)


def _warn_of_repeats(repeated: int, total: int, what: str) -> None:
    if repeated > _NOTABLE * total:
        logger.warning(f"{repeated:,} of {total:,} {what}, so the figures may be too high")
