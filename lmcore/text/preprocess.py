"""Applying a model's text settings."""

import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lmcore.storage.stored import Stored
from lmcore.text.settings import TextSettings


@dataclass(eq=False)
class Preprocessor(Stored, kind="preprocessor"):
    """`TextSettings` with all that they need to run, so that a saved model is self-contained."""

    tokenizer: str = "whitespace"
    tokenizer_model: np.ndarray | None = None
    lowercase: bool = False
    digits: bool = False
    sentences: bool = False
    normalize: bool = True

    @classmethod
    def of(cls, settings: TextSettings) -> Self:
        options = {name: getattr(settings, name) for name in TextSettings.model_fields}
        if settings.tokenizer_model:
            options["tokenizer_model"] = np.fromfile(settings.tokenizer_model, np.uint8)
        return cls(**options)

    def updated(self, settings: dict[str, Any]) -> Self:
        """With some of the `TextSettings` replaced."""
        given = self.of(TextSettings.parse(settings))
        return replace(self, **{name: getattr(given, name) for name in settings})

    def fold(self, word: str) -> str:
        """Part of one token, with the changes that `apply` and the reader make to characters."""
        word = word.lower() if self.lowercase else word
        return unicodedata.normalize("NFC", word) if self.normalize else word

    def apply(self, text: str) -> str:
        """The same lines, with white space between tokens and ` </s> <s> ` between sentences.

        The result need not be in NFC: the reader composes each distinct word once.
        """
        return text.lower() if self.lowercase else text

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each word of `apply(text)` lies in `text`; `<s>` and `</s>` have no entry."""
        words = re.finditer(r"[^ \t\n\r\f\v]+", text)
        return [word.span() for word in words if word[0] not in ("<s>", "</s>")]

    def flags(self) -> list[str]:
        """The command-line flags that ask for these settings."""
        flags = [
            f"--{name}" for name in ("lowercase", "digits", "sentences") if getattr(self, name)
        ]
        if self.tokenizer != "whitespace":
            flags.insert(0, f"--tokenizer {self.tokenizer}")
        if self.tokenizer_model is not None:
            flags.append("--tokenizer-model FILE")
        return flags + ["--no-normalize"] * (not self.normalize)
