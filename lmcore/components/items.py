"""For evaluators that bring their own items: reading the items, and scoring their sentences."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.notices import some
from lmcore.components.alternatives import Turn, log10_in_turn, reach_of
from lmcore.components.scores import Scores
from lmcore.components.unknown_words import UnknownWords
from lmcore.model import Model
from lmcore.storage.files import display
from lmcore.storage.snapshot import mapped_files
from lmcore.text.corpus import Corpus
from lmcore.text.input import Input, inputs
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import corpus_of_strings
from lmcore.text.records import field_value
from lmcore.text.settings import Reading
from lmcore.text.tables import Table

logger = logging.getLogger(__name__)

_USUAL_UNKNOWN = 0.1  # items come from elsewhere than the training text, so many words are new


def json_records(
    path: Path, encoding: str = "utf-8", header: bool = True
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record of a file, or of a folder, after its place for messages.

    A row of CSV or TSV is a record of strings. With no `header`, its fields are "1", "2" and so on.
    """
    empty = True
    for file in inputs(path, Reading.parse({"encoding": encoding, "counts": False})):
        for number, record in file.records() if header else _numbered_cells(file):
            empty = False
            yield file.where(number), record
    if empty:
        raise InputError(f"{display(path)} is empty: it holds no records")


def _numbered_cells(file: Input) -> Iterator[tuple[int, dict[str, Any]]]:
    for row in Table.parse(file.text(), file.path).rows:
        yield row.line, {str(at): cell for at, cell in enumerate(row.cells, 1)}


def no_field(where: str, need: str, name: str, option: str, record: dict[str, Any]) -> InputError:
    """The error for a record whose field `name`, which `option` chooses, does not meet a need."""
    if (value := field_value(record, name, None)) is None:
        found = f"The fields are {some([key[:40] for key in record if key], 16)}"
    else:
        found = f"It holds {value!r:.40}"
    return InputError(f"{where}: {need} in the field '{name}' ({option}). {found}.")


class Sentences:
    """Strings that several models score. `name` says in a warning what they are."""

    def __init__(self, strings: Sequence[str], name: str) -> None:
        self.strings, self.name = strings, name
        self._cut: tuple[Preprocessor, Corpus] | None = None

    def log10(
        self,
        model: Model,
        preprocessor: Preprocessor,
        documents: Iterable[Iterable[Turn]] | None = None,
    ) -> np.ndarray:
        """The log10 probability of each string, with its unknown words spelt out.

        Each is scored by itself, unless `documents` gives each a turn. A turn is a pair: the range
        of the strings that are rivals for one place, and the string that later turns follow.
        """
        if self._cut is None or self._cut[0] is not preprocessor:
            self._cut = preprocessor, corpus_of_strings(self.strings, preprocessor, self.name)
            unknown = UnknownWords.of(self._cut[1].recode(model.vocabulary))
            if warning := unknown.warning(model, preprocessor, _USUAL_UNKNOWN):
                logger.warning(f"In {self.name}: {warning}")
        if documents is not None and reach_of(model):
            with mapped_files(model):
                return log10_in_turn(model, self._cut[1].recode(model.vocabulary), documents)
        scores = Scores.of(model, self._cut[1])
        return scores.by_document(scores.log10_spelt)
