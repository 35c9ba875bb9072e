"""The flags that say how text is read and cut into tokens, for every command."""

from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args, get_origin

from typer import Option

from lmcore.storage.kind import Kind
from lmcore.text.setting_fields import ReadingFields, TextFields

if TYPE_CHECKING:
    from lmcore.api.language_model import LanguageModel
    from lmcore.components.registry import Registry
    from lmcore.text.preprocess import Preprocessor
    from lmcore.text.settings import Reading


def _switch(help: str) -> Any:
    return Annotated[bool | None, Option(help=help)]


def _flag(setting: Field[Any]) -> Any:
    """A flag that is left out is None, so that a model's own setting holds, or else the default."""
    meaning, metavar = setting.metadata["meaning"], setting.metadata["metavar"]
    if setting.type in (bool, bool | None):
        return _switch(meaning + " On by default." * bool(setting.default))
    if get_origin(setting.type) is Literal:
        meaning += f" One of {', '.join(get_args(setting.type))}."
    if setting.default:
        meaning += f" Default: {setting.default}."
    kind = Path if metavar == "FILE" else str
    return Annotated[kind | None, Option(metavar=metavar, help=meaning)]


SETTINGS = {setting.name: _flag(setting) for setting in fields(TextFields)}
READING = {setting.name: _flag(setting) for setting in fields(ReadingFields)}
LOADING = {
    "verify": _switch("Check the model file's checksums while loading. On by default."),
    "copy": _switch(
        "Read the whole model into memory instead of mapping its file, so that the file may be "
        "overwritten meanwhile."
    ),
}


@dataclass(frozen=True)
class TextFlags:
    """The text flags that the user gave, and the local plugin files."""

    settings: dict[str, Any] = field(default_factory=dict)
    """Fields of `TextSettings`."""
    reading_options: dict[str, Any] = field(default_factory=dict)
    """Fields of `Reading`."""
    plugins: list[Path] = field(default_factory=list)
    loading: dict[str, Any] = field(default_factory=dict)
    """Keywords of `lmcore.load`."""

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        """From the value of each flag, which is None if it was left out."""
        settings, reading, loading = (
            {name: values[name] for name in group if values.get(name) is not None}
            for group in (SETTINGS, READING, LOADING)
        )
        return cls(settings, reading, values.get("plugins") or [], loading)

    def options(self) -> dict[str, Any]:
        """The settings and the reading options together, as `lmcore.train` takes them."""
        return self.settings | self.reading_options

    def paths(self) -> list[Path]:
        """The files that the flags name, which no output may overwrite."""
        return [*self.plugins, *(v for v in self.settings.values() if isinstance(v, Path))]

    def reading(self) -> "Reading":
        """The reading options, checked."""
        from lmcore.text.settings import Reading

        return Reading.parse(self.reading_options)

    def preprocessor(self) -> "Preprocessor":
        """What cuts text into tokens, for a command that has no model to ask."""
        from lmcore.text.preprocess import Preprocessor
        from lmcore.text.settings import TextSettings

        return Preprocessor.of(TextSettings.parse(self.settings))

    def registry(self) -> "Registry":
        """The installed plugins, and those of --plugin."""
        from lmcore.components.registry import with_files

        return with_files(self.plugins)

    def format_to_write(self, path: Path, quantize: int | None, inputs: list[Path]) -> Kind:
        """The format of the model to save. A name that is wrong, or is an input's, is refused."""
        from lmcore.api.model_files import format_to_write

        return format_to_write(path, quantize, [*inputs, *self.paths()])

    def load(self, model: Path, **options: Any) -> "LanguageModel":
        """`lmcore.load`, with the local plugins, and with these settings over the model's own."""
        from lmcore.api.loading import load

        return load(model, plugins=self.plugins, **self.loading | options, **self.settings)

    def load_to_save(self, model: Path, **options: Any) -> "LanguageModel":
        """`load`, for a command that writes a new model. --uppercase respells its words too."""
        from lmcore.api.uppercase import in_upper_case

        # The new file would hide old damage, or an overwrite during the work.
        lm = self.load(model, **{"verify": True, "copy": True} | options)
        return in_upper_case(lm) if self.settings.get("uppercase") else lm
