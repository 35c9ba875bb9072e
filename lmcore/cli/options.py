"""Arguments and flags that several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lmcore.base.errors import InputError

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A .lm, ARPA or KenLM binary file.")]
Quantize = Annotated[
    int | None,
    Option(
        metavar="BITS", help="For NAME.bin: KenLM's compressed trie, at 8 bits, say. 32 is exact."
    ),
]
Texts = Annotated[
    list[Path], Argument(metavar="TEXT...", help="Files, folders or globs; - is standard input.")
]
Json = Annotated[bool, Option("--json", help="Print JSON in place of the table.")]
Seed = Annotated[int, Option(min=0, help="Seed of anything random.")]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", metavar="FILE", help="A local plugin file to load.")
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on a Dask cluster; `local` starts one on this machine."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="An option, such as thesaurus.k=6. Repeatable."),
]

TokenizerModel = Annotated[Path | None, Option(metavar="FILE", help="A sentencepiece model.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of the text. Default: utf-8.")]
TextsOrInput = Annotated[
    list[Path] | None,
    Argument(metavar="[TEXT...]", help="Files, folders or globs. Default: standard input."),
]
OutputFile = Annotated[Path, Option(metavar="FILE", help="Where to write.")]
OneLine = Annotated[bool, Option("--one-line", help="Take a record's line breaks for spaces.")]
SkipBadLines = Annotated[bool, Option("--skip-bad-lines", help="Skip unreadable records.")]
Temp = Annotated[Path | None, Option(metavar="FOLDER", help="Where temporary files go.")]
Save = Annotated[
    Path, Option(metavar="MODEL", help="Where to write: NAME.lm, NAME.arpa, or NAME.bin for KenLM.")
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
