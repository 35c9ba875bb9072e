"""Keeping compiled kernels on disk until something that they are built from changes.

Numba's own cache watches only the kernel's file, though the kernels that it calls and the constants
that it reads are compiled into it. It also runs whatever a damaged cache file holds.
"""

import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumMeta
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.typing.templates import builtin_registry
from numba.misc.appdirs import AppDirs

PORTABLE = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
"""The environment in which numba compiles for every processor of this architecture."""

_KNOWN_BY_VERSION = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}


class KernelCache(caching.NullCache):
    """One file for each kernel, signature and processor, in the folders that numba uses.

    A file holds a digest and then the code. The digest covers that code and its sources, so a stale
    file and a damaged one are both compiled again.
    """

    ahead = False
    """While filling the cache: portable code does not stand in, and a failure to save is raised."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._source = Path(kernel.py_func.__code__.co_filename)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's `refresh` would import all that compiling needs, scipy included. Compiled code
        # needs only the runtime. If it hashes strings, it also needs a secret that `refresh` links.
        rtsys.initialize(target_context)
        host = target_context.codegen().magic_tuple()
        for processor in [host] if self.ahead else [host, (host[0], *PORTABLE.values())]:
            for folder in self._folders():
                with suppress(Exception):  # whatever is wrong with the cache, compiling still works
                    stored = (folder / self._name(sig, processor)).read_bytes()
                    if stored[:32] == self._digest(sig, stored[32:]):
                        if b"_numba_hashsecret" in stored:
                            target_context.refresh()
                        signature, code = pickle.loads(stored[32:])
                        if signature == sig:
                            return CompileResult._rebuild(target_context, *code)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if data.lifted or data.library.has_dynamic_globals:  # these hold this process's addresses
            return
        if not (folders := list(self._folders())):
            return
        # Loading an environment imports its module, so keep only those that the code refers to.
        *reduced, environments = data._reduce()
        text = data.library.get_llvm_str()
        used = [each for each in environments if text.count(each.env_name) > 1]
        code = serialize.dumps((sig, (*reduced, used)))
        path = folders[-1] / self._name(sig, data.codegen.magic_tuple())
        temporary = path.with_suffix(f".{os.urandom(4).hex()}")
        try:
            try:
                temporary.write_bytes(self._digest(sig, code) + code)
                temporary.replace(path)
            finally:
                temporary.unlink(missing_ok=True)
        except OSError as error:  # such as a full disk
            if self.ahead:
                raise OSError(
                    f"cannot write the kernel cache ({error}). "
                    "Set NUMBA_CACHE_DIR to a writable folder."
                ) from None

    def _folders(self) -> Iterator[Path]:
        """The folders to read, up to the first that can be written."""
        if not self._source.is_file():  # typed at a prompt
            return
        home = Path(os.path.abspath(self._source)).parent
        name = f"{home.name}_{hashlib.sha1(os.fsencode(home), usedforsecurity=False).hexdigest()}"
        chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        folders = [home / "__pycache__", Path(AppDirs("numba", False).user_cache_dir, name)]
        for folder in [Path(chosen, name), *folders] if chosen else folders:
            yield folder
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return

    def _name(self, sig: Any, processor: tuple[str, ...]) -> str:
        function = self._kernel.py_func
        checked = numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
        variant = sig, processor, sys.implementation.cache_tag, checked
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        tag = hashlib.sha256(_plain((variant, closure)).encode()).hexdigest()[:16]
        return f"{self._source.stem}.{function.__name__}-{tag}.nbc"

    def _digest(self, sig: Any, code: bytes) -> bytes:
        sources = _describe((numba.__version__, np.__version__, self._kernel, sig), (), {})
        return hashlib.sha256("\n".join(sources).encode() + code).digest()


def _describe(value: Any, names: tuple[str, ...], seen: dict[Any, Any]) -> Iterator[str]:
    """All that the compiler can see of a value. `names` are those that the code using it has."""
    if isinstance(value, tuple | list | numba.types.BaseTuple):
        yield f"{len(value)} {getattr(value, '_fields', None) or getattr(value, 'fields', '')}"
        for item in value:  # type: ignore[union-attr]
            yield from _describe(item, names, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, CodeType):
        yield f"{value.co_code!r} {value.co_exceptiontable!r} {value.co_names} {value.co_varnames}"
        yield from _describe(value.co_consts, names, seen)
    elif isinstance(value, frozenset):
        yield str(sorted(map(repr, value)))
    elif isinstance(value, EnumMeta):
        yield repr(value.__members__)
    elif isinstance(value, ModuleType) or callable(value):
        yield _plain(getattr(value, "__name__", value))
        key = id(value), names if isinstance(value, ModuleType) else ()
        if key not in seen:
            seen[key] = value
            yield from _describe(*_parts(value, names), seen)
    else:
        yield _plain(value)


def _parts(value: Any, names: tuple[str, ...]) -> tuple[Any, tuple[str, ...]]:
    """What a module, class, function or kernel is made of, and the names to look for in that."""
    if not isinstance(value, ModuleType | FunctionType | type):  # a kernel, intrinsic or ufunc
        options = sorted(getattr(value, "targetoptions", {}).items())
        return [options, getattr(value, "locals", None), getattr(value, "__wrapped__", None)], names
    home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
    if home.partition(".")[0] in _KNOWN_BY_VERSION:
        return home, names
    if not isinstance(value, FunctionType):
        return [
            getattr(value, name, None) for name in (*names, "_fields", "_field_defaults")
        ], names
    names = tuple(_names(value.__code__))
    overloads = [
        getattr(template, "_overload_func", None)
        for function, kind in builtin_registry.globals
        if function is value
        for template in kind.templates
    ]
    closure = [cell.cell_contents for cell in value.__closure__ or ()]
    used = [value.__globals__.get(name) for name in names]
    return [value.__code__, value.__defaults__, closure, used, overloads], names


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _plain(value: Any) -> str:
    """`repr`, without the addresses that differ from one process to the next."""
    return re.sub(r" at 0x\w+", "", repr(value))
