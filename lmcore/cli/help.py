"""The layout of `--help`: commands and flags under headings.

Typer's own plain help has no headings, cuts descriptions short, and differs between its versions.
"""

import inspect
import textwrap
from typing import Any, get_args

from typer.core import TyperCommand

COMMAND_HEADINGS = {
    "Start here": "demo compare train perplexity",
    "Score text": "score filter rescore explain",
    "Predict and restore text": "predict sample restore",
    "Change a model": "adapt mix prune distill",
    "Inspect or convert a model": "info check convert",
    "Prepare and study text": "prepare count thesaurus burstiness categorize",
    "Extend and deploy": "plugins compile",
}

_VOCABULARY = {"Vocabulary": "--vocabulary --min-count --max-vocabulary"}
_LARGE = {"Large corpora": "--memory --temp --scheduler"}
FLAG_HEADINGS = {
    "train": {
        "Model": "--order --smoother --set --prune --valid --model --seed",
        "Output": "--save --quantize --force",
        **_VOCABULARY,
        **_LARGE,
    },
    "count": {"Output": "--save --order --force", **_VOCABULARY, **_LARGE},
    "compare": {
        "Experiment": "--order --evaluator --valid --test --seed --seeds --scheduler",
        "Vocabulary": "--vocabulary --min-count",
        "Output": "--html --json --csv --latex --figures --save-models --force",
    },
    "score": {
        "Output": "--tokens --json --output --prefix --force",
        "Surprisal, for a table with one word in each row": "--words --by --position --quote",
        "Large corpora": "--scheduler",
    },
    "filter": {
        "What to keep": "--keep --threshold --min-bits --against",
        "Output": "--output --temp --force",
    },
    "rescore": {
        "Rescoring": "--valid --by --characters --costs",
        "Output": "--output --json --force",
        "Field names": "--ref-field --hyps-field --text-field --score-field --id-field",
    },
    "adapt": {
        "What to add": "--words --thesaurus --set --weight --valid --seed",
        "Output": "--save --quantize --json --force",
    },
    "categorize": {
        "Classifiers": "--classifier --set --vary",
        "Evaluation": "--test --splits --test-share --seed",
        "Output": "--save --predict --per-class --plot --json --force",
    },
}
"""Each command's own headings. Its other flags come under a shared heading, or "Options"."""

_TOKENISING = "Tokenising"
SHARED_HEADINGS = {
    _TOKENISING: "--tokenizer --tokenizer-model --language --lowercase --uppercase --digits "
    "--sentences --normalize --stop-words --min-length",
    "Reading files": "--encoding --documents --field --label-field --quote --unwrap --counts "
    "--one-line --skip-bad-lines",
    "Loading the model": "--verify --copy",
    "General": "--plugin --version --help",
}

_WIDEST_TERM = 23
"""A longer flag has its description on the next line."""

Rows = list[tuple[str, str]]


class Help:
    """Writes the help and the usage line of a command, or of a group of commands."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        if hasattr(self, "commands"):
            return ["COMMAND", "[ARGUMENTS]", "[OPTIONS]"]
        params = ctx.command.params
        arguments = [p for p in params if _is_argument(p)]
        required = [p for p in params if p.required and not _is_argument(p)]
        return [*map(_term, arguments + required), "[OPTIONS]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        ctx.command.format_usage(ctx, formatter)
        blocks = [_wrap(text, formatter.width, "  ") for text in _paragraphs(ctx.command)]
        sections = _command_sections(ctx) | _parameter_sections(ctx)
        terms = (len(term) for rows in sections.values() for term, _ in rows)
        column = min(max(terms), _WIDEST_TERM)
        for heading, rows in sections.items():
            if rows:
                lines = (_row(term, text, column, formatter.width) for term, text in rows)
                blocks.append("\n".join([f"{heading}:", *lines]))
        if hasattr(self, "commands"):
            blocks.append(f"Run `{ctx.command_path} COMMAND --help` for a command's options.")
        formatter.write("".join(f"\n{block}\n" for block in blocks))


class Command(Help, TyperCommand):
    """A command with that help."""


def _command_sections(ctx: Any) -> dict[str, Rows]:
    commands = getattr(ctx.command, "commands", {})
    rows = {name: (name, _paragraphs(command)[0]) for name, command in commands.items()}
    sections = _take(rows, COMMAND_HEADINGS if ctx.parent is None else {})
    return sections | {"Commands": list(rows.values())}


def _parameter_sections(ctx: Any) -> dict[str, Rows]:
    params = ctx.command.get_params(ctx)
    arguments = [p for p in params if _is_argument(p)]
    rows = {
        max(p.opts, key=len): (_term(p), _meaning(p, p.help)) for p in params if not _is_argument(p)
    }
    own = _take(rows, FLAG_HEADINGS.get(ctx.command.name, {}))
    shared = _take(rows, SHARED_HEADINGS)
    if any(p.name in ("model", "models") for p in arguments):
        heading = f"{_TOKENISING} (the settings saved in a model replace these defaults)"
        shared = {heading: shared.pop(_TOKENISING), **shared}
    described = [(_term(p), _meaning(p, _argument_help(ctx.command, p))) for p in arguments]
    return {"Arguments": described, **own, "Options": list(rows.values()), **shared}


def _take(rows: dict[str, tuple[str, str]], headings: dict[str, str]) -> dict[str, Rows]:
    """Remove from `rows` those that each heading names."""
    return {
        heading: [rows.pop(name) for name in names.split() if name in rows]
        for heading, names in headings.items()
    }


def _is_argument(param: Any) -> bool:
    return bool(param.param_type_name == "argument")


def _term(param: Any) -> str:
    """What the user types: `TEXT...`, `-o, --order N` or `--[no-]lowercase`."""
    if _is_argument(param):
        return str(param.metavar)
    if param.secondary_opts:
        return f"--[no-]{param.opts[0].removeprefix('--')}"
    names = ", ".join(sorted(param.opts, key=len))
    return names if param.is_flag else f"{names} {param.metavar}"


def _argument_help(command: Any, param: Any) -> str:
    """As declared: under an older typer, click 8.5 erases an argument's `help`."""
    annotation = inspect.signature(command.callback).parameters[param.name].annotation
    return str(get_args(annotation)[1].help)


def _meaning(param: Any, text: str) -> str:
    """A parameter's help, with its default unless the help states one."""
    if not _is_argument(param):
        text += " Required." * param.required + " Repeatable." * param.multiple
        if param.is_flag:
            return text + " On by default." * (param.default is True)
    if param.required or param.default in (None, "") or "Default:" in text:
        return text
    return f"{text} Default: {param.default}."


def _paragraphs(command: Any) -> list[str]:
    return [" ".join(text.split()) for text in inspect.cleandoc(command.help).split("\n\n")]


def _row(term: str, text: str, column: int, width: int) -> str:
    indent = " " * (column + 4)
    wrapped = _wrap(text, width, indent)
    if len(term) > column:
        return f"  {term}\n{wrapped}"
    return f"  {term:<{column}}  {wrapped.lstrip()}"


def _wrap(text: str, width: int, indent: str) -> str:
    """Break only at spaces, so that a flag such as --min-count stays whole."""
    wrapper = textwrap.TextWrapper(
        width, indent, indent, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(text)
