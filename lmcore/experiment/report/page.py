"""The results as HTML: a whole page, or a table for a notebook."""

import json
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lmcore.experiment.outcome import Outcome
from lmcore.experiment.report import charts, gains, wording
from lmcore.experiment.report.contents import tables
from lmcore.experiment.texts import overlap_note


def render_fragment(results: Outcome) -> str:
    """The tables alone, for a notebook."""
    return _render("tables.html", results, tables=[t for t in tables(results) if not t.page_only])


def render_report(results: Outcome) -> str:
    """The whole page."""
    charted = charts.charted_rows(results)
    gained = gains.gains_over(results.baseline, charted, results.test)
    return _render(
        "report.html",
        results,
        tables=tables(results),
        control_charts=list(charts.control_charts(results)),
        gain_charts=list(charts.gain_charts(results)),
        curves=list(charts.curves(results)),
        extremes={row.name: gains.extremes(results.test, found) for row, found in gained.items()},
        overlap=overlap_note(results.test, results.corpus["test_in_train"]),
        abridged=len(charted) < sum(row.error is None for row in results.rows),
        signature=json.dumps(results.signature, indent=2, ensure_ascii=False),
    )


def _render(template: str, results: Outcome, **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(results=results, wording=wording, **content)
