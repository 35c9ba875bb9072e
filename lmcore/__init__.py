"""N-gram language models with pluggable smoothing.

Names are imported on first use, so that `lmcore --help` does not wait for numpy and numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "Categorizer": "categorization.categorizer",
    "Classifier": "components.classifier",
    "Corpus": "text.corpus",
    "Counts": "ngrams.counts",
    "Discounting": "ngrams.discounting",
    "Evaluator": "components.evaluator",
    "Histories": "model",
    "InputError": "errors",
    "Labelled": "categorization.documents",
    "LanguageModel": "language_model",
    "LinearScorer": "categorization.scorer",
    "LmcoreError": "errors",
    "Model": "model",
    "NGrams": "ngrams.estimate",
    "Results": "experiment.results",
    "Scorer": "categorization.scorer",
    "SimilaritySource": "components.source",
    "Smoother": "components.smoother",
    "Thesaurus": "similarity.thesaurus",
    "Training": "training",
    "Vocabulary": "text.vocabulary",
    "check": "checking",
    "compare": "experiment.run",
    "hookimpl": "hookspecs",
    "load": "language_model",
    "mix": "adapting",
    "prune": "adapting",
    "train": "trainer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lmcore' has no attribute {name!r}")
    return getattr(import_module(f"lmcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


if TYPE_CHECKING:
    from lmcore.adapting import mix as mix
    from lmcore.adapting import prune as prune
    from lmcore.categorization.categorizer import Categorizer as Categorizer
    from lmcore.categorization.documents import Labelled as Labelled
    from lmcore.categorization.scorer import LinearScorer as LinearScorer
    from lmcore.categorization.scorer import Scorer as Scorer
    from lmcore.checking import check as check
    from lmcore.components.classifier import Classifier as Classifier
    from lmcore.components.evaluator import Evaluator as Evaluator
    from lmcore.components.smoother import Smoother as Smoother
    from lmcore.components.source import SimilaritySource as SimilaritySource
    from lmcore.errors import InputError as InputError
    from lmcore.errors import LmcoreError as LmcoreError
    from lmcore.experiment.results import Results as Results
    from lmcore.experiment.run import compare as compare
    from lmcore.hookspecs import hookimpl as hookimpl
    from lmcore.language_model import LanguageModel as LanguageModel
    from lmcore.language_model import load as load
    from lmcore.model import Histories as Histories
    from lmcore.model import Model as Model
    from lmcore.ngrams.counts import Counts as Counts
    from lmcore.ngrams.discounting import Discounting as Discounting
    from lmcore.ngrams.estimate import NGrams as NGrams
    from lmcore.similarity.thesaurus import Thesaurus as Thesaurus
    from lmcore.text.corpus import Corpus as Corpus
    from lmcore.text.vocabulary import Vocabulary as Vocabulary
    from lmcore.trainer import train as train
    from lmcore.training import Training as Training
