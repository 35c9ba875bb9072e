"""For evaluators that bring their own items: reading the items, and scoring their sentences."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lmcore.base.errors import InputError
from lmcore.components.scores import Scores
from lmcore.components.unknown_words import UnknownWords
from lmcore.model import Model
from lmcore.storage.files import display
from lmcore.text.corpus import Corpus
from lmcore.text.input import inputs
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import corpus_of_strings

logger = logging.getLogger(__name__)

_USUAL_UNKNOWN = 0.1  # items come from elsewhere than the training text, so many words are new


def json_records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record of a JSON Lines or Parquet file, or of a folder, after its place for messages."""
    empty = True
    for file in inputs(path):
        for number, record in file.records():
            empty = False
            yield file.where(number), record
    if empty:
        raise InputError(f"{display(path)} is empty: it holds no records")


class Sentences:
    """Strings that several models score. `name` says in a warning what they are."""

    def __init__(self, strings: Sequence[str], name: str) -> None:
        self.strings, self.name = strings, name
        self._cut: tuple[Preprocessor, Corpus] | None = None

    def log10(self, model: Model, preprocessor: Preprocessor) -> np.ndarray:
        """The log10 probability of each string by itself, with its unknown words spelt out."""
        if self._cut is None or self._cut[0] is not preprocessor:
            self._cut = preprocessor, corpus_of_strings(self.strings, preprocessor, self.name)
            unknown = UnknownWords.of(self._cut[1].recode(model.vocabulary))
            if warning := unknown.warning(model, preprocessor, _USUAL_UNKNOWN):
                logger.warning(f"In {self.name}: {warning}")
        scores = Scores.of(model, self._cut[1])
        return scores.by_document(scores.log10_spelt)
