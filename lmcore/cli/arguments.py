"""What holds for the arguments of every command, before its own parser sees them."""

import os
from collections import Counter
from typing import Any

from typer.core import TyperGroup

from lmcore.base.errors import InputError
from lmcore.cli.help import Help


class Commands(Help, TyperGroup):
    """Refuses a flag that is given twice, where the parser would silently keep the last value."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        rest = _with_thresholds_joined(rest)
        if command is not None:
            _refuse_repeats(command, rest, ctx)
        return name, command, rest


def _refuse_repeats(command: Any, arguments: list[str], parent: Any) -> None:
    # Other faults come later. Without the parent, the command would cache --help with no -h.
    context = command.context_class(command, parent=parent, resilient_parsing=True)
    *_, given = command.make_parser(context).parse_args(list(arguments))
    for flag, times in Counter(given).items():
        if times == 1 or flag.multiple:
            continue
        if not flag.is_flag:
            raise InputError(f"{flag.opts[-1]} is given {times} times, but takes one value")
        if set(flag.opts) & set(arguments) and set(flag.secondary_opts) & set(arguments):
            raise InputError(f"give {flag.opts[-1]} or {flag.secondary_opts[-1]}, not both")


def _with_thresholds_joined(arguments: list[str]) -> list[str]:
    """`--prune 0 0 1`, as lmplz takes it, is `--prune 0,0,1`. A file may be called `1`, though."""
    joined: list[str] = []
    for argument in arguments:
        follows = joined[-2:-1] == ["--prune"] or "".join(joined[-1:]).startswith("--prune=")
        if follows and argument.rstrip(",").isdecimal() and not os.path.exists(argument):
            joined[-1] += f",{argument}"
        else:
            joined.append(argument)
    return joined
