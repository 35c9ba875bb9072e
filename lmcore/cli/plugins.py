"""`lmcore plugins`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lmcore.base.errors import InputError
from lmcore.cli import options
from lmcore.cli.commands import command


@command()
def plugins(
    name: Annotated[
        str | None,
        Argument(metavar="[NAME]", help="The plugin to describe or check. Default: list them all."),
    ] = None,
    check: Annotated[
        bool,
        Option(
            "--check",
            help="Test that the plugin NAME behaves as lmcore requires, on a built-in text.",
        ),
    ] = False,
    text: Annotated[
        Path | None,
        Option(metavar="TEXT", help="With --check, test a thesaurus plugin on this text instead."),
    ] = None,
    files: options.Plugins = None,
    settings: options.Settings = None,
    markdown: Annotated[
        bool,
        Option(
            "--markdown", help="Print the reference page of all plugins and options, as Markdown."
        ),
    ] = False,
) -> None:
    """List the smoothers and other plugins, or describe one.

    Example: lmcore plugins kneser-ney
    """
    from lmcore.components import catalogue
    from lmcore.components.registry import with_files

    if check and name is None:
        raise InputError("name the component to check: lmcore plugins --check NAME")
    if settings and not check:
        raise InputError("--set gives options to the component of --check")
    if text and not check:
        raise InputError("--text gives a text to the similarity source of --check")
    for file in files or []:
        if not file.is_file():
            raise InputError(f"--plugin {file}: no such file")
    registry = with_files(files)
    if name is None and markdown:
        from lmcore.experiment.settings import CorpusSettings, LearningCurve, Settings

        page = catalogue.reference(
            registry,
            {"Top level": Settings, "Corpus": CorpusSettings, "Learning curve": LearningCurve},
        )
        print(*page, sep="\n")
        return
    if name is None:
        print(*catalogue.listing(registry), sep="\n")
        return
    for component in registry.named(name):
        if not check:
            print(*catalogue.description(registry, component), sep="\n")
            continue
        from lmcore.testing import check_component

        try:
            chosen = component.parse(options.component_table(None, settings), registry=registry)
        except InputError as error:
            raise InputError(f"{error}\nGive {name} its options with --set KEY=VALUE.") from None
        found = check_component(chosen, text)
        print(f"The {component.kind} {name} passes:", *found, sep="\n  ")
