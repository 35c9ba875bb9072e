import gzip
import json
from pathlib import Path

import pytest

import lmcore
from lmcore.testing import toy_sentences

LINES = [
    *[line for line in toy_sentences(40) if line][:30],
    "zxqwv qqq",
    "<unk> <unk>",
    "d0 n0",
    "d0 n0",
    "d0 n0",
]


def bits(lines, model="m.lm"):
    lm = lmcore.load(model)
    return [lm.evaluate([line])["bits_per_character"] for line in lines]


def best(figures, count):
    return sorted(sorted(range(len(figures)), key=lambda at: round(figures[at], 9))[:count])


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("lmcore.text.input._BATCH_BYTES", 64)


@pytest.mark.parametrize("share", [0.01, 0.2, 0.6, 1])
def test_the_best_share_is_kept_in_order(trained, cli, small_batches, share):
    expected = [LINES[at] for at in best(bits(LINES), round(share * len(LINES)))]
    Path("a.txt").write_text("\n".join(LINES[:9]))
    Path("b.txt.gz").write_bytes(gzip.compress("\r\n\r\n".join(LINES[9:]).encode()))
    assert cli("filter", "m.lm", "a.txt", "b.txt.gz", "--keep", share).out.splitlines() == expected
    piped = cli("filter", "m.lm", "--keep", share, stdin="\n".join(LINES))
    assert piped.out.splitlines() == expected
    assert f"Kept {len(expected)} of {len(LINES)} records" in piped.err
    assert ("zxqwv qqq" in expected) == (share == 1)


def test_ties_go_to_the_earlier_records(trained, cli, small_batches):
    records = [json.dumps({"id": n, "text": "d0 n0"}) for n in range(10)]
    outcome = cli("filter", "m.lm", "--field", "text", "--keep", 0.7, stdin="\n".join(records))
    assert outcome.out.splitlines() == records[:7]


def test_a_threshold_and_a_second_model(trained, cli):
    lmcore.train(["zxqwv d0 n0", "d0 n0"], tokenizer="char").save("g.lm")
    text, own = "\n".join(LINES), bits(LINES)
    limit = sorted(own)[12] + 1e-6
    within = [line for line, figure in zip(LINES, own, strict=True) if figure <= limit]
    for more in ([], ["--keep", 0.9]):
        kept = cli("filter", "m.lm", "--threshold", limit, *more, stdin=text)
        assert kept.out.splitlines() == within
    differences = [a - b for a, b in zip(own, bits(LINES, "g.lm"), strict=True)]
    assert best(differences, 14) != best(own, 14)
    kept = cli("filter", "m.lm", "--against", "g.lm", "--keep", 0.4, stdin=text)
    assert kept.out.splitlines() == [LINES[at] for at in best(differences, 14)]


SHARD = [
    '{"text": null}',
    ' {"id":1.10, "text":"d0 n0\\nv0"} ',
    "{}",
    '{"text": "d0',
    '{"text":""}',
]


@pytest.mark.parametrize("rule", [("--keep", 1), ("--threshold", 99)])
def test_faulty_records(trained, cli, small_batches, rule):
    Path("a.jsonl").write_text("\n".join(SHARD))
    refused = cli("filter", "m.lm", "a.jsonl", *rule, "--output", "b.jsonl")
    assert refused.status == 2 and not Path("b.jsonl").exists()
    assert "line 4" in refused.err and "--skip-bad-lines" in refused.err
    outcome = cli("filter", "m.lm", "a.jsonl", *rule, "--skip-bad-lines")
    assert outcome.out == SHARD[1] + "\n"
    assert "missing text: 2" in outcome.err and "skipped: 1" in outcome.err
    misspelt = cli("filter", "m.lm", "a.jsonl", *rule, "--skip-bad-lines", "--field", "txt")
    assert misspelt.status == 2 and "no field 'txt'" in misspelt.err


def test_score_gives_faulty_records_null_scores(trained, cli, small_batches):
    lm, flags = lmcore.load("m.lm"), ("--field", "text", "--skip-bad-lines")
    outcome = cli("score", "m.lm", *flags, "--one-line", "--tokens", stdin="\n".join(SHARD))
    rows = [json.loads(line) for line in outcome.out.splitlines()]
    assert [row["tokens"] for row in rows] == [None, 4, None, 1]
    assert rows[1]["log10"] == pytest.approx(lm.score("d0 n0 v0"))
    assert set(rows[2].values()) == {None} and "missing text: 2" in outcome.err
    assert cli("score", "m.lm", *flags, stdin='{"text": null}').status == 0
    assert cli("score", "m.lm", *flags, stdin='{"text": 7}').status == 2
    assert cli("score", "m.lm", *flags, stdin="plain text").status == 2


