"""A model that exists already, as a row of a comparison or a part of a mixture."""

from lmcore import Model, Smoother, Training, hookimpl, load
from lmcore.toolkit import InputPath, Preprocessor, logger


class File(Smoother):
    """An ARPA, .lm or KenLM file. Nothing is trained: it keeps its own order and vocabulary."""

    name = "file"

    path: InputPath
    """The model file."""
    encoding: str = "utf-8"
    """The encoding of an ARPA file."""

    def memory_needed(self, tokens: int) -> int:
        return 8 * tokens + 2 * self.path.stat().st_size

    def fit(self, data: Training) -> Model:
        loaded = load(self.path, copy=True, encoding=self.encoding)
        stored, used = data.shared(self.key(), lambda: loaded.preprocessor), data.preprocessor
        tells = "imported" not in loaded.recipe or (stored.flags() and loaded.vocabulary.listed)
        if tells and not stored.same_as(used):
            theirs, ours = (" ".join(p.flags()) or "the defaults" for p in (stored, used))
            logger.warning(
                f"{self.path} was trained with other text settings ({theirs}) than this text is "
                f"read with ({ours}). It gets this text's tokens, and may find many unknown."
            )
        return loaded.model

    def own_preprocessor(self, data: Training) -> Preprocessor | None:
        stored = data.shared(
            self.key(), lambda: load(self.path, encoding=self.encoding).preprocessor
        )
        return None if stored.is_plain() else stored


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [File]
