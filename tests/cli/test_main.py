import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "missing.txt", "--save", "x.lm"], "missing.txt"),
        (["train", "-", "--save", "x.lm"], "empty"),
        (["train", "train.txt", "--save", "./train.txt"], "also an input"),
        (["train", "train.txt", "--save", "nowhere/x.lm"], "does not exist"),
        (["train", "train.txt", "--save", "x.lm", "--set", "order"], "KEY=VALUE"),
        (["count", ".", "--save", "train.txt"], "also an input"),
        (["score", "m.lm", "train.txt", "--output", "m.lm"], "also an input"),
        (["perplexity", "train.txt", "train.txt"], "not an lmcore file"),
        (["perplexity", "m.lm", "-"], "empty"),
    ],
)
def test_bad_input_exits_with_2_and_changes_nothing(trained, cli, arguments, message):
    before = {path: path.read_bytes() for path in trained.iterdir()}
    outcome = cli(*arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert {path: path.read_bytes() for path in trained.iterdir()} == before


FAULTY = """
import numpy as np
from lmcore import Smoother, hookimpl
from lmcore.toolkit import kernel

@kernel
def past_the_end(values):
    return values[len(values)]

class Faulty(Smoother):
    "It reads past an array."
    name = "faulty"
    def fit(self, data):
        return past_the_end(np.zeros(3))

@hookimpl
def lmcore_smoothers():
    return [Faulty]
"""


def test_an_index_error_in_a_plugins_kernel_names_its_line(trained, cli):
    (trained / "faulty.py").write_text(FAULTY)
    outcome = cli(
        "train", "train.txt", "--plugin", "faulty.py", "--smoother", "faulty", "--save", "x.lm"
    )
    assert outcome.status == 1
    assert "faulty.py, line 14" in outcome.err and "damaged" not in outcome.err
