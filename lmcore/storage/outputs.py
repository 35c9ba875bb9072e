"""Whether an output may be written: its name, its place, and the file that it would replace.

In `--output *.txt`, with the name forgotten, the shell makes a text the output. So an output
replaces only an earlier one of the same command, and a model also replaces a model.

Our own outputs are known by a mark in the last digits of their modification time. It needs no
record elsewhere, and any change to the file erases it. A file system that keeps fewer digits
erases it too, and the user then gives --force.
"""

import io
import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path

from lmcore.base.errors import InputError
from lmcore.storage.files import PathLike, compression, expand, suffix
from lmcore.storage.kind import Kind, kind_of


class Output(Enum):
    """A kind of output: its name in messages, and its suffixes out of those that name a format."""

    MODEL = "a model", ".lm .arpa .safetensors .bin .binary .klm"
    CLASSIFIER = "a classifier", ".lm .safetensors .bin"
    COUNTS = "n-gram counts", ".counts .tsv .txt"
    THESAURUS = "a thesaurus", ".tsv .txt"
    SCORES = "tab-separated scores", ".tsv .txt"
    JSON_SCORES = "scores in JSON Lines", ".json .jsonl .ndjson .txt"
    WORD_SCORES = "a table of words with their scores", ".tsv .csv .txt"
    RECORDS = "JSON Lines", ".jsonl .ndjson .json .txt"
    TRANSCRIPTS = "transcripts in JSON Lines", ".jsonl .ndjson .json .txt"
    PARQUET = "a Parquet file", ".parquet"
    TABLE = "a table", ".csv .tsv .txt"
    CSV = "a table of results in CSV", ".csv .txt"
    HTML = "an HTML report", ".html .htm"
    LATEX = "tables in LaTeX", ".tex .txt"
    TEXT = "plain text", ".txt"
    SPLIT = "a split of a text", ".txt"

    def __init__(self, description: str, suffixes: str) -> None:
        self.description, self.suffixes = description, suffixes.split()


_FOREIGN = """.parquet .arrow .feather .orc .avro .xlsx .xls .ods .docx .odt .pdf .png .svg .jpg
    .yaml .yml .toml .py .pkl .pickle .joblib .npy .npz .h5 .hdf5 .pt .onnx .gguf .fst .dmp .blm .db
    .sqlite .zip .7z .rar .tar .tgz .lz4 .lzma .zstd .gzip .br .z .xml .gz .bz2 .xz .zst"""
_NAMED = set(_FOREIGN.split()).union(*(output.suffixes for output in Output))

_STEP, _WINDOW = 100, 10_000_000  # nanoseconds. Windows keeps times in steps of 100.
_SHARING_VIOLATION = 32  # Windows's error number
_MODELS = {
    Output.MODEL: (Kind.MODEL, Kind.ARPA, Kind.KENLM, Kind.SPHINX, Kind.IRSTLM),
    Output.CLASSIFIER: (Kind.CLASSIFIER,),
}
# In `mix --save *.lm` it is a model that slips into the output's place.
_READ_MODELS = ("mix", "prune", "distill", "adapt")
# These are marked by their kind and not by the command: charts (None) and reports, which Python and
# `demo` write too, and the splits, which `prepare --output` must not take for its own.
_OWN_WRITER = (None, Output.CSV, Output.HTML, Output.LATEX, Output.SPLIT)

_command, _forced = "", False
_writers: dict[Path, str] = {}  # of the outputs that were claimed and are not yet written


@contextmanager
def running(command: str, force: bool) -> Iterator[None]:
    """Inside this block, on every thread, outputs are those of this command."""
    global _command, _forced
    _command, _forced = command, force
    try:
        yield
    finally:
        _command, _forced = "", False


def check_output(
    output: PathLike,
    inputs: Iterable[PathLike | None] = (),
    kind: Output | None = None,
    force: bool = False,
) -> None:
    """Refuse, before the work starts, an output that cannot be written or would lose a file.

    With its `kind`, which a chart lacks, also refuse another format's name.
    """
    check_place(output, filter(None, inputs))
    if str(output) != "-":
        _claim(output, kind, force)
    if kind:
        _check_suffix(output, kind)


def check_place(output: PathLike, inputs: Iterable[PathLike] = ()) -> None:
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
    if str(output) != "-" and _is_held_open(output):
        raise InputError(
            f"{output} is open in this or another program, and Windows cannot replace an open "
            "file. Close it, or choose another name. A model that is loaded with --no-copy "
            "(copy=False) keeps its file open."
        )


def _is_held_open(path: PathLike) -> bool:
    """Whether Windows would refuse to replace the file. It then refuses to rename it, too."""
    if sys.platform == "win32":
        try:
            os.rename(path, path)
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
    return False


def _check_suffix(path: PathLike, output: Output) -> None:
    """Refuse a name that promises another format, such as `scores.arpa` or `model.csv`."""
    own, what = output.suffixes, output.description
    if (ending := suffix(path)) in _NAMED and ending not in own:
        raise InputError(
            f"{path}: this would be {what}, not a {ending} file. End the name in {own[0]}."
        )
    if output is Output.PARQUET and compression(path):
        raise InputError(f"{path}: Parquet is compressed inside. End the name in .parquet.")


def _claim(path: PathLike, output: Output | None, force: bool) -> None:
    """Refuse to replace a file that is not this writer's, and note the writer for `mark`."""
    target = Path(path).resolve()
    writer = _writers[target] = str(output) if output in _OWN_WRITER else _command
    if force or _forced or not target.is_file() or not (status := target.stat()).st_size:
        return
    if status.st_mtime_ns % _WINDOW == _digits(writer, target, status.st_size):
        return
    if output in _MODELS and _command not in _READ_MODELS and kind_of(path) in _MODELS[output]:
        return
    raise InputError(
        f"{path} exists and is not an earlier output of this command, so lmcore will not replace "
        "it. Was the output's name left out? If not, give --force (force=True in Python)."
    )


def mark(written: Path, target: Path) -> None:
    """Mark a finished file that is about to become `target`. Its time goes back by under 10 ms."""
    if (writer := _writers.pop(target, None)) is not None:
        status = written.stat()
        back = (status.st_mtime_ns - _digits(writer, target, status.st_size)) % _WINDOW
        with suppress(OSError):  # some network file systems refuse
            os.utime(written, ns=(status.st_atime_ns, status.st_mtime_ns - back))


def _digits(writer: str, target: Path, size: int) -> int:
    """Never 0, which a time in whole seconds has. A renamed output is the user's own."""
    digest = zlib.crc32(os.fsencode(f"{writer}/{target.name}/{size}"))
    return _STEP * (1 + digest % (_WINDOW // _STEP - 1))
