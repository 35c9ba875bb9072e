"""Accuracy and MAP against an option, as in Clinchant and Gaussier's figure 4."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lmcore.categorization.evaluation import Result
from lmcore.categorization.rows import Row
from lmcore.studies.charts import Chart, Style, grid_chart, save_charts, style

_METRICS = {"accuracy": "accuracy", "map": "mean average precision"}


def plot(path: Path, rows: Sequence[Row], results: Mapping[str, Result]) -> None:
    """A column for each varied classifier. The others cross it as level lines."""
    varied = dict.fromkeys(row.classifier.name for row in rows if row.point)
    fixed = [row.name for row in rows if not row.point]

    def chart(name: str, metric: str) -> Chart:
        points = [
            (row.point, results[row.name].means[metric], results[row.name].spreads[metric])
            for row in rows
            if row.classifier.name == name
        ]
        levels = [
            (other, Style(style(number).colour, ""), results[other].means[metric])
            for number, other in enumerate(fixed, 1)
        ]
        return grid_chart(name, _METRICS[metric], name, points, levels)

    save_charts(path, [[chart(name, metric) for name in varied] for metric in _METRICS])
