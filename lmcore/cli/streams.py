"""Making the standard streams behave alike on every system."""

import errno
import io
import os
import stat
import sys
from typing import Any


class _WindowsPipe(io.FileIO):
    """Windows reports a write to a closed pipe as EINVAL, where other systems give EPIPE."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise


def set_up_streams() -> None:
    """Write UTF-8 whatever the locale, and give standard output the bytes that a file would get."""
    _fill_closed_streams()
    if os.name == "nt" and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
        pipe = _WindowsPipe(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(pipe))
    streams: list[Any] = [sys.stdout, sys.stderr]
    for stream in streams:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def _fill_closed_streams() -> None:
    """Keep a file that we open from taking the place of a stream closed with `>&-`.

    Standard input and output get one that is open the wrong way, so that using it is an error.
    """
    streams = (
        ("stdin", os.O_WRONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    )
    for name, flags, mode in streams:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))
