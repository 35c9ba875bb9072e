"""How figures, marks and notes are written, in the terminal and on the page alike."""

import math
from itertools import compress
from typing import Any

from lmcore.base.defaults import CONTROL_SOURCE
from lmcore.experiment.estimates import Difference, Estimate
from lmcore.experiment.outcome import Outcome
from lmcore.experiment.rows import BITS, RowResult
from lmcore.studies.bootstrap import ENOUGH_UNITS
from lmcore.studies.grid import as_text, labels
from lmcore.text.vocabulary import UNK

SIGNIFICANT = 0.05
MARKS = {
    "v": "fitted on validation text as well",
    "d": "uses context beyond the sentence",
    "o": "uses a file or a model from outside, whose text may resemble the test text",
    "p": "picked from its grid on validation text, with weights fitted on other text",
    "x": "has another vocabulary, so its perplexity is not ranked with the rest",
    "!": "sums to more than 1",
    "f": "is corrected for a fair comparison: it gets the same probability of <unk> as the others, "
    "and a rounded file is scaled to sum to 1",
}


def number(value: float | None, like: float | None = None) -> str:
    """A figure with decimals that suit its size, or the size of `like` if that is given."""
    if value is None:
        return "-"
    size = abs(value if like is None else like)
    if size >= 1e7 or 0 < size < 1e-3:
        return f"{value:.2e}"
    return f"{value:.{4 if size <= 1 else 3 if size < 10 else 2 if size < 1000 else 0}f}"


def numbers(values: list[float | None]) -> list[str]:
    """One metric's values. Whole numbers, such as ranks, take no decimals."""
    if all(value is None or (value % 1 == 0 and 1 <= value < 1e7) for value in values):
        return ["-" if value is None else f"{value:.0f}" for value in values]
    largest = max(abs(value or 0) for value in values)
    return [
        number(value, largest if 1 < largest < 1000 and (value or 0) >= 1 else None)
        for value in values
    ]


def interval(estimate: Estimate) -> str:
    if estimate.interval is None:
        return ""
    if all(end % 0.5 == 0 and end >= 0 for end in estimate.interval):  # such as ranks
        return "{:g}-{:g}".format(*estimate.interval)
    low, high = (number(end, estimate.value) for end in estimate.interval)
    return f"{low} to {high}" if low.startswith("-") else f"{low}-{high}"


def change(found: Difference | None) -> str:
    return "" if found is None or found.change is None else f"{found.change:+.1%}"


def change_interval(found: Difference | None) -> str:
    return "{:+.1%} to {:+.1%}".format(*found.interval) if found and found.interval else ""


def p_value(p: float | None) -> str:
    """Rounded up, so that it never looks more significant than it is."""
    return "" if p is None else f"{math.ceil(round(p * 1000, 6)) / 1000:.3f}"


def seconds(value: float) -> str:
    return f"{value:.1f} s" if value < 100 else f"{value / 60:.0f} min"


def size(value: int | None) -> str:
    if value is None:
        return "-"
    if value >= 1e9:
        return f"{value / 1e9:.1f} GB"
    return f"{value / 1e6:.0f} MB" if value >= 1e6 else f"{math.ceil(value / 1e3)} kB"


def marks(row: RowResult) -> str:
    measured = row.measured
    held = measured.uses_validation, measured.uses_document, measured.uses_outside_text, row.picked
    apart = measured.other_vocabulary, measured.sums_to, measured.uncorrected
    return "".join(compress(MARKS, (*held, *apart))) if row.error is None else ""


def point(row: RowResult) -> str:
    return ", ".join(map(as_text, row.point.values()))


def table_rows(results: Outcome) -> list[RowResult]:
    """The rows that have figures. Those with another vocabulary come last."""
    rows = [row for row in results.rows if row.error is None]
    return sorted(rows, key=lambda row: row.measured.other_vocabulary is not None)


def legend(results: Outcome) -> dict[str, str]:
    """The marks that the rows have, with their meanings."""
    used = "".join(map(marks, results.rows))
    return {mark: meaning for mark, meaning in MARKS.items() if mark in used}


