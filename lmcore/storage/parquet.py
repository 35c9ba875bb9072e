"""Reading and writing Parquet files, a few rows at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from lmcore.base.batches import batched
from lmcore.base.errors import InputError, import_extra
from lmcore.storage.files import PathLike

_MOST_ROWS = 4096  # of a batch. Repeated values make a file's own sizes look small.
_GROUP_BYTES = 1 << 24  # of the row groups that are written


@contextmanager
def _opened(path: PathLike, int96_unit: str) -> Iterator[Any]:
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    try:
        # With these options it reads pages as they are needed, and not whole row groups.
        with (
            arrow.OSFile(str(path)) as source,
            parquet.ParquetFile(
                source,
                buffer_size=1 << 20,
                pre_buffer=False,
                coerce_int96_timestamp_unit=int96_unit,
            ) as file,
        ):
            yield file
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from None


def parquet_batches(path: PathLike, size: int, int96_unit: str) -> Iterator[Any]:
    """The rows, as record batches of about `size` bytes."""
    with _opened(path, int96_unit) as file:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            rows = min(size * group.num_rows // max(group.total_byte_size, 1) + 1, _MOST_ROWS)
            yield from file.iter_batches(rows, [number], use_threads=False)


def exact_int96_unit(paths: Iterable[PathLike]) -> str:
    """The unit, "us" or "ns", in which every INT96 timestamp of the files keeps its value.

    INT96 holds any year to the nanosecond. Arrow's 64 bits hold only one or the other.
    """
    is_fine = is_far = False
    for path in paths:
        for micro, nano in zip(_int96(path, "us"), _int96(path, "ns"), strict=True):
            is_fine |= bool(np.any(micro * 1000 != nano))  # both overflow alike
            is_far |= bool(np.any(np.abs(micro) > np.iinfo(np.int64).max // 1000))
        if is_fine and is_far:
            raise InputError(
                f"{path}: the INT96 timestamps have both nanoseconds and years outside 1678-2261, "
                "and cannot be written unchanged. Round them to microseconds first."
            )
    return "ns" if is_fine else "us"


def _int96(path: PathLike, unit: str) -> Iterator[np.ndarray]:
    """The file's INT96 timestamps as numbers, however deeply they are nested."""
    with _opened(path, unit) as file:
        for path_in_schema in [leaf.path for leaf in file.schema if leaf.physical_type == "INT96"]:
            for batch in file.iter_batches(_MOST_ROWS, columns=[path_in_schema]):
                values = batch.column(0)
                while values.type.num_fields:  # a list, or a struct of the one field that was read
                    values = values.flatten()[0] if hasattr(values, "field") else values.flatten()
                yield values.drop_null().cast("int64").to_numpy()


def kept_rows(batch: Any, keep: np.ndarray) -> Any:
    """The rows for which `keep` is true. Arrow can slice every type, but not filter every type."""
    import pyarrow

    edges = np.flatnonzero(np.diff(keep, prepend=False, append=False)).reshape(-1, 2).tolist()
    columns = [
        pyarrow.concat_arrays([column[start:end] for start, end in edges or [[0, 0]]])
        for column in batch.columns
    ]
    return pyarrow.RecordBatch.from_arrays(columns, schema=batch.schema)


def shared_schema(paths: Iterable[PathLike], int96_unit: str) -> Any:
    """The columns of some files, which must all have the same."""
    schema = None
    for path in paths:
        with _opened(path, int96_unit) as file:
            schema = file.schema_arrow if schema is None else schema
            if not schema.equals(file.schema_arrow):
                raise InputError(f"{path} has other columns than the first file. Give it alone.")
    return schema


def write_parquet(file: IO[bytes], schema: Any, batches: Iterable[Any]) -> None:
    """Write record batches, gathered into row groups."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for group in batched(filter(len, batches), lambda batch: batch.nbytes, _GROUP_BYTES):
            writer.write_table(pyarrow.Table.from_batches(group, schema))