def test_parquet_keeps_its_columns(trained, cli, small_batches):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    texts = [*LINES, None]
    table = arrow.table({"body": texts, "tags": [[n, n] for n in range(len(texts))]})
    parquet.write_table(table, "a.parquet", row_group_size=10)
    command = "filter", "m.lm", "a.parquet", "--field", "body"
    for rule, rows in (("--keep", 0.2), best(bits(LINES), 7)), (("--threshold", 0), []):
        assert cli(*command, *rule, "--output", "b.parquet").status == 0
        assert parquet.read_table("b.parquet") == table.take(arrow.array(rows, "int64"))
    scores = cli("score", *command[1:]).out.splitlines()
    assert [float(row.split("\t")[5]) for row in scores[:-1]] == pytest.approx(bits(LINES), 1e-5)
    assert scores[-1].split() == ["NA"] * 6

    parquet.write_table(table.drop_columns("tags"), "c.parquet")
    Path("d.parquet").write_bytes(Path("a.parquet").read_bytes()[:200])
    for more, cause in ("c.parquet", "other col"), ("d.parquet", "readable"), ("train.txt", "one"):
        refused = cli(*command, more, "--keep", 1, "--output", "e.parquet")
        assert refused.status == 2 and cause in refused.err
    assert "no field 'text'" in cli("score", "m.lm", "a.parquet").err


@pytest.mark.parametrize(
    "flags",
    ["", "--keep 30", "--keep 1 --output train.txt", "--keep 1 --output m.lm", "--threshold nan"],
)
def test_bad_flags_are_refused(trained, cli, flags):
    assert cli("filter", "m.lm", "train.txt", *flags.split()).status == 2


def test_a_forgotten_output_name_loses_no_shard(trained, cli):
    Path("a.txt").write_text("zxqwv\n")
    assert cli("filter", "m.lm", "--keep", 1, "--output", "a.txt", "train.txt").status == 2
    assert Path("a.txt").read_text() == "zxqwv\n"


def test_wrapped_text_and_a_mismatched_second_model_are_named(trained, cli):
    paragraph = (
        "It rained, and so we all sat. Then we all went out into the\n"
        "rain, and ran to the end of the road. It was wet, but we sang\n"
        "on and on.\n\n"
    )
    Path("w.txt").write_text(paragraph * 20)
    lmcore.train("w.txt", unwrap=True, tokenizer="en", sentences=True).save("w.lm")
    assert "--unwrap" in cli("score", "w.lm", "w.txt").err
    warnings = cli("filter", "w.lm", "w.txt", "--keep", 0.5, "--against", "m.lm").err
    assert "--unwrap" in warnings and "warning: m.lm: " in warnings
    assert "warning" not in cli("filter", "w.lm", "w.txt", "--keep", 0.5, "--unwrap").err
    assert "--unwrap" in cli("score", "w.lm", "w.txt", "--words", "word", "--unwrap").err


def test_parquet_is_not_compressed_again(trained, cli):
    Path("s.parquet").write_bytes(b"PAR1")
    outcome = cli("filter", "m.lm", "s.parquet", "--keep", 1, "--output", "o.parquet.gz")
    assert outcome.status == 2 and "compressed inside" in outcome.err


def test_a_zero_width_no_break_space_stays_inside_a_record(trained, cli):
    line = '{"text": "d0\ufeff n0", "url": "a\ufeffb"}\n'
    Path("s.jsonl").write_text(f"\ufeff{line}" * 2, "utf-8")
    assert cli("filter", "m.lm", "s.jsonl", "--keep", 1, "--output", "o.jsonl").status == 0
    assert Path("o.jsonl").read_text("utf-8") == line * 2
    scored = json.loads(cli("score", "m.lm", "s.jsonl", "--tokens").out.splitlines()[1])
    assert scored["url"] == "a\ufeffb" and scored["oovs"] == 0
    assert scored["text"][scored["scores"][1]["start"] : scored["scores"][1]["end"]] == "n0"
