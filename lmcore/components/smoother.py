"""The Smoother contract."""

from pathlib import Path
from typing import Any, ClassVar, get_args

from pydantic import Field, model_validator

from lmcore.base.limits import MAX_ORDER
from lmcore.components.base import Component, as_table
from lmcore.components.registry import Registry
from lmcore.components.training import Training
from lmcore.model import Model
from lmcore.text.preprocess import Preprocessor


class Smoother(Component):
    """A method that turns training text into a `Model`. A subclass sets `name` and defines `fit`.

    Each annotated field is an option: pydantic checks its type, and its docstring is its help.
    `Smoother.parse("NAME")` or `Smoother.parse({"use": "NAME", ...})` gives an installed one.

    Class attributes:
        fits_weights: Set it to True if `fit` reads `data.tuning`.
        may_be_arpa: False if the model has no exact ARPA form: `train` then refuses at once.
        costly: True if `fit` takes minutes, so that it is not repeated for folds or compiling.
    """

    kind = "smoother"
    fits_weights: ClassVar[bool] = False
    may_be_arpa: ClassVar[bool] = True
    costly: ClassVar[bool] = False

    order: int = Field(default=3, ge=1, le=MAX_ORDER)
    """Length of the longest n-gram. Nested smoothers take it unless they give their own."""

    def fit(self, data: Training) -> Model:
        """Learn a model from `data.corpus` or `data.counts(self.order)`.

        Fit a nested smoother with `data.fit(smoother)`, get a thesaurus with
        `data.thesaurus(source)`, and fit weights on `data.tuning`.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no fit method")

    def own_preprocessor(self, data: Training) -> Preprocessor | None:
        """The text settings of a model that was trained elsewhere, if it has any."""
        return None

    def is_finished(self, data: Training) -> bool:
        """Whether its model was trained elsewhere: it names a file, and brings its own words."""
        names_file = any(isinstance(value, Path) for _, value in self)
        return names_file and data.fit(self).vocabulary is not data.vocabulary

    def smoothers(self) -> "list[Smoother]":
        """This smoother and all those nested in it."""
        return [self, *(value for value in self.values() if isinstance(value, Smoother))]

    def needs_validation(self) -> bool:
        """Whether this smoother, or one nested in it, fits weights."""
        return any(smoother.fits_weights for smoother in self.smoothers())

    def highest_order(self) -> int:
        """The highest order of this smoother and those nested in it."""
        return max(smoother.order for smoother in self.smoothers())

    def memory_needed(self, tokens: int) -> int:
        """An estimate of the peak bytes that `fit` takes in memory, on a text of this length."""
        return tokens * (16 + 16 * self.highest_order())

    def memory_needed_on_disk(self, tokens: int) -> int | None:
        """The same with n-grams on disk. 0 if the text can be on disk too; None if unsupported."""
        return None

    @model_validator(mode="before")
    @classmethod
    def _pass_order_down(cls, options: Any) -> Any:
        return pass_order_down(cls, options, None)


def checked_fit(smoother: Smoother, data: Training, picked: bool = False) -> Model:
    """`data.fit(smoother)`, unless a finished model in it has seen the held-out text.

    A smoother that will be `picked` among others on validation text uses that text too.
    """
    for each in smoother.smoothers():
        if each.is_finished(data):
            name = ", ".join(path.name for path in each.paths()) or "the trained model"
            data.check_finished(each, name, picked or smoother.needs_validation())
    return data.fit(smoother)


def choose_smoother(smoother: Any, options: dict[str, Any], registry: Registry) -> Smoother:
    """The smoother for a name, a table or a `Smoother`. `options` replace its own."""
    if isinstance(smoother, Smoother):
        if not options:
            return smoother
        smoother = smoother.recipe() | {"use": type(smoother)}
    table = as_table(smoother)
    return Smoother.parse(
        _merged(table, options) if isinstance(table, dict) else table, registry=registry
    )


def _merged(table: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """A copy of the table with these options set, in nested tables too."""
    table = dict(table)
    if "order" in options:  # nested smoothers that shared the old order take the new one
        for name, inner in table.items():
            if isinstance(inner, dict) and inner.get("order", 0) == table.get("order"):
                table[name] = _merged(inner, {"order": options["order"]})
    for name, value in options.items():
        inner = table.get(name)
        refines = isinstance(inner, dict) and isinstance(value, dict) and "use" not in value
        table[name] = _merged(inner, value) if refines else value  # type: ignore[arg-type]
    return table


def pass_order_down(cls: type[Component], options: Any, default: int | None) -> Any:
    """A component's options, in which each nested smoother with no order has the component's."""
    order = options.get("order", default) if isinstance(options, dict) else None
    if type(order) is not int or not 1 <= order <= MAX_ORDER:
        return options
    options = dict(options)
    for name, field in cls.model_fields.items():
        if Smoother in (field.annotation, *get_args(field.annotation)) and (
            name in options or field.validate_default
        ):
            options[name] = with_order(options.get(name, field.default), order)
    return options


def with_order(written: Any, order: int) -> Any:
    """A smoother as the user wrote it, or a list of them, with a default order."""
    if isinstance(written, list):
        return [with_order(item, order) for item in written]
    table = as_table(written)
    return {"order": order, **table} if isinstance(table, dict) else table
