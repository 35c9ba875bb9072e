"""The answer of an experiment: which model won, by how much, and how surely."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from lmcore.experiment.estimates import Difference
from lmcore.experiment.outcome import Outcome
from lmcore.experiment.report import wording
from lmcore.experiment.rows import RowResult
from lmcore.studies.bootstrap import ENOUGH_UNITS


@dataclass(frozen=True)
class Ranking:
    """The rows that can win, by the metric of the main table."""

    metric: str
    noun: str
    better: str
    """Either "lower" or "higher". If that is unknown it is empty, and the rows are not sorted."""
    rows: list[RowResult]

    def figure(self, row: RowResult) -> str:
        return wording.number(row.value(self.metric))

    def tie(self, row: RowResult, other: RowResult) -> bool:
        return row.rounded(self.metric) == other.rounded(self.metric)

    @property
    def runner_up(self) -> RowResult:
        """The best of the other models, or the second point if there is only one grid."""
        return next((row for row in self.rows if row.model != self.rows[0].model), self.rows[1])


@dataclass(frozen=True)
class Verdict:
    """The answer in words."""

    headline: str
    sentence: str
    """All of it in brief, for the terminal."""
    evidence: str = ""
    cautions: list[str] = field(default_factory=list)
    best: RowResult | None = None
    """The row with the best figure, if no other model ties with it. Its lead may be chance."""


def ranking(results: Outcome, rows: list[RowResult] | None = None) -> Ranking:
    """Rank the rows of one training size. A grid with a pick enters only that row."""
    metric, heading = next(iter(results.headings.items()), ("", "figure"))
    declared = (row.estimate(metric).better for row in results.rows)
    better, noun = next(filter(None, declared), ("", heading))
    rows = [r for r in rows or results.rows if r.rankable and r.value(metric) is not None]
    # The experiment's vocabulary sets the standard, or the baseline's if no row has that.
    standard = min(rows, key=lambda row: (not row.competes, not row.baseline), default=None)
    picks = {row.model for row in rows if row.picked}
    rows = [row for row in rows if row.picked or row.baseline or row.model not in picks]
    rows = [row for row in rows if standard and row.comparable(standard, metric)]
    if better:
        sign = 1 if better == "lower" else -1
        rows.sort(key=lambda row: (sign * row.rounded(metric), not row.baseline))
    return Ranking(metric, noun, better, rows)


def verdict(results: Outcome) -> Verdict:
    """The only tests are those against the baseline and the controls, so no other is claimed."""
    ranked = ranking(results)
    left_out = list(_left_out(results, ranked))
    if len(ranked.rows) < 2 or not ranked.better:
        reason = _no_contest(ranked)
        cautions = [*_corrected(ranked), *left_out]
        return Verdict(
            "No winner is named.",
            f"no winner, as {reason}.",
            f"That is because {reason}.",
            cautions,
        )

    best = ranked.rows[0]
    headline, brief, evidence = _contest(results, ranked)
    advantages = list(_advantages(ranked))
    corrected, overtaken = list(_corrected(ranked)), list(_overtaken(results, ranked))
    clauses = [
        brief,
        *[f"{best.name} {', and '.join(advantages)}"] * bool(advantages),
        *["some figures are corrected (f)"] * bool(corrected),
        *["another leads with less training text"] * bool(overtaken),
        *["not every row is ranked"] * bool(left_out),
    ]
    largest = (
        f"This is with {best.measured.train_words:,} words of training text, the largest size."
    )
    cautions = [
        *(f"{best.name} {each}." for each in advantages),
        *_unpicked(results, ranked),
        *corrected,
        *[largest] * bool(results.smaller),
        *overtaken,
        *left_out,
    ]
    alone = None if ranked.tie(best, ranked.runner_up) else best
    return Verdict(f"{headline}.", f"{'; '.join(clauses)}.", evidence, cautions, alone)


def _contest(results: Outcome, ranked: Ranking) -> tuple[str, str, str]:
    """The best row against the baseline, or else the runner-up: headline, brief and evidence."""
    best, second = ranked.rows[0], ranked.runner_up
    rival = next((row for row in ranked.rows[1:] if row.baseline), second)
    # A change is measured from the baseline, so if that won, it is the rival's change.
    row, other = (rival, best) if best.baseline else (best, rival)
    tested = row.estimate(ranked.metric).from_baseline if other.baseline else None
    name = best.name + " (the baseline)" * best.baseline
    figures = (
        f"The {ranked.noun} of {row.name} is {ranked.figure(row)}, against "
        f"{ranked.figure(other)} for {'the baseline, ' * other.baseline}{other.name}"
    )
    if ranked.tie(best, rival):
        claim = f"{name} and {rival.name} tie for the best {ranked.noun}"
        return claim, claim, f"{figures}."
    claim = f"{name} has the {'joint ' * ranked.tie(best, second)}best {ranked.noun}"
    if tested is None:
        claim += ", but that may be chance"
        untested = "no test against the baseline was possible"
        return claim, f"{claim} ({untested})", f"{figures}; {untested}."

    if tested.change is not None and best.baseline:
        claim += f", and {rival.name}'s is {_amount(tested.change)}"
    elif tested.change is not None:
        claim += f", {_amount(tested.change)} than {rival.name}'s"
    weak = _draws_from(results, best, rival) < ENOUGH_UNITS
    if weak or tested.p >= wording.SIGNIFICANT:
        claim += ", but that may be chance"
    brief = f"{claim} (p={wording.p_value(tested.p)}{', from too little test data' * weak})"
    evidence = f"{figures}{_size(tested)}. {_certainty(tested, weak)}"
    if second is not rival:
        evidence += f" {_runner_up(ranked)}"
    return claim, brief, evidence


def _no_contest(ranked: Ranking) -> str:
    if not ranked.rows:
        return "no model can be ranked"
    if len(ranked.rows) > 1:
        return f"it is not known whether a lower or a higher {ranked.noun} is better"
    row = ranked.rows[0]
    picked = ", picked on validation text," * row.picked
    return f"only {row.name}{picked} is ranked ({ranked.noun} {ranked.figure(row)})"


def _draws_from(results: Outcome, *rows: RowResult) -> int:
    """The number of sentences, blocks or items that the test of these rows resampled."""
    drawn, evaluator = results.bootstrap, results.signature["options"]["evaluators"][0]["use"]
    if evaluator in drawn["items"]:
        return int(drawn["items"][evaluator])
    return int(drawn["units" if any(r.measured.uses_document for r in rows) else "sentence_units"])


def _amount(change: float) -> str:
    """Such as "2.3% lower"."""
    size = f"{abs(change):.1%}" if abs(change) >= 0.0005 or not change else "under 0.1%"
    return f"{size} {'lower' if change < 0 else 'higher'}"


def _size(tested: Difference) -> str:
    if tested.change is None:
        return ""
    if tested.interval is None:
        return f": {_amount(tested.change)}"
    low, high = map(_amount, sorted(tested.interval, key=lambda end: end * (tested.change or 1)))
    if low.split()[-1] == high.split()[-1]:
        low = low.rpartition(" ")[0]
    return f": {_amount(tested.change)} (95% interval: {low} to {high})"


def _certainty(tested: Difference, weak: bool) -> str:
    p = f"p = {wording.p_value(tested.p)}"
    if weak:
        return f"There is too little test data to tell that from chance ({p})."
    if tested.p < wording.SIGNIFICANT:
        return f"Chance is unlikely to give so large a difference ({p})."
    return f"Chance could give so large a difference ({p})."


def _runner_up(ranked: Ranking) -> str:
    best, second = ranked.rows[0], ranked.runner_up
    text = f"The next model is {second.name}, at {ranked.figure(second)}"
    for row, other in ((best, second), (second, best)):
        if row.control is other and (tested := row.estimate(ranked.metric).from_control):
            return f"{text} (p = {wording.p_value(tested.p)} against {best.name})."
    return f"{text}; the two were not tested against each other."


def _advantages(ranked: Ranking) -> Iterator[str]:
    """What favours the best row over some other, besides its method."""
    best = ranked.rows[0]
    marks = {
        "validation text": "uses_validation",
        "document context": "uses_document",
        "outside text": "uses_outside_text",
    }
    used = {text: [getattr(r.measured, mark) for r in ranked.rows] for text, mark in marks.items()}
    if texts := [text for text, by_row in used.items() if by_row[0] and not all(by_row)]:
        yield "also used " + " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))
    points = [row for row in ranked.rows if row.model == best.model]
    if len(points) > 1 and not any(row.picked for row in points):
        yield f"is only the best of {len(points)} grid points on the test text, which flatters it"


def _unpicked(results: Outcome, ranked: Ranking) -> Iterator[str]:
    """A picked row stands for its grid, even if the table shows a better figure."""
    best, sign = ranked.rows[0], 1 if ranked.better == "lower" else -1
    if best.picked:
        yield f"{best.name} was picked from its grid on validation text."
    better = [
        row.name
        for row in results.rows
        if row.value(ranked.metric) is not None
        and row.comparable(best, ranked.metric)
        and sign * row.rounded(ranked.metric) < sign * best.rounded(ranked.metric)
    ]
    if better:
        yield f"Better on the test text, but not picked on validation text: {_some(better)}."


def _corrected(ranked: Ranking) -> Iterator[str]:
    estimates = {row: row.estimate(ranked.metric) for row in ranked.rows}
    changed = [
        row.name
        for row, each in estimates.items()
        if each.uncorrected and each.uncorrected.value != each.value
    ]
    if changed:
        yield (
            f"The figures of {_some(changed)} are corrected for <unk> (mark f), so that no model "
            "wins by that or by a file's rounding. `lmcore perplexity` gives the uncorrected ones."
        )


def _overtaken(results: Outcome, ranked: Ranking) -> Iterator[str]:
    """The sizes of a learning curve at which another model leads."""
    for words, named in results.by_size().items():
        there = ranking(results, list(named.values())).rows
        if there and there[0].model != ranked.rows[0].model:
            yield f"With {words:,} words, {there[0].name} has the best {ranked.noun}."


def _left_out(results: Outcome, ranked: Ranking) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for row in results.rows:
        if row.error is not None:
            reason = "failed"
        elif row.measured.sums_to:
            reason = "probabilities sum to more than 1"
        elif row.value(ranked.metric) is None:
            reason = f"no {ranked.noun}"
        elif ranked.rows and not any(row.comparable(r, ranked.metric) for r in ranked.rows):
            reason = "another vocabulary"
        else:
            continue
        reasons.setdefault(reason, []).append(row.name)
    for reason, names in reasons.items():
        yield f"Not ranked ({reason}): {_some(names)}."


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
