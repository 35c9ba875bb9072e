"""Which files an output may replace without --force (docs/limits.md).

In `--output *.txt`, with the name forgotten, the shell makes a text the output. So an output
replaces only an earlier one of the same command, and a model also replaces a model.

Our own outputs are known by a mark in the last digits of their modification time. It needs no
record elsewhere, and any change to the file erases it. A file system that keeps fewer digits
erases it too, and the user then gives --force.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lmcore.base.errors import InputError
from lmcore.storage.files import PathLike
from lmcore.storage.kind import Kind, kind_of
from lmcore.storage.outputs import Output

_STEP, _WINDOW = 100, 10_000_000  # nanoseconds. Windows keeps times in steps of 100.
_MODELS = {
    Output.MODEL: (Kind.MODEL, Kind.ARPA, Kind.KENLM, Kind.SPHINX, Kind.IRSTLM),
    Output.CLASSIFIER: (Kind.CLASSIFIER,),
}
# In `mix --save *.lm` it is a model that slips into the output's place.
_READ_MODELS = ("mix", "prune", "distill")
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


def claim(path: PathLike, output: Output | None, force: bool) -> None:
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
