"""What Python code may give `compare` in place of files and names: sentences and models."""

import hashlib
import logging
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import Field, PrivateAttr

from lmcore.api.language_model import LanguageModel
from lmcore.components.base import Component
from lmcore.components.smoother import Smoother
from lmcore.components.training import Training
from lmcore.model import Model
from lmcore.text.preprocess import Preprocessor
from lmcore.text.sources import as_line, means_paths

logger = logging.getLogger(__name__)


class Lines:
    """Sentences or words that were given in place of a file. They can be read many times."""

    def __init__(self, lines: Iterable[Any]) -> None:
        self.lines = list(map(as_line, lines))

    def __iter__(self) -> Iterator[list[str]]:
        return ([line] for line in self.lines)  # in a list, a reader takes none for a file's name

    def __repr__(self) -> str:
        """What a signature and a message show."""
        hashed = hashlib.sha256("\n".join(self.lines).encode(errors="replace")).hexdigest()
        return f"the text in memory ({hashed[:12]})"


def files_or_lines(text: Any) -> Any:
    """An iterable of sentences as `Lines`. Paths, and anything faulty, are left to be checked."""
    if isinstance(text, str | bytes | dict | Lines) or not isinstance(text, Iterable):
        return text
    items = list(text)
    return Lines(items) if items and not means_paths(items) else items


class Trained(Smoother):
    """A model that is trained already. It keeps its own order and vocabulary."""

    name = "trained"

    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """Its inputs are unknown, so it gets a value that no other signature has."""
    _lm: LanguageModel = PrivateAttr()

    def uses_outside_text(self) -> bool:
        return True

    def is_finished(self, data: Training) -> bool:
        return True

    def fit(self, data: Training) -> Model:
        if not self._lm.preprocessor.same_as(data.preprocessor):
            flags = " ".join(self._lm.preprocessor.flags()) or "the defaults"
            logger.warning(
                f"{self._lm} has other text settings ({flags}) than the experiment, whose test "
                "tokens it is given. It may find many unknown."
            )
        return self._lm.model

    def own_preprocessor(self, data: Training) -> Preprocessor | None:
        return None if self._lm.preprocessor.is_plain() else self._lm.preprocessor


def as_options(value: Any) -> Any:
    """An experiment's tables, with each trained model in them as a smoother.

    `{"use": MySmoother(k=2), ...}` becomes `{"use": MySmoother, "k": 2, ...}`, for a grid.
    """
    if isinstance(value, LanguageModel):
        smoother = Trained(order=value.order)
        smoother._lm = value
        return smoother
    if isinstance(value, list):
        return list(map(as_options, value))
    if not isinstance(value, dict):
        return value
    table = {key: as_options(inner) for key, inner in value.items()}
    if isinstance(used := table.get("use"), Trained) and len(table) == 1:
        return used
    if isinstance(used, Component) and not isinstance(used, Trained):
        own = {option: getattr(used, option) for option in used.model_fields_set}
        return own | table | {"use": type(used)}
    return table
