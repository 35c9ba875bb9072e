"""What the four kinds of plugin share: a name, options, and nesting by name."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

from pydantic import BaseModel, Field, ValidationInfo, model_validator
from pydantic.fields import FieldInfo

from lmcore.base.errors import InputError
from lmcore.base.limits import MAX_NESTING
from lmcore.components.registry import installed
from lmcore.options import Options

if TYPE_CHECKING:  # pydantic does not export its metaclass
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(Options)


@dataclass_transform(kw_only_default=True, field_specifiers=(Field,))
class _ShortHelp(ModelMetaclass):
    def __dir__(cls) -> list[str]:
        """Leave pydantic's hundred methods out of `help()`."""
        names = {name for base in cls.__mro__ if issubclass(base, Options) for name in vars(base)}
        return [name for name in names if not name.startswith(("_", "model_"))]


class Component(Options, metaclass=_ShortHelp):
    """A method with its options. Its docstring is its help.

    Where a kind such as `Smoother` is expected, users write `"name"` or `{use = "name", ...}`.
    From Python, the class itself may stand in place of its name.
    """

    kind: ClassVar[str]
    name: ClassVar[str] = ""
    """What users type to choose it."""
    list_option: ClassVar[str] = ""
    """If set, a list written in place of a component means this one, with it as that option."""

    @model_validator(mode="wrap")
    @classmethod
    def _resolve_name(cls, value: Any, handler: Any, info: ValidationInfo) -> Any:
        if Component not in cls.__bases__ or isinstance(value, Component):
            return handler(value)

        context = info.context or {}
        depth = context.get("depth", 0) + 1
        if depth > MAX_NESTING:
            raise ValueError(f"components are nested more than {MAX_NESTING} deep")
        registry = context.get("registry") or installed()
        options = as_table(value)
        if isinstance(value, list):
            offered = registry.components[cls.kind].items()
            takers = ((name, found[0].list_option) for name, found in offered)
            options = next(({"use": name, key: value} for name, key in takers if key), value)
        chosen = options.pop("use", None) if isinstance(options, dict) else None
        if isinstance(chosen, str):
            chosen = registry.get(cls.kind, chosen)
        if not (isinstance(chosen, type) and issubclass(chosen, cls)) or chosen is cls:
            raise ValueError(
                f'should name a {cls.kind}: write "NAME", or a table with use = "NAME"'
            )
        return chosen.model_validate(options, context={**context, "depth": depth})

    @model_validator(mode="before")
    @classmethod
    def _name_nested_defaults(cls, options: Any) -> Any:
        """A nested table without `use` gives options to the default component."""
        if not isinstance(options, dict):
            return options
        return options | {
            name: default_name(field) | options[name]
            for name, field in cls.model_fields.items()
            if isinstance(options.get(name), dict)
        }

    def recipe(self) -> dict[str, Any]:
        """The name and every option, defaults included, as plain data."""
        return plain(self)

    def key(self) -> str:
        """Equal for components that would compute the same thing."""
        return json.dumps([type(self).__module__, type(self).__qualname__, self.recipe()])

    def values(self) -> Iterator[Any]:
        """Every option's value, through lists and nested components."""
        pending = [value for _, value in self]
        while pending:
            value = pending.pop(0)
            if isinstance(value, list):
                pending += value
                continue
            if isinstance(value, BaseModel):
                pending += [inner for _, inner in value]
            yield value

    def paths(self) -> list[Path]:
        """The files and folders that this component and those inside it read."""
        return [value for value in self.values() if isinstance(value, Path)]

    def has_unlisted_inputs(self) -> bool:
        """Whether it reads more than `paths` lists. If so, `compare` never resumes its rows."""
        return False

    def uses_outside_text(self) -> bool:
        """Whether it learnt from other text, which `compare` marks with `o`.

        By default it is true if an option names a file. Override it if data comes in another way.
        """
        return bool(self.paths())


def nested(default: str | dict[str, Any]) -> Any:
    """The default of an option that is a component: `base: Smoother = nested("absolute")`."""
    return Field(default, validate_default=True)


def default_name(field: FieldInfo) -> dict[str, Any]:
    """`{use = ...}` for the component that a `nested` option has by default."""
    default = as_table(field.default)
    return {"use": default["use"]} if field.validate_default and isinstance(default, dict) else {}


def as_table(value: Any) -> Any:
    """A fresh `{use = ...}` table for a name, a class or a table; anything else unchanged."""
    if isinstance(value, str | type):
        return {"use": value}
    return dict(value) if isinstance(value, dict) else value


def set_option(table: dict[str, Any], path: str, value: Any) -> None:
    """Set a dotted option, such as `thesaurus.k`, without changing the tables nested in `table`."""
    *outer, last = path.split(".")
    for step in outer:
        inner = as_table(table.get(step, {}))
        if not isinstance(inner, dict):
            raise InputError(f"{path}: '{step}' has no options of its own")
        table[step] = table = inner
    if isinstance(table.get(last), dict) and isinstance(value, str | type | dict):
        value = table[last] | as_table(value) if "use" not in table[last] else value
    table[last] = value


def without_folders(recipe: Any) -> Any:
    """A recipe to save: `/home/me/th.dat` becomes `th.dat`, which tells nothing of this machine."""
    if isinstance(recipe, dict):
        return {key: without_folders(inner) for key, inner in recipe.items()}
    if isinstance(recipe, list | tuple):
        return [without_folders(inner) for inner in recipe]
    is_absolute = isinstance(recipe, str) and Path(recipe).is_absolute()
    return Path(recipe).name or recipe if is_absolute else recipe


def plain(value: Any) -> Any:
    """Options as JSON data."""
    if isinstance(value, BaseModel):
        name = {"use": value.name} if isinstance(value, Component) else {}
        return name | {option: plain(inner) for option, inner in value}
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, type):
        return vars(value).get("name") or value.__name__
    return str(value) if isinstance(value, Path) else value
