"""The native file: a tree of `Stored` objects in the safetensors layout (docs/formats.md)."""

import json
import mmap
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from zlib_ng import zlib_ng

from lmcore.base.errors import InputError
from lmcore.base.threads import blocks, stream_map
from lmcore.base.version import __version__
from lmcore.storage.columns import DiskArray
from lmcore.storage.files import PathLike, compression
from lmcore.storage.kind import NATIVE, kind_of, wrong_kind
from lmcore.storage.snapshot import Snapshot
from lmcore.storage.stored import KINDS, Stored
from lmcore.storage.writing import open_output

FORMAT_VERSION = 3
_DTYPES = {"BOOL": np.dtype(bool)} | {
    f"{letter.upper()}{8 * size}": np.dtype(f"<{letter}{size}")
    for letter, sizes in (("i", (1, 2, 4, 8)), ("u", (1, 2, 4, 8)), ("f", (2, 4, 8)))
    for size in sizes
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_MAX_HEADER = 100_000_000  # as in safetensors
_BLOCK = 1 << 22


class _Flattener:
    """Turns objects into JSON, setting arrays aside. What is shared is written once."""

    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.objects: list[dict[str, Any]] = []
        self._seen: dict[int, tuple[Any, dict[str, int]]] = {}

    def flatten(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list | tuple):
            return [self.flatten(item) for item in value]
        if isinstance(value, dict):
            return {"dict": {key: self.flatten(item) for key, item in value.items()}}
        if getattr(value, "format", None) == "csr":
            return {"csr": self.flatten([value.data, value.indices, value.indptr, value.shape])}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._set_aside(value)
        return self._seen[id(value)][1]

    def _set_aside(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray | DiskArray) and value.dtype in _CODES:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if not (isinstance(value, Stored) and value.kind):
            raise InputError(
                getattr(value, "why_unsaved", None)
                or f"a {type(value).__name__} cannot be saved. Its author can make it a dataclass "
                'of arrays that is declared with kind="...".'
            )
        fields = {name: self.flatten(item) for name, item in value.stored_fields().items()}
        self.objects.append({"kind": value.kind, "fields": fields})
        return {"object": len(self.objects) - 1}


def stored_size(value: Any) -> int:
    """The bytes of the arrays that saving this would write."""
    flattener = _Flattener()
    flattener.flatten(value)
    return sum(array.nbytes for array in flattener.arrays)


def check_name(path: PathLike) -> None:
    """Refuse a name such as `model.lm.gz`."""
    if compression(path):
        raise InputError(f"{path}: this file is mapped on load, so it cannot be compressed")


def write(path: PathLike, root: Any, content: str = "language model") -> None:
    """Save `root`, which is anything that a field of a `Stored` may hold."""
    check_name(path)
    with open_output(path) as file:
        file.writelines(_encoded(root, content))


def mapped_copy(root: Any, folder: PathLike) -> Any:
    """A copy whose arrays are mapped from a temporary file in this folder.

    The system deletes the file once the copy is dropped or the process ends. We could not do so
    ourselves on Windows, which refuses to delete a mapped file.
    """
    with tempfile.TemporaryFile(prefix="lmcore-", dir=folder) as file:
        file.writelines(_encoded(root, "copy"))
        file.flush()
        data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    return _decoded(data, folder, "copy", verify=False, load_plugins=tuple)


def _encoded(root: Any, content: str) -> Iterator[Any]:
    """The bytes of the file, a piece at a time."""
    flattener = _Flattener()
    tree = {"root": flattener.flatten(root), "objects": flattener.objects}
    # Widest items first: every array is then aligned, with no padding between them.
    arrays = sorted(enumerate(flattener.arrays), key=lambda item: -item[1].dtype.itemsize)
    header: dict[str, Any] = {}
    offset = 0
    for index, array in arrays:
        span = [offset, offset + array.nbytes]
        header[str(index)] = {
            "dtype": _CODES[array.dtype],
            "shape": list(array.shape),
            "data_offsets": span,
        }
        offset = span[1]
    metadata = {
        "format": "lmcore",
        "format_version": str(FORMAT_VERSION),
        "content": content,
        "written_by": __version__,
        "tree": json.dumps(tree),
        "array_checksums": json.dumps(_checksums(flattener.arrays, 2)),
    }
    metadata["checksum"] = _header_checksum(header, metadata)
    encoded = json.dumps({"__metadata__": metadata, **header}).encode()
    encoded += b" " * (-len(encoded) % 8)
    yield len(encoded).to_bytes(8, "little") + encoded
    for _, array in arrays:
        yield from _pieces(array)


def _pieces(array: Any) -> Any:
    flat = array.reshape(-1) if isinstance(array, np.ndarray) else array
    return (np.ascontiguousarray(flat[span]).data for span in blocks(len(flat), _BLOCK))


def _checksums(arrays: list[Any], threads: int | None = None) -> list[int]:
    """The CRC-32 of each array, put together from those of its pieces, which threads share."""

    def of_piece(job: tuple[int, Any]) -> tuple[int, int, int]:
        return job[0], zlib_ng.crc32(job[1]), job[1].nbytes

    checksums = [0] * len(arrays)
    jobs = ((index, piece) for index, array in enumerate(arrays) for piece in _pieces(array))
    for index, checksum, size in stream_map(of_piece, jobs, threads):
        checksums[index] = zlib_ng.crc32_combine(checksums[index], checksum, size)
    return checksums


def _header_checksum(header: dict[str, Any], metadata: dict[str, str]) -> str:
    return str(zlib_ng.crc32(json.dumps([header, metadata], sort_keys=True).encode()))


def read(
    source: PathLike | Snapshot,
    content: str = "language model",
    *,
    verify: bool = True,
    load_plugins: Callable[[], object] = tuple,
) -> Any:
    """Rebuild the objects of a file. `verify` compares the checksum of every array.

    A path is read into memory. `load_plugins` is called only if the file holds a kind that no
    imported class has.
    """
    file = source if isinstance(source, Snapshot) else opened(source)
    return _decoded(file.data, file.name, content, verify, load_plugins)


def _decoded(
    whole: np.ndarray,
    path: PathLike,
    content: str,
    verify: bool,
    load_plugins: Callable[[], object],
) -> Any:
    header, data = _split(whole, path)
    metadata = header.pop("__metadata__")
    try:
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {metadata['format_version']}, and this lmcore reads "
                f"up to {FORMAT_VERSION}. Upgrade to {metadata['written_by']} or later."
            )
        if metadata.pop("checksum") != _header_checksum(header, metadata):
            raise ValueError("its header has changed")
        if metadata["content"] != content:
            raise InputError(f"{path} holds a {metadata['content']}, not a {content}")
        size = max((entry["data_offsets"][1] for entry in header.values()), default=0)
        if size != len(data):
            raise ValueError(f"it should have {size:,} bytes of arrays and has {len(data):,}")
        arrays = [_array(data, header[str(index)]) for index in range(len(header))]
        if verify and _checksums(arrays) != json.loads(metadata["array_checksums"]):
            raise ValueError("an array has changed since it was written")
        tree = json.loads(metadata["tree"])
        objects: list[Stored] = []
        for entry in tree["objects"]:
            fields = _rebuild({"dict": entry["fields"]}, arrays, objects)
            kind = _class_of(entry["kind"], path, load_plugins)
            objects.append(kind(**kind.upgraded(fields, int(metadata["format_version"]))))
        return _rebuild(tree["root"], arrays, objects)
    except InputError:
        raise
    except Exception as error:
        raise damaged(path, error) from None


