"""The bigrams that new words borrow from similar known words (after Dagan, Marcus and Markovitch).

With means over the neighbours v of a new word w,

    P(w|u) = P(w) mean P(v|u) / P(v)        P(x|w) = mean P(x|v)

Part of each mean goes to the model's rare words as one class, since a new word is like them too.
Each word keeps the bigrams that add most relative entropy to what backing off would give.
"""

import numpy as np
import scipy

from lmcore.base.sparse import Sparse, ranks, row_ids, with_values
from lmcore.base.threads import blocks
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.static import Floors
from lmcore.text.vocabulary import BOS, EOS, SPECIAL

NEIGHBOURS = 60
_RARE_SHARE = 0.15
_BEFORE, _AFTER = 100, 20  # the most bigrams that end, and that start, in one new word
_MOST_BIGRAMS = 2_000_000  # of all the words together
_LENT = 500  # the most contexts that are borrowed from one known word


def borrowed(
    model: BackoffModel, new: np.ndarray, unigram: np.ndarray, neighbours: Sparse
) -> tuple[Floors, Floors]:
    """The bigrams that end in the ids `new`, and those that start with them.

    Each has a 1-gram probability in `unigram`, and a row of similarities to the model's words.
    """
    floor, excess = model.bigram_level()
    excess = with_values(excess, np.maximum(excess.data, 0))
    own = np.maximum(model.unigram, 1e-30)
    met = own.copy()  # how often each word is the context
    met[BOS], met[EOS] = own[EOS], 0
    rare = own <= np.median(own[len(SPECIAL) :])
    rare[: len(SPECIAL)] = False

    # Each new word is a mean of lenders: its neighbours, and last the class.
    used = np.unique(neighbours.indices)
    chosen = scipy.sparse.eye_array(len(own), format="csr")[used]
    lenders = scipy.sparse.vstack([chosen, scipy.sparse.csr_array(rare[None] / rare.sum())], "csr")
    near, totals = neighbours[:, used], neighbours.sum(axis=1)
    near = with_values(near, (1 - _RARE_SHARE) * near.data / totals[row_ids(near)])
    rest = scipy.sparse.csr_array(1 - near.sum(axis=1)[:, None])
    means = scipy.sparse.hstack([near, rest], "csr")

    before = (excess @ with_values(lenders, lenders.data / own[lenders.indices]).T).T.tocsr()
    share = min(_MOST_BIGRAMS / (len(new) * (_BEFORE + _AFTER)), 1)
    rows, words, values = _best(means, before, floor, met, int(_BEFORE * share))
    ending = np.column_stack([words, new[rows]]), unigram[rows] * (floor[words] + values)
    rows, words, values = _best(
        means, lenders @ excess, own, np.ones(len(own)), int(_AFTER * share)
    )
    backed_off = (means @ (lenders @ floor))[rows] * own[words]
    return ending, (np.column_stack([new[rows], words]), backed_off + values)


def _best(
    means: Sparse, lent: Sparse, base: np.ndarray, met: np.ndarray, most: int
) -> tuple[np.ndarray, ...]:
    """The rows, columns and values of the `most` useful entries in each row of `means @ lent`.

    An entry adds to its column's `base`, and counts as often as the column is `met`.
    """

    def top(matrix: Sparse, count: int) -> Sparse:
        low = np.maximum(base[matrix.indices], 1e-30)
        gains = met[matrix.indices] * (
            (low + matrix.data) * np.log1p(matrix.data / low) - matrix.data
        )
        keep = (ranks(with_values(matrix, gains)) < count) & (gains > 0)
        places = row_ids(matrix)[keep], matrix.indices[keep]
        return scipy.sparse.csr_array((matrix.data[keep], places), matrix.shape)

    lent = top(lent, _LENT)
    found = [top(means[span] @ lent, most) for span in blocks(means.shape[0], 512)]
    kept = scipy.sparse.vstack(found, "csr")
    return row_ids(kept), kept.indices, kept.data
