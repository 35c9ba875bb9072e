"""Categorising strings from Python."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from lmcore.base import defaults
from lmcore.base.errors import InputError
from lmcore.categorization.evaluation import HeldOut
from lmcore.categorization.trained import Trained
from lmcore.categorization.words import Extractor, WordSettings
from lmcore.components.base import as_table
from lmcore.components.classifier import Classifier, Label, Labelled
from lmcore.storage.files import PathLike


class Categorizer:
    """A text classifier: `Categorizer("bnb").fit(texts, labels).predict(new_texts)`.

    `classifier` is a name, a `{"use": name, ...}` table or a `Classifier`. The other options are
    the classifier's own and those that choose the words: `tokenizer`, `tokenizer_model`,
    `lowercase`, `min_length`, `language` and `stop_words`.
    """

    def __init__(
        self,
        classifier: str | dict[str, Any] | Classifier = defaults.CLASSIFIER,
        *,
        seed: int = 0,
        **options: Any,
    ) -> None:
        words = {name: options.pop(name) for name in WordSettings.model_fields if name in options}
        if not isinstance(classifier, Classifier):
            table = as_table(classifier)
            classifier = Classifier.parse(table | options if isinstance(table, dict) else table)
        elif options:
            raise InputError(f"give {', '.join(options)} to {type(classifier).__name__} itself")
        self._classifier: Classifier | dict[str, Any] = classifier
        self._extractor = Extractor.of(WordSettings.parse(words))
        self._seed = seed
        self._trained: Trained | None = None

    def fit(self, texts: Iterable[str], labels: Iterable[Label]) -> Self:
        """Learn from strings and their labels, which are strings or integers."""
        texts, labels = _examples(texts, labels)
        documents = self._extractor.documents(texts)
        data = Labelled.of(documents, labels, self._extractor.preprocessor, self._seed)
        self._trained = Trained.fit(Classifier.parse(self._classifier), data, self._extractor)
        return self

    @property
    def trained(self) -> Trained:
        """The scorer and the vocabulary that `fit` learnt."""
        if self._trained is None:
            raise InputError("this Categorizer is not trained: call fit(texts, labels) first")
        return self._trained

    @property
    def classes(self) -> list[Label]:
        """The labels, in the order of the columns of `scores`: the largest class first."""
        return list(self.trained.classes)

    def scores(self, texts: Iterable[str]) -> np.ndarray:
        """A row per text and a column per class. The highest wins; they are not probabilities."""
        rows = map(self.trained.scores, self.trained.encode(_strings(texts)))
        return np.concatenate([np.empty((0, len(self.classes))), *rows])

    def predict(self, texts: Iterable[str]) -> list[Label]:
        """The label of each text. One with no known word gets the largest class."""
        trained = self.trained
        best = (trained.scores(batch).argmax(axis=1) for batch in trained.encode(_strings(texts)))
        return [trained.classes[number] for numbers in best for number in numbers.tolist()]

    def evaluate(self, texts: Iterable[str], labels: Iterable[Label]) -> dict[str, float]:
        """`accuracy`, `macro_f1` and `map` on labelled texts."""
        texts, labels = _examples(texts, labels)
        documents = self._extractor.documents(texts, self.trained.vocabulary)
        return HeldOut(documents, labels, self.classes, resamples=0).result(self.trained).means

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a file for `Categorizer.load` or `lmcore categorize FILE --predict NEW`."""
        self.trained.save(path, force)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file from `save` or `lmcore categorize --save`. No code in the file is run."""
        trained, loaded = Trained.load(path), cls.__new__(cls)
        # The recipe is parsed only by another `fit`: labelling needs neither its files nor plugin.
        loaded._classifier, loaded._extractor = trained.recipe, trained.extractor
        loaded._seed, loaded._trained = 0, trained
        return loaded

    def __repr__(self) -> str:
        chosen = self._classifier
        name = chosen.name if isinstance(chosen, Classifier) else chosen["use"]
        state = f"{len(self.classes):,} classes" if self._trained else "not trained"
        return f"<Categorizer {name}, {state}>"


def _strings(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise InputError("give a list of texts, even for one: [text]")
    texts = list(texts)
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"texts[{number}] should be a string, not {text!r:.60}")
    return texts


def _examples(texts: Iterable[str], labels: Iterable[Label]) -> tuple[list[str], list[Label]]:
    texts = _strings(texts)
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if len(texts) != len(plain) or not texts:
        raise InputError(f"there are {len(texts):,} texts and {len(plain):,} labels")
    for number, label in enumerate(plain):
        if not isinstance(label, str | int) or label == "":
            raise InputError(f"labels[{number}] should be a string or integer, not {label!r:.60}")
    return texts, plain
