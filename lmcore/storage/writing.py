"""Writing files so that a failure leaves nothing half done."""

import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from lmcore.base.errors import InputError, LmcoreError
from lmcore.base.escaping import guarded
from lmcore.storage.files import PathLike, compression
from lmcore.storage.outputs import check_place, mark

_sources: ContextVar[AbstractContextManager[None]] = ContextVar("sources")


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
def made_from(files: AbstractContextManager[None]) -> Iterator[None]:
    """An output written inside this block is kept only if these `mapped_files` do not change."""
    token = _sources.set(files)
    try:
        with files:
            yield
    finally:
        _sources.reset(token)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path beside `path`, with its suffix, that takes its place on success."""
    check_place(path)
    target = Path(path).resolve()
    temporary = target.with_name(f".{secrets.token_hex(4)}.{Path(path).name[-100:]}")
    try:
        with _sources.get(nullcontext()):
            yield temporary
        if target.exists():
            check_place(path)  # it may have been opened since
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
