"""Every command reads the same formats, and agrees on what is text."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import lmcore
from lmcore.testing import toy_sentences
from lmcore.text.input import inputs
from lmcore.text.raw_text import as_flags, fitting_settings
from lmcore.text.reader import read_corpus
from lmcore.text.settings import Reading
from lmcore.text.sources import means_paths

LINES = [line for line in toy_sentences(400) if line]
TEXTS = [f"{a}\n{b}" for a, b in zip(LINES[::2], LINES[1::2], strict=False)]
NAMES = ["a.jsonl", "a.csv", "a.tsv", "a.parquet"]
ROADS = "route 66\nchannel 4\napollo 13\nhighway 61\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("\n\n".join(TEXTS))
    lmcore.train("a.txt", 2).save("m.lm")


def write(name, texts):
    records = [{"id": n, "body": text} for n, text in enumerate(texts)]
    if name.endswith(".parquet"):
        arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
        parquet.write_table(arrow.Table.from_pylist(records), name)
    elif name.endswith(".jsonl"):
        Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    else:
        with open(name, "w", newline="") as file:
            table = csv.DictWriter(file, ["id", "body"], delimiter=",\t"[name.endswith(".tsv")])
            table.writeheader()
            table.writerows(records)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "command",
    [
        "train {} -o 2 --save -",
        "count {} -o 2",
        "perplexity m.lm {}",
        "prepare {}",
        "burstiness {} --json",
        "explain m.lm d0 n0 --text {}",
    ],
)
def test_a_command_reads_records_as_it_reads_their_text(cli, name, command):
    write(name, [TEXTS[0], None, *TEXTS[1:]])
    found = cli(*command.format(name).split(), "--field", "body")
    assert found.status == 0 and found.out == cli(*command.format("a.txt").split()).out
    assert found.err.count("null or missing text: 1.") == 1


@pytest.mark.parametrize("name", NAMES)
def test_score_and_evaluate_read_them_too(cli, name):
    write(name, [*TEXTS, None])
    lm = lmcore.load("m.lm")
    assert lm.evaluate(name, field="body") == pytest.approx(lm.evaluate("a.txt"))
    rows = cli("score", "m.lm", name, "--field", "body", "--json").out.splitlines()
    *scores, last = (json.loads(row)["log10"] for row in rows)
    assert last is None and scores == pytest.approx(lm.score_many(TEXTS))
    with pytest.raises(lmcore.InputError, match=r"no field 'bdy'.*Did you mean 'body'"):
        lm.evaluate(name, field="bdy")


@pytest.mark.parametrize("name", NAMES)
def test_raw_text_is_noticed_in_any_format(name):
    write(name, ['She said, "the tea was hot."\nIt was, and she left it.'] * 3000)
    found = fitting_settings(inputs(name, Reading(field="body")))
    assert as_flags(found) == "--tokenizer en --sentences"


def test_filter_keeps_the_header_and_whole_rows(cli, monkeypatch):
    monkeypatch.setattr("lmcore.text.input._BATCH_BYTES", 16)
    header, good, bad = "id;text\n", f'1;"{TEXTS[0]}"\n', '2;"qzx;\n""vvk"""\n3;\n'
    Path("a.csv").write_text(header + bad + good)
    Path("b.csv").write_text(header + good + bad, newline="\r\n")
    command = "filter", "m.lm", "a.csv", "b.csv", "--field", "text", "--keep", 0.5
    assert cli(*command, "--output", "best.csv").status == 0
    assert Path("best.csv").read_text() == header + good + good
    Path("b.csv").write_text("text;id\nd0;1\n")
    assert "another header" in cli(*command).err


def test_a_table_needs_no_field_for_its_text_column():
    Path("t.csv").write_text("id,text\n1,tea\n")
    assert list(read_corpus("t.csv").lines()) == [["tea"]]
    with pytest.raises(lmcore.InputError, match="takes the name"):
        read_corpus("t.csv", reading=Reading(field="2"))


