"""Working on CSR matrices."""

from typing import TypeAlias

import numpy as np
import scipy

from lmcore.base.threads import blocks

Sparse: TypeAlias = "scipy.sparse.csr_array"
"""For annotations. `import scipy` is quick, and loads the slow `scipy.sparse` at its first use."""


def row_ids(matrix: Sparse) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def with_values(matrix: Sparse, values: np.ndarray) -> Sparse:
    """The same entries with other values. The two matrices share their indices."""
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def ranks(matrix: Sparse) -> np.ndarray:
    """The place of each stored entry in its row: 0 for the largest. The earlier one wins a tie."""
    sizes = np.diff(matrix.indptr)
    result = np.empty(matrix.nnz, np.int32)
    by_size = np.argsort(sizes, kind="stable")
    # Rows of one length are sorted together, as the rows of a dense matrix.
    for rows in np.split(by_size, np.flatnonzero(np.diff(sizes[by_size])) + 1):
        for span in blocks(len(rows), 1 << 12):
            first, places = matrix.indptr[rows[span]][:, None], np.arange(sizes[rows[0]])
            result[first + np.argsort(-matrix.data[first + places], kind="stable")] = places
    return result


def truncated_svd(vectors: Sparse, dimensions: int, seed: int = 0) -> np.ndarray:
    """The leading singular axes, scaled so that `vectors @ axes` is U sqrt(S). It is seeded.

    Other rows with the same columns can be projected on them too.
    """
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    used = np.unique(vectors.indices)  # the work grows with the number of columns
    rank = min(dimensions, vectors.shape[0], len(used))
    axes = np.zeros((vectors.shape[1], rank), np.float32)
    with threadpool_limits(1):  # or the rounding, and so the model, would depend on the cores
        _, values, right = randomized_svd(
            vectors[:, used], rank, n_iter=3, random_state=seed % 2**32
        )
    axes[used] = right.T / np.sqrt(np.maximum(values, 1e-4 * values[0]))
    return axes
