import json
import math
from pathlib import Path

import pytest

import lmcore
from lmcore.ngrams.spelling import speller_of


def json_lines(outcome):
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_perplexity_has_both_conventions(trained, cli):
    [found] = json_lines(cli("perplexity", "m.lm", "-", "--json", stdin="D0 new n0\n\nd1\n"))
    lm = lmcore.load("m.lm")
    rows = [*lm.full_scores("d0 new n0"), *lm.full_scores("d1")]
    total, known = sum(r[0] for r in rows), sum(r[0] for r in rows if not r[2])
    words = Path("train.txt").read_text().split()
    share = sum(words.count(word) == 1 for word in set(words)) / (len(words) + 300)
    spelt = known + 5 * math.log10(1 - share) + math.log10(share + (1 - share) * 10 ** rows[1][0])
    spelt += speller_of(lm.vocabulary).log10("new\n")[0]
    assert found == pytest.approx(
        {
            "perplexity": 10 ** (-total / 6),
            "perplexity_known": 10 ** (-known / 5),
            "log10": total,
            "tokens": 6,
            "oovs": 1,
            "sentences": 2,
            "log10_spelt": spelt,
            "bits_per_character": -spelt * math.log2(10) / 9,
            "characters": 9,
        }
    )


def test_many_unknown_words_are_explained(trained, cli):
    outcome = cli("perplexity", "m.lm", "-", "--no-lowercase", stdin="D0 N0 V0\n" * 50)
    assert "--lowercase" in outcome.err
    assert not cli("perplexity", "m.lm", "train.txt").err


def test_score_writes_a_row_for_every_line(trained, cli):
    lm = lmcore.load("m.lm")
    rows = json_lines(cli("score", "m.lm", "--json", stdin="d0 n0\r\n\r\nnew"))
    assert [row["log10"] for row in rows] == pytest.approx(lm.score_many(["d0 n0", "", "new"]))
    assert [(row["tokens"], row["oovs"]) for row in rows] == [(3, 0), (1, 0), (2, 1)]
    table = [
        line.split("\t") for line in cli("score", "m.lm", stdin="d0 n0\n\nnew").out.splitlines()
    ]
    assert [float(row[0]) for row in table] == pytest.approx([row["log10"] for row in rows])


def test_scores_per_token(trained, cli):
    line = " D0  =1+1 n0"
    [row] = json_lines(cli("score", "m.lm", "--tokens", "--json", stdin=line))
    scores = row["scores"]
    assert [line[s["start"] : s["end"]] for s in scores] == ["D0", "=1+1", "n0", ""]
    expected = list(lmcore.load("m.lm").full_scores(line))
    assert [(s["log10"], s["order"], s["unknown"]) for s in scores] == expected
    known = 1 - lmcore.load("m.lm").vocabulary.new_share
    assert scores[0]["surprisal"] == pytest.approx(-math.log2(known * 10 ** scores[0]["log10"]))
    table = cli("score", "m.lm", "--tokens", stdin=line).out.splitlines()
    assert [row.split("\t")[1] for row in table] == ["token", "d0", "'=1+1", "n0", "</s>"]


def test_surprisal_and_the_last_columns_include_spelling(trained, cli):
    text = "d0 zxqwv\nd0 n0\n\n"
    odd, plain, blank = json_lines(cli("score", "m.lm", "--tokens", "--json", stdin=text))
    bits = sum(token["surprisal"] for token in odd["scores"])
    assert bits == pytest.approx(-odd["log10_spelt"] * math.log2(10))
    assert bits == pytest.approx(7 * odd["bits_per_character"])
    assert odd["log10_spelt"] < odd["log10"] - 5
    known = 1 - lmcore.load("m.lm").vocabulary.new_share
    assert plain["log10_spelt"] == pytest.approx(plain["log10"] + 3 * math.log10(known))
    assert blank["bits_per_character"] is None
    for _ in range(2):  # an earlier table is replaced
        assert cli("score", "m.lm", "--output", "s.tsv", stdin=text).status == 0
    first = Path("s.tsv").read_text().split("\n")[0].split("\t")
    assert list(map(float, first)) == pytest.approx(list(odd.values())[:6], abs=1e-6)
    assert list(odd)[:4] == ["log10", "perplexity", "tokens", "oovs"]


