"""The results as LaTeX tables, which need no package."""

import re
from collections.abc import Iterator

from lmcore.base.escaping import for_terminal
from lmcore.experiment.outcome import Outcome
from lmcore.experiment.report import wording
from lmcore.experiment.report.contents import Cell, Column, Table, star_legend, tables
from lmcore.experiment.rows import RowResult

_MOST_COLUMNS = 6  # beside the names, in the width of an article's text
_MOST_ROWS = 35  # a table cannot go on to another page
_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\, these would be its arguments
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)


def escaped(text: str) -> str:
    """The text, written so that LaTeX prints it and obeys none of it."""
    return re.sub(r"-(?=-)", "-{}", for_terminal(text).translate(_ESCAPES))


def render_latex(results: Outcome) -> str:
    """A `table` environment for each table of the terminal. The first caption has the notes."""
    shown = [table for table in tables(results) if not table.page_only]
    legend = wording.legend(results) | star_legend(shown)
    notes = [wording.corpus_summary(results)]
    notes += [f"({mark}) {meaning}." for mark, meaning in legend.items()]
    notes += [*wording.notes(results), *(f"{row.name} failed." for row in results.failed)]
    lines = [f"% Written by lmcore. Signature: {results.signature['id']}"]
    for number, table in enumerate(shown):
        title = table.title or ("Other measures" if number else "Language models compared")
        for piece in _pieces(table):
            lines += _table(piece, " ".join([f"{title}.", *notes]))
            notes = []
    return "\n".join(lines) + "\n"


def _pieces(table: Table) -> Iterator[Table]:
    """The table in pieces that fit a page. The columns of time and size are left out."""
    columns = [column for column in table.columns if column.heading not in ("Fit", "Size")]
    count = -(-len(columns) // _MOST_COLUMNS)
    width = -(-len(columns) // count)
    for left in range(0, len(columns), width):
        for top in range(0, len(table.rows), _MOST_ROWS):
            rows = slice(top, top + _MOST_ROWS)
            cut = [Column(c.heading, c.cells[rows]) for c in columns[left : left + width]]
            yield Table(table.title, table.rows[rows], cut)


def _table(table: Table, caption: str) -> Iterator[str]:
    yield from ("", r"\begin{table}[htbp]", r"\centering\small\setlength{\tabcolsep}{5pt}")
    yield rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}"
    headings = " & ".join(["Model", *(escaped(column.heading) for column in table.columns)])
    yield from (r"\hline", rf"{headings} \\", r"\hline")
    for number, row in enumerate(table.rows):
        if row.point and (not number or table.rows[number - 1].model != row.model):
            grid = escaped(f"{row.model} ({', '.join(row.point)})")
            yield rf"\multicolumn{{{len(table.columns) + 1}}}{{l}}{{{grid}}} \\"
        yield " & ".join([_name(row), *(_cell(c.cells[number]) for c in table.columns)]) + r" \\"
    yield from (r"\hline", r"\end{tabular}", rf"\caption{{{escaped(caption)}}}", r"\end{table}")


def _name(row: RowResult) -> str:
    name = rf"\quad {escaped(wording.point(row))}" if row.point else escaped(row.name)
    return name + (rf"\textsuperscript{{{marks}}}" if (marks := wording.marks(row)) else "")


def _cell(cell: Cell) -> str:
    """With a true minus sign, and a dash in a range."""
    text = re.sub(r"(?<![\de])-(?=\d)", "$-$", escaped(cell.text))
    return re.sub(r"(?<=\d)-(?=\d)", "--", text) + r"\rlap{*}" * bool(cell.star)
