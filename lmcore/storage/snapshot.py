"""Mapping a file into memory, and noticing when it is written over.

Processes that map one file share its memory. But the map shows whatever `cp` puts in the file, and
reading past its new end kills the process. So whoever reads a map checks the file before and after.
A write sets the file's time before it changes any byte, so a result that passes both is right.
"""

import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, TypeVar
from weakref import finalize

import numpy as np
from zlib_ng import zlib_ng

from lmcore.base.errors import InputError
from lmcore.storage.files import START_BYTES, PathLike, display
from lmcore.storage.kind import Kind, kind_of_start
from lmcore.storage.stored import Stored, read_only

Stamp = tuple[int, int]
Result = TypeVar("Result")
_checksums: dict[tuple[int, ...], int] = {}


def stamp(file: PathLike) -> Stamp:
    """A file's size and time of last change, which are the same on every machine that mounts it."""
    try:
        status = os.stat(file)
    except OSError:
        return -1, -1
    return status.st_size, status.st_mtime_ns


@contextmanager
def unchanged(path: PathLike, before: Stamp | None = None) -> Iterator[None]:
    """Refuse what is read inside this block if the file changes, or no longer has that stamp."""
    before = before or stamp(path)
    try:
        yield
    finally:
        if os.path.isfile(path) and stamp(path) != before:
            raise replaced(path)


def replaced(path: PathLike) -> InputError:
    return InputError(f"{path} was replaced while it was in use. Run this again.")


class _Map(mmap.mmap):
    """A map that keeps its file open, so that a new file of the same name is not taken for it."""

    name: str
    descriptor: int
    length: int
    time: int

    def check(self) -> None:
        status = os.fstat(self.descriptor)
        if status.st_mtime_ns != self.time or status.st_size != self.length:
            raise InputError(
                f"{self.name} was overwritten while it was in use. Load it again. To replace a "
                "running model's file, use mv; or load it with --copy (copy=True)."
            )

    def guarded(self, read: Callable[[bytes], Result]) -> Callable[[bytes], Result]:
        descriptor, length, time = self.descriptor, self.length, self.time
        seek, fstat, end = os.lseek, os.fstat, os.SEEK_END

        def checked(argument: bytes) -> Result:
            if seek(descriptor, 0, end) != length:  # the cheapest way to learn a file's size
                self.check()
            try:
                return read(argument)
            finally:
                if (status := fstat(descriptor)).st_mtime_ns != time or status.st_size != length:
                    self.check()

        return checked


class MappedFiles(tuple[_Map, ...]):
    """`with files:` raises an InputError before or after its block if one was overwritten."""

    def __enter__(self, *_: object) -> None:
        for file in self:
            file.check()

    __exit__ = __enter__

    def guarded(self, read: Callable[[bytes], Result]) -> Callable[[bytes], Result]:
        """`read` with the checks of `with`, at half their cost. It must be safe on any bytes, as
        kernels are, because before it only the files' sizes are checked."""
        for file in self:
            read = file.guarded(read)
        return read


def mapped_files(*values: Any) -> MappedFiles:
    """The files whose maps hold any array of these models, however the models were put together."""
    found, seen, pending = [], {}, list(values)
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, _Map):
            found.append(value)
        elif isinstance(value, np.ndarray):
            pending.append(getattr(value.base, "obj", value.base))  # through a memoryview
        elif isinstance(value, list | tuple | dict):
            pending += value.values() if isinstance(value, dict) else value
        elif isinstance(value, Stored):
            pending.append(value.stored_fields() if is_dataclass(value) else vars(value))
        elif getattr(value, "format", None) == "csr":
            pending += value.data, value.indices, value.indptr
    return MappedFiles(found)


class Snapshot:
    """`data` is a file of this `kind`, as a read-only array of uint8: mapped, or a `copy`."""

    def __init__(self, path: PathLike, kind: Kind, copy: bool) -> None:
        self.name, self.path = str(path), Path(path).resolve()
        self.data = np.empty(0, np.uint8)
        try:
            if os.path.isfile(path):
                self._read(copy)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror or error}") from None
        with mapped_files(self.data):
            if kind_of_start(self.data[:START_BYTES].tobytes()) is not kind:
                raise InputError(
                    f"{display(path)}: {kind.value} is mapped on load, so it cannot be compressed "
                    "or piped"
                )

    def _read(self, copy: bool) -> None:
        with open(self.name, "rb") as file:
            status = os.fstat(file.fileno())
            self._identity = _identity(status)
            if copy or not status.st_size:  # an empty file cannot be mapped
                with unchanged(self.name, (status.st_size, status.st_mtime_ns)):
                    self.data = read_only(np.fromfile(file, np.uint8))
                return
            held = _Map(file.fileno(), 0, access=mmap.ACCESS_READ)
            held.name, held.descriptor = self.name, os.dup(file.fileno())
        held.length, held.time = status.st_size, status.st_mtime_ns
        finalize(held, os.close, held.descriptor)
        self.data = np.frombuffer(held, np.uint8)

    def is_at_path(self) -> bool:
        """Whether opening `path` now would give these bytes."""
        if self.path.is_file():
            # On Windows, `stat` and `fstat` give different times as `st_ctime`.
            with suppress(OSError), self.path.open("rb") as file:
                return _identity(os.fstat(file.fileno())) == self._identity
        return False

    def checksum(self) -> tuple[int, int]:
        """The size and CRC-32 of the bytes. A process reads each file only once for this."""
        if self._identity not in _checksums:
            with mapped_files(self.data):
                _checksums[self._identity] = zlib_ng.crc32(self.data.data)
        return len(self.data), _checksums[self._identity]


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
