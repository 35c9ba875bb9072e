"""Line and bar charts, as SVG for a page or as a figure in a file."""

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lmcore.storage.figures import save_figure
from lmcore.studies.grid import Point, as_text, point_text

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b"
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
_SIZE = 4.8, 3.0  # of one chart, in inches
_SETTINGS: dict[Any, Any] = {
    "svg.hashsalt": "lmcore",  # the same ids on every run
    "text.parse_math": False,  # a $ in a label is a dollar
    "text.usetex": False,
    "pdf.fonttype": 42,  # TrueType: publishers refuse the default, Type 3
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999",
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
}


@dataclass(frozen=True)
class Style:
    """How a line is drawn. One with no marker is dashed."""

    colour: str
    marker: str

    @property
    def symbol(self) -> str:
        return _MARKERS.get(self.marker, "╍")


BASELINE = Style("#555555", "")


def style(number: int) -> Style:
    """A different style for each of the first 35 numbers."""
    return Style(_COLOURS[number % len(_COLOURS)], list(_MARKERS)[number % len(_MARKERS)])


@dataclass(frozen=True)
class Line:
    """One series of a chart."""

    name: str
    style: Style
    x: Sequence[float]
    y: Sequence[float | None]
    errors: Sequence[float] | None = None
    """Half the length of each error bar."""
    joined: bool = True


@dataclass
class Chart:
    """Lines or groups of bars on one pair of axes."""

    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    ticks: dict[float, str] = field(default_factory=dict)
    logarithmic: bool = False
    """Whether the x axis is logarithmic."""
    bars: bool = False

    def svg(self) -> str:
        """The chart without its title and legend, which a page writes itself so that they wrap."""
        with _figure(*_SIZE, {"svg.fonttype": "none"}) as figure, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
            self.draw(figure.subplots())
            drawn = io.StringIO()
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(drawn, format="svg", metadata=metadata, transparent=True)
        return "<svg" + drawn.getvalue().partition("<svg")[2]

    def save(self, *paths: Path) -> None:
        """Write the chart with its legend below it, and no title: a caption will give that."""
        names = [textwrap.fill(line.name, 60) for line in self.lines]
        columns = max(min(60 // (max(map(len, names)) + 6), len(names)), 1)
        height = 0.19 * math.ceil(sum(name.count("\n") + 1 for name in names) / columns)
        with _figure(_SIZE[0], _SIZE[1] + height) as figure:
            drawn = self.draw(figure.subplots())
            figure.legend(drawn, names, loc="outside lower center", ncols=columns, frameon=False)
            for path in paths:
                save_figure(figure, path, dpi=200)

    def draw(self, axes: Any) -> list[Any]:
        """Draw on matplotlib axes. Returns what stands for each of `lines` in a legend."""
        bars = [line for line in self.lines if self.bars and line.style is not BASELINE]
        drawn = []
        for line in self.lines:
            y = [math.nan if value is None else value for value in line.y]
            colour = line.style.colour
            if line in bars:
                width = 0.8 / max(len(bars), 2)
                x = [centre + width * (bars.index(line) - (len(bars) - 1) / 2) for centre in line.x]
                thin = {"elinewidth": 0.7}
                drawn.append(axes.bar(x, y, width, color=colour, yerr=line.errors, error_kw=thin))
            elif bars:
                drawn.append(axes.axhline(0, color=colour, linestyle="--", linewidth=1))
            else:
                dashes = "--" if not line.style.marker else "-" if line.joined else "none"
                drawn.append(
                    axes.errorbar(
                        line.x,
                        y,
                        line.errors,
                        capsize=3,
                        label=line.name,
                        color=colour,
                        marker=line.style.marker,
                        markersize=4.5,
                        markevery=len(line.x) // 13 + 1 if line.joined else 1,
                        linewidth=1.5,
                        linestyle=dashes,
                    )
                )
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        if self.logarithmic:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(lambda value, _: short(value))
            axes.minorticks_off()
        if self.ticks:
            ticks = dict(itertools.islice(self.ticks.items(), 0, None, len(self.ticks) // 13 + 1))
            width = max(len(text) for label in ticks.values() for text in label.split("\n"))
            slanted = {"rotation": 30, "ha": "right"} if width * len(ticks) > 52 else {}
            labels = [label if len(label) < 25 else f"…{label[-23:]}" for label in ticks.values()]
            axes.set_xticks(list(ticks), labels, **slanted)
        return drawn


def grid_chart(
    title: str,
    y_label: str,
    name: str,
    results: Sequence[tuple[Point, float | None, float | None]],
    levels: Sequence[tuple[str, Style, float | None]] = (),
) -> Chart:
    """A metric along one option of the grid `name`, with a line for each setting of the others.

    `results` holds each point with its value and error. `levels` are other models' values, which
    cross the chart as level lines.
    """
    points = [point for point, _, _ in results]
    values = {path: list(dict.fromkeys(point[path] for point in points)) for path in points[0]}
    numeric = {p for p in values if all(type(value) in (int, float) for value in values[p])}
    # The x axis goes to an option that varies: a numeric one if possible, with the most values.
    along = max(reversed(values), key=lambda p: (len(values[p]) > 1, p in numeric, len(values[p])))
    steps = sorted(values[along]) if along in numeric else values[along]
    series: dict[str, dict[Any, tuple[float | None, float]]] = {}
    for point, value, error in results:
        rest = point_text({path: point[path] for path in point if path != along}, ", ")
        series.setdefault(rest or name, {})[point[along]] = value, error or 0
    x = list(range(len(steps)))
    across = [x[0] - 0.2, x[-1] + 0.2]
    lines = [Line(label, drawn, across, [value, value]) for label, drawn, value in levels]
    for number, (label, found) in enumerate(series.items()):
        y, errors = zip(*(found.get(step, (None, 0)) for step in steps), strict=True)
        bars = errors if any(errors) else None
        lines.append(Line(label, style(number), x, y, bars, joined=along in numeric))
    return Chart(title, along, y_label, lines, dict(enumerate(map(as_text, steps))))


def save_charts(path: Path, rows: Sequence[Sequence[Chart]]) -> None:
    """Write rows of charts as one figure, with titles and legends. A row shares its y axis."""
    with _figure(_SIZE[0] * len(rows[0]), _SIZE[1] * len(rows)) as figure:
        grid = figure.subplots(len(rows), len(rows[0]), squeeze=False, sharey="row")
        for axes, chart in zip(grid.flat, itertools.chain(*rows), strict=True):
            chart.draw(axes)
            axes.set_title(chart.title)
            axes.legend(frameon=False)
        save_figure(figure, path, dpi=130)


@contextmanager
def _figure(width: float, height: float, settings: dict[Any, Any] | None = None) -> Iterator[Any]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_SETTINGS | (settings or {})):
        yield Figure((width, height), layout="constrained")


def short(value: float) -> str:
    """1500 as 1.5k."""
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= 0.9995 * size:
            return f"{value / size:.3g}{unit}"
    return f"{value:.3g}"
