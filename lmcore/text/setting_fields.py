"""The one declaration of the text settings.

The flags, the keywords, an experiment's [corpus] table and the saved `Preprocessor` all derive from
these two classes. They are plain dataclasses because `lmcore --help` must not import pydantic.
"""

from dataclasses import dataclass, field
from typing import Any, Literal


def _setting(default: Any, meaning: str, metavar: str | None = None) -> Any:
    return field(default=default, metadata={"meaning": meaning, "metavar": metavar})


@dataclass(eq=False)
class TextFields:
    """How a line becomes tokens. Each name is also a field of the model file."""

    tokenizer: Literal["whitespace", "fr", "en", "nltk", "char", "sentencepiece"] = _setting(
        "whitespace", "How to cut a line into tokens.", "NAME"
    )
    tokenizer_model: Any = _setting(  # noqa: RUF009
        None, "The model file of the sentencepiece tokeniser.", "FILE"
    )
    language: str | None = _setting(
        None, 'The language, such as "de", for sentence splitting and case rules.', "CODE"
    )
    lowercase: bool = _setting(False, "Convert to lower case.")
    uppercase: bool = _setting(False, "Convert to upper case, as some acoustic models need.")
    digits: bool = _setting(False, "Replace each digit by 0.")
    sentences: bool = _setting(False, "Split lines into sentences.")
    normalize: bool = _setting(True, "Compose accents (Unicode NFC).")


@dataclass(eq=False)
class ReadingFields:
    """Where the text is in a file."""

    encoding: str = _setting("utf-8", "The encoding of the files.", "NAME")
    documents: Literal["blank-line", "file", "line"] = _setting(
        "blank-line", "What ends a document. A JSON Lines record is always one document.", "KIND"
    )
    field: str | None = _setting(
        None,
        "The field or column that holds the text. A nested one is like doc.text. Default: text.",
        "NAME",
    )
    unwrap: bool = _setting(
        False, "Join hard-wrapped lines into paragraphs. Blank lines then end those, not documents."
    )
    counts: bool | None = _setting(
        None, "Read the files as n-gram counts, not text. Default: their first lines decide."
    )
