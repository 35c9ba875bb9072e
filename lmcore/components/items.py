"""For evaluators that bring their own items: reading the items, and scoring their sentences."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lmcore.base.errors import InputError
from lmcore.model import Model
from lmcore.ngrams.spelling import spelt_scores
from lmcore.storage.files import display
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import unknown_word_warning
from lmcore.text.input import inputs
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import encode_each
from lmcore.text.vocabulary import UNK, Vocabulary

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
            piece, starts = encode_each(self.strings, preprocessor, self.name)
            words = Vocabulary(np.frombuffer(piece.spelling, np.uint8))
            self._cut = preprocessor, Corpus(words, piece.tokens, starts)
            self._warn_of_mismatch(self._cut[1], model.vocabulary, preprocessor)
        text = self._cut[1].recode(model.vocabulary)
        return np.add.reduceat(spelt_scores(text, model.score(text)), text.documents[:-1])

    def _warn_of_mismatch(self, raw: Corpus, known: Vocabulary, preprocessor: Preprocessor) -> None:
        lacking = np.flatnonzero(known.ids(raw.vocabulary) == UNK).tolist()
        unknown = {raw.vocabulary[word]: int(raw.frequencies[word]) for word in lacking}
        tokens, ends = len(raw.positions), len(raw.sentences) - 1
        if warning := unknown_word_warning(
            unknown, tokens, known, preprocessor, _USUAL_UNKNOWN, sentences=ends
        ):
            logger.warning(f"In {self.name}: {warning}")
