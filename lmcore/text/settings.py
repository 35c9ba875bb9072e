"""The text settings as checked options, and as the keywords of a function."""

import textwrap
from collections.abc import Callable
from dataclasses import fields
from inspect import Parameter, cleandoc, signature
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import field_validator

from lmcore.options import InputPath, Options
from lmcore.text.languages import language_code
from lmcore.text.setting_fields import ReadingFields, TextFields

Function = TypeVar("Function", bound=Callable[..., Any])
_WRAPPER = textwrap.TextWrapper(96, " " * 4, " " * 8, break_on_hyphens=False)


class _Declared(Options):
    """Options whose help is in the metadata of a dataclass that they also inherit from."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        for declared in (*fields(TextFields), *fields(ReadingFields)):
            if (own := cls.model_fields.get(declared.name)) and not own.description:
                own.description = declared.metadata["meaning"]


class TextSettings(_Declared, TextFields):
    """How a line becomes tokens. A model keeps these and applies them whenever it scores."""

    tokenizer_model: InputPath | None = None

    @field_validator("language")
    @classmethod
    def _as_code(cls, name: str | None) -> str | None:
        return None if name is None else language_code(name)


class Reading(_Declared, ReadingFields):
    """Where the text is in a file. These belong to the file, so no model keeps them."""


def with_keywords(table: type[Options], inherited: bool = False) -> Callable[[Function], Function]:
    """Make `help` show a table's options as keywords of a function that takes them as `**options`.

    They join its signature and the end of its docstring, which must end with `Args`. With
    `inherited` their default is None, which keeps the model's own setting.
    """

    def decorate(function: Function) -> Function:
        own = signature(function)
        *parameters, rest = own.parameters.values()
        lines = [cleandoc(function.__doc__ or "")]
        for name, field in table.model_fields.items():
            if name in own.parameters:
                continue
            default = None if inherited else field.default
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
            line = f"{name}: {field.description}"
            if get_origin(field.annotation) is Literal:
                line += f" One of {', '.join(map(repr, get_args(field.annotation)))}."
            lines += _WRAPPER.wrap(line)
        function.__signature__ = own.replace(parameters=[*parameters, rest])  # type: ignore[attr-defined]
        function.__doc__ = "\n".join(lines)
        return function

    return decorate
