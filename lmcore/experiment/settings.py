"""The options of an experiment file, other than those of its components."""

import glob
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    WrapValidator,
    model_validator,
)

from lmcore.base import defaults
from lmcore.base.errors import InputError, near_match
from lmcore.base.limits import MAX_ORDER
from lmcore.experiment.in_memory import Lines
from lmcore.held_out.splits import CorpusOptions, files_apart
from lmcore.options import InputPath, OneOrMore, Options, listed
from lmcore.storage.files import expand

_MOST_SEEDS = 100


def _text_files(value: Any, info: ValidationInfo) -> list[Path]:
    patterns = listed(value)
    if not patterns or not all(isinstance(item, str | Path) and item for item in patterns):
        raise ValueError(f"should be a path in quotes, or a list of them, not {value!r:.60}")
    folder = (info.context or {}).get("folder", Path())
    return list(dict.fromkeys(file for item in patterns for file in _matches(Path(item), folder)))


def _matches(pattern: Path, folder: Path) -> list[Path]:
    path = pattern if str(pattern) == "-" else folder / pattern.expanduser()
    if str(path) == "-" or path.exists():
        return expand([path])
    try:  # the folder's own name may hold [ or *
        return expand([glob.escape(str(folder)) / pattern.expanduser()])
    except InputError:
        hint = near_match(path.name, [entry.name for entry in path.parent.glob("*")])
        raise ValueError(f"{path}: no such file. {hint}".strip()) from None


def _or_lines(value: Any, handler: Any) -> Any:
    return value if isinstance(value, Lines) else handler(value)


def _or_words(value: Any, handler: Any) -> Any:
    is_list = isinstance(value, Iterable) and not isinstance(value, str | dict)
    return Lines(value) if is_list else handler(value)


def _paths(text: Any) -> list[Path]:
    """The files of a text, which has none if it was given as `Lines` or not at all."""
    return [item for item in listed(text) if isinstance(item, Path)]


TextFiles = Annotated[list[Path], BeforeValidator(_text_files), WrapValidator(_or_lines)]


class CorpusSettings(CorpusOptions):
    """The `[corpus]` table: which text, and how it is read. Paths are relative to the file."""

    train: TextFiles
    """The training text: a file, a folder, a glob or a list of them."""
    valid: TextFiles | None = None
    """Text to fit weights on. By default some of `train`, which is then counted back in."""
    test: TextFiles | None = None
    """Text to measure on. By default it is split off `train`."""
    min_count: PositiveInt | None = None
    """Rarer words become `<unk>`. By default 2, or 1 if 0.1% of the text is `<unk>` already."""
    vocabulary: Annotated[InputPath, WrapValidator(_or_words)] | None = None
    """A fixed vocabulary, in place of `min_count`: a file of words, or a list of them."""

    @model_validator(mode="wrap")
    @classmethod
    def _keep_files_apart(cls, written: Any, handler: Any, info: ValidationInfo) -> Any:
        """`train = "*.txt"` also matches test.txt: drop it, unless `train` names it outright."""
        found = handler(written)
        if found.vocabulary and (found.min_count or 1) > 1:
            raise ValueError("a fixed vocabulary leaves no choice to min_count: give one of them")
        if not isinstance(written, dict) or isinstance(found.train, Lines):
            return found
        folder, named = (info.context or {}).get("folder", Path()), listed(written["train"])
        held = [*_paths(found.valid), *_paths(found.test)]
        kept = files_apart(found.train, held, (folder / Path(name).expanduser() for name in named))
        return found.model_copy(update={"train": kept})

    def train_files(self) -> list[Path]:
        return _paths(self.train)

    def text_files(self) -> list[Path]:
        return [*self.train_files(), *_paths(self.valid), *_paths(self.test)]

    def files(self) -> list[Path]:
        return [*self.text_files(), *_paths(self.tokenizer_model), *_paths(self.vocabulary)]


class LearningCurve(Options):
    """The `[learning_curve]` table. `learning_curve = [0.1, 0.5]` is short for its `sizes`."""

    sizes: Annotated[list[PositiveFloat], OneOrMore]
    """Smaller training sizes to run: shares of the text up to 1, or numbers of words."""
    full: bool = True
    """Run the whole text as well. Without it, the main table is that of the largest size."""
    valid_ratio: PositiveFloat | None = None
    """Words of validation text for each word of training text. By default, as in the whole."""
    sample: Literal["random", "first"] = "random"
    """Take random blocks of sentences from each text, or its first sentences."""

    @model_validator(mode="before")
    @classmethod
    def _sizes_alone(cls, written: Any) -> Any:
        return written if isinstance(written, dict | cls) else {"sizes": written}


def _seed_list(value: Any, info: ValidationInfo) -> Any:
    if type(value) is int and 1 <= value <= _MOST_SEEDS:
        return [info.data.get("seed", 0) + step for step in range(value)]
    if not isinstance(value, list | tuple | range):
        raise ValueError(f"should be a number of runs up to {_MOST_SEEDS}, or a list of seeds")
    if len(set(map(repr, value))) < len(value):
        raise ValueError("a seed is listed twice")
    return list(value)


class Settings(Options):
    """The options at the top of an experiment file, above its first table."""

    order: Annotated[int, Field(ge=1, le=MAX_ORDER)] = 3
    """The order of the models that give none."""
    baseline: str | None = None
    """The model that the others are tested against. By default, the first."""
    evaluators: Annotated[list[Any], OneOrMore, Field(min_length=1)] = list(defaults.EVALUATORS)  # noqa: RUF012
    """What to measure: names, or tables such as `{ use = "ranking", sample = 0 }`."""
    plugins: Annotated[list[InputPath], OneOrMore] = []  # noqa: RUF012
    """Python files that announce components."""
    learning_curve: LearningCurve = LearningCurve(sizes=[])
    """Smaller training sizes to run as well: a list of `sizes`, or the table described below."""
    controls: bool = True
    """Also fit each model that has a thesaurus with the source `none`, and test the change."""
    seed: NonNegativeInt = 0
    """Seed of the splits, the samples, the models and the bootstrap."""
    seeds: Annotated[
        list[NonNegativeInt], Field(max_length=_MOST_SEEDS), BeforeValidator(_seed_list)
    ] = []  # noqa: RUF012
    """Repeat every row with these seeds, or with this many from `seed` on. The splits are kept."""
    resamples: Annotated[int, Field(ge=100, le=100_000)] | None = None
    """Bootstrap draws. By default 100 for each row, from 1,000 to 10,000."""
    corpus: CorpusSettings
    """The text."""
    models: dict[str, Any]
    """A table for each model: `use`, the smoother's options, and optionally `grid` and `pick`."""

    @property
    def run_seeds(self) -> list[int]:
        """The seed of each run of a row."""
        return self.seeds or [self.seed]
