"""A collection's burstiness as plain data: the best law, the burstiest words, one word's counts."""

import logging
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.progress import progress
from lmcore.base.sparse import Sparse
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import Vocabulary
from lmcore.words import measures
from lmcore.words.laws import EDCM, LAWS, Binomial, Multinomial, NegativeBinomial
from lmcore.words.measures import GeneralisedZipf, frequency_spectrum
from lmcore.words.occurrences import Occurrences, document_counts

logger = logging.getLogger(__name__)

MIN_DOCUMENTS = 20
BLOCK = 500
"""Words in a block, where documents are few. A small text gets shorter blocks."""
SHORTEST_BLOCK = 10
HELD_OUT = 0.2
_RANKED_OCCURRENCES = 20
_TESTED_UP_TO = 10  # the test looks at a_n this far, or as far as the word's highest count


@dataclass(frozen=True)
class Collection:
    vocabulary: Vocabulary
    counts: Sparse
    """A row for each document or block."""
    block: int | None = None

    @classmethod
    def of(cls, corpus: Corpus, block: int | None = None) -> Self:
        """Too few documents are cut into blocks, unless `block` is 0."""
        documents = len(corpus.documents) - 1
        automatic = block is None and documents < MIN_DOCUMENTS
        if automatic:
            block = max(min(BLOCK, corpus.word_count // (2 * MIN_DOCUMENTS)), SHORTEST_BLOCK)
        counts = document_counts(corpus, block)
        if counts.shape[0] < 2 or not counts.nnz:
            raise InputError(
                f"burstiness is measured across documents, and these {corpus.word_count:,} words "
                "make fewer than two. Give more text, a smaller --block, or --documents line."
            )
        if counts.shape[0] == documents:  # none was long enough to cut
            block = None
        elif automatic:
            logger.info(
                f"The text has {documents} document{'s' * (documents > 1)}, so it is cut into "
                f"blocks of about {block} words. See --documents and --block."
            )
        return cls(corpus.vocabulary, counts[np.diff(counts.indptr) > 0], block)

    @cached_property
    def occurrences(self) -> Occurrences:
        return Occurrences.of(self.counts)

    def size(self) -> dict[str, Any]:
        data = self.occurrences
        return {
            "documents": len(data.lengths),
            "block": self.block,
            "tokens": int(data.lengths.sum()),
            "types": int(np.count_nonzero(data.frequency)),
        }

    def compare_laws(self, min_documents: int = 5, seed: int = 0) -> dict[str, Any]:
        """Fit each law on most documents, and score the counts of the rest, in bits a document."""
        total = self.counts.shape[0]
        held = np.random.default_rng(seed).permutation(total) < max(round(HELD_OUT * total), 1)
        spread = np.bincount(self.counts[~held].indices, minlength=len(self.vocabulary))
        keep = spread >= min_documents
        if not keep.any():
            raise InputError(
                f"no word is in {min_documents} of the {total - held.sum():,} documents that the "
                "laws are fitted on. Give more text, or lower --min-documents."
            )
        # Lengths count only the kept words, as a multinomial over those words needs.
        train, test = (Occurrences.of(self.counts[rows][:, keep]) for rows in (~held, held))
        per_document = -1 / (np.log(2) * held.sum())
        scores, laws = {}, {}
        with progress("Fitting the laws", len(LAWS)) as advance:
            for kind in LAWS:
                laws[kind] = law = kind.fit(train)
                if kind is Binomial:  # a held-out document may be the longest
                    trials = np.full(len(train), self.occurrences.lengths.max())
                    law = Binomial(trials, train.mean / trials)
                scores[kind] = per_document * law.log_likelihood(test)
                advance()
        ranked = sorted(LAWS, key=lambda kind: scores[kind].sum())
        shapes = laws[NegativeBinomial].parameters()["r"]
        return {
            "best": ranked[0].name,
            "held_out_documents": int(held.sum()),
            "min_documents": min_documents,
            "fitted_types": int(keep.sum()),
            "bursty_share": float((shapes < 1).mean()),
            "laws": {
                kind.name: {"parameters": kind.fitted, "bits": _number(scores[kind].sum())}
                for kind in ranked
            },
            "given_length": {
                name: {"bits": _number(per_document * law.fit(train).log_likelihood(test))}
                for name, law in (("edcm", EDCM), ("multinomial", Multinomial))
            },
        }

    def ranked(self, min_documents: int = 5) -> np.ndarray:
        """The ids of the words that are frequent enough to judge, the burstiest first."""
        data = self.occurrences
        spread = data.document_frequency >= min_documents
        ids = np.flatnonzero(spread & (data.frequency >= _RANKED_OCCURRENCES))
        ids = ids if len(ids) > 1 else np.flatnonzero(spread)
        return ids[np.argsort(-self._concentration[ids], kind="stable")]

    def extremes(self, top: int = 10, min_documents: int = 5) -> dict[str, Any]:
        ids = self.ranked(min_documents)
        top = min(top, (len(ids) + 1) // 2)
        return {
            "most_bursty": [self._summary(word) for word in ids[:top]],
            "least_bursty": [self._summary(word) for word in ids[top:][::-1][:top]],
        }

    @cached_property
    def zipf(self) -> GeneralisedZipf:
        return GeneralisedZipf.fit(*frequency_spectrum(self.occurrences.frequency))

    def spectrum(self, most: int = 5) -> dict[str, Any]:
        """V(m) for the lowest m, beside what Zipf's law and the fitted family expect."""
        frequency = self.occurrences.frequency
        m, types = np.arange(1, most + 1), np.count_nonzero(frequency)
        return {
            "parameters": asdict(self.zipf),
            "m": m.tolist(),
            "observed": [int((frequency == times).sum()) for times in m],
            "zipf": (types * GeneralisedZipf().share(m)).tolist(),
            "generalised": (types * self.zipf.share(m)).tolist(),
        }

    def alone(self, word: int) -> Occurrences:
        return self.occurrences.select(np.arange(len(self.vocabulary)) == word)

    def word(self, word: int) -> dict[str, Any]:
        """One word's counts and its laws, fitted on all the documents. Lists start at n = 0."""
        data = self.alone(word)
        histogram = data.histogram(0)
        n, documents = np.arange(len(histogram)), len(data.lengths)
        tested = np.arange(max(_TESTED_UP_TO + 1, len(histogram)))
        laws = {}
        for kind in LAWS:
            law = kind.fit(data)
            level = int(measures.burstiness_level(law.ratio(tested)))
            laws[kind.name] = {
                "parameters": {name: value.item() for name, value in law.parameters().items()},
                "bits": _number(-law.log_likelihood(data)[0] / np.log(2)),
                "bursty_from": None if level < 0 else level,
                "expected": _numbers(documents * law.pmf(n)),
                "ratios": _numbers(law.ratio(n)),
            }
        b = measures.normalisation_b(n, data.frequency, data.document_frequency)
        return self._summary(word) | {
            "histogram": histogram.tolist(),
            "ratios": _numbers(measures.observed_ratios(histogram)),
            "continuation": _numbers(measures.observed_continuation(histogram)),
            "normalisation_l": _numbers(measures.normalisation_l(n)),
            "normalisation_b": _numbers(np.where(b >= 0, b, np.nan)),
            "laws": laws,
        }

    @cached_property
    def _concentration(self) -> np.ndarray:
        return measures.concentration(self.occurrences)

    @cached_property
    def _church_gale(self) -> np.ndarray:
        return measures.church_gale(self.occurrences)

    def _summary(self, word: int) -> dict[str, Any]:
        return {
            "word": self.vocabulary[word],
            "occurrences": int(self.occurrences.frequency[word]),
            "documents": int(self.occurrences.document_frequency[word]),
            "church_gale": float(self._church_gale[word]),
            "concentration": float(self._concentration[word]),
        }


def _number(value: float) -> float | None:
    return float(value) + 0 if np.isfinite(value) else None  # adding 0 turns -0.0 into 0.0


def _numbers(values: np.ndarray) -> list[float | None]:
    return [_number(value) for value in values]
