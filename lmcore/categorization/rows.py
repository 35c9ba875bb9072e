"""The classifiers that a comparison runs: names, options, and values of an option to vary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from lmcore.base.errors import InputError, did_you_mean
from lmcore.components.classifier import Classifier
from lmcore.components.registry import Registry
from lmcore.studies.grid import Point, expand_grid, point_text


@dataclass(frozen=True)
class Row:
    """One row of a comparison."""

    classifier: Classifier
    point: Point
    """The option that is varied, with its value in this row. Empty if none is."""

    @property
    def name(self) -> str:
        return f"{self.classifier.name} {point_text(self.point)}".rstrip()


def rows_of(
    names: Sequence[str],
    options: dict[str, Any],
    vary: tuple[str, Sequence[Any]] | None,
    sweep: bool,
    registry: Registry,
) -> list[Row]:
    """The rows to run. Each of `options`, and `vary`, goes to the classifiers that have it.

    With `sweep` and no `vary`, each classifier varies the option that its own `sweep` names.
    """
    kinds = [cast(type[Classifier], registry.get(Classifier.kind, name)) for name in names]
    known = {option for kind in kinds for option in kind.model_fields}
    for option in [*options, *([_head(vary[0])] if vary else [])]:
        if option not in known:
            hint = did_you_mean(option, known)
            raise InputError(f"'{option}' is no option of {' or '.join(names)}. {hint}".strip())
    found = []
    for kind in kinds:
        table = {key: value for key, value in options.items() if key in kind.model_fields}
        option, values = vary or (kind.sweep if sweep else None) or ("", ())
        points: list[tuple[Point, dict[str, Any]]] = [({}, table)]
        if _head(option) in kind.model_fields and (vary or option not in table):
            points = expand_grid(table, {option: list(values)}, kind.name)
        for point, chosen in points:
            found.append(Row(kind.parse(chosen, where=kind.name, registry=registry), point))
    if sweep and not any(row.point for row in found):
        raise InputError("--plot needs an option to vary: add --vary KEY=VALUE,VALUE,...")
    return list({row.name: row for row in found}.values())


def _head(path: str) -> str:
    return path.partition(".")[0]
