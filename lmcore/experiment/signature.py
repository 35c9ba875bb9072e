"""A record of the inputs of an experiment, which shows whether two results had the same."""

import hashlib
import json
import os
import platform
import uuid
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from lmcore.base.version import __version__
from lmcore.components.base import plain
from lmcore.experiment.config import Experiment
from lmcore.held_out.splits import Splits
from lmcore.storage.files import expand
from lmcore.text.corpus import Corpus


def signature_of(experiment: Experiment, splits: Splits, resamples: int) -> dict[str, Any]:
    """The versions, seed, options and hashes of a run, and a short `id` that covers them all."""
    settings, corpus = experiment.settings, experiment.corpus
    versions = {"lmcore": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("numpy", "scipy", "numba", "scikit-learn")}
    for component in experiment.components():
        versions |= experiment.registry.distribution(type(component))
    options = plain(settings) | {
        "baseline": settings.baseline or experiment.rows[0].model,
        "evaluators": plain(experiment.evaluators),
        "resamples": resamples,
        "corpus": plain(corpus) | {"min_count": splits.min_count},
        "models": {
            row.name: row.smoother.recipe() | ({"pick": True} if row.pick else {})
            for row in experiment.rows
        },
    }
    text_files = set(corpus.text_files())
    texts = {"train": splits.train, "valid": splits.valid, "test": splits.test}
    signature = {
        "versions": versions,
        "seed": settings.seed,
        "options": options,
        "corpus": {name: _digest(text) for name, text in texts.items() if text},
        "files": {
            str(path): file_hash(path) for path in experiment.paths() if path not in text_files
        },
    }
    signature = relative(signature, experiment.folder)
    return {"id": fingerprint(signature)[:12], **signature}


def _digest(text: Corpus) -> str:
    """SHA-256 of the words as they were read, and of where documents end."""
    text = text.original or text
    hashed = hashlib.sha256(text.vocabulary.text.data)
    hashed.update(np.ascontiguousarray(text.tokens, "<i4").data)
    hashed.update(np.ascontiguousarray(text.documents, "<i8").data)
    return hashed.hexdigest()


def relative(value: Any, folder: Path) -> Any:
    """The same plain data, with each path inside `folder` made relative to it."""
    if isinstance(value, dict):
        return {relative(key, folder): relative(inner, folder) for key, inner in value.items()}
    if isinstance(value, list):
        return [relative(inner, folder) for inner in value]
    if isinstance(value, str):
        return value.removeprefix(os.path.join(folder, ""))
    return value if isinstance(value, int | float | None) else str(value)


def fingerprint(value: Any) -> str:
    """The SHA-256 of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def file_hash(path: Path) -> str:
    """The SHA-256 of a file's content, or of the hashes of a folder's files. It follows links."""
    if path.is_dir():
        return fingerprint(
            [file_hash(file) for file in expand([path])] if any(path.iterdir()) else []
        )
    if not path.is_file():  # hashing a pipe would use it up, so it gets a value that never recurs
        return f"unread-{uuid.uuid4().hex}"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
