"""Which files a figure may rest on, whether or not an option names them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_COMPILED = (".pyc", ".nbi", ".nbc")  # they follow their source, and a run may write them
_noted: list[set[str]] = []


@contextmanager
def noting_reads(files: set[str]) -> Iterator[None]:
    """Add to `files` each one that Python opens for reading meanwhile, in any thread."""
    _listen()
    _noted.append(files)
    try:
        yield
    finally:
        _noted[:] = [other for other in _noted if other is not files]


@cache
def _listen() -> None:
    sys.addaudithook(_hear)  # a hook cannot be removed


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _noted:
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_CREAT):
            name = os.path.abspath(os.fsdecode(path))
            if not name.endswith(_COMPILED) and not name.startswith(("/proc/", "/sys/")):
                for files in _noted:
                    files.add(name)


def loaded_code() -> set[str]:
    """The file of every module that has been imported."""
    names = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    return {name for name in names if isinstance(name, str)}


def changed_since(path: str, nanoseconds: int) -> bool:
    """A copy can keep an old time of modification, but not an old `ctime`."""
    try:
        status = os.stat(path)
    except OSError:
        return True
    return max(status.st_mtime_ns, status.st_ctime_ns) >= nanoseconds
