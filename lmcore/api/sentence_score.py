"""Scoring one ordinary sentence with one call of a kernel, which also finds its words."""

import math
import unicodedata
from collections.abc import Callable
from typing import Any

from lmcore.components.unknown_words import TextModel, UnknownWordWatch
from lmcore.ngrams.backoff import BackingOff
from lmcore.storage.snapshot import MappedFiles
from lmcore.text.sources import as_line

SentenceScorer = Callable[[TextModel, Any, bool, bool], float]


def sentence_scorer(lm: TextModel, files: MappedFiles, watch: UnknownWordWatch) -> SentenceScorer:
    """`LanguageModel.score` as a function that gives NaN for whatever needs the general path."""
    model, preprocessor = lm.model, lm.preprocessor
    if not (isinstance(model, BackingOff) and model.predicts_end and model.vocabulary.by_bytes):
        return lambda *_: math.nan
    lexicon, normalize = model.vocabulary.lexicon, preprocessor.normalize
    kernels = [
        [files.guarded(model.line_scorer(lexicon, bos, eos)) for eos in (True, False)]
        for bos in (True, False)
    ]
    plain, count = preprocessor.is_plain(), watch.add_line
    by_word = preprocessor.tokenizer == "whitespace" and not preprocessor.sentences
    preprocessor.apply("")  # a tokeniser reads its own part of the file only the first time

    def tokenized(line: str) -> bytes | None:
        if not (by_word or line.isprintable()):
            return None  # the reader cuts it into lines first
        line = preprocessor.apply(line)
        line = unicodedata.normalize("NFC", line) if normalize else line
        return line.encode(errors="xmlcharrefreplace")

    def score(lm: TextModel, line: Any, bos: bool, eos: bool) -> float:
        text: bytes | None
        if plain and type(line) is str and line.isascii():
            text = line.encode()
        elif plain and type(line) is bytes and line.isascii():
            text = line
        elif (text := tokenized(line := as_line(line))) is None:
            return math.nan
        try:
            log10, tokens, unknown = kernels[not bos][not eos](text)
        except LookupError:  # the general path says that the file is damaged
            return math.nan
        if unknown:
            count(lm, line, tokens, unknown)
        else:
            watch.known += tokens
        return log10

    return score
