import re

import pytest
from typer.main import get_command

from lmcore.cli.commands import app
from lmcore.cli.help import COMMAND_HEADINGS, FLAG_HEADINGS, SHARED_HEADINGS


def walk(command, path=()):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from walk(inner, (*path, name))


COMMANDS = dict(walk(get_command(app)))


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def sections(text):
    """The flags or commands under each heading."""
    blocks = re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE)
    return {title: re.findall(r"^  (?:-\w, )?(\S+)", rows, re.MULTILINE) for title, rows in blocks}


def unwrapped(text):
    return " ".join(text.split())


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_every_help_is_whole_and_plain(cli, path):
    command, found = COMMANDS[path], cli(*path, "-h")
    assert found.status == 0, found.err
    assert max(map(len, found.out.splitlines())) <= 80
    assert not re.search(r"\{\w|list\[|<(str|int|float|path)|\bNone\b|[a-z]\.\.\.|\w-\n", found.out)
    text, listed = unwrapped(found.out), sections(found.out)
    assert unwrapped(command.help) in text
    for name, inner in getattr(command, "commands", {}).items():
        summary = unwrapped(inner.help.split("\n\n")[0])
        assert f"{name} {summary}" in text
    for param in command.params:
        if param.param_type_name == "option":
            assert param.help.endswith(".") and param.help in text
        else:
            assert re.search(rf"^  {re.escape(param.metavar)} +[A-Z]\w* ", found.out, re.MULTILINE)
        assert getattr(param, "is_flag", False) or re.match(r"\[?[A-Z]", param.metavar), param.name
    assert max(map(len, listed.values())) <= 10, "give these flags headings in FLAG_HEADINGS"


def test_commands_are_grouped_with_the_main_path_first(cli):
    listed = sections(cli("--help").out)
    assert next(iter(listed.values())) == ["demo", "compare", "train", "perplexity"]
    grouped = " ".join(COMMAND_HEADINGS.values()).split()
    assert sorted(grouped) == sorted(COMMANDS[()].commands)


def test_headings_name_only_flags_that_exist():
    flags = {path: {o for p in one.params for o in p.opts} for path, one in COMMANDS.items()}
    for name, headings in FLAG_HEADINGS.items():
        assert set(" ".join(headings.values()).split()) <= flags[(name,)]
    assert set(" ".join(SHARED_HEADINGS.values()).split()) <= {"--help"}.union(*flags.values())


def test_flags_are_grouped_and_give_their_defaults(cli):
    train = cli("train", "--help").out
    assert sections(train)["Vocabulary"] == ["--vocabulary", "--min-count", "--max-vocabulary"]
    assert "--[no-]lowercase" in sections(train)["Tokenising"]
    assert "for KenLM. Required." in unwrapped(train)
    assert "--seed N The random seed. Default: 0." in unwrapped(cli("sample", "--help").out)
    assert "--no-comments. On by default." in unwrapped(cli("convert", "--help").out)


def test_an_error_shows_what_to_type(cli):
    found = cli("train")
    assert found.status == 2
    assert found.err.startswith("Usage: lmcore train TEXT... --save MODEL [OPTIONS]\n")
    assert "Missing argument 'TEXT...'" in found.err
