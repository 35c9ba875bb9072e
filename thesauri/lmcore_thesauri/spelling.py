"""Words that are spelt alike, above all at the end, where most languages mark a word's class."""

import re
from collections.abc import Sequence

import numpy as np
import scipy
from pydantic import Field

from lmcore import SimilaritySource, Thesaurus, Training, hookimpl
from lmcore.toolkit import SPECIAL, RankedSource, Sparse, blocks

COLUMNS = 1 << 16
"""Features are hashed into this many columns."""
_LETTERS = 16  # of a word's start, from which its trigrams are taken
_ENDINGS = (0.7, 1.0, 1.0, 0.8, 0.5)  # the weights of its last 1, 2, 3, 4 and 5 letters
_TRIGRAM, _SHAPE = 0.3, 1.0
_SHAPES = re.compile(r"(?P<digit>.*\d)|(?P<sign>\W+$)|(?P<compound>.+[-_'’].)|(?P<other>)")


def spelling_features(words: Sequence[str]) -> Sparse:
    """A unit row for each word: endings, its trigrams, and whether it has capitals or digits."""
    rows = [_features(words[span]) for span in blocks(len(words), 1 << 16)]
    return scipy.sparse.vstack(rows, "csr")


def _features(words: Sequence[str]) -> Sparse:
    from sklearn.preprocessing import normalize

    def letters(spellings: list[str], width: int) -> np.ndarray:
        return np.array(spellings, f"U{width}").view(np.uint32).reshape(-1, width).astype(np.int64)

    starts = letters([" " + word.lower() for word in words], _LETTERS)
    ends = letters([word.lower()[::-1] for word in words], len(_ENDINGS))
    shapes = [2 * (_SHAPES.match(word).lastindex or 0) + word[:1].isupper() for word in words]  # type: ignore[union-attr]
    hashes = [np.array(shapes)[:, None] - 100]
    hashes.append(np.cumsum(ends * 1_000_003 ** np.arange(1, len(_ENDINGS) + 1), axis=1))
    hashes.append((starts[:, :-2] * 8191 + starts[:, 1:-1]) * 131_071 + starts[:, 2:])
    weights = np.hstack(
        [np.full((len(words), 1), _SHAPE), (ends > 0) * _ENDINGS, (starts[:, 2:] > 0) * _TRIGRAM]
    )
    columns = (np.hstack(hashes) * 0x2545F4914F6CDD1D >> 40) % COLUMNS
    bounds = np.arange(len(words) + 1) * columns.shape[1]
    arrays = (
        weights.astype(np.float32).ravel(),
        columns.astype(np.int32).ravel(),
        bounds.astype(np.int32),
    )
    features = scipy.sparse.csr_array(arrays, shape=(len(words), COLUMNS))
    features.sum_duplicates()
    features.eliminate_zeros()
    return normalize(features)


class Spelling(RankedSource):
    """Words that share endings and letter trigrams. It needs no resource, and covers every word."""

    name = "spelling"
    reads_training_text = False

    among: int = Field(10_000, ge=2)
    """Neighbours are sought among this many of the most frequent words."""

    def search(self, data: Training, length: int) -> Thesaurus:
        words = np.arange(len(SPECIAL), len(data.vocabulary))
        if len(words) < 2:
            return Thesaurus.from_pairs(data.vocabulary, [])
        features = spelling_features(data.vocabulary.words[len(SPECIAL) :])
        best = data.frequent_words(self.among)
        candidates = features[best - len(SPECIAL)].T.tocsr()
        return Thesaurus.from_scores(
            data.vocabulary,
            words,
            best,
            lambda span: (features[span] @ candidates).toarray(),
            length,
        )


@hookimpl
def lmcore_similarity_sources() -> list[type[SimilaritySource]]:
    return [Spelling]