def test_a_field_may_be_optional():
    write("a.jsonl", TEXTS)
    Path("a.jsonl").rename("records")
    reading, expected = Reading(field="body"), list(read_corpus("a.txt").lines())
    files = inputs(["a.txt", "records"], reading, field_optional=True)
    assert list(read_corpus(files, reading=reading).lines()) == expected * 2


@pytest.mark.parametrize("command", ["score", "perplexity", "filter --keep 1"])
def test_a_model_is_never_scored_as_text(cli, command):
    lmcore.load("m.lm").save("m.arpa")
    for source, stdin in ("m.arpa", ""), ("-", Path("m.arpa").read_text()):
        outcome = cli(*command.split(), "m.lm", source, stdin=stdin)
        assert (outcome.status, outcome.out) == (2, "") and "ARPA format, not text" in outcome.err


def test_lines_that_end_in_numbers_are_text():
    Path("roads.txt").write_text(ROADS)
    lm = lmcore.train("roads.txt", 2)
    assert lm.evaluate("roads.txt") == lm.evaluate(ROADS.splitlines())
    assert lm.score("route 66") == lmcore.train(ROADS.splitlines(), 2).score("route 66")


@pytest.mark.parametrize(
    "command",
    ["train {} --save -", "count {}", "perplexity m.lm {}", "score m.lm {}", "prepare {}"],
)
def test_text_that_looks_like_counts_has_a_way_out(cli, command):
    text = ROADS + "route map 2\n"
    Path("roads.txt").write_text(text)
    for source in "roads.txt", "-":
        refused = cli(*command.format(source).split(), stdin=text)
        assert refused.status == 2 and "--no-counts" in refused.err
        assert cli(*command.format(source).split(), "--no-counts", stdin=text).status == 0
    assert lmcore.train("roads.txt", counts=False).evaluate("roads.txt", counts=False)["oovs"] == 0


def test_which_lists_mean_paths():
    os.mkdir("my texts")
    for paths in ["a.txt", "x"], ["tarin.txt"], ["my texts"], ["my texts/x.txt"], ["s3://b/a.txt"]:
        assert means_paths(paths)
    for words in ["see example.com/robots.txt", "hello"], ["."], ["*"], ["my texts", "b"], [["a"]]:
        assert not means_paths(words)
    assert "see" in lmcore.train(["see example.com/robots.txt", "hello"]).vocabulary


def test_train_opens_each_text_at_most_twice():
    write("a.jsonl", TEXTS)
    write("a.csv", TEXTS)
    script = """
import sys, lmcore
opened = []
sys.addaudithook(lambda event, given: event == "open" and opened.append(str(given[0])))
lmcore.train("a.txt", 2)
lmcore.train(["a.jsonl", "a.csv"], 2, field="body")
print(*map(opened.count, ["a.txt", "a.jsonl", "a.csv"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert [1 <= int(count) <= 2 for count in done.stdout.split()] == [True] * 3


def test_a_parquet_text_that_is_not_utf8_is_named(cli):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    texts = arrow.array([b"d0 n0", b"caf\xe9"]).view(arrow.string())
    parquet.write_table(arrow.table({"text": texts}), "a.parquet")
    with pytest.raises(lmcore.InputError, match="row 2: the text is not UTF-8"):
        lmcore.train("a.parquet")
    skipped = cli("score", "m.lm", "a.parquet", "--skip-bad-lines")
    assert len(skipped.out.splitlines()) == 1 and "skipped: 1" in skipped.err


@pytest.mark.parametrize("name", NAMES)
def test_compare_reads_them_too(cli, monkeypatch, name):
    monkeypatch.setattr("lmcore.base.defaults.COMPARED_SMOOTHERS", ["kneser-ney"])
    write(name, TEXTS)

    def perplexity(*arguments):
        [row] = csv.DictReader(cli("compare", *arguments, "--csv", "-").out.splitlines())
        return row["perplexity"]

    assert perplexity(name, "--field", "body") == perplexity("a.txt")
