"""Pausing Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For importing and compiling, which make many objects and keep most of them."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            if not gc.get_freeze_count():  # or else the program has frozen objects of its own
                gc.freeze()
                gc.unfreeze()  # all are now old, so the next quick collection passes them over
            gc.enable()
