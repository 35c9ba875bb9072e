"""What a caller may give as text, paths or sentences, and the blocks of lines that it becomes."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from lmcore.base.errors import InputError
from lmcore.storage.files import COMPRESSED, PathLike, expand

Text = PathLike | Iterable[PathLike] | Iterable[Sequence[str]]
"""A path, folder or glob; several of them; or sentences, as strings or lists of words."""

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".parquet", *JSON_SUFFIXES, *COMPRESSED)
_BATCH = 20_000


@dataclass(frozen=True)
class Block:
    text: str
    """Whole lines, each ending in a newline."""
    source: str
    line: int
    """The number of its first line, or record, in the source."""
    documents: str
    """What ends a document in it, as in `Reading`."""
    opens: bool
    """Whether it is the first block of its source."""
    language: str | None = None
    """The language that its source declares."""


def lines_of(text: str) -> list[str]:
    """The lines of a document that are not blank."""
    return [line for line in text.replace("\r", "\n").split("\n") if line.strip(" \t\f\v\ufeff")]


def document_block(documents: Iterable[str], source: str, line: int) -> Block:
    """Whole documents, with a blank line after each and none inside."""
    text = "".join("\n".join([*lines_of(document), "\n"]) for document in documents)
    return Block(text, source, line, "blank-line", True)


def as_line(sentence: Any) -> str:
    """A sentence from Python: a string, or a sequence of words. Bytes are read as UTF-8."""
    if isinstance(sentence, str):
        return sentence
    if isinstance(sentence, os.PathLike):
        raise InputError(f"{sentence} is a path, not a sentence. To score a file, use evaluate.")
    try:
        words = [sentence] if isinstance(sentence, bytes) else sentence
        return " ".join([word.decode() if isinstance(word, bytes) else word for word in words])
    except UnicodeDecodeError as error:
        raise InputError(f"{error.object!r:.60} is not UTF-8. Decode it first.") from None
    except TypeError:
        raise InputError(
            f"a sentence is a string or a list of strings, not {sentence!r:.60}"
        ) from None


def sentence_blocks(sentences: Iterable[Any]) -> Iterator[tuple[int, str]]:
    """Sentences from Python in numbered blocks of lines, as `read_blocks` gives a file."""
    number, rest = 1, iter(sentences)
    while batch := list(islice(rest, _BATCH)):
        yield number, "".join(as_line(sentence).removesuffix("\n") + "\n" for sentence in batch)
        number += len(batch)


def named_files(text: Text) -> list[Path]:
    """The files that a path or a list of paths names. Sentences and iterators give none."""
    if isinstance(text, str | os.PathLike):
        return expand([text])
    return expand(text) if isinstance(text, list | tuple) and means_paths(text) else []


def means_paths(items: Sequence[Any]) -> bool:
    """Whether a list holds paths, not sentences: its first item does, or all of them could."""
    return bool(items) and (names_files(items[0]) or all(map(_could_be_path, items)))


def names_files(item: Any) -> bool:
    """Whether this is a path, and no word, link or sentence that ends in a file's name.

    One that merely looks like a path counts too: a misspelt name should be an error, not a
    one-word corpus.
    """
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    name, has_suffix = os.path.expanduser(item), item.lower().endswith(_TEXT_SUFFIXES)
    if os.path.isdir(os.path.dirname(name)) and item.strip("./"):
        return has_suffix or _could_be_path(item)
    return os.path.isfile(name) or (has_suffix and " " not in item and "://" not in item)


def _could_be_path(item: Any) -> bool:
    """Whether it exists, is a pattern that matches, or is one word with the suffix of a text."""
    if not isinstance(item, str) or not any(map(str.isalnum, item)):
        return isinstance(item, os.PathLike)
    name = os.path.expanduser(item)
    is_word = " " not in item
    return os.path.exists(name) or (
        is_word and (item.lower().endswith(_TEXT_SUFFIXES) or bool(glob.glob(name)))
    )
