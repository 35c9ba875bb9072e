"""One-dimensional arrays that may live on disk. Code that takes slices works on either."""

import weakref
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike


class DiskArray:
    """An array in a file, read and written by slices.

    It is not mapped: mapped pages count as resident, and would break a memory bound.
    """

    def __init__(self, path: Path, dtype: DTypeLike, length: int = 0) -> None:
        self.path = path
        self.dtype = np.dtype(dtype)
        self._length = length
        with path.open("ab") as file:
            file.truncate(length * self.dtype.itemsize)
        weakref.finalize(self, path.unlink, missing_ok=True)  # a pickled copy leaves the file alone

    def __len__(self) -> int:
        return self._length

    @property
    def shape(self) -> tuple[int]:
        return (self._length,)

    @property
    def nbytes(self) -> int:
        return self._length * self.dtype.itemsize

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, _ = span.indices(self._length)
        values = np.empty(max(stop - start, 0), self.dtype)
        with self.path.open("rb") as file:
            file.seek(start * self.dtype.itemsize)
            if file.readinto(values.data) != values.nbytes:
                raise OSError(f"the temporary file {self.path} was cut short")
        return values

    def __setitem__(self, span: slice, values: np.ndarray) -> None:
        with self.path.open("r+b") as file:
            file.seek(span.indices(self._length)[0] * self.dtype.itemsize)
            file.write(np.ascontiguousarray(values, self.dtype).data)

    def mapped(self) -> np.ndarray:
        """The whole array, for reading at random."""
        return np.memmap(self.path, self.dtype, "r", shape=self.shape) if self._length else self[:]

    def append(self, values: np.ndarray) -> None:
        start = self._length
        self._length += len(values)
        self[start:] = values


Column = np.ndarray | DiskArray
