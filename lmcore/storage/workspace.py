"""Where training keeps its arrays: in memory while they fit, and on disk past that."""

import errno
import itertools
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from lmcore.base.errors import InputError, LmcoreError
from lmcore.base.threads import blocks, cores
from lmcore.storage.cluster import Cluster
from lmcore.storage.columns import Column, DiskArray
from lmcore.storage.files import PathLike
from lmcore.storage.memory import resident, size_text


class Workspace:
    """Makes the large arrays of training, in memory or as a `DiskArray` under `temp`.

    `memory` is the bound in bytes. With none, nothing touches the disk.
    """

    block = 1 << 19
    """Items that one thread works on at a time."""

    def __init__(self, memory: int | None = None, temp: PathLike | None = None) -> None:
        self.memory = memory
        self.temp = Path(temp or tempfile.gettempdir())
        self.folder: Path | None = None
        self.cluster: Cluster | None = None
        """Workers that share `folder`, to which work can be sent."""
        self._names = itertools.count()
        if not self.temp.is_dir():
            raise InputError(f"--temp: the folder {self.temp} does not exist")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise self._too_little_disk("it filled up") from None

    @property
    def on_disk(self) -> bool:
        return self.folder is not None

    @property
    def threads(self) -> int:
        """Each thread holds blocks of its own, so a small bound allows few."""
        return cores() if self.memory is None else max(1, min(cores(), self.memory >> 28))

    def room(self) -> int:
        """The bytes left under the bound. At least an eighth of it, or the work would crawl."""
        if self.memory is None:
            return sys.maxsize
        return max(self.memory - resident(), self.memory // 8)

    def spill(self) -> None:
        """Keep every later column on disk."""
        self.folder = self.folder or Path(tempfile.mkdtemp(prefix="lmcore-", dir=self.temp))

    def path(self) -> Path:
        """A new name among the temporary files."""
        self.spill()
        assert self.folder
        return self.folder.resolve() / str(next(self._names))

    def require_disk(self, needed: int) -> None:
        free = shutil.disk_usage(self.temp).free
        if needed > free:
            raise self._too_little_disk(f"{size_text(needed)} are needed, {size_text(free)} free")

    def _too_little_disk(self, detail: str) -> LmcoreError:
        return LmcoreError(
            f"too little disk under {self.temp}: {detail}. Free some, or name another --temp."
        )

    def zeros(self, length: int, dtype: DTypeLike) -> Column:
        return DiskArray(self.path(), dtype, length) if self.on_disk else np.zeros(length, dtype)

    def growing(self, dtype: DTypeLike) -> "Growing":
        """An empty column to append pieces to."""
        return Growing(dtype, DiskArray(self.path(), dtype) if self.on_disk else None)

    def collect(
        self, pieces: Iterable[np.ndarray], dtype: DTypeLike, most: int | None = None
    ) -> Column:
        """Join pieces into one column, and spill once they pass `most` items."""
        held: list[np.ndarray] = [np.empty(0, dtype)]
        length = 0
        pieces = iter(pieces)
        while not self.on_disk:
            if (piece := next(pieces, None)) is None:
                return np.concatenate(held, dtype=dtype, casting="unsafe")
            held.append(piece)
            length += len(piece)
            if most is not None and length > most:
                self.spill()
        column = DiskArray(self.path(), dtype)
        while held:
            column.append(held.pop(0))
        for piece in pieces:
            column.append(piece)
        return column

    def shared(self, column: Column) -> Column:
        """The column, or a copy on disk if there are workers that have to read it."""
        in_memory = self.cluster and isinstance(column, np.ndarray)
        return self.collect([column[:]], column.dtype) if in_memory else column

    def windows(self, column: Column) -> list[slice]:
        """Slices of a column that each fit in memory, for work that reads it at random places."""
        whole = max(len(column), 1)
        if self.memory is None or not self.on_disk:
            return blocks(len(column), whole)
        return blocks(len(column), max(self.room() * 2 // 3 // column.dtype.itemsize, 1))


class Growing:
    """A column that is written piece by piece, in memory or to a file."""

    def __init__(self, dtype: DTypeLike, file: DiskArray | None) -> None:
        self._pieces, self._file = [np.empty(0, dtype)], file

    def append(self, values: np.ndarray) -> None:
        values = values.astype(self._pieces[0].dtype, copy=False)
        (self._pieces if self._file is None else self._file).append(values)

    def whole(self) -> Column:
        return np.concatenate(self._pieces) if self._file is None else self._file
