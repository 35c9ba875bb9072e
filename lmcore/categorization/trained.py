"""A classifier after training, with all that it needs to label strings: what a file holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lmcore.base.errors import LmcoreError
from lmcore.categorization.words import Extractor, batches
from lmcore.components.base import without_folders
from lmcore.components.classifier import Classifier, Documents, Label, Labelled, Scorer
from lmcore.components.registry import installed
from lmcore.storage import container
from lmcore.storage.files import PathLike
from lmcore.storage.outputs import Output, check_output
from lmcore.storage.stored import Stored
from lmcore.text.vocabulary import Vocabulary

_BATCH_SCORES = 1 << 22


@dataclass(eq=False, repr=False)
class Trained(Stored, kind="classifier"):
    """A fitted scorer, with the words and classes that it was fitted on."""

    scorer: Scorer
    extractor: Extractor
    vocabulary: Vocabulary
    classes: list[Label]
    """The columns of the scores, the largest class first."""
    recipe: dict[str, Any]
    """The classifier's name and options."""

    def __post_init__(self) -> None:
        fields = (self.scorer, Scorer), (self.extractor, Extractor), (self.vocabulary, Vocabulary)
        if not all(isinstance(field, kind) for field, kind in fields) or "use" not in self.recipe:
            raise TypeError("a classifier is a scorer, a word extractor, a vocabulary and a recipe")

    @classmethod
    def fit(cls, classifier: Classifier, data: Labelled, extractor: Extractor) -> Self:
        scorer = classifier.fit(data)
        if not isinstance(scorer, Scorer):
            raise LmcoreError(f"{classifier.name}: fit should return a Scorer, not {scorer!r:.60}")
        return cls(scorer, extractor, data.corpus.vocabulary, data.classes, classifier.recipe())

    def scores(self, documents: Documents) -> np.ndarray:
        """A row for each document, in this vocabulary. With no known word, all classes tie."""
        scores = np.array(self.scorer.scores(documents), np.float64)
        if scores.shape != (len(documents), len(self.classes)):
            fault = "scores should give a row per document and a column per class"
            raise LmcoreError(f"{self.recipe['use']}: {fault}, not the shape {scores.shape}")
        scores[documents.lengths == 0] = 0
        if not np.isfinite(scores).all():
            raise LmcoreError(f"{self.recipe['use']}: some scores are not finite numbers")
        return scores

    def encode(self, texts: Sequence[str]) -> Iterator[Documents]:
        """Strings as documents, in batches small enough to score."""
        for _, batch in batches(texts, 1 + _BATCH_SCORES // len(self.classes)):
            yield self.extractor.documents(batch, self.vocabulary)

    def save(self, path: PathLike, force: bool = False) -> None:
        check_output(path, kind=Output.CLASSIFIER, force=force)
        portable = replace(self, recipe=without_folders(self.recipe))
        container.write(path, portable, content="classifier")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        trained = container.read(path, content="classifier", verify=True, load_plugins=installed)
        try:
            if not isinstance(trained, cls):
                raise TypeError("it holds no classifier")
            trained.scores(next(trained.encode([""])))  # its fields must agree in their sizes
        except (TypeError, ValueError, LookupError, LmcoreError) as error:
            raise container.damaged(path, error) from None
        return trained
