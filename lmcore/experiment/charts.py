"""Charts as SVG. The page draws titles and legends itself, so that they wrap."""

import io
import itertools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b"
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lmcore",  # the same ids on every run
    "text.parse_math": False,  # a $ in a label is a dollar
    "text.usetex": False,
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
class Pen:
    colour: str
    marker: str

    @property
    def symbol(self) -> str:
        return _MARKERS.get(self.marker, "╍")


BASELINE = Pen("#555555", "")


def pen(number: int) -> Pen:
    return Pen(_COLOURS[number % len(_COLOURS)], list(_MARKERS)[number % len(_MARKERS)])


@dataclass(frozen=True)
class Line:
    name: str
    pen: Pen
    x: Sequence[float]
    y: Sequence[float | None]


@dataclass
class Chart:
    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    ticks: dict[float, str] = field(default_factory=dict)
    logarithmic: bool = False
    """Whether the x axis is."""
    bars: bool = False

    def svg(self) -> str:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
            figure = Figure((4.8, 3.0), layout="constrained")
            self._draw(figure.subplots())
            drawn = io.StringIO()
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(drawn, format="svg", metadata=metadata, transparent=True)
        return "<svg" + drawn.getvalue().partition("<svg")[2]

    def _draw(self, axes: Any) -> None:
        bars = [line for line in self.lines if self.bars and line.pen is not BASELINE]
        for number, line in enumerate(bars):
            width = 0.8 / max(len(bars), 2)
            x = [centre + width * (number - (len(bars) - 1) / 2) for centre in line.x]
            axes.bar(x, line.y, width, color=line.pen.colour)
        if bars:
            axes.axhline(0, color=BASELINE.colour, linestyle="--", linewidth=1)
        for line in [] if bars else self.lines:
            axes.plot(
                line.x,
                [math.nan if value is None else value for value in line.y],
                color=line.pen.colour,
                marker=line.pen.marker,
                markersize=4.5,
                markevery=len(line.x) // 13 + 1,
                linewidth=1.5,
                linestyle="--" if line.pen is BASELINE else "-",
            )
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        if self.logarithmic:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(lambda value, _: short(value))
            axes.minorticks_off()
        if self.ticks:
            ticks = dict(itertools.islice(self.ticks.items(), 0, None, len(self.ticks) // 13 + 1))
            width = max(len(part) for label in ticks.values() for part in label.split("\n"))
            slanted = {"rotation": 30, "ha": "right"} if width * len(ticks) > 52 else {}
            labels = [label if len(label) < 25 else f"…{label[-23:]}" for label in ticks.values()]
            axes.set_xticks(list(ticks), labels, **slanted)


def short(value: float) -> str:
    """1500 as 1.5k."""
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= 0.9995 * size:
            return f"{value / size:.3g}{unit}"
    return f"{value:.3g}"
