"""Arguments and flags that several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lmcore.base.errors import InputError

ModelFile = Annotated[
    Path, Argument(metavar="MODEL", help="A model file: .lm, ARPA or KenLM binary.")
]
Quantize = Annotated[
    int | None,
    Option(
        metavar="BITS",
        help="Write NAME.bin as KenLM's compact trie, with this many bits for each probability, "
        "such as 8. With 32, nothing is rounded.",
    ),
]
Texts = Annotated[
    list[Path],
    Argument(
        metavar="TEXT...", help="Text files, folders or glob patterns. Use - for standard input."
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The random seed.")]
OptionalSeed = Annotated[int | None, Option(metavar="N", help="The random seed. Default: 0.")]
"""For a command that must know whether it was given, since an experiment file may set it."""
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", help="Load your own plugins from this Python file."),
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Run on the Dask cluster at this address. `local` starts one on this machine.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Set an option, such as thesaurus.k=6. `lmcore plugins NAME` lists the options.",
    ),
]

TokenizerModel = Annotated[
    Path | None, Option(metavar="FILE", help="The model file of the sentencepiece tokeniser.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of the files. Default: utf-8.")
]
TextsOrInput = Annotated[
    list[Path] | None,
    Argument(
        metavar="[TEXT...]", help="Text files, folders or glob patterns. Default: standard input."
    ),
]
OutputFile = Annotated[
    Path, Option(metavar="FILE", help="The file to write. Default: standard output.")
]
OneLine = Annotated[
    bool,
    Option(
        "--one-line", help="Score each record as one sentence, treating its line breaks as spaces."
    ),
]
SkipBadLines = Annotated[
    bool, Option("--skip-bad-lines", help="Skip unreadable records instead of stopping.")
]
Temp = Annotated[Path | None, Option(metavar="FOLDER", help="The folder for temporary files.")]
Save = Annotated[
    Path,
    Option(
        metavar="MODEL", help="The model file to write: NAME.lm, NAME.arpa, or NAME.bin for KenLM."
    ),
]


def given(**values: Any) -> dict[str, Any]:
    """Those of the values that the user gave. A flag that was left out is None."""
    return {name: value for name, value in values.items() if value is not None}


def component_table(name: str | None, settings: list[str] | None) -> dict[str, Any]:
    """`{use = name, ...}` from --set flags. A value is TOML, or else a string."""
    from lmcore.components.base import set_option

    table: dict[str, Any] = {} if name is None else {"use": name}
    for setting in settings or []:
        key, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting}: write KEY=VALUE")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            value = text
        set_option(table, key.strip(), value)
    return table
