"""Showing a table of options as the keywords of a function."""

import textwrap
from collections.abc import Callable
from dataclasses import fields
from inspect import Parameter, cleandoc, signature
from typing import Any, Literal, TypeVar, get_args, get_origin

Function = TypeVar("Function", bound=Callable[..., Any])
_WRAPPER = textwrap.TextWrapper(96, " " * 4, " " * 8, break_on_hyphens=False)


def with_keywords(table: type, inherited: bool = False) -> Callable[[Function], Function]:
    """Make `help` show a table's options as keywords of a function that takes them as `**options`.

    They join its signature and the end of its docstring, which must end with `Args`. With
    `inherited` their default is None, which keeps the model's own setting.
    """

    def decorate(function: Function) -> Function:
        own = signature(function)
        *parameters, rest = own.parameters.values()
        lines = [cleandoc(function.__doc__ or "")]
        for name, default, meaning, kind in _declared(table):
            if name in own.parameters:
                continue
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=None if inherited else default)
            )
            line = f"{name}: {meaning}"
            if get_origin(kind) is Literal:
                line += f" One of {', '.join(map(repr, get_args(kind)))}."
            lines += _WRAPPER.wrap(line)
        function.__signature__ = own.replace(parameters=[*parameters, rest])  # type: ignore[attr-defined]
        function.__doc__ = "\n".join(lines)
        return function

    return decorate


def _declared(table: Any) -> list[tuple[str, Any, str, Any]]:
    """Each field's name, default, help and type, from `Options` or from setting_fields.py."""
    if hasattr(table, "model_fields"):
        return [(n, x.default, x.description, x.annotation) for n, x in table.model_fields.items()]
    return [(x.name, x.default, x.metadata["meaning"], x.type) for x in fields(table)]
