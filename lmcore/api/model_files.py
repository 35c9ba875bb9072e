"""The formats of model files: how each is read and written."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lmcore.base.errors import InputError
from lmcore.components.unknown_words import TextModel
from lmcore.formats.kenlm.layout import EXACT_BITS, MOST_BITS
from lmcore.formats.kenlm.model import KenLMBinary
from lmcore.formats.markers import Markers
from lmcore.model import Model
from lmcore.ngrams.backoff import BackoffModel
from lmcore.storage import container
from lmcore.storage.files import PathLike
from lmcore.storage.kind import NATIVE, Kind, kind_to_write
from lmcore.storage.outputs import Output, check_output
from lmcore.storage.snapshot import Snapshot, mapped_files, unchanged
from lmcore.storage.workspace import Workspace
from lmcore.storage.writing import made_from
from lmcore.text.preprocess import Preprocessor

logger = logging.getLogger(__name__)

Contents = tuple[Model, Preprocessor, dict[str, Any]]
"""The fields of a `LanguageModel`."""


class Writing(NamedTuple):
    """How to write a model. Each format takes what applies to it."""

    bits: int | None
    workspace: Workspace | None
    comments: bool


class Format(NamedTuple):
    """A format of model file. `read` gets a `Snapshot` if it is `mapped`, and otherwise a path."""

    mapped: bool
    read: Callable[[Any, str, bool], Contents]
    """Takes the file, its encoding, and whether to compare checksums."""
    write: Callable[[Any, PathLike, Writing], None]
    """Takes a `LanguageModel`, a path, and how to write."""


def _import_installed() -> None:
    from lmcore.components.registry import installed  # slow, and most models need no plugin

    installed()


def _read_native(file: Snapshot, encoding: str, verify: bool) -> Contents:
    lm = container.read(file, verify=verify, load_plugins=_import_installed)
    if getattr(lm, "kind", None) != "language-model":
        raise container.damaged(file.name, "it holds no language model")
    return lm.model, lm.preprocessor, lm.recipe


def _write_native(lm: Any, path: PathLike, how: Writing) -> None:
    from lmcore.components.base import without_folders

    model = lm.model
    if isinstance(model, KenLMBinary) and not model.layout.hashed and model.layout.has_words:
        model = model.as_backoff()
    container.write(path, replace(lm, model=model, recipe=without_folders(lm.recipe)))


def _read_arpa(path: PathLike, encoding: str, verify: bool) -> Contents:
    from lmcore.formats.arpa.reader import read_arpa

    with unchanged(path):
        model, preprocessor, markers = read_arpa(path, encoding)
    return model, preprocessor, _imported(path, markers)


def _imported(path: PathLike, markers: Markers) -> dict[str, Any]:
    """The recipe of a model from another tool's format."""
    return {"imported": Path(path).name} | ({"markers": markers} if markers else {})


def _tell_flags(lm: Any, path: PathLike, cause: str) -> None:
    if flags := " ".join(lm.preprocessor.flags()):
        logger.warning(f"{cause} cannot hold text settings. Score {path} with: {flags}")


def _write_arpa(lm: Any, path: PathLike, how: Writing) -> None:
    from lmcore.formats.arpa.writer import write_arpa

    table, markers = BackoffModel.of(lm.model), lm.recipe.get("markers")
    write_arpa(table, path, lm.preprocessor, how.workspace, markers, how.comments)
    if not how.comments:
        _tell_flags(lm, path, "An ARPA file without comments")


def _read_kenlm(file: Snapshot, encoding: str, verify: bool) -> Contents:
    model = KenLMBinary(file.data, file.path.name, encoding)
    if not model.predicts_end:
        logger.warning(f"{file.name} has no </s>, so the ends of sentences are not scored")
    if model.escaped_bytes:
        logger.warning(
            f"Some words of {file.name} are not in {encoding}, so no text matches them. If the "
            "file is in another encoding, name it to `lmcore convert --encoding`."
        )
    # If the file lists a word in two Unicode forms, composing accents would hide one of them.
    # A file that lists no words may have either form, so its text is left as it is.
    normalize = model.vocabulary.listed and not model.vocabulary.has_twins()
    return model, Preprocessor(normalize=normalize), _imported(file.name, model.markers)


def _write_kenlm(lm: Any, path: PathLike, how: Writing) -> None:
    from lmcore.formats.kenlm.writer import write_kenlm

    write_kenlm(BackoffModel.of(lm.model), path, how.bits, how.workspace, lm.recipe.get("markers"))
    _tell_flags(lm, path, "A KenLM binary")


FORMATS = {
    Kind.MODEL: Format(True, _read_native, _write_native),
    Kind.KENLM: Format(True, _read_kenlm, _write_kenlm),
    Kind.ARPA: Format(False, _read_arpa, _write_arpa),
}


def format_of(kind: Kind) -> Format:
    """The format to read a file with. If it is no model, that format's reader says what it is."""
    return FORMATS.get(kind) or FORMATS[Kind.MODEL if kind in NATIVE else Kind.ARPA]


def format_to_write(
    path: PathLike, quantize: int | None, inputs: Iterable[PathLike] = (), force: bool = False
) -> Kind:
    """The format that a model's name asks for. Call it before the work, to refuse a wrong name."""
    check_output(path, inputs, Output.MODEL, force)
    if FORMATS[kind := kind_to_write(path)].mapped:
        container.check_name(path)
    if quantize is None:
        return kind
    if kind is not Kind.KENLM:
        raise InputError(f"--quantize makes a KenLM trie: end {path} in .bin, .binary or .klm")
    allowed = *range(2, MOST_BITS + 1), EXACT_BITS
    if not isinstance(quantize, int | np.integer) or quantize not in allowed:
        raise InputError(
            f"--quantize takes from 2 to {MOST_BITS} bits, such as 8, or {EXACT_BITS} for exact "
            f"values, not {quantize}"
        )
    return kind


def save_model(
    lm: TextModel,
    path: PathLike,
    quantize: int | None,
    workspace: Workspace | None = None,
    force: bool = False,
    comments: bool = True,
) -> None:
    """`lm.save`, within the memory bound of the workspace that the model was trained in."""
    write = FORMATS[format_to_write(path, quantize, force=force)].write
    with made_from(mapped_files(lm)):
        write(lm, path, Writing(quantize and int(quantize), workspace, comments))
