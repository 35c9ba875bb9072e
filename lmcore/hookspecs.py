"""The hooks through which a plugin announces its classes. None is called while models work."""

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from lmcore.components.classifier import Classifier
    from lmcore.components.evaluator import Evaluator
    from lmcore.components.smoother import Smoother
    from lmcore.components.source import SimilaritySource

hookspec = pluggy.HookspecMarker("lmcore")
hookimpl = pluggy.HookimplMarker("lmcore")


@hookspec
def lmcore_smoothers() -> "list[type[Smoother]]":
    """Methods that turn counts into a model."""
    return []


@hookspec
def lmcore_similarity_sources() -> "list[type[SimilaritySource]]":
    """Formats and methods that give a thesaurus."""
    return []


@hookspec
def lmcore_evaluators() -> "list[type[Evaluator]]":
    """Measures of a model on test text."""
    return []


@hookspec
def lmcore_classifiers() -> "list[type[Classifier]]":
    """Methods that label documents."""
    return []
