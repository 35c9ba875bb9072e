"""How text is found in files, and how it is cut into tokens."""

from typing import Literal

from lmcore.options import InputPath, Options


class TextSettings(Options):
    """How a line becomes tokens. A model keeps these and applies them whenever it scores."""

    tokenizer: Literal["whitespace", "fr", "en", "nltk", "char", "sentencepiece"] = "whitespace"
    """How to cut a line into tokens."""
    tokenizer_model: InputPath | None = None
    """The model file of the sentencepiece tokeniser."""
    lowercase: bool = False
    """Fold case."""
    digits: bool = False
    """Replace each digit by 0."""
    sentences: bool = False
    """Split lines into sentences."""
    normalize: bool = True
    """Compose accents (Unicode NFC)."""


class Reading(Options):
    """Where the text is in a file. These belong to the file, so no model keeps them."""

    encoding: str = "utf-8"
    """The encoding of the files."""
    documents: Literal["blank-line", "file", "line"] = "blank-line"
    """What ends a document. A JSON Lines record is always one document."""
    field: str | None = None
    """Read JSON Lines, and take the text from this field. A .jsonl file has "text" by default."""
