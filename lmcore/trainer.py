"""From text and options to a LanguageModel."""

from typing import Any

from lmcore.components.smoother import Smoother, with_order
from lmcore.language_model import LanguageModel
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import read_corpus
from lmcore.text.settings import Reading, TextSettings
from lmcore.text.sources import Text
from lmcore.text.vocabulary import Vocabulary
from lmcore.training import Training


def train(
    text: Text,
    order: int = 3,
    smoother: Any = "kneser-ney",
    *,
    valid: Text | None = None,
    min_count: int = 1,
    **options: Any,
) -> LanguageModel:
    settings = TextSettings.parse(
        {k: options.pop(k) for k in list(options) if k in TextSettings.model_fields}
    )
    reading = Reading.parse({k: options.pop(k) for k in list(options) if k in Reading.model_fields})
    if not isinstance(smoother, Smoother):
        smoother = Smoother.parse(with_order(smoother, order) | options)
    preprocessor = Preprocessor.of(settings)
    raw = read_corpus(text, preprocessor, reading)
    corpus = raw.recode(Vocabulary.by_frequency(raw.vocabulary.words, raw.frequencies, min_count))
    held = None if valid is None else read_corpus(valid, preprocessor, reading)
    data = Training(corpus, held, order=smoother.highest_order(), preprocessor=preprocessor)
    return LanguageModel(data.fit(smoother), preprocessor, {"smoother": smoother.recipe()})
