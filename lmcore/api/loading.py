"""Opening a saved model."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from lmcore.api.language_model import LanguageModel
from lmcore.api.model_files import FORMATS, format_to_read
from lmcore.base.errors import InputError
from lmcore.components.registry import with_files
from lmcore.formats.kenlm.reader import map_kenlm
from lmcore.storage import container
from lmcore.storage.files import PathLike
from lmcore.storage.kind import Kind
from lmcore.storage.snapshot import Snapshot
from lmcore.text.preprocess import Preprocessor
from lmcore.text.settings import TextSettings, with_keywords


@with_keywords(TextSettings, inherited=True)
def load(
    path: PathLike,
    *,
    verify: bool = True,
    copy: bool = True,
    encoding: str = "utf-8",
    plugins: PathLike | Iterable[PathLike] = (),
    unwrap: bool = False,
    **settings: Any,
) -> LanguageModel:
    """Open a saved model: `load("model.lm")`, or `load("model.arpa.gz", lowercase=True)`.

    The keywords from `tokenizer` on replace the text settings that the file holds. They change the
    text that is scored, and not the model's words.

    Args:
        path: A native file or a KenLM binary, which is mapped into memory, or an ARPA file.
        verify: Compare the checksums of a native file. Without this, damage gives wrong scores.
        copy: Map a private copy of the file. Without this, the file itself is mapped: all programs
            share its memory, but writing over it, as `cp` does, corrupts them.
        encoding: The encoding of an ARPA file, or of the words in a KenLM binary.
        plugins: Local plugin files that define the model's classes.
        unwrap: The default of `evaluate`'s `unwrap`. It describes files, so it is never saved.
    """
    files = _imported(plugins)
    kind = format_to_read(path)
    if FORMATS[kind].mapped:
        file = map_kenlm(path, copy) if kind is Kind.KENLM else container.opened(path, copy)
        loaded = _opened(kind, file, encoding, verify, files)
    else:
        loaded = LanguageModel(*FORMATS[kind].read(path, encoding, verify))
    loaded._unwrap = unwrap
    if settings := {name: value for name, value in settings.items() if value is not None}:
        loaded.preprocessor = loaded.preprocessor.updated(settings)
    return loaded


def _imported(plugins: PathLike | Iterable[PathLike]) -> list[Path]:
    """Import local plugin files, and give their full paths."""
    files = list(map(Path, [plugins] if isinstance(plugins, str | os.PathLike) else plugins))
    failures = with_files(files).failures if files else {}
    for file in files:
        if str(file) in failures:
            raise InputError(f"the plugin {file} failed to load: {failures[str(file)]}")
    return [file.resolve() for file in files]


def _opened(
    kind: Kind,
    file: Snapshot,
    encoding: str,
    verify: bool,
    plugins: list[Path],
    preprocessor: Preprocessor | None = None,
) -> LanguageModel:
    _imported(plugins)
    loaded = LanguageModel(*FORMATS[kind].read(file, encoding, verify))
    loaded._file, loaded._reopen = file, partial(_opened, kind, file, encoding, verify, plugins)
    loaded.preprocessor = preprocessor or loaded.preprocessor
    return loaded
