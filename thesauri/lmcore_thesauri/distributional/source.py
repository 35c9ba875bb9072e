"""Words are alike if they occur in the same contexts, as in FreDist."""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal, Self

import numpy as np
import scipy
from pydantic import Field, model_validator
from threadpoolctl import threadpool_limits

from lmcore import Corpus, SimilaritySource, Thesaurus, Training, Vocabulary, hookimpl
from lmcore.toolkit import (
    SPECIAL,
    InputPath,
    OneOrMore,
    RankedSource,
    Sparse,
    kernel,
    row_ids,
    truncated_svd,
)
from lmcore_thesauri.spelling import spelling_features

from .contexts import Weight, context_counts, weigh

MEASURES = ("cosine", "jaccard", "lin")
DIMENSIONS = 100
SVD_WORDS = 30_000
"""The axes come from this many frequent words, and the others are projected on them."""


class Distributional(RankedSource):
    """Words that share their contexts, in the training text or in another corpus."""

    name = "distributional"

    corpus: Annotated[list[InputPath], OneOrMore] = []  # noqa: RUF012
    """Text to learn from in place of the training text. It is tokenised in the same way."""
    weight: Weight = "pmi"
    """How much a context says of a word: relative-frequency, t-test or pmi."""
    measure: Literal["cosine", "jaccard", "lin"] = "cosine"
    """How the contexts of two words are compared."""
    window: int = Field(2, ge=1, le=10)
    """A context is a word at most this far away in the sentence."""
    positional: bool = True
    """Tell a context's positions apart. This finds words that can stand for one another."""
    svd: int | None = Field(None, ge=0, le=1000)
    """Dimensions that the contexts are reduced to; 0 for no SVD. Unset: 100 with cosine, else 0."""
    frequent: int = Field(10_000, ge=1)
    """Only this many frequent words serve as contexts and as neighbours. Every word gets a list."""

    spelling: float = Field(0.0, ge=0, le=1000)
    """Count a word's spelling among its contexts, weighted like this many occurrences. It then
    decides for rare words, and gives neighbours to words with no count."""

    @model_validator(mode="after")
    def _check_svd(self) -> Self:
        if self.svd and self.measure != "cosine":
            raise ValueError(
                f"{self.measure} needs weights that are not negative, and an SVD gives negative "
                'ones. Set svd = 0, or measure = "cosine".'
            )
        return self

    def search(self, data: Training, length: int) -> Thesaurus:
        text = data.read(self.corpus) if self.corpus else data.corpus
        by_count = np.argsort(-text.frequencies, kind="stable")
        seen = by_count[text.frequencies[by_count] > 0]
        counts = context_counts(
            text, seen[: self.frequent + len(SPECIAL)], self.window, self.positional
        )
        ordinary = (
            by_count[by_count >= len(SPECIAL)] if self.spelling else seen[seen >= len(SPECIAL)]
        )
        vectors = weigh(counts, self.weight)[ordinary]
        del counts
        if self.spelling and len(ordinary):
            vectors = self._with_spelling(vectors, ordinary, text)
        if len(ordinary) < 2 or not vectors.nnz:
            return Thesaurus.from_arrays(data.vocabulary, [], [], [])
        scores = self._scorer(vectors, data.seed)
        with threadpool_limits(1):  # the search has threads of its own
            return Thesaurus.from_scores(
                data.vocabulary, ordinary, ordinary[: self.frequent], scores, length
            )

    def offered_words(self, data: Training) -> Iterable[str]:
        """The words of `corpus`, the most frequent first."""
        if not self.corpus:
            return ()
        text = data.read(self.corpus)
        text = text.original or text
        return Vocabulary.by_frequency(text.vocabulary.words, text.frequencies)

    def _with_spelling(self, vectors: Sparse, words: np.ndarray, text: Corpus) -> Sparse:
        """Unit rows, of which spelling has the share s / (s + count) in a cosine."""
        from sklearn.preprocessing import normalize

        share = (self.spelling / (self.spelling + text.frequencies[words])).astype(np.float32)
        spelt = spelling_features([text.vocabulary[word] for word in words.tolist()])
        halves = normalize(vectors, copy=False), spelt
        for half, weights in zip(halves, (1 - share, share), strict=True):
            half.data *= np.sqrt(weights)[row_ids(half)]
        return scipy.sparse.hstack(halves, "csr")

    def _scorer(self, vectors: Sparse, seed: int) -> Callable[[slice], np.ndarray]:
        """A function from some rows to their similarities with the first `frequent` rows."""
        from sklearn.preprocessing import normalize

        dimensions = DIMENSIONS * (self.measure == "cosine") if self.svd is None else self.svd
        if self.measure == "cosine":
            vectors = normalize(vectors, copy=False)
        if dimensions:
            axes = truncated_svd(vectors[:SVD_WORDS], dimensions, seed)
            candidates = normalize(vectors[: self.frequent] @ axes).T
            return lambda span: normalize(vectors[span] @ axes) @ candidates
        index = vectors[: self.frequent].T.tocsr()
        return lambda span: similarities(vectors[span], index, self.measure)


def similarities(rows: Sparse, index: Sparse, measure: str) -> np.ndarray:
    """Between each row and each column of `index`. Cosine takes vectors of length 1.

    jaccard   sum of min(a, b) / sum of max(a, b)
    lin       sum of a + b over the contexts that both have / sum of a + b
    """
    shared = np.zeros((rows.shape[0], index.shape[1]), np.float32)
    arrays = rows.indptr, rows.indices, rows.data, index.indptr, index.indices, index.data
    _overlap(*arrays, MEASURES.index(measure), shared)
    if measure == "cosine":
        return shared
    both = rows.sum(axis=1)[:, None] + index.sum(axis=0)
    return shared / np.maximum(both - shared if measure == "jaccard" else both, 1e-30)


@kernel
def _overlap(
    starts: np.ndarray,
    contexts: np.ndarray,
    weights: np.ndarray,
    index_starts: np.ndarray,
    index_words: np.ndarray,
    index_weights: np.ndarray,
    measure: int,
    shared: np.ndarray,
) -> None:
    """Sum the product, the lesser or the sum of two words' weights over their common contexts."""
    for row in range(len(shared)):
        for i in range(starts[row], starts[row + 1]):
            a = weights[i]
            for j in range(index_starts[contexts[i]], index_starts[contexts[i] + 1]):
                b = index_weights[j]
                term = a * b if measure == 0 else min(a, b) if measure == 1 else a + b
                shared[row, index_words[j]] += term


@hookimpl
def lmcore_similarity_sources() -> list[type[SimilaritySource]]:
    return [Distributional]
