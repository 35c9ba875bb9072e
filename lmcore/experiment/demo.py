"""The files of `lmcore demo`."""

import logging
from importlib.resources import files
from pathlib import Path

from lmcore.base.errors import InputError, import_extra
from lmcore.storage.writing import open_output

logger = logging.getLogger(__name__)


def write_demo(folder: Path) -> tuple[Path, Path]:
    """Write whichever are missing. Returns the experiment file, and where its report should go."""
    penn = import_extra("treebank", "demo").penn
    contents = {f"{split}.txt": penn[split].encode() for split in ("train", "valid", "test")}
    contents["experiment.toml"] = (files(__package__) / "demo.toml").read_bytes()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    for name, content in contents.items():
        if not (folder / name).exists():
            with open_output(folder / name) as file:
                file.write(content)
        elif (folder / name).read_bytes() != content:
            logger.warning(f"{folder / name} differs from the demo's. It is kept, and used.")
    logger.info(f"Running {folder / 'experiment.toml'}. A first run also compiles the kernels.")
    return folder / "experiment.toml", folder / "report.html"
