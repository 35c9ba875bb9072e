"""Bayes' rule over an n-gram model of each class."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from lmcore import (
    Classifier,
    Documents,
    InputError,
    Labelled,
    Model,
    Scorer,
    Smoother,
    Training,
    hookimpl,
)
from lmcore.toolkit import MAX_ORDER, UNK, nested, parallel_map, quiet, require

MAX_UNIGRAMS = 2**28  # every class's model holds the whole vocabulary


@dataclass(eq=False, repr=False)
class ClassModels(Scorer, kind="class-models"):
    models: list[Model]
    log_priors: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.log_priors, np.float64, len(self.models))
        if not all(isinstance(model, Model) for model in self.models):
            raise TypeError("each class needs a model")

    def scores(self, documents: Documents) -> np.ndarray:
        # Ignore words that no class has seen: they would favour small classes.
        unknown = documents.corpus.tokens == UNK

        def log_likelihoods(model: Model) -> np.ndarray:
            text = documents.corpus.recode(model.vocabulary)
            return np.add.reduceat(np.where(unknown, 0, model.score(text)), text.documents[:-1])

        log10 = np.column_stack(parallel_map(log_likelihoods, self.models))
        return np.log(10) * log10 + self.log_priors


class LanguageModelClassifier(Classifier):
    """Fits any smoother to each class, and picks the class that makes a document likeliest.

    A class scores `ln P(class) + ln P(document | its model)`, with the document as one sentence.
    Set an option of the smoother as `smoother.KEY`.
    """

    name = "language-model"
    sweep = "order", [1, 2, 3, 4]

    order: int = Field(2, ge=1, le=MAX_ORDER)
    """Length of the longest n-gram, unless the smoother gives its own."""
    smoother: Smoother = nested("kneser-ney")
    """The method for each class. All classes share one vocabulary."""

    def fit(self, data: Labelled) -> ClassModels:
        if len(data.classes) * len(data.words) > MAX_UNIGRAMS:
            raise InputError(
                f"language-model: {len(data.classes):,} classes with {len(data.words):,} words "
                f"each pass the limit of {MAX_UNIGRAMS:,} unigrams. Use bnb, which is sparse."
            )
        models = []
        for number in range(len(data.classes)):
            training = Training(
                data.select(data.labels == number).corpus,
                order=self.smoother.highest_order(),
                seed=data.seed,
                preprocessor=data.preprocessor,
            )
            with quiet(number > 0):
                models.append(training.fit(self.smoother))
        return ClassModels(models, np.log(data.sizes / len(data)))


@hookimpl
def lmcore_classifiers() -> list[type[Classifier]]:
    return [LanguageModelClassifier]
