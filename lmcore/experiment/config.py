"""From an experiment file to validated rows. Every fault is reported at once, by path."""

import logging
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from lmcore.base import defaults
from lmcore.base.errors import InputError, did_you_mean
from lmcore.base.limits import MAX_ORDER
from lmcore.components.base import Component, as_table
from lmcore.components.evaluator import Evaluator
from lmcore.components.registry import Registry, describe_error, with_files
from lmcore.components.smoother import Smoother, with_order
from lmcore.components.source import SimilaritySource
from lmcore.experiment.bands import FrequencyBands
from lmcore.experiment.settings import CorpusSettings, Settings
from lmcore.options import listed
from lmcore.storage.files import PathLike, open_bytes
from lmcore.studies.grid import MAX_ROWS, Point, expand_grid, point_text

logger = logging.getLogger(__name__)

_MAX_BYTES = 1 << 20
_EXAMPLE_MODEL = f'[models.kn] with use = "{defaults.SMOOTHER}"'


@dataclass(frozen=True)
class Row:
    """One row of the table: a model of the file, or one point of its grid."""

    model: str
    """The name of its table in the file."""
    point: Point
    pick: bool
    """Whether its grid's best point is to be chosen on validation text."""
    smoother: Smoother
    control: Smoother | None = None
    """The same with no thesaurus, if it has one."""
    only_control: bool = False
    """Whether it is fitted only as the control of other rows, and has no row in the table."""

    @property
    def name(self) -> str:
        return f"{self.model}[{point_text(self.point)}]" if self.point else self.model

    def components(self) -> list[Component]:
        nested = (value for value in self.smoother.values() if isinstance(value, Component))
        return [self.smoother, *nested]


@dataclass(frozen=True)
class Experiment:
    """A validated experiment, with its grids expanded and its components made."""

    document: dict[str, Any]
    """What the user wrote. With `folder`, it lets another process rebuild the rest."""
    folder: Path
    settings: Settings
    registry: Registry
    evaluators: list[Evaluator]
    rows: list[Row]

    @property
    def corpus(self) -> CorpusSettings:
        return self.settings.corpus

    @cached_property
    def measures(self) -> list[Evaluator]:
        """The evaluators that were asked for, and then the bands of word frequency."""
        return [*self.evaluators, FrequencyBands()]

    @cached_property
    def fitted(self) -> list[Row]:
        """All that a run fits, in order. A control that is no row follows the first to need it."""
        found, keys = [], {row.smoother.key() for row in self.rows}
        for row in self.rows:
            found.append(row)
            if row.control and row.control.key() not in keys:
                keys.add(row.control.key())
                name = f"{row.name} with {defaults.CONTROL_SOURCE}"
                found.append(Row(name, {}, False, row.control, only_control=True))
        return found

    def smoother(self, name: str | None = None) -> Smoother:
        """A model, or a point of a grid, by its name. The only one needs no name."""
        named = {row.name: row.smoother for row in self.rows}
        if name is None and len(named) == 1:
            return self.rows[0].smoother
        if name in named:
            return named[name]
        if name is None:
            raise InputError(f"name one of the experiment's models: {', '.join(named)}")
        if points := [row.name for row in self.rows if row.model == name]:
            raise InputError(
                f"'{name}' is a grid with no pick. Name one of its points: {' '.join(points)}"
            )
        raise InputError(f"the experiment has no model '{name}'. {did_you_mean(name, named)}")

    def components(self) -> list[Component]:
        return [*self.evaluators, *(each for row in self.rows for each in row.components())]

    def paths(self) -> list[Path]:
        """Every file and folder that a run reads."""
        inner = [path for component in self.components() for path in component.paths()]
        return list(dict.fromkeys([*self.corpus.files(), *self.settings.plugins, *inner]))


def read_document(path: PathLike) -> dict[str, Any]:
    with open_bytes(path) as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise InputError(f"{path} passes the limit of 1 MB for an experiment file")
    try:
        text = data.decode("utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path}: its tables or lists are nested too deep") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_hint(text, str(error))}") from None


def _hint(text: str, message: str) -> str:
    """The line at fault, with advice where tomllib's message is no help."""
    if not (found := re.search(r"at line (\d+)", message)):
        return ""
    line = text.split("\n")[int(found[1]) - 1].removesuffix("\r")[:76]
    advice = ""
    if "\\" in line:
        advice = " Write a path with / or in single quotes."
    elif message.startswith("Invalid value"):
        advice = ' Names and paths go in straight quotes ("), and true and false in lower case.'
    return f"{advice}\n  {line if line.isprintable() else repr(line)}"


