"""Saving a matplotlib figure in the format that its file name asks for."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from lmcore.base.errors import InputError
from lmcore.storage.outputs import check_output
from lmcore.storage.writing import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")


def check_plot(path: Path, inputs: Iterable[Path | None]) -> None:
    """`check_output`, which also refuses a name that `save_figure` cannot write."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"--plot {path}: the name should end in one of {', '.join(FORMATS)}")
    check_output(path, inputs)


def save_figure(figure: "Figure", path: Path, dpi: int = 120, force: bool = False) -> None:
    """Write the figure. An older file of that name is replaced only once the new one is whole."""
    check_output(path, force=force)
    with replacing(path) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # it is drawn as a box
        figure.savefig(temporary, dpi=dpi)
