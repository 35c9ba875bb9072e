"""Reading documents: tables, JSON Lines, Parquet, fastText's lines, or a folder per class."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from lmcore.base.errors import InputError
from lmcore.base.notices import some
from lmcore.categorization import columns
from lmcore.storage.files import PathLike, display, in_order, is_hidden, suffix
from lmcore.storage.kind import Kind
from lmcore.text.input import Input, inputs
from lmcore.text.records import Format, field_value
from lmcore.text.settings import Reading
from lmcore.text.tables import Column, Table

logger = logging.getLogger(__name__)
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


class Examples(NamedTuple):
    texts: list[str]
    labels: list[str]


class NewDocument(NamedTuple):
    text: str
    file: str
    line: int | None
    """None for a document that is a whole file."""


def read_labelled(
    path: PathLike,
    *,
    field: str | None = None,
    label_field: str | None = None,
    encoding: str = "utf-8",
    quote: str | None = None,
) -> Examples:
    """The texts and labels in a file, a glob of files, or a folder per class.

    `field` and `label_field` are names, or in a table the numbers of columns, from 1.
    `quote` is the mark around a table's cells, or "none", if it is not found by itself.
    """
    label, text = columns.label_column(label_field), columns.text_column(field)
    pairs: list[tuple[str, str]] = []
    reading = Reading.parse({"encoding": encoding, "counts": False})
    folders = _class_folders(Path(path).expanduser())
    for folder in folders:
        pairs += [(file.text(), columns.clean(folder.name)) for file in inputs(folder, reading)]
    for file in [] if folders else inputs(path, reading):
        if _has_records(file):
            for number, (name, value) in _values(file, label, text):
                where = file.where(number)
                pairs.append((_text(value, where), _label(name, where)))
        elif _is_fasttext(content := file.text(), by_column=bool(field or label_field)):
            pairs += _fasttext_rows(content, str(file))
        else:
            pairs += columns.labelled_rows(_table(content, file.path, quote), label, text)
    if not pairs:
        raise InputError(f"{display(path)} holds no documents. {columns.FORMS}")
    examples = Examples([text for text, _ in pairs], [label for _, label in pairs])
    spellings = defaultdict(list)
    for name in dict.fromkeys(examples.labels):
        spellings[name.casefold()].append(name)
    if twins := [name for names in spellings.values() if len(names) > 1 for name in names]:
        logger.warning(f"{display(path)}: these labels differ only in case: {some(twins)}")
    return examples


def read_new(
    path: PathLike,
    classes: Collection[str],
    *,
    field: str | None = None,
    encoding: str = "utf-8",
    quote: str | None = None,
) -> Iterator[NewDocument]:
    """Documents to label: each file of a folder or glob, or each line, row or record of a file."""
    whole_files = str(path) != "-" and (Path(path).is_dir() or not Path(path).exists())
    column = columns.text_column(field)
    for file in inputs(path, Reading.parse({"encoding": encoding, "counts": False})):
        source, ending = str(file), suffix(file)
        if whole_files and ending not in (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"):
            yield NewDocument(file.text(), source, None)
        elif _has_records(file):
            for number, (value,) in _values(file, column):
                yield NewDocument(_text(value, file.where(number)), source, number)
        else:
            for line, text in _new_lines(file, column, classes, quote):
                yield NewDocument(text, source, line)


def _new_lines(
    file: Input, column: Column, classes: Collection[str], quote: str | None
) -> Iterator[tuple[int, str]]:
    """The number and text of each line, or of each row if the file is a table."""
    content = file.text()
    lines = content.split("\n")[:-1]
    # `--field` may be meant for the training file, so it counts only if the first line has it.
    names = re.split('[,;|\t"]', content.lstrip().partition("\n")[0])
    headed = column.named and column.find(names[:1000]) is not None
    is_table = headed or suffix(file) in (".csv", ".tsv") or all("\t" in x for x in lines if x)
    if _is_fasttext(content, by_column=bool(column.given)):
        lines = [_FASTTEXT_LABEL.sub("", line).strip() for line in lines]
    elif is_table and content.strip():
        return columns.new_rows(_table(content, file.path, quote), column, classes)
    return enumerate(lines, 1)


def _class_folders(path: Path) -> list[Path]:
    if str(path) == "-" or not path.is_dir():
        return []
    inside = in_order(e for e in path.iterdir() if not is_hidden(e.name))
    folders = [entry for entry in inside if entry.is_dir()]
    loose = [e.name for e in inside if not e.is_dir()]
    if folders and loose:
        logger.warning(f"{path}: these files are in no class's folder, and not read: {some(loose)}")
    if folders and all(e.is_dir() for folder in folders for e in folder.glob("[!.]*")):
        names = {folder.name.lower() for folder in folders}
        if len(folders) == 1 or any("train" in name for name in names):
            raise InputError(
                f"{path}: the folders {some(sorted(names))} hold only more folders. "
                f"Name the one whose folders are the classes, such as {folders[-1]}."
            )
    return folders


def _table(content: str, file: Path, quote: str | None) -> Table:
    try:
        return Table.parse(content, file, quote=quote)
    except InputError as error:
        advice = (
            "" if quote else """ If the file quotes otherwise, add --quote "'" or --quote none."""
        )
        raise InputError(f"{error}{advice}") from None


def _is_fasttext(content: str, by_column: bool) -> bool:
    """Whether most of the first lines have a word such as `__label__tea`, and are not a table's."""
    lines = [line for line in content[: 1 << 20].split("\n", 50)[:50] if line.strip()]
    if by_column and all("\t" in line for line in lines):
        return False
    labelled = sum(bool(re.search(r"(?<!\S)__label__[^\s,;|]+(?!\S)", line)) for line in lines)
    return 2 * labelled >= len(lines) > 0


