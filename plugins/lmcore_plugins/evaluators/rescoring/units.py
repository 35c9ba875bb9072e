"""The words or characters on which errors are counted. The model never sees these forms."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from lmcore.toolkit import UNSPACED, lower, unsegmented_example

_MARKER = re.compile(r"<[^\s<>]+>|\[[^\[\]]*\]")
_APOSTROPHE = re.compile("[\u2018\u2019\u02bc\u00b4`]")
_SPOKEN = "%‰&@#"  # Unicode calls these punctuation, but they stand for words
_IN_NUMBER = re.compile(r"(?<=\d)[.,](?=\d)")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_OPTIONAL_SPACE = re.compile(f"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")
_WORD_OR_CHARACTER = re.compile(f"[{UNSPACED}]|[^ {UNSPACED}]+")


def words(text: str, language: str | None) -> list[str]:
    """Its words, without markers, punctuation, capitals or differences of Unicode form."""
    return [word for token in _MARKER.sub(" ", text).split() for word in _plain(token, language)]


@lru_cache(1 << 16)
def _plain(token: str, language: str | None) -> tuple[str, ...]:
    token = unicodedata.normalize("NFKC", _APOSTROPHE.sub("'", token))
    # Not casefold, which would make one word of Maße and Masse.
    token = unicodedata.normalize("NFC", lower(token, language)).replace("ς", "σ")
    kept = []
    for at, character in enumerate(token):
        category = unicodedata.category(character)
        is_punctuation = category[0] == "P" and character not in "'" + _SPOKEN
        if character == "\u200b" or (is_punctuation and not _IN_NUMBER.match(token, at)):
            kept.append(" ")
        elif category != "Cf":
            kept.append(character)
    return tuple(filter(None, (word.strip("'") for word in "".join(kept).split())))


def characters(words: list[str]) -> str:
    """The words with a space between them, except beside a script that is written without."""
    return _OPTIONAL_SPACE.sub("", " ".join(words))


def length(characters: str) -> int:
    """The words in these `characters`. In an unspaced script, each character counts as one."""
    return len(_WORD_OR_CHARACTER.findall(characters))


def is_unspaced(texts: Sequence[str]) -> bool:
    """Whether the text is mostly in a script without spaces, and is not segmented into words."""
    if not any(map(_UNSPACED.search, texts)):
        return False
    cut = [tokens for text in texts if (tokens := _MARKER.sub(" ", text).split())]
    whole = sum(len(tokens) == 1 and bool(_UNSPACED.search(tokens[0])) for tokens in cut)
    counts = Counter(token for tokens in cut for token in tokens)
    return 2 * whole > len(cut) or unsegmented_example(counts) is not None
