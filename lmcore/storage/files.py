"""Finding users' files, and opening them for their bytes."""

import glob
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from lmcore.base.errors import InputError

PathLike = str | os.PathLike[str]
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
START_BYTES = 1 << 14
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
_SHARD_SUFFIXES = (".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv")
# What Spark and Hugging Face put beside the shards of a data set.
_BESIDE_SHARDS = re.compile(
    r"_success|_(common_)?metadata|_(started|committed)_\w+|_temporary|_spark_metadata"
    r"|(readme|licen[cs]e|citation)(\.(md|txt|rst|cff))?|.*\.(crc|py|ya?ml)"
    r"|(dataset_infos?|dataset_dict|state|metadata)\.json",
    re.IGNORECASE,
)
_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")  # of zstd. pzstd starts with one.

# A pipe can be opened only once. `first_bytes` leaves it open here, and `open_bytes` takes it over.
_open_pipes: dict[object, tuple[IO[bytes], ExitStack]] = {}


def compression(path: PathLike) -> str | None:
    """The compression that a name asks for: `gz` for `model.ARPA.GZ`."""
    ending = Path(path).suffix.lower()
    return ending[1:] if ending in COMPRESSED else None


def suffix(path: PathLike) -> str:
    """The suffix that names the format: `.arpa` for `model.ARPA.gz`."""
    name = Path(str(path).lower())
    return (name.with_suffix("") if compression(name) else name).suffix


def display(path: PathLike) -> str:
    """The name of a file in a message."""
    return "standard input" if str(path) == "-" else str(path)


def expand(patterns: Iterable[PathLike]) -> list[Path]:
    """The files that paths, folders and globs name, without hidden files. `-` is kept as is."""
    files: list[Path] = []
    for pattern in patterns:
        path = Path(pattern).expanduser()
        matches = [path] if str(path) == "-" or path.exists() else _matches(path)
        found = [file for match in matches for file in _data_in(match)]
        if not found:
            problem = "this folder holds no files" if matches else "no such file"
            raise InputError(f"{pattern}: {problem}")
        files += dict.fromkeys(found)
    return files


def is_hidden(name: str) -> bool:
    """Whether an entry of a folder is one that a file manager does not show."""
    return name.startswith(".") or name.lower() in _SYSTEM_FILES


def in_order(paths: Iterable[Path]) -> list[Path]:
    """Sorted alike on every system. Windows's own order of paths ignores case."""
    return sorted(paths, key=lambda path: path.parts)


def _matches(pattern: Path) -> list[Path]:
    """Expand a glob. Its leading folders are literal if they exist, as in `texts [2024]/*.txt`."""
    root = next((folder for folder in pattern.parents if folder.is_dir()), Path())
    names = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)
    return in_order(root / name for name in names if Path(name).name.lower() not in _SYSTEM_FILES)


def _data_in(path: Path) -> list[Path]:
    """The files below a folder. If it is a data set of shards and nothing else, only the shards."""
    files = list(_files_in(path))
    data = [f for f in files if not any(map(_BESIDE_SHARDS.fullmatch, f.relative_to(path).parts))]
    is_spark = (path / "_SUCCESS").exists()  # whose shards may be plain text
    return data if data and (is_spark or all(suffix(f) in _SHARD_SUFFIXES for f in data)) else files


def _files_in(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:  # a link may lead back up
        try:
            entries = in_order(entry for entry in path.iterdir() if not is_hidden(entry.name))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        for entry in entries:
            if entry.is_file() or entry.is_dir():
                yield from _files_in(entry, above | {real})


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file, or standard input for `-`, to read its bytes.

    gzip, bzip2, xz and zstd are recognised by their content and decompressed. A missing or damaged
    file is an InputError that names it.
    """
    with _naming_faults(path):
        file, closing = _open(path)
        with closing:
            yield file


def is_regular(path: PathLike) -> bool:
    """Whether it is a file that can be read twice, unlike a pipe."""
    return str(path) != "-" and os.path.isfile(path)


def first_bytes(path: PathLike, size: int = START_BYTES) -> bytes:
    """The first bytes that `open_bytes` would give, and will still give, even of a pipe."""
    with _naming_faults(path):
        file, closing = _open(path)
        if is_regular(path):
            with closing:
                return file.read(size)
        buffered = io.BufferedReader(file, size)  # type: ignore[type-var]
        _open_pipes[_identity(path)] = buffered, closing
        return buffered.peek()


def _identity(path: PathLike) -> object:
    """What tells one pipe from another. Its name does not: the shell reuses `/dev/fd/63`."""
    if str(path) == "-":
        return sys.stdin
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _open(path: PathLike) -> tuple[IO[bytes], ExitStack]:
    if _open_pipes and (pipe := _open_pipes.pop(_identity(path), None)):
        return pipe
    with ExitStack() as stack:
        named: Any = sys.stdin if str(path) == "-" else stack.enter_context(open(path, "rb"))
        # Given a name, xopen would trust its suffix over the content.
        nameless = stack.enter_context(open(named.fileno(), "rb", closefd=False))
        known: Any = "zst" if _SKIPPABLE_FRAME.match(nameless.peek(4)) else None
        return stack.enter_context(xopen(nameless, "rb", threads=0, format=known)), stack.pop_all()


@contextmanager
def _naming_faults(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except Exception as error:
        # Each decompressor has an error class of its own.
        damaged = isinstance(error, EOFError | zlib.error | lzma.LZMAError)
        if damaged or re.search("zstd|zlib", type(error).__module__ + type(error).__name__, re.I):
            raise InputError(f"{display(path)}: cut short or damaged ({error})") from None
        if isinstance(error, OSError):
            raise InputError(f"{display(path)}: {error.strerror or error}") from None
        raise
