"""Components and their options, described from the registry: for the terminal and the manual."""

import inspect
import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from lmcore.base.table_printer import WIDTH
from lmcore.components.base import Component, plain
from lmcore.components.registry import Registry, is_built_in
from lmcore.options import Options

_TYPES = {bool: "true or false", int: "integer", float: "number", str: "text", Path: "path"}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def _options_of(table: type[Options]) -> Iterator[tuple[str, str, str, str]]:
    """The name, type, default and meaning of each option, in the words of the manual."""
    table.model_rebuild()
    for name, field in table.model_fields.items():
        meaning = " ".join((field.description or "").split())
        yield name, _type(field.annotation, field.metadata), _default(field), meaning


def _type(annotation: Any, constraints: Any = ()) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0], arguments[1:])
    if origin in (Union, UnionType):
        return " or ".join(_type(one, constraints) for one in arguments if one is not NoneType)
    if origin is Literal:
        return ", ".join(map(_toml, arguments))
    if origin is list:
        return "list" if arguments[0] is Any else f"list: {_type(arguments[0])}"
    if isinstance(annotation, type) and issubclass(annotation, Component):
        return annotation.kind
    if origin is dict or (isinstance(annotation, type) and issubclass(annotation, Options)):
        return "table"
    bounds = {
        bound: getattr(constraint, bound)
        for outer in constraints
        for constraint in getattr(outer, "metadata", [outer])
        for bound in _BOUNDS
        if getattr(constraint, bound, None) is not None
    }
    name = _TYPES.get(annotation, getattr(annotation, "__name__", str(annotation)))
    if bounds.keys() == {"ge", "le"}:
        return f"{name}, {bounds['ge']:,} to {bounds['le']:,}"
    return ", ".join([name, *(f"{_BOUNDS[bound]} {limit:,}" for bound, limit in bounds.items())])


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = plain(field.get_default(call_default_factory=True, validated_data={}))
    return "unset" if default is None else _toml(default)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _paragraphs(table: type[Options]) -> list[str]:
    return [" ".join(part.split()) for part in inspect.cleandoc(table.__doc__ or "").split("\n\n")]


def _wrap(text: str, first: str = "", indent: int = 0) -> str:
    options: dict[str, Any] = {"initial_indent": first, "subsequent_indent": " " * indent}
    return textwrap.fill(text, WIDTH, break_on_hyphens=False, **options) or first.rstrip()


def listing(registry: Registry) -> Iterator[str]:
    """The lines that list every component, and every plugin that failed to load."""
    for kind, named in registry.components.items():
        yield f"{kind.capitalize()}s"
        for name, found in sorted(named.items()):
            for component in found:
                text = _paragraphs(component)[0]
                if not is_built_in(component):
                    text += f" [{registry.origins[component]}]"
                if len(found) > 1:
                    text = f"CLASH: another {kind} has this name, so neither can be used. {text}"
                yield _wrap(text.strip(), f"  {name:<18} ", 21)
                if names := ", ".join(component.model_fields):
                    yield _wrap(f"Options: {names}", " " * 21, 23)
        yield ""
    if registry.failures:
        yield "Failed to load"
        for origin, reason in registry.failures.items():
            yield f"  {origin}\n" + _wrap(reason, " " * 6, 6)
        yield ""
    yield "`lmcore plugins NAME` explains a component's options."


def description(registry: Registry, component: type[Component]) -> Iterator[str]:
    """The lines that explain one component and its options."""
    yield f"{component.name}: {component.kind}, from {registry.origins[component]}"
    for paragraph in filter(None, _paragraphs(component)):
        yield "\n" + _wrap(paragraph)
    for name, kind, default, meaning in _options_of(component):
        default = default if default == "required" else f"default {default}"
        yield "\n" + _wrap(f"{name} ({kind}; {default})", "  ", 8)
        if meaning:
            yield _wrap(meaning, " " * 6, 6)


def reference(registry: Registry, tables: dict[str, type[Options]]) -> Iterator[str]:
    """The lines of a Markdown page on these tables of the experiment file, and every component."""
    yield "# Reference\n"
    yield "Every option of an experiment file and of each component. This page is generated:"
    yield "`lmcore plugins --markdown > docs/reference.md`.\n"
    yield "Where an option is a smoother or a similarity source, write its name, or a table with"
    yield '`use = "NAME"` and its options.\n'
    for kind, named in registry.components.items():
        yield f"- {kind.capitalize()}s: " + ", ".join(f"[{n}](#{n})" for n in sorted(named))
    yield "\n## The experiment file"
    for title, table in tables.items():
        yield from _section(title, table)
    for kind, named in registry.components.items():
        yield f"\n## {kind.capitalize()}s"
        for name, found in sorted(named.items()):
            for component in found:
                yield from _section(name, component)


def _section(title: str, table: type[Options]) -> Iterator[str]:
    yield f"\n### {title}"
    for paragraph in filter(None, _paragraphs(table)):
        yield f"\n{paragraph}"
    if table.model_fields:
        yield "\n| Option | Type | Default | Meaning |\n|---|---|---|---|"
    for name, kind, default, meaning in _options_of(table):
        default = default if default in ("required", "unset") else f"`{default}`"
        cells = f"`{name}`", kind, default, meaning
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