def damaged(path: PathLike, reason: object) -> InputError:
    return InputError(f"{path} is cut short or damaged: {reason}. Copy or train it again.")


def opened(path: PathLike) -> Snapshot:
    """The bytes of a native file, for `read`."""
    if (kind := kind_of(path)) not in NATIVE:
        raise wrong_kind(path, kind, "an lmcore file")
    return Snapshot(path, kind, copy=True)


def _split(whole: np.ndarray, path: PathLike) -> tuple[dict[str, Any], np.ndarray]:
    """The header, and the bytes of the arrays."""
    length = int.from_bytes(whole[:8].tobytes(), "little")
    try:
        if length > min(_MAX_HEADER, len(whole) - 8):
            raise ValueError("its header is incomplete")
        header = json.loads(whole[8 : 8 + length].tobytes())
        if header["__metadata__"]["format"] != "lmcore":
            raise ValueError("its header names another format")
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise damaged(path, error) from None
    return header, whole[8 + length :]


def _array(data: np.ndarray, entry: dict[str, Any]) -> np.ndarray:
    start, stop = entry["data_offsets"]
    array = data[start:stop].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
    if not array.flags.aligned or sys.byteorder != "little":
        raise ValueError("an array is not laid out for this machine")
    return array


def _class_of(kind: str, path: PathLike, load_plugins: Callable[[], object]) -> type[Stored]:
    """Only classes that are already installed are built: a file names no code to import."""
    if kind not in KINDS:
        load_plugins()
    if kind not in KINDS:
        raise InputError(
            f"{path} holds a '{kind}'. Install or import the plugin that defines it, or give its "
            "file with --plugin."
        )
    return KINDS[kind]


def _rebuild(value: Any, arrays: list[np.ndarray], objects: list[Stored]) -> Any:
    if isinstance(value, list):
        return [_rebuild(item, arrays, objects) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, inner),) = value.items()
    if tag == "dict":
        return {key: _rebuild(item, arrays, objects) for key, item in inner.items()}
    if tag == "csr":
        from scipy.sparse import csr_array

        *vectors, shape = _rebuild(inner, arrays, objects)
        matrix = csr_array(tuple(vectors), shape=tuple(shape))
        matrix.check_format(full_check=True)  # scipy's own loops trust their indices
        return matrix
    return {"array": arrays, "object": objects}[tag][inner]  # type: ignore[index]
