"""Progress bars on standard error, for work that lasts, where a person is watching."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lmcore.base.escaping import for_terminal, guarding_terminal

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY = 0.5  # seconds of work before a bar appears
_display: "Progress | None" = None


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draw the bars of the work done inside, if standard error is a terminal.

    Print results only after it ends: the bars redraw over whatever the terminal shows.
    """
    global _display
    if _display or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(file=getattr(sys.stderr, "unguarded", sys.stderr))  # bars need escape codes
    _display = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    try:
        with _display, guarding_terminal():  # the display puts in a standard error of its own
            yield
    finally:
        _display = None


def tell_terminal(message: str) -> None:
    """Print a line about a wait, if standard error is a terminal."""
    if _display or (sys.stderr and sys.stderr.isatty()):
        print(message, file=sys.stderr)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1)`, which any thread may call. With no total, the bar pulses."""
    display = _display
    if display is None:
        yield lambda amount=1: None
        return
    task = display.add_task(for_terminal(description), total=total, visible=False)
    timer = threading.Timer(_DELAY, lambda: display.update(task, visible=True))
    timer.daemon = True
    timer.start()
    try:
        yield lambda amount=1: display.advance(task, amount)
    finally:
        timer.cancel()
        timer.join()
        display.remove_task(task)
