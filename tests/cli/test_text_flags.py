from pathlib import Path

import typer
from typer.testing import CliRunner

from lmcore.cli.commands import command


def test_a_command_gets_only_the_flags_that_were_given():
    app, calls = typer.Typer(), []

    @command(without=["documents"], group=app)
    def record(flags, name: str):
        calls.append((flags, name))

    line = "x --no-lowercase --field body --tokenizer-model s.model --plugin p.py"
    assert CliRunner().invoke(app, line).exit_code == 0
    [(flags, name)] = calls
    assert name == "x"
    assert flags.settings == {"lowercase": False, "tokenizer_model": Path("s.model")}
    assert flags.reading_options == {"field": "body"}
    assert flags.paths() == [Path("p.py"), Path("s.model")]
    assert CliRunner().invoke(app, "x --documents line").exit_code == 2
