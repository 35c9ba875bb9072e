"""Figures 1 to 3 of Clinchant and Gaussier, drawn for a collection."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lmcore.storage.figures import save_figure
from lmcore.words.collection import Collection
from lmcore.words.laws import BetaNegativeBinomial, Law, NegativeBinomial, Poisson
from lmcore.words.measures import GeneralisedZipf, frequency_spectrum
from lmcore.words.occurrences import Occurrences
from lmcore.words.tables import shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WORDS = 4
_LAWS: dict[type[Law], tuple[str, str]] = {
    Poisson: ("Poisson", ":"),
    NegativeBinomial: ("negative binomial", "--"),
    BetaNegativeBinomial: ("BNB", "-"),
}


def typical_words(collection: Collection, min_documents: int) -> list[int]:
    """Frequent words, evenly spaced from the most bursty to the least."""
    ids = collection.ranked(min_documents)
    ids = ids[np.sort(np.argsort(-collection.occurrences.frequency[ids], kind="stable")[:500])]
    return ids[np.unique(np.linspace(0, len(ids) - 1, WORDS).astype(int))].tolist()


def plot(path: Path, collection: Collection, words: Sequence[int]) -> None:
    """The collection in the first row, and the words below it, four a row."""
    from matplotlib.figure import Figure

    unit = "block" if collection.block else "document"
    rows = -(-len(words) // WORDS)
    figure = Figure((13, 4.2 + 3.4 * rows), layout="constrained")
    grid = figure.add_gridspec(1 + rows, 3 * WORDS, height_ratios=[4.2] + [3.4] * rows)
    shapes, spectrum, pooled = (figure.add_subplot(grid[0, i : i + WORDS]) for i in (0, 4, 8))
    _shapes(shapes, collection, words, unit)
    _spectrum(spectrum, collection)
    _counts(pooled, collection.occurrences, f"pairs of a word and a {unit}", unit)
    pooled.set_title("Figure 2b: all words together")
    pooled.legend(frameon=False)
    for number, word in enumerate(words):
        row, column = divmod(number, WORDS)
        axes = figure.add_subplot(grid[1 + row, 3 * column : 3 * column + 3])
        _counts(axes, collection.alone(word), f"{unit}s", unit)
        axes.set_title(f"Figure 3: {shown(collection.vocabulary[word])}", parse_math=False)
        if not number:
            axes.legend(frameon=False, fontsize="small")
    save_figure(figure, path)


def _shapes(axes: "Axes", collection: Collection, words: Sequence[int], unit: str) -> None:
    x, lines, labels = np.arange(11), [], []
    for word in words[:WORDS]:
        law = BetaNegativeBinomial.fit(collection.alone(word))
        lines += axes.semilogy(x, law.pmf(x), "o-", ms=3)
        labels.append(f"r = {law.r[0]:.3g} ({shown(collection.vocabulary[word])})")
    for text in axes.legend(lines, labels, frameon=False).get_texts():
        text.set_parse_math(False)
    axes.set(title="Figure 1: the BNB", xlabel=f"x, occurrences in a {unit}", ylabel="P(x)")


def _spectrum(axes: "Axes", collection: Collection) -> None:
    m, words = frequency_spectrum(collection.occurrences.frequency)
    # Where frequencies are sparse, each one's words are spread over the gap around it.
    edges = np.concatenate([[m[0] - 0.5], (m[1:] + m[:-1]) / 2, [m[-1] + 0.5]])
    edges[-1] = 2 * m[-1] - edges[-2]
    axes.loglog(m, words / np.diff(edges), "k.", ms=3, label="observed, per unit of m")
    x = np.geomspace(1, m[-1] + 1, 100)
    axes.set_ylim(axes.get_ylim())
    axes.loglog(x, words.sum() * GeneralisedZipf().share(x), "C3--", label="Zipf")
    axes.loglog(x, words.sum() * collection.zipf.share(x), "C4", label="generalised Zipf")
    axes.set(title="Figure 2a: the frequency spectrum", ylabel="V(m), words")
    axes.set_xlabel("m, occurrences in the collection")
    axes.legend(frameon=False)


def _counts(axes: "Axes", data: Occurrences, counted: str, unit: str) -> None:
    """How often a word is in a document m times, beside what each law expects."""
    observed = np.bincount(data.x, data.documents)
    seen = np.flatnonzero(observed[1:]) + 1
    axes.loglog(seen, observed[seen], "k.", label="observed")
    m = np.unique(np.rint(np.geomspace(1, seen[-1] + 1, 80)))
    distinct, like = data.distinct()
    copies = np.bincount(like) * len(data.lengths)
    axes.set_ylim(0.1, 3 * observed[seen].max())
    for kind, (name, style) in _LAWS.items():
        law = kind.fit(distinct)
        axes.loglog(m, [law.pmf(times) @ copies for times in m], style, label=name)
    if seen[-1] < 30:
        ticks = [tick for tick in (1, 2, 3, 5, 10, 20) if tick <= m[-1]]
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.tick_params("x", which="minor", labelbottom=False)
    axes.set(xlabel=f"m, occurrences in a {unit}", ylabel=counted)