def corpus_summary(results: Outcome) -> str:
    facts = results.corpus
    notes = {"valid": " (counted too)", "test": " (split off)"}
    names = {"train": "training", "valid": "validation", "pick": "of those for picking"}
    sizes = ", ".join(
        f"{facts[f'{key}_words']:,} {name}{notes[key] if key in facts['split_off'] else ''}"
        for key, name in (names | {"test": "test"}).items()
        if f"{key}_words" in facts
    )
    unknown = facts["unknown_words"] / max(facts["test_words"], 1)
    chosen = f"min_count {facts['min_count']}" if facts["min_count"] else "fixed"
    summary = (
        f"Words: {sizes}. Vocabulary: {facts['vocabulary']:,} ({chosen}); "
        f"{unknown:.1%} of the test words are unknown."
    )
    used = next((row.measured for row in table_rows(results)), None)
    if used and used.train_words < facts["train_words"]:
        valid = f" and {used.valid_words:,} of validation" * bool(used.valid_words)
        summary += f" The models below have {used.train_words:,} words of training text{valid}."
    return summary


def notes(results: Outcome) -> list[str]:
    """How to read the figures, and what makes some of them weak."""
    draws, units, single = (results.bootstrap[k] for k in ("resamples", "units", "sentence_units"))
    drawn = f"{single:,} {'blocks of ' * (single < len(results.test.lengths))}sentences"
    if results.bootstrap["blocks"]:
        drawn += f" ({units:,} blocks for a model marked d)"
    found = [
        f"Intervals and p-values: {draws:,} paired bootstrap draws of {drawn}, with Holm's "
        "correction." + " That is too few to trust them." * (units < ENOUGH_UNITS)
    ]
    if (
        runs := max((len(e.runs) for r in results.rows for e in r.metrics.values()), default=0)
    ) > 1:
        found.append(
            f"Figures are means over {runs} seeds, and SD is their standard deviation. Intervals "
            "and p-values allow for it."
        )
    for name, items in results.bootstrap["items"].items():
        groups = results.bootstrap["groups"][name]
        whole = f", in {groups:,} whole groups" if groups else ""
        found.append(f"For {name}, its {items:,} items are resampled instead{whole}.")
    base = results.baseline
    tested = [row for row in results.rows if base and row is not base and row.comparable(base)]
    if len(tested) / (draws + 1) >= SIGNIFICANT:
        found.append("With so few draws for so many rows, no p can reach 0.05. Raise `resamples`.")
    if "perplexity_seen" in results.headings:
        found.append(
            "Known, Seen, Unseen: perplexity without unknown words, and on bigrams seen and "
            "unseen in training."
        )
    if base is None or base.error:
        found.append("The baseline has no figures, so nothing is tested against it.")
    mixed = BITS in results.headings and any(row.measured.other_vocabulary for row in results.rows)
    if mixed and (results.test.original or results.test).frequencies[UNK]:
        found.append(
            "The test text itself holds <unk>, which has no spelling to pay for. That favours "
            "a smaller vocabulary in bits per character."
        )
    failed = (row.control for row in (*results.rows, *results.smaller) if row.error is None)
    found += dict.fromkeys(
        f"The control {c.name} failed: {c.error}" for c in failed if c and c.error
    )
    for row in results.rows:
        if row.measured.other_vocabulary:
            unknown = row.value("oov_rate")
            found.append(
                f"{row.name} has {row.measured.vocabulary_size:,} words"
                + ("" if unknown is None else f" and lacks {unknown:.1%} of the test tokens")
                + ". Perplexities over different vocabularies cannot be compared."
            )
        if total := row.measured.sums_to:
            found.append(
                f"{row.name} sums to {total:.3f} on average, as a model of very few bits may. "
                "That lowers its perplexity unfairly, so it is neither ranked nor tested."
            )
        if "perplexity" in row.metrics and row.value("perplexity") is None:
            found.append(f"{row.name} gives some test word probability 0: it has no perplexity.")
    return found


def thesauri(results: Outcome) -> list[dict[str, Any]]:
    """Each thesaurus's coverage, under a name that tells it from the others."""
    used: dict[str, dict[str, Any]] = {}
    for row in results.rows:
        for entry in results.signature["thesauri"].get(row.name, []):
            if entry["source"]["use"] == CONTROL_SOURCE:
                continue
            source = {key: value for key, value in entry["source"].items() if key != "k"}
            key = repr([source, entry["types"]])  # k seldom changes the coverage, so it is left out
            kept = used.setdefault(key, entry | {"source": source, "models": []})
            kept["models"] = list(dict.fromkeys([*kept["models"], row.model]))
    names = labels([entry["source"] for entry in used.values()])
    return [entry | {"name": name} for entry, name in zip(used.values(), names, strict=True)]
