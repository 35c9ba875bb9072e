"""The results as HTML: a whole page, or a table for a notebook."""

import json
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lmcore.experiment.outcome import Outcome
from lmcore.experiment.report import charts, gains, wording
from lmcore.experiment.report.contents import Table, star_legend, tables
from lmcore.experiment.report.main_chart import main_chart
from lmcore.experiment.report.verdict import verdict
from lmcore.experiment.texts import overlap_note


def render_fragment(results: Outcome) -> str:
    """The answer and the tables, with no chart, for a notebook."""
    shown = [table for table in tables(results) if not table.page_only]
    return _render("tables.html", results, shown, main_chart=[])


def render_report(results: Outcome) -> str:
    """The whole page."""
    charted = charts.charted_rows(results)
    gained = gains.gains_over(results.baseline, charted, results.test)
    return _render(
        "report.html",
        results,
        tables(results),
        main_chart=list(main_chart(results)),
        control_charts=list(charts.control_charts(results)),
        gain_charts=list(charts.gain_charts(results)),
        curves=list(charts.curves(results)),
        extremes={row.name: gains.extremes(results.test, found) for row, found in gained.items()},
        overlap=overlap_note(results.test, results.corpus["test_in_train"]),
        abridged=len(charted) < sum(row.error is None for row in results.rows),
        signature=json.dumps(results.signature, indent=2, ensure_ascii=False),
    )


def _render(template: str, results: Outcome, shown: list[Table], **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(
        results=results,
        wording=wording,
        verdict=verdict(results),
        tables=shown,
        star_legend=star_legend(shown),
        **content,
    )