def parse_experiment(document: dict[str, Any], folder: Path, source: str) -> Experiment:
    """Validate a document. Its tables are parsed one by one, so that no fault hides another."""
    faults: list[str] = []
    document = _with_nfc_names(document)

    @contextmanager
    def collecting(where: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            faults.extend(re.split(r"\n(?! )", str(error)))
        except RecursionError:
            faults.append(f"{where}: nested too deep")
        except Exception as error:  # in a plugin's own validator
            faults.append(f"{where}: {describe_error(error)}")

    with collecting(source):
        settings = Settings.parse(document, folder=folder)
    files = [
        folder / Path(file).expanduser()
        for file in listed(document.get("plugins", []))
        if isinstance(file, str | Path)
    ]
    registry = with_files([file for file in files if file.exists()])
    context: dict[str, Any] = {"folder": folder, "registry": registry}

    evaluators: dict[str, Evaluator] = {}
    for number, written in enumerate(listed(document.get("evaluators", defaults.EVALUATORS))):
        with collecting(where := f"evaluators.{number}"):
            evaluator = Evaluator.parse(written, where=where, **context)
            if evaluator.name in evaluators:
                raise InputError(f"{where}: '{evaluator.name}' is listed twice")
            evaluators[evaluator.name] = evaluator

    rows: list[Row] = []
    models = document["models"] if isinstance(document.get("models"), dict) else {}
    for model, written in models.items():
        with collecting(where := f"models.{model}"):
            if not (isinstance(model, str) and model.strip() and model.isprintable()):
                raise InputError(f"models: {model!r} should be a name of printable characters")
            table = as_table(written)
            grid = table.pop("grid", None) if isinstance(table, dict) else None
            pick = table.pop("pick", False) if isinstance(table, dict) else False
            if not isinstance(pick, bool) or (pick and grid is None):
                faults.append(f"{where}.pick: should be true or false, on a model with a grid")
            points: list[tuple[Point, Any]] = [({}, table)]
            with collecting(where):
                points = points if grid is None else expand_grid(table, grid, f"{where}.grid")
            for point, options in points[: MAX_ROWS + 1 - len(rows)]:
                with collecting(where):
                    if type(order := document.get("order")) is int and 1 <= order <= MAX_ORDER:
                        options = with_order(options, order)
                    smoother = Smoother.parse(options, where=where, **context)
                    control = control_of(smoother) if document.get("controls", True) else None
                    rows.append(Row(model, point, pick, smoother, control))

    faults += _naming_faults(document, models, rows)
    if faults:
        lines = "".join(f"\n  {_with_advice(fault)}" for fault in dict.fromkeys(faults))
        count = len(set(faults))
        raise InputError(f"{source} has {count} fault{'s' * (count > 1)}:{lines}")
    for file in files:
        with suppress(KeyError):
            logger.warning(f"The plugin {file} failed to load: {registry.failures[str(file)]}")
    seeded = [_seeded(evaluator, settings.seed) for evaluator in evaluators.values()]
    return Experiment(document, folder, settings, registry, seeded, rows)


def control_of(smoother: Smoother) -> Smoother | None:
    """The smoother with the empty source in place of each of its own. None if it has no other.

    A model may beat the baseline for other reasons than its thesaurus, such as its mixing of
    orders. Only the change from this control says what the thesaurus did.
    """
    sources = (value for value in smoother.values() if isinstance(value, SimilaritySource))
    if all(source.name == defaults.CONTROL_SOURCE for source in sources):
        return None
    return _replaced(smoother, SimilaritySource.parse(defaults.CONTROL_SOURCE))


def _replaced(value: Any, source: SimilaritySource) -> Any:
    if isinstance(value, SimilaritySource):
        return source
    if isinstance(value, list):
        return [_replaced(item, source) for item in value]
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: _replaced(inner, source) for name, inner in value})
    return value


def _with_nfc_names(document: dict[str, Any]) -> dict[str, Any]:
    """A model named é matches the baseline é, whether the accent is typed apart or not."""

    def compose(name: Any) -> Any:
        return unicodedata.normalize("NFC", name) if isinstance(name, str) else name

    document = dict(document)
    if "baseline" in document:
        document["baseline"] = compose(document["baseline"])
    if isinstance(models := document.get("models"), dict):
        composed = {compose(name): table for name, table in models.items()}
        document["models"] = composed if len(composed) == len(models) else models
    return document


def _naming_faults(
    document: dict[str, Any], models: dict[str, Any], rows: list[Row]
) -> Iterator[str]:
    names = [row.name for row in rows]
    if document.get("models") == {}:
        yield f"models: add at least one, such as {_EXAMPLE_MODEL}"
    if len(names) > MAX_ROWS:
        yield f"models: they pass the limit of {MAX_ROWS} rows"
    if len(set(names)) < len(names):
        yield "models: one has the name of a grid's point. Rename it."
    baseline = document.get("baseline")
    if isinstance(baseline, str) and baseline not in [*models, *names]:
        choices = names if "[" in baseline else map(str, models)
        yield f"baseline: there is no model '{baseline}'. {did_you_mean(baseline, choices)}"


def _with_advice(fault: str) -> str:
    """The fault, with its fix if it is a common one."""
    found = re.match(r"(?:corpus|learning_curve|models\.[^.]+)\.(\w+): unknown option\.", fault)
    if found and found[1] in Settings.model_fields.keys() - {"corpus", "models"}:
        return f"{found[0]} Move it to the top of the file, above the first [table]."
    if fault == "corpus: this option is required":
        return f'{fault}. Add a [corpus] table with train = "FILE".'
    if fault == "models: this option is required":
        return f"{fault}. Add a table such as {_EXAMPLE_MODEL}."
    if fault.startswith("models: should be a valid dictionary"):
        return "models: write a table for each, as [models.NAME] in single brackets"
    if swept := re.match(r"models\.[^.]+\.([\w.]+): should be (?!a valid list).*, not \[", fault):
        return f'{fault}. To try each, write grid = {{ "{swept[1]}" = [...] }}.'
    return fault.replace("\n", "\n  ")


def _seeded(evaluator: Evaluator, seed: int) -> Evaluator:
    """An evaluator with an option `seed` takes the experiment's, unless the user set its own."""
    unset = type(evaluator).model_fields.keys() - evaluator.model_fields_set
    return evaluator.model_copy(update={"seed": seed}) if "seed" in unset else evaluator
