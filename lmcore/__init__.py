"""N-gram language models with pluggable smoothing.

Names are imported on first use, so that `lmcore --help` does not wait for numpy and numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lmcore.base.version import __version__ as __version__

_HOMES = {
    "Categorizer": "categorization.categorizer",
    "Classifier": "components.classifier",
    "Corpus": "text.corpus",
    "Counts": "ngrams.counts",
    "Discounting": "components.discounting",
    "Documents": "components.classifier",
    "Evaluator": "components.evaluator",
    "Histories": "model",
    "InputError": "base.errors",
    "Labelled": "components.classifier",
    "LanguageModel": "api.language_model",
    "LinearScorer": "components.classifier",
    "LmcoreError": "base.errors",
    "Model": "model",
    "NGrams": "ngrams.estimate",
    "Results": "experiment.results",
    "Scorer": "components.classifier",
    "Scores": "components.scores",
    "SimilaritySource": "components.source",
    "Smoother": "components.smoother",
    "Thesaurus": "thesaurus",
    "Training": "components.training",
    "Vocabulary": "text.vocabulary",
    "check": "api.checking",
    "compare": "experiment.run",
    "distill": "api.distilling",
    "hookimpl": "hookspecs",
    "load": "api.loading",
    "mix": "api.adapting",
    "prune": "api.adapting",
    "train": "api.trainer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lmcore' has no attribute {name!r}")
    return getattr(import_module(f"lmcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


if TYPE_CHECKING:
    from lmcore.api.adapting import mix as mix
    from lmcore.api.adapting import prune as prune
    from lmcore.api.checking import check as check
    from lmcore.api.distilling import distill as distill
    from lmcore.api.language_model import LanguageModel as LanguageModel
    from lmcore.api.loading import load as load
    from lmcore.api.trainer import train as train
    from lmcore.base.errors import InputError as InputError
    from lmcore.base.errors import LmcoreError as LmcoreError
    from lmcore.categorization.categorizer import Categorizer as Categorizer
    from lmcore.components.classifier import Classifier as Classifier
    from lmcore.components.classifier import Documents as Documents
    from lmcore.components.classifier import Labelled as Labelled
    from lmcore.components.classifier import LinearScorer as LinearScorer
    from lmcore.components.classifier import Scorer as Scorer
    from lmcore.components.discounting import Discounting as Discounting
    from lmcore.components.evaluator import Evaluator as Evaluator
    from lmcore.components.scores import Scores as Scores
    from lmcore.components.smoother import Smoother as Smoother
    from lmcore.components.source import SimilaritySource as SimilaritySource
    from lmcore.components.training import Training as Training
    from lmcore.experiment.results import Results as Results
    from lmcore.experiment.run import compare as compare
    from lmcore.hookspecs import hookimpl as hookimpl
    from lmcore.model import Histories as Histories
    from lmcore.model import Model as Model
    from lmcore.ngrams.counts import Counts as Counts
    from lmcore.ngrams.estimate import NGrams as NGrams
    from lmcore.text.corpus import Corpus as Corpus
    from lmcore.text.vocabulary import Vocabulary as Vocabulary
    from lmcore.thesaurus import Thesaurus as Thesaurus
