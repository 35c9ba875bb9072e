"""Saving a model in the format that its file name asks for."""

import numpy as np

from lmcore.api.model_files import FORMATS
from lmcore.base.errors import InputError
from lmcore.components.unknown_words import TextModel
from lmcore.formats.kenlm.layout import MOST_BITS
from lmcore.storage import container
from lmcore.storage.files import PathLike
from lmcore.storage.kind import Kind, kind_to_write
from lmcore.storage.outputs import Output
from lmcore.storage.snapshot import mapped_files
from lmcore.storage.workspace import Workspace
from lmcore.storage.writing import check_output, made_from


def format_to_write(path: PathLike, quantize: int | None) -> Kind:
    """The format that a model's name asks for. Call it before the work, to refuse a wrong one."""
    if FORMATS[kind := kind_to_write(path)].mapped:
        container.check_name(path)
    if quantize is None:
        return kind
    if kind is not Kind.KENLM:
        raise InputError(f"--quantize makes a KenLM trie: end {path} in .bin, .binary or .klm")
    if not isinstance(quantize, int | np.integer) or not 2 <= quantize <= MOST_BITS:
        raise InputError(f"--quantize takes from 2 to {MOST_BITS} bits, such as 8, not {quantize}")
    return kind


def save_model(
    lm: TextModel,
    path: PathLike,
    quantize: int | None,
    workspace: Workspace | None = None,
    force: bool = False,
) -> None:
    """`lm.save`, within the memory bound of the workspace that the model was trained in."""
    check_output(path, kind=Output.MODEL, force=force)
    write = FORMATS[format_to_write(path, quantize)].write
    with made_from(mapped_files(lm)):
        write(lm, path, quantize and int(quantize), workspace)
