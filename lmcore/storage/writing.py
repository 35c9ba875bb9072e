"""Writing files so that a failure leaves nothing half done."""

import io
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from lmcore.base.errors import InputError, LmcoreError
from lmcore.base.escaping import guarded
from lmcore.storage.files import PathLike, compression, expand
from lmcore.storage.outputs import Output, check_suffix
from lmcore.storage.replacing import claim, mark
from lmcore.storage.snapshot import MappedFiles

_sources: ContextVar[MappedFiles] = ContextVar("sources")


def check_output(
    output: PathLike,
    inputs: Iterable[PathLike] = (),
    kind: Output | None = None,
    force: bool = False,
) -> None:
    """Refuse, before the work starts, an output that cannot be written or would lose a file.

    With its `kind`, which a chart lacks, also refuse another format's name.
    """
    _check_place(output, inputs)
    if str(output) != "-":
        claim(output, kind, force)
    if kind:
        check_suffix(output, kind)


def _check_place(output: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """What even --force does not allow."""
    try:
        if str(output) == "-":  # with `>> input.txt`, the input would grow without end
            status = os.fstat(sys.stdout.fileno())
        elif (target := Path(output)).is_dir():
            raise InputError(f"{output} is a folder. Name a file to write.")
        elif not target.parent.is_dir():
            raise InputError(f"{output}: the folder {target.parent} does not exist")
        elif not (target.is_fifo() or target.is_char_device() or os.access(target.parent, os.W_OK)):
            raise InputError(f"{output}: the folder {target.parent} cannot be written to")
        else:
            status = target.stat()
    except (FileNotFoundError, io.UnsupportedOperation):
        return
    except OSError as error:
        raise InputError(f"{output}: {error.strerror or error}") from None
    if not stat.S_ISREG(status.st_mode):
        return
    for source in expand(inputs):
        if os.path.samestat(status, os.fstat(0) if str(source) == "-" else source.stat()):
            name = "standard output" if str(output) == "-" else output
            raise InputError(f"{name} is also an input, and would be lost. Choose another name.")
    # The mode is read too, because root has access to anything.
    if str(output) != "-" and not (status.st_mode & 0o222 and os.access(output, os.W_OK)):
        raise InputError(f"{output} is read-only. Choose another name, or make it writable.")


@contextmanager
def output_folder(folder: Path) -> Iterator[None]:
    """Make a folder if there is none, and take it away again if nothing is written in it."""
    if folder.is_dir():
        yield
        return
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def made_from(files: MappedFiles) -> Iterator[None]:
    """An output that is written inside this block is kept only if these files do not change."""
    token = _sources.set(files)
    try:
        with files:
            yield
    finally:
        _sources.reset(token)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path beside `path`, with its suffix, that takes its place on success."""
    _check_place(path)
    target = Path(path).resolve()
    temporary = target.with_name(f".{secrets.token_hex(4)}.{Path(path).name[-100:]}")
    try:
        with _sources.get(MappedFiles()):
            yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        mark(temporary, target)
        temporary.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LmcoreError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def open_output(path: PathLike, mode: str = "wb") -> Iterator[IO[Any]]:
    """Write a file whole or not at all, compressed by its suffix. `-` is standard output."""
    if str(path) == "-":
        yield sys.stdout.buffer if "b" in mode else sys.stdout
        sys.stdout.flush()
        return
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if Path(path).is_fifo() or Path(path).is_char_device():  # renaming would destroy it
        with open(path, mode, **text) as file:
            yield guarded(file)
        return
    with (
        replacing(path) as temporary,
        xopen(temporary, mode, threads=0, format=compression(path), **text) as file,  # type: ignore[call-overload]
    ):
        yield file