def _fasttext_rows(content: str, source: str) -> Iterator[tuple[str, str]]:
    """The text and the label of each line. fastText lets the label stand anywhere in it."""
    for number, line in enumerate(content.split("\n"), 1):
        if line.strip():
            names = list(dict.fromkeys(_FASTTEXT_LABEL.findall(line))) or [""]
            name = _label(names if names[1:] else names[0], f"{source}, line {number}")
            yield _FASTTEXT_LABEL.sub("", line).strip(), name


def _has_records(file: Input) -> bool:
    return file.format in (Format.JSON, Format.PARQUET) or file.kind is Kind.JSON_LINES


def _values(file: Input, *fields: Column) -> Iterator[tuple[int, list[Any]]]:
    """The number of each record, and its values for the fields."""
    keys: list[str] = []
    for number, record in file.records():
        for name in (field.given for field in fields if field.given):
            if (value := field_value(record, name, ...)) is not ...:  # it may be nested
                record[name] = value
        if not keys or not record.keys() >= set(keys):
            keys = [_key(list(record), field, file.where(number)) for field in fields]
            # The first record decides: a later one that lacks a field must not use another.
            fields = tuple(replace(f, usual=[k]) for f, k in zip(fields, keys, strict=True))
        yield number, [record[key] for key in keys]


def _key(names: list[str], field: Column, where: str) -> str:
    if (at := field.find(names)) is None or field.number is not None:
        raise field.missing(where, names)
    return names[at]


def _text(value: Any, where: str) -> str:
    if not isinstance(value, str | None):
        raise InputError(
            f"{where}: the text should be a string, not {json.dumps(value, default=str):.40}"
        )
    return value or ""


def _label(value: Any, where: str) -> str:
    if isinstance(value, list | dict):
        raise InputError(
            f"{where}: a document has one label, not {json.dumps(value, default=str):.40}"
        )
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    name = columns.clean(value if isinstance(value, str) else json.dumps(value, default=str))
    if not name or value is None or value != value:
        raise InputError(f"{where}: this record has no label. Give it one, or remove it.")
    return name