def test_records_keep_their_bytes_and_gain_scores(trained, cli):
    records = ['{"id": 1.10, "body": "d0 n0\\n\\nv0"}', "", '{"body":"","x":"\\ud83d"} ']
    outcome = cli("score", "m.lm", "--field", "body", stdin="\n".join(records))
    assert outcome.out.startswith(records[0][:-1])
    first, second = json_lines(outcome)
    lm = lmcore.load("m.lm")
    assert first["log10"] == pytest.approx(lm.score("d0 n0") + lm.score("v0"))
    assert (second["x"], second["tokens"]) == ("\ud83d", 1)


def test_offsets_survive_carriage_returns_in_a_record(trained, cli):
    text = "ab\r\ncd\ref"
    flags = "--field", "text", "--tokens", "--tokenizer", "char"
    [row] = json_lines(cli("score", "m.lm", *flags, stdin=json.dumps({"text": text})))
    spelt = [(s["token"], text[s["start"] : s["end"]]) for s in row["scores"]]
    assert [pair for pair in spelt if pair[0] != "</s>"] == [(c, c) for c in "abcdef"]


def test_records_scored_as_plain_lines_bring_a_warning(trained, cli):
    assert "--field" in cli("score", "m.lm", stdin='{"text": "d0"}').err


def test_a_field_of_a_record_is_never_overwritten(trained, cli):
    record = '{"text": "d0", "tokens": ["mine"]}'
    refused = cli("score", "m.lm", "--field", "text", stdin=record)
    assert (refused.status, refused.out) == (2, "")
    assert "--prefix" in refused.err
    [row] = json_lines(cli("score", "m.lm", "--field", "text", "--prefix", "lm_", stdin=record))
    assert (row["tokens"], row["lm_tokens"]) == (["mine"], 2)


def test_predict_sample_and_info(trained, cli):
    lm = lmcore.load("m.lm")
    [best] = json_lines(cli("predict", "m.lm", "D0", "-k", 2, "--prefix", "n", "--json"))
    assert [(row["word"], row["probability"]) for row in best] == lm.predict("d0", 2, "n")
    assert cli("sample", "m.lm", "-n", 3, "--seed", 7).out.splitlines() == lm.sample(3, seed=7)
    [facts] = json_lines(cli("info", "m.lm", "--json"))
    assert (facts["order"], facts["text_flags"]) == (3, "--lowercase")
    assert facts["ngrams"][0] == facts["vocabulary"] == len(lm.vocabulary)
    assert "kneser-ney" in cli("info", "m.lm").out


def test_a_token_that_starts_like_a_formula_is_guarded(trained, cli):
    table = cli("score", "m.lm", "--tokens", stdin="-t-il +a1 -3 -").out.splitlines()
    assert [row.split("\t")[1] for row in table[1:5]] == ["'-t-il", "'+a1", "-3", "-"]


def test_a_models_words_cannot_drive_the_terminal(tmp_path, cli, monkeypatch):
    word, model = "a\x1b[2J", tmp_path / "m.lm"
    lmcore.train([word]).save(model)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    for command in (["predict", model], ["explain", model, "", word]):
        out = cli(*command).out
        assert "a\\x1b[2J" in out
        assert "\x1b" not in out


def test_any_prefix_names_the_new_fields_of_any_record(trained, cli):
    Path("r.jsonl").write_text('{"text": "d0 n0"} \n{ }\n{"text": null}\n')
    scored, empty, null = json_lines(cli("score", "m.lm", "r.jsonl", "--prefix", '%s"{'))
    assert scored['%s"{log10'] == pytest.approx(lmcore.load("m.lm").score("d0 n0"))
    assert scored['%s"{tokens'] == 3
    assert empty == dict.fromkeys(list(scored)[1:])
    assert null == dict.fromkeys(scored)
