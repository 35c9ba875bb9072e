"""The text settings as checked options."""

from dataclasses import fields
from typing import Any

from pydantic import field_validator

from lmcore.options import InputPath, Options
from lmcore.text.languages import language_code
from lmcore.text.setting_fields import ReadingFields, TextFields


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
