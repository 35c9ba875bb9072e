"""Declaring a command, with the flags that follow from its arguments."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

from typer import Option, Typer

from lmcore.cli.arguments import Commands
from lmcore.cli.help import Command
from lmcore.cli.options import Plugins
from lmcore.cli.text_flags import LOADING, READING, SETTINGS, TextFlags
from lmcore.storage.outputs import running

app = Typer(
    cls=Commands,
    help="Train, compare and use n-gram language models.",
    rich_markup_mode=None,
    add_completion=False,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_OUTPUTS = {"save", "out", "output", "plot", "html", "folder"}
_Force = Annotated[
    bool,
    Option(
        "--force", help="Overwrite the output even if it is not an earlier result of the same kind."
    ),
]


def command(
    name: str | None = None, *, without: Collection[str] = (), group: Typer = app
) -> Callable[[Callable[..., None]], Any]:
    """Make a function a command of `group`. If it names an output, it gets --force.

    If it has an argument `flags`, it gets the text flags and --plugin, gathered there. `without`
    names those that it has no use for, such as `["documents"]` or `READING`.
    """

    def register(function: Callable[..., None]) -> Any:
        own = dict(inspect.signature(function).parameters)
        has_flags = own.pop("flags", None)
        offered = SETTINGS | READING | {"plugins": Plugins} if has_flags else {}
        # A command that saves a model always verifies, or the new file would hide old damage.
        if has_flags and "model" in own and not own.keys() & {"save", "out"}:
            offered |= LOADING
        if own.keys() & _OUTPUTS:
            offered["force"] = _Force
        added = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
            for key, flag in offered.items()
            if key not in without
        ]

        @functools.wraps(function)
        def run(**arguments: Any) -> None:

            values = {flag.name: arguments.pop(flag.name) for flag in added}
            if has_flags:
                arguments["flags"] = TextFlags.of(values)
            with running(function.__name__, bool(values.get("force"))):
                function(**arguments)

        run.__signature__ = inspect.Signature([*own.values(), *added])  # type: ignore[attr-defined]
        return group.command(name, cls=Command)(run)

    return register
