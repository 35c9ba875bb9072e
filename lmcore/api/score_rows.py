"""What `lmcore score` writes: a row for each line, token, record or word of a table."""

import csv
import io
import json
import pickle
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, Self

from pydantic_core import to_json

from lmcore.api.language_model import LanguageModel
from lmcore.api.loading import load
from lmcore.api.scoring import LINE_COLUMNS, line_columns, string_scores, token_rows
from lmcore.api.word_scores import WORD_COLUMNS, word_scores
from lmcore.base.errors import InputError
from lmcore.base.escaping import for_spreadsheet
from lmcore.components.registry import with_files
from lmcore.components.scores import finite
from lmcore.components.unknown_words import UnknownWords
from lmcore.storage.snapshot import Stamp, unchanged
from lmcore.text.records import Batch, Faults, Parsing
from lmcore.text.tables import Column, Table


@dataclass(frozen=True)
class RowFormat:
    """Whether there is a row for each token or for each line, and whether rows are JSON."""

    per_token: bool = False
    as_json: bool = False
    prefix: str = ""
    """Goes before the names of the fields that a record gains."""
    parsing: Parsing = field(default_factory=Parsing)

    def rows(self, lm: LanguageModel, batch: Batch) -> tuple[str, UnknownWords, Faults]:
        """The output for a batch, its unknown words, and what could not be scored."""
        names = LINE_COLUMNS + ("scores",) * self.per_token
        parsing = replace(self.parsing, new_fields=tuple(self.prefix + name for name in names))
        found, faults = parsing.texts(batch)
        texts = {at: text for at, text in found.items() if text is not None}
        scores = string_scores(lm, list(texts.values()), batch.source, batch.first)
        unknown = UnknownWords.of(scores.text)
        by_token = token_rows(scores, texts.values(), lm.preprocessor) if self.per_token else []
        if self.per_token and not self.as_json and not batch.is_json:
            numbers = [batch.first + at for at in texts]
            return _token_table(numbers, by_token), unknown, faults

        columns = line_columns(scores)
        if batch.is_json or self.as_json:
            cells = [_json_numbers(column) for column in columns]
            cells += [list(map(_json, by_token))] * self.per_token
            keys = parsing.new_fields if batch.is_json else names
            members = ", ".join(_json(key).replace("%", "%%") + ": %s" for key in keys)
            form, undefined = members + "}\n", "null"
        else:
            cells = [list(map(_cell, column)) for column in columns]
            form, undefined = "\t".join(["%s"] * len(names)) + "\n", _cell(None)
        rows = dict.fromkeys(found, form % ((undefined,) * len(names)))
        rows.update(zip(texts, map(form.__mod__, zip(*cells, strict=True)), strict=True))
        if batch.is_json:
            output = [_opened(batch.rows[at]) + row for at, row in rows.items()]
        else:
            output = ["{" * self.as_json + row for row in rows.values()]
        return "".join(output), unknown, faults

    def write_words(
        self,
        lm: LanguageModel,
        table: Table,
        words: Column,
        by: list[Column],
        position: Column | None,
        file: IO[str],
        delimiter: str | None = None,
    ) -> UnknownWords:
        """Write a table's rows with WORD_COLUMNS: as they came, with `delimiter` or as JSON."""
        assert table.header
        header, cells = table.header.cells, table.grid()
        new = [self.prefix + name for name in WORD_COLUMNS]
        if clash := next((name for name in new if name in header), None):
            raise InputError(
                f"{table.source} already has a column '{clash}'. Name the new columns with "
                "--prefix, as in --prefix lm_"
            )
        if self.as_json and len(set(header)) < len(header):
            raise InputError(f"{table.source}: for --json, each column needs a name of its own")
        at, places = table.place(words), [table.place(column) for column in by]
        labels = [tuple(row[place].strip() for place in places) for row in cells]
        columns = [[row[place] for row in cells] for place in range(len(header))]
        found, unknown = word_scores(
            lm,
            columns[at],
            labels,
            columns[table.place(position)] if position else None,
            {header[i]: column for i, column in enumerate(columns) if i not in (at, *places)},
            lambda row: table.where(table.rows[row]),
        )
        scores = zip(*(map(finite, column.tolist()) for column in found.values()), strict=True)
        dialect = {"delimiter": delimiter} if delimiter else table.dialect
        writer = csv.writer(file, lineterminator="\n", **dialect)
        if delimiter and not self.as_json:
            writer.writerow(header + new)
        elif not self.as_json:
            file.write(table.verbatim(table.header) + dialect["delimiter"])
            writer.writerow(new)
        for row, more in zip(table.rows, scores, strict=True):
            own = (table.spaced_cells(row) + [""] * len(header))[: len(header)]
            if self.as_json:
                file.write(_json(dict(zip(header + new, [*own, *more], strict=True))) + "\n")
                continue
            guarded = [*own[:at], for_spreadsheet(own[at]), *own[at + 1 :]]
            if delimiter or guarded != own or len(row.cells) != len(header):
                writer.writerow([*guarded, *map(_cell, more)])
            else:
                print(table.verbatim(row), *map(_cell, more), sep=dialect["delimiter"], file=file)
        return unknown


@dataclass(frozen=True)
class WorkerModel:
    """What a worker of a cluster needs to load the model, which it does once."""

    path: Path
    stamp: Stamp
    """Of the file before the command loaded it. A worker refuses any other."""
    pickled: bytes
    """A native model, which is pickled as a reference, so that workers share its memory."""
    settings: tuple[tuple[str, Any], ...]
    plugins: tuple[Path, ...]

    @classmethod
    def of(
        cls,
        path: Path,
        before: Stamp,
        lm: LanguageModel,
        settings: dict[str, Any],
        plugins: list[Path],
    ) -> Self:
        """With every path made absolute, since a worker has its own working folder."""
        pairs = ((k, v.resolve() if isinstance(v, Path) else v) for k, v in settings.items())
        files = tuple(file.resolve() for file in plugins)
        pickled = pickle.dumps(lm) if lm._file else b""
        return cls(path.resolve(), before, pickled, tuple(pairs), files)

    def rows(self, row_format: RowFormat, batch: Batch) -> tuple[str, UnknownWords, Faults]:
        """`RowFormat.rows`, with the model that this process has loaded."""
        return row_format.rows(_loaded(self), batch)


@lru_cache(maxsize=1)
def _loaded(model: WorkerModel) -> LanguageModel:
    with_files(model.plugins)
    if model.pickled:
        return pickle.loads(model.pickled)
    with unchanged(model.path, model.stamp):
        return load(model.path, **dict(model.settings))


def _token_table(numbers: list[int], lines: list[list[dict[str, Any]]]) -> str:
    output = io.StringIO()
    table = csv.writer(output, delimiter="\t", lineterminator="\n")
    for number, rows in zip(numbers, lines, strict=True):
        for row in rows:
            token, *values = row.values()
            table.writerow([number, for_spreadsheet(token), *map(_cell, values)])
    return output.getvalue()


def _cell(value: float | None) -> str:
    if value is None:
        return "NA"
    return f"{value:.6f}" if isinstance(value, float) else str(int(value))


def _opened(record: str) -> str:
    """A JSON record without its last brace, ready for more fields. Its own bytes are untouched."""
    return record.strip()[:-1] + ", " if '"' in record else "{"


def _json_numbers(column: list[float | None]) -> list[str]:
    """Each number in JSON. The json module takes ten times as long to find a float's digits."""
    return to_json(column).decode()[1:-1].split(",") if column else []


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
