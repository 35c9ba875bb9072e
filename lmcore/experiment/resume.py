"""Finished rows, kept on disk until their run ends, so that an interrupted run can resume."""

import logging
import os
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from platformdirs import user_cache_dir

from lmcore.base.errors import LmcoreError
from lmcore.components.base import Component
from lmcore.components.registry import is_built_in
from lmcore.experiment.config import Experiment
from lmcore.experiment.measure import Run, RunResult
from lmcore.experiment.signature import file_hash, fingerprint
from lmcore.storage import container

logger = logging.getLogger(__name__)

_CONTENT = "finished row"
_KEPT_SECONDS = 30 * 24 * 3600


class SavedRuns:
    """Each row is saved under a hash of all its inputs: the text, options, files and code.

    A row whose inputs are not all known is never saved, so it is run again.
    """

    def __init__(self, experiment: Experiment, signature: dict[str, Any]) -> None:
        cache = os.environ.get("XDG_CACHE_HOME") or user_cache_dir()
        self.folder = Path(cache, "lmcore", "unfinished")
        self.writable = True
        options = signature["options"]
        self._recipes = {
            number: [row.smoother.recipe(), row.pick, row.only_control]
            for number, row in enumerate(experiment.fitted)
            if all(map(_inputs_are_known, [*experiment.evaluators, *row.components()]))
        }
        self._run = fingerprint(
            [
                [signature[each] for each in ("versions", "seed", "corpus", "files")],
                [options[each] for each in ("corpus", "evaluators", "learning_curve", "seeds")],
                max(row.smoother.highest_order() for row in experiment.rows),
                _installed_code(experiment),
            ]
        )[:24]

    def _path(self, run: Run) -> Path:
        inputs = [self._recipes[run.number], run.words, run.seed]
        return self.folder / f"{self._run}-{fingerprint(inputs)[:24]}"

    def find(self, run: Run) -> RunResult | None:
        """The row, if an interrupted run saved it. One whose model is wanted must be run again."""
        if run.number in self._recipes and not run.save:
            with suppress(LmcoreError):
                return container.read(self._path(run), _CONTENT, verify=True)
        return None

    def add(self, run: Run, measured: RunResult) -> None:
        """Save a row, unless it failed or its inputs are not all known."""
        if measured.error is not None or run.number not in self._recipes or not self.writable:
            return
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            kept = replace(measured, saved_as=None, save_error=None)
            container.write(self._path(run), kept, _CONTENT)
        except (OSError, LmcoreError) as error:
            self.writable = False
            logger.warning(f"If this run is interrupted, it will have to start again: {error}")

    def count(self) -> int:
        """How many rows of this run are on disk."""
        return len(list(self.folder.glob(f"{self._run}-*"))) if self.writable else 0

    def clear(self) -> None:
        """Remove this run's rows, and any that are over 30 days old."""
        for path in self.folder.glob("*") if self.writable else ():
            with suppress(OSError):
                stale = path.stat().st_mtime < time.time() - _KEPT_SECONDS
                if stale or path.name.startswith(self._run):
                    path.unlink()


def _inputs_are_known(component: Component) -> bool:
    """A third party's code can read anything. A built-in component says if it does."""
    return is_built_in(type(component)) and not component.has_unlisted_inputs()


def _installed_code(experiment: Experiment) -> list[str]:
    """The version of each installed package, and hashes of lmcore's source, which may be edited."""
    built_in = (type(each) for each in experiment.components() if is_built_in(type(each)))
    packages = {"lmcore", *(kind.__module__.partition(".")[0] for kind in built_in)}
    folders = [Path(folder) for name in packages for folder in sys.modules[name].__path__]
    hashes = [file_hash(file) for folder in folders for file in folder.rglob("*.py")]
    versions = [str(found) for folder in sys.path for found in Path(folder).glob("*.dist-info")]
    return sorted(hashes + versions)
