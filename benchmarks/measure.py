"""Time and peak memory of whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

LMCORE = (sys.executable, "-m", "lmcore")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak: int  # resident bytes
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak / 1e9:.2f} GB"


def run(*command: object, stdin: Path | None = None) -> Run:
    """Run a command to its end. A failure stops the benchmark with what it printed."""
    with (
        open(stdin or os.devnull, "rb") as source,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
    ):
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(part) for part in command], stdin=source, stdout=output, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{errors.read()}")
        return Run(seconds, usage.ru_maxrss * 1024, output.read())
