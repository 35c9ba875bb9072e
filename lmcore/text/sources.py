"""Files, folders, globs, JSON Lines and Python iterables, all as blocks of lines."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from lmcore.errors import InputError, did_you_mean
from lmcore.storage.files import PathLike, display, expand, read_blocks, read_lines, suffix
from lmcore.text.settings import Reading

Text = PathLike | Iterable[PathLike] | Iterable[Sequence[str]]
"""A path, folder or glob; several of them; or sentences, as strings or lists of words."""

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


def is_json_lines(path: PathLike, reading: Reading) -> bool:
    return reading.field is not None or suffix(path) in (".jsonl", ".ndjson")


def read_records(path: PathLike, reading: Reading) -> Iterator[tuple[int, dict[str, Any], str]]:
    """Each JSON Lines record, between its line number and its text."""
    field = reading.field or "text"
    for number, line in read_lines(path, reading.encoding):
        if not line.strip():
            continue
        where = f"{display(path)}, line {number}"
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{where}: not a JSON record ({error})") from None
        if not isinstance(record, dict):
            raise InputError(f"{where}: JSON Lines has one {{...}} record on each line")
        if field not in record:
            raise InputError(
                f"{where}: no field '{field}' (--field). {did_you_mean(field, record)}"
            )
        if not isinstance(record[field], str):
            raise InputError(f"{where}: the field '{field}' is not text")
        yield number, record, record[field]


def lines_of(text: str) -> list[str]:
    """The lines of a document that are not blank."""
    return [line for line in text.replace("\r", "\n").split("\n") if line.strip(" \t\f\v")]


def file_blocks(path: PathLike, reading: Reading) -> Iterator[Block]:
    if not is_json_lines(path, reading):
        for number, text in read_blocks(path, reading.encoding):
            yield Block(text, display(path), number, reading.documents, number == 1)
        return
    records = read_records(path, reading)
    while batch := list(islice(records, 256)):
        text = "".join("\n".join([*lines_of(document), "\n"]) for _, _, document in batch)
        yield Block(text, display(path), batch[0][0], "blank-line", True)


def as_line(sentence: Any) -> str:
    """A sentence from Python: a string, or a sequence of words."""
    if isinstance(sentence, str):
        return sentence
    try:
        return " ".join(sentence)
    except TypeError:
        raise InputError(
            f"a sentence is a string or a list of strings, not {sentence!r:.60}"
        ) from None


def text_blocks(text: Text, reading: Reading) -> Iterator[Block]:
    items = iter([text] if isinstance(text, str | os.PathLike) else text)
    first: list[Any] = list(islice(items, 1))
    if isinstance(text, str | os.PathLike) or (first and _names_files(first[0])):
        for path in expand(chain(first, items)):
            yield from file_blocks(path, reading)
        return
    sentences = chain(first, items)
    number = 1
    while batch := list(islice(sentences, _BATCH)):
        lines = "".join(as_line(sentence).removesuffix("\n") + "\n" for sentence in batch)
        yield Block(lines, "the sentences", number, reading.documents, number == 1)
        number += len(batch)


def _names_files(item: Any) -> bool:
    """Whether a list's first item is a path. One that merely looks like a path counts too:
    a misspelt name should be an error, not a one-word corpus."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    if suffix(item) in (".txt", ".jsonl") and (" " not in item or os.sep in item):
        return True
    return os.path.isfile(item) or (os.sep in item and os.path.isdir(item))
