"""The memory, disk and cluster that training may use, and whether a smoother fits in them."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lmcore.base import defaults
from lmcore.base.errors import InputError, LmcoreError
from lmcore.components.smoother import Smoother
from lmcore.options import Options
from lmcore.storage.cluster import connect
from lmcore.storage.memory import SMALLEST_BOUND, default_bound, parse_size, size_text
from lmcore.storage.workspace import Workspace
from lmcore.text.corpus import Corpus

logger = logging.getLogger(__name__)

BASELINE = 300 << 20
"""Bytes for Python, numba, a vocabulary and buffers."""


class Resources(Options):
    memory: int | str | None = None
    """Stay near this many bytes, or a size such as "2G", by working on disk."""
    temp: Path | str | None = None
    """The folder for temporary files."""
    scheduler: str | None = None
    """Count on the Dask cluster at this address; "local" starts one."""

    @contextmanager
    def workspace(self, smoother: Smoother) -> Iterator[Workspace]:
        """Where the smoother's arrays go. With no `memory`, the bound is what can be spared."""
        if self.scheduler and smoother.memory_needed_on_disk(0) is None:
            raise InputError(
                f"'{smoother.name}' trains in one process's memory: leave out --scheduler"
            )
        if self.memory is None:
            bound = max(default_bound(), SMALLEST_BOUND)
        elif (bound := parse_size(self.memory)) < SMALLEST_BOUND:
            raise InputError(f"--memory must be at least {size_text(SMALLEST_BOUND)}")
        with Workspace(bound, self.temp) as workspace, ExitStack() as stack:
            if self.scheduler:
                cluster = workspace.cluster = stack.enter_context(connect(self.scheduler, bound))
                workspace.spill()
                cluster.require([workspace.folder], hint="Put --temp on storage that they share.")
            yield workspace


def fit_in_memory(smoother: Smoother, text: Corpus, workspace: Workspace) -> None:
    """Refuse a text that is too long for the smoother, and load one that it cannot read on disk."""
    tokens, name, bound = len(text.tokens), smoother.name, size_text(workspace.memory or 0)
    if (on_disk := smoother.memory_needed_on_disk(tokens)) is None:
        needed = size_text(BASELINE + smoother.memory_needed(tokens))
        message = f"'{name}' cannot work on disk, and needs about {needed} of memory for this text"
        if workspace.on_disk:
            raise LmcoreError(
                f"{message}, but the bound is {bound}. Raise --memory, use less text, or choose a "
                f"back-off smoother such as {defaults.SMOOTHER}, which can work on disk."
            )
        logger.info(f"{message}.")
    elif workspace.on_disk:
        if on_disk and BASELINE + on_disk > (workspace.memory or 0):
            raise LmcoreError(
                f"even on disk, '{name}' needs about {size_text(BASELINE + on_disk)} of memory for "
                f"this text, and the bound is {bound}. Raise --memory."
            )
        if on_disk:
            text.tokens = text.tokens[:]
        if not workspace.cluster:
            logger.info(f"To stay within {bound}, this works on disk in {workspace.temp}.")
