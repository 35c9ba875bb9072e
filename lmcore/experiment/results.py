"""What an experiment found, and the forms in which it can be shown."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lmcore.base.escaping import for_spreadsheet
from lmcore.experiment.file_names import file_names
from lmcore.experiment.outcome import Outcome
from lmcore.experiment.report.charts import all_charts
from lmcore.experiment.report.latex import render_latex
from lmcore.experiment.report.page import render_fragment, render_report
from lmcore.experiment.report.table import render_table
from lmcore.experiment.rows import RowResult
from lmcore.storage.files import PathLike
from lmcore.storage.outputs import Output, check_output
from lmcore.storage.writing import open_output, output_folder


class Results(Outcome):
    """What `lmcore.compare` found.

    print(results)                   # the table; a notebook shows it as HTML
    results["kn"]["perplexity"]      # one figure; see also "perplexity_interval"
    results["kn"]["perplexity_p"]    # its p-value against the baseline
    results["sim"]["perplexity_control_change"]   # what its thesaurus did
    results.failed                   # the rows that have an error in place of figures
    pandas.DataFrame(results.records())
    results.write_html("report.html")
    """

    @property
    def models(self) -> dict[str, dict[str, Any]]:
        """The metrics of each row, by its name."""
        return {row.name: row.to_dict() for row in self.rows}

    def __getitem__(self, name: str) -> dict[str, Any]:
        """One row. The name of a grid gives its picked point."""
        return self.models[self.picked.get(name, name)]

    def __contains__(self, name: object) -> bool:
        return name in self.models or name in self.picked

    def __iter__(self) -> Iterator[str]:
        """The names of the rows."""
        return iter(self.models)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def picked(self) -> dict[str, str]:
        """For each grid with `pick = true`, the name of the row that was picked."""
        return {row.model: row.name for row in self.rows if row.picked}

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        found: dict[str, Any] = {
            "models": self.models,
            "baseline": self.baseline and self.baseline.name,
            "picked": self.picked,
            "corpus": self.corpus,
            "bootstrap": self.bootstrap,
            "signature": self.signature,
        }
        if self.signature["options"]["learning_curve"]["sizes"]:
            found["learning_curve"] = [
                _place(row) | row.to_dict() for row in (*self.smaller, *self.rows)
            ]
        return found

    def records(self) -> list[dict[str, Any]]:
        """A flat dict for each row and training size, as `pandas.DataFrame` takes them."""
        records = []
        overlap = {f"test_in_train_{unit}": n for unit, n in self.corpus["test_in_train"].items()}
        for row in (*self.rows, *self.smaller):
            record = _place(row)
            record |= {f"grid.{path}": value for path, value in row.point.items()}
            for key, value in row.to_dict().items():
                if (metric := key.removesuffix("_interval")) != key and metric in record:
                    record[f"{metric}_low"], record[f"{metric}_high"] = value or (None, None)
                elif not isinstance(value, dict | list):
                    record[key] = value
            record |= overlap
            records.append(record | {"baseline": row.baseline, "signature": self.signature["id"]})
        return records

    def write_csv(self, path: PathLike, *, force: bool = False) -> None:
        """Write `records()` as CSV. Text that looks like a formula gets an apostrophe in front."""
        check_output(path, kind=Output.CSV, force=force)
        records = self.records()
        text = io.StringIO()
        writer = csv.DictWriter(text, list({key: None for record in records for key in record}))
        for record in [{key: key for key in writer.fieldnames}, *records]:
            cells = {key: for_spreadsheet(v) for key, v in record.items() if isinstance(v, str)}
            writer.writerow(record | cells)
        # Without a byte order mark, Excel reads accents in the system's code page.
        _write(path, text.getvalue(), "ascii" if text.getvalue().isascii() else "utf-8-sig")

    def write_html(self, path: PathLike, *, force: bool = False) -> None:
        """Write the report: the answer, then tables and charts, on a page that needs no network."""
        check_output(path, kind=Output.HTML, force=force)
        _write(path, render_report(self))

    def write_latex(self, path: PathLike, *, force: bool = False) -> None:
        """Write the tables for LaTeX's `\\input`. They need no package."""
        check_output(path, kind=Output.LATEX, force=force)
        _write(path, render_latex(self))

    def write_figures(self, folder: PathLike) -> list[Path]:
        """Write each chart of the report into a folder, as PDF and as PNG. Returns the files."""
        charts, written = all_charts(self), list[Path]()
        names = file_names(chart.title.lower() for chart in charts)
        with output_folder(Path(folder)):
            for chart, name in zip(charts, names, strict=True):
                written += (files := [Path(folder, name + ending) for ending in (".pdf", ".png")])
                chart.save(*files)
        return written

    def __repr__(self) -> str:
        return render_table(self)

    def _repr_html_(self) -> str:
        return render_fragment(self)


def _write(path: PathLike, text: str, encoding: str = "utf-8") -> None:
    with open_output(path) as file:
        file.write(text.encode(encoding))


def _place(row: RowResult) -> dict[str, Any]:
    """What tells a row from those of other models and sizes."""
    measured = row.measured
    return {
        "model": row.name,
        "train_words": measured.train_words,
        "valid_words": measured.valid_words,
    }
