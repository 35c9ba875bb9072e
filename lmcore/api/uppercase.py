"""Respelling a trained model in upper case, for decoders whose acoustic model writes capitals."""

import unicodedata
from collections import Counter
from dataclasses import replace

from lmcore.api.language_model import LanguageModel
from lmcore.base.errors import InputError
from lmcore.ngrams.backoff import BackoffModel
from lmcore.storage.snapshot import mapped_files
from lmcore.text.languages import upper
from lmcore.text.vocabulary import Vocabulary

_RETRAIN = "Train it again with --uppercase."


def in_upper_case(lm: LanguageModel) -> LanguageModel:
    """The same probabilities for the same words in capitals. It is refused if two would merge."""
    with mapped_files(lm):
        return _respelt(lm)


def _respelt(lm: LanguageModel) -> LanguageModel:
    settings, old = lm.preprocessor.updated({"uppercase": True}), lm.vocabulary
    spelling = upper(old.text.tobytes().decode(), settings.language)
    if spelling.split("\n") == old.words:
        return replace(lm, preprocessor=settings)
    if settings.tokenizer == "sentencepiece":
        raise InputError(f"sentencepiece cuts upper-case text into other pieces. {_RETRAIN}")
    words = (unicodedata.normalize("NFC", spelling) if settings.normalize else spelling).split("\n")
    first: dict[str, str] = {}
    for word, capitals in zip(old.words, words, strict=True):
        if first.setdefault(capitals, word) != word:
            raise InputError(
                f"{first[capitals]!r:.40} and {word!r:.40} would both become {capitals!r:.40}, "
                f"and their probabilities cannot be merged exactly. {_RETRAIN}"
            )
        if settings.tokenizer == "char" and len(capitals) > len(word):
            raise InputError(f"{word!r} would become several tokens, {capitals!r}. {_RETRAIN}")
    try:
        table = BackoffModel.of(lm.model)
    except InputError:
        raise InputError(
            f"this model does not list its n-grams, so it cannot be respelt. {_RETRAIN} Or run "
            "`lmcore convert --uppercase` on an ARPA file, such as one from `lmcore distill`."
        ) from None
    written: Counter[str] = Counter()
    for form, count in old.written_forms().items():
        written[form if form == "<UNK>" else upper(form, settings.language)] += count
    vocabulary = Vocabulary.of(words, old.imported).written_as(written)
    return LanguageModel(replace(table, vocabulary=vocabulary), settings, lm.recipe)
