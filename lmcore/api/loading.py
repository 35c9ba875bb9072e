"""Opening a saved model."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from lmcore.api.language_model import LanguageModel, Origin
from lmcore.api.model_files import format_of
from lmcore.base.errors import InputError
from lmcore.storage.files import PathLike
from lmcore.storage.kind import kind_of
from lmcore.storage.snapshot import Snapshot, mapped_files, replaced
from lmcore.text.keywords import with_keywords
from lmcore.text.setting_fields import TextFields


@with_keywords(TextFields, inherited=True)
def load(
    path: PathLike,
    *,
    verify: bool = True,
    copy: bool = os.name == "nt",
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
        copy: Read the file into memory, so that it may be overwritten in place, as by `cp`.
            Otherwise all programs share its memory, and overwriting it makes every later call fail.
            It is the default on Windows, where a mapped file cannot be replaced at all.
        encoding: The encoding of an ARPA file, or of the words in a KenLM binary.
        plugins: Local plugin files that define the model's classes.
        unwrap: The default of `evaluate`'s `unwrap`. It describes files, so it is never saved.
    """
    files = import_plugins(plugins)
    mapped, read, _ = format_of(kind := kind_of(path))
    if mapped:
        file = Snapshot(path, kind, copy)
        with mapped_files(file.data):
            loaded = LanguageModel(*read(file, encoding, verify))
        options = {"copy": copy, "encoding": encoding, "plugins": list(map(str, files))}
        loaded._file = Origin(file, loaded.model, partial(_reopened, str(file.path), options))
    else:
        loaded = LanguageModel(*read(path, encoding, verify))
    loaded._unwrap = unwrap
    if settings := {name: value for name, value in settings.items() if value is not None}:
        loaded.preprocessor = loaded.preprocessor.updated(settings)
    return loaded


def import_plugins(plugins: PathLike | Iterable[PathLike]) -> list[Path]:
    """Import local plugin files, and give their full paths."""
    files = list(map(Path, [plugins] if isinstance(plugins, str | os.PathLike) else plugins))
    if not files:
        return []
    from lmcore.components.registry import with_files  # slow to import

    failures = with_files(files).failures
    for file in files:
        if str(file) in failures:
            raise InputError(f"the plugin {file} failed to load: {failures[str(file)]}")
    return [file.resolve() for file in files]


def _reopened(path: str, options: dict[str, Any], checksum: tuple[int, int]) -> LanguageModel:
    """Unpickle a model. `checksum` covers the whole file, so its arrays need no other check."""
    loaded = load(path, verify=False, **options)
    if not loaded._file or loaded._file.snapshot.checksum() != checksum:
        raise replaced(path)
    return loaded
