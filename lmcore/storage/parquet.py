"""Reading and writing Parquet files, a few rows at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from lmcore.base.batches import batched
from lmcore.base.errors import InputError, import_extra
from lmcore.storage.files import PathLike

_MOST_ROWS = 4096  # of a batch. Repeated values make a file's own sizes look small.
_GROUP_BYTES = 1 << 24  # of the row groups that are written


@contextmanager
def _opened(path: PathLike) -> Iterator[Any]:
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    try:
        # With these options it reads pages as they are needed, and not whole row groups.
        with (
            arrow.OSFile(str(path)) as source,
            parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False) as file,
        ):
            yield file
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from None


def parquet_batches(path: PathLike, size: int) -> Iterator[Any]:
    """The rows, as record batches of about `size` bytes."""
    with _opened(path) as file:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            rows = min(size * group.num_rows // max(group.total_byte_size, 1) + 1, _MOST_ROWS)
            yield from file.iter_batches(rows, [number], use_threads=False)


def shared_schema(paths: Iterable[PathLike]) -> Any:
    """The columns of some files, which must all have the same."""
    schema = None
    for path in paths:
        with _opened(path) as file:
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
