"""From what `compare` is given to an experiment: a file, tables, or text alone, and options."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from lmcore.base import defaults
from lmcore.base.errors import InputError
from lmcore.experiment.config import Experiment, parse_experiment, read_document
from lmcore.experiment.in_memory import Lines, as_options, files_or_lines
from lmcore.experiment.settings import CorpusSettings
from lmcore.options import listed
from lmcore.storage.files import PathLike, suffix
from lmcore.text.input import inputs
from lmcore.text.raw_text import as_flags, fitting_settings
from lmcore.text.settings import TextSettings
from lmcore.text.sources import Text

logger = logging.getLogger(__name__)

Source = Text | dict[str, Any]
_TEXTS = "train", "valid", "test"


def open_experiment(source: Source, **options: Any) -> Experiment:
    """Read and validate what `compare` was given."""
    folder, name = Path.cwd(), "the experiment"
    chooses_settings = False
    if isinstance(source, dict):
        document = dict(source)
        if isinstance(document.get("corpus"), dict):
            document["corpus"] = _with_lines(document["corpus"])
    else:
        text = files_or_lines(source)
        paths = [] if isinstance(text, Lines) else listed(text)
        if not any(suffix(path) == ".toml" for path in paths):
            _refuse_misnamed(paths)
            models = {model: model for model in defaults.COMPARED_SMOOTHERS}
            document, name = (
                {"corpus": {"train": paths or text}, "models": models},
                "the comparison",
            )
            chooses_settings = options.keys().isdisjoint([*TextSettings.model_fields, "unwrap"])
        elif len(paths) > 1:
            raise InputError("give either one experiment file or text files")
        else:
            document, name = read_document(paths[0]), str(paths[0])
            folder = Path(paths[0]).absolute().parent
    # Paths given here are the caller's, not relative to the experiment file.
    options = _with_lines(options)
    for key in options.keys() & {*_TEXTS, "tokenizer_model", "plugins"}:
        options[key] = _absolute(options[key])
    if isinstance(options.get("vocabulary"), str | os.PathLike):  # a list holds words
        options["vocabulary"] = _absolute(options["vocabulary"])
    if isinstance(source, dict):
        document = as_options(document)
    options = as_options(options)
    corpus = {key: options.pop(key) for key in list(options) if key in CorpusSettings.model_fields}
    if corpus and isinstance(document.get("corpus", {}), dict):
        options["corpus"] = document.get("corpus", {}) | corpus
    experiment = parse_experiment(document := document | options, folder, name)
    if chooses_settings and (
        chosen := fitting_settings(inputs(experiment.corpus.train_files(), experiment.corpus))
    ):
        logger.info(f"This is raw text, so it is read with: {as_flags(chosen)}")
        return parse_experiment(document | {"corpus": document["corpus"] | chosen}, folder, name)
    return experiment


def _with_lines(table: dict[str, Any]) -> dict[str, Any]:
    return table | {key: files_or_lines(table[key]) for key in table.keys() & _TEXTS}


def _absolute(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_absolute(item) for item in value]
    is_path = isinstance(value, str | os.PathLike) and str(value) != "-"
    return Path(value).expanduser().absolute() if is_path else value


def _refuse_misnamed(paths: list[PathLike]) -> None:
    """An editor may save experiment.toml as experiment.toml.txt, which would pass for text."""
    if len(paths) == 1 and os.path.isfile(paths[0]):
        with open(paths[0], "rb") as file:
            if re.search(rb"(?m)^(\xef\xbb\xbf)?\[models\.\S+\]", file.read(4096)):
                raise InputError(f"{paths[0]} looks like an experiment. End its name in .toml.")
