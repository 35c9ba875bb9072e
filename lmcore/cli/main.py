"""The `lmcore` command: its list of commands, and how it ends."""

import errno
import gc
import logging
import os
import re
import signal
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from lmcore.base.errors import InputError, LmcoreError
from lmcore.base.escaping import guarding_terminal
from lmcore.base.version import __version__
from lmcore.cli.commands import app
from lmcore.cli.streams import set_up_streams

_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # how Python holds such bytes of an argument

# Each module adds its commands to `app`.
_MODULES = """compare train score filter rescore restore explain exchange adapt prepare
    burstiness categorize plugins compile thesaurus"""
for module in _MODULES.split():
    import_module(f"lmcore.cli.{module}")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"lmcore {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


class _Notices(logging.Handler):
    """Writes to whatever `sys.stderr` is now: progress bars replace it while they show."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


@guarding_terminal()
def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    logger, notices = logging.getLogger("lmcore"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(notices)
    try:
        try:
            _check_arguments(arguments)
            app(arguments, prog_name="lmcore")
        finally:
            sys.stdout.flush()
    except SystemExit as stop:
        return int(stop.code or 0)
    except BrokenPipeError:  # as after `| head`
        return 1
    except UnicodeEncodeError as error:
        if not any(map(_NOT_UTF8.search, arguments)):
            raise
        return _fail(f"an argument is not UTF-8, and cannot be used here ({error})", 2)
    except MemoryError:
        return _fail("out of memory. Try a lower order, or `train --memory`.", 1)
    except IndexError as error:
        if str(error) != "index is out of bounds":  # numba's message for a failed bounds check
            raise
        return _fail(_kernel_fault(error, arguments), 1)
    except InputError as error:
        return _fail(error, 2)
    except (LmcoreError, OSError) as error:
        closed = isinstance(error, OSError) and error.errno == errno.EBADF
        return _fail("standard output is closed" if closed else error, 1)
    finally:
        logger.removeHandler(notices)
    return 0


def _check_arguments(arguments: list[str]) -> None:
    for argument in arguments:
        # A file's name may be any bytes. A word may not: no model could know it.
        is_path = os.path.lexists(argument) or re.search(r"/|^\S+\.\w+$", argument)
        if _NOT_UTF8.search(argument) and not is_path:
            shown = os.fsencode(argument).decode(errors="backslashreplace")
            raise InputError(f"the argument '{shown}' is not UTF-8. Set the terminal to UTF-8.")


def _kernel_fault(error: IndexError, arguments: list[str]) -> str:
    """A compiled kernel leaves no frame, so the last one is where it was called."""
    call = traceback.extract_tb(error.__traceback__)[-1]
    message = f"{call.filename}, line {call.lineno}: a kernel's index is out of bounds: {call.line}"
    # Only a model with unread checksums, or a KenLM binary, which has none, can be damaged here.
    if "--no-verify" in arguments or Path(call.filename).parent.match("lmcore/formats/kenlm"):
        message += "\nIs the model damaged? Run `lmcore check`."
    return message


def _fail(message: object, status: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status


def _terminate(number: int, frame: Any) -> None:
    raise SystemExit(128 + number)  # unwinds, so that temporary files are removed


def _reuse_freed_memory() -> None:
    """Have glibc keep what one block of text frees for the next, which spares its page faults."""
    if sys.platform == "linux":
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(-1, 1 << 28)  # M_TRIM_THRESHOLD
            mallopt(-2, 1 << 26)  # M_TOP_PAD
            mallopt(-3, 1 << 25)  # M_MMAP_THRESHOLD


def main() -> None:
    """The `lmcore` program: `run`, with signals, streams and the garbage collector set up."""
    signal.signal(signal.SIGTERM, _terminate)
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, _terminate)
    set_up_streams()
    gc.set_threshold(100_000)  # collect rarely: imports make many objects and little garbage
    if sys.argv[1:2] == ["perplexity"]:  # others must give memory back, to stay within a bound
        _reuse_freed_memory()
    status = run(sys.argv[1:])
    # `run` has flushed standard output, or said why it could not. Python would try again at exit.
    if status:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # skip the collection at exit too
    sys.exit(status)
