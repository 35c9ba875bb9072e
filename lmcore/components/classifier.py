"""The Classifier contract: the documents that it sees, and the scorer that it returns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, ClassVar, Self

import numpy as np
import scipy
from pydantic import model_validator

from lmcore.base.errors import InputError
from lmcore.base.sparse import Sparse
from lmcore.components.base import Component
from lmcore.components.smoother import pass_order_down
from lmcore.storage.stored import Stored, require
from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor
from lmcore.text.vocabulary import SPECIAL, Vocabulary
from lmcore.words.occurrences import document_counts

Label = str | int


@dataclass(eq=False, repr=False)
class Documents:
    """Documents to score: `counts` is their bag of words, and `corpus` has the words in order."""

    corpus: Corpus
    """Each document is `<s> w ... w </s>`. A word that training never saw is `<unk>`."""

    def __len__(self) -> int:
        return len(self.corpus.documents) - 1

    @property
    def words(self) -> list[str]:
        """The columns of `counts`: the vocabulary without `<unk>`, `<s>` and `</s>`."""
        return self.corpus.vocabulary.words[len(SPECIAL) :]

    @cached_property
    def counts(self) -> Sparse:
        """Documents by words, as floats. It is shared: change a copy."""
        return document_counts(self.corpus)[:, len(SPECIAL) :].astype(np.float64)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of known words in each document, which may be 0."""
        return self.counts.sum(axis=1)

    def shares(self) -> Sparse:
        """Counts over the length of their document."""
        return scale_rows(self.counts, 1 / np.maximum(self.lengths, 1))

    def select(self, keep: np.ndarray) -> "Documents":
        """The documents where `keep` is true."""
        lengths = np.diff(self.corpus.documents)
        tokens = self.corpus.tokens[np.repeat(keep, lengths)]
        starts = np.append(0, np.cumsum(lengths[keep]))
        return Documents(Corpus(self.corpus.vocabulary, tokens, starts))

    def recode(self, vocabulary: Vocabulary) -> "Documents":
        """The same documents in another vocabulary."""
        return Documents(self.corpus.recode(vocabulary))


@dataclass(eq=False, repr=False)
class Labelled(Documents):
    """What `Classifier.fit` gets: documents, the class of each (`labels`), and sums by class.

    Every word and every class occurs at least once.
    """

    labels: np.ndarray
    """The number of each document's class."""
    classes: list[Label]
    """The largest first, so that a tie between scores goes to the likelier class."""
    preprocessor: Preprocessor
    seed: int = 0

    @classmethod
    def of(
        cls,
        documents: Documents,
        labels: Sequence[Label],
        preprocessor: Preprocessor,
        seed: int = 0,
    ) -> Self:
        """Label documents. The vocabulary keeps only their words, so none comes from a test set."""
        sizes = Counter(labels)
        classes = sorted(sizes, key=lambda label: (-sizes[label], str(label)))
        if len(classes) < 2:
            found = f"all have the label {classes[0]!r:.60}" if classes else "are missing"
            raise InputError(f"the training documents {found}: two classes or more are needed")
        text = documents.corpus
        vocabulary = Vocabulary.by_frequency(text.vocabulary.words, text.frequencies)
        if len(vocabulary) == len(SPECIAL):
            raise InputError(
                "no word is left in the training documents. By default, numbers, single letters "
                "and stop words are dropped: --tokenizer whitespace keeps them."
            )
        corpus = Corpus(vocabulary, text.recode(vocabulary).tokens, text.documents)
        return cls(corpus, numbers(labels, classes), classes, preprocessor, seed)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of documents in each class."""
        return np.bincount(self.labels)

    @cached_property
    def frequencies(self) -> np.ndarray:
        """How often each word occurs in the whole collection."""
        return self.counts.sum(axis=0)

    @cached_property
    def class_counts(self) -> Sparse:
        """Classes by words. It is shared: change a copy."""
        return self.sum_by_class(self.counts)

    def sum_by_class(self, rows: Sparse) -> Sparse:
        """Add up, for each class, a matrix with a row per document."""
        members = scipy.sparse.csr_array((np.ones(len(self)), (self.labels, np.arange(len(self)))))
        return members @ rows

    def normalised_counts(self) -> Sparse:
        """`class_counts` times log(1 + mean class length / class length), to even out sizes."""
        lengths = self.class_counts.sum(axis=1)
        return scale_rows(self.class_counts, np.log1p(lengths.mean() / np.maximum(lengths, 1)))


def numbers(labels: Sequence[Label], classes: Sequence[Label]) -> np.ndarray:
    """The place of each label among the classes, or -1."""
    index = {label: number for number, label in enumerate(classes)}
    return np.fromiter(map(index.get, labels, repeat(-1)), np.int64, len(labels))


def scale_rows(matrix: Sparse, factors: np.ndarray) -> Sparse:
    """A copy of a sparse matrix, with each row multiplied by its factor."""
    scaled = matrix.copy()
    scaled.data *= np.repeat(factors, np.diff(matrix.indptr))
    return scaled


class Scorer(Stored):
    """What `Classifier.fit` returns. A subclass defines `scores`.

    To be saved, it must be a dataclass with a kind: `class Mine(Scorer, kind="mine")`.
    """

    def scores(self, documents: Documents) -> np.ndarray:
        """Finite numbers, a row per document and a column per class. The highest wins.

        Only the differences within a row matter, and no row may depend on another document.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no scores method")


@dataclass(eq=False, repr=False)
class LinearScorer(Scorer, kind="linear-scorer"):
    """A scorer with a weight for each class and word: `LinearScorer(weights)`. It can be saved.

    Q(d, c) = bias[c] + the sum over words i of x[d, i] (weights[c, i] + per_word[c]),
    where x[d, i] is the count of word i in document d.
    """

    weights: Sparse
    """Classes by words. A dense array is taken too."""
    per_word: np.ndarray | None = None
    bias: np.ndarray | None = None
    relative: bool = False
    """Whether x is a word's share of its document, in place of its count."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.weights = scipy.sparse.csr_array(self.weights)
        for vector in (self.per_word, self.bias):
            if vector is not None:
                require(vector, np.float64, self.weights.shape[0])
        self._by_word = self.weights.T.tocsr()

    def scores(self, documents: Documents) -> np.ndarray:
        """Q(d, c), with a row per document and a column per class."""
        x = documents.shares() if self.relative else documents.counts
        scores = (x @ self._by_word).toarray()
        if self.per_word is not None:
            scores += np.outer(x.sum(axis=1), self.per_word)
        return scores if self.bias is None else scores + self.bias


class Classifier(Component):
    """A method that scores documents against classes. A subclass sets `name` and defines `fit`.

    Class attributes:
        sweep: An option and its values, such as `("mu", [10, 100])`, for `categorize --plot`.
    """

    kind = "classifier"
    sweep: ClassVar[tuple[str, Sequence[Any]] | None] = None

    def fit(self, data: Labelled) -> Scorer:
        """Learn from the training documents. `lmcore.Categorizer` does this from strings."""
        raise NotImplementedError(f"{type(self).__name__} defines no fit method")

    @model_validator(mode="before")
    @classmethod
    def _pass_order_down(cls, options: Any) -> Any:
        field = cls.model_fields.get("order")
        return pass_order_down(cls, options, field.default) if field else options
