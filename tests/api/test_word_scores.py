import csv
import io
import json
import math
from pathlib import Path

import numpy as np
import pytest

import lmcore

TEXT = ["He didn't go, she said.", "She said a word. He went.", "A word, he said."]
WORDS = ["He", "didn't", "zxq,", "she", "said.", "A", "word"]


@pytest.fixture
def lm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lm = lmcore.train(TEXT, tokenizer="en", sentences=True, lowercase=True)
    lm.save("m.lm")
    return lm


@pytest.mark.parametrize("tokenizer", ["whitespace", "en", "nltk", "char"])
def test_a_word_sums_its_tokens(tokenizer):
    lm, text = lmcore.train(TEXT, tokenizer=tokenizer, sentences=True), " ".join(WORDS)
    expected = np.zeros((2, len(WORDS)))
    for token in lm.token_scores(text):
        if token["token"] != "</s>":
            assert text[token["start"] : token["end"]] == token["token"].replace("▁", " ")
            expected[:, text[: token["end"]].count(" ")] += token["surprisal"], token["unknown"]
    found = lm.word_scores(WORDS)
    assert found["surprisal"] == pytest.approx(expected[0])
    assert found["unknown"].tolist() == expected[1].tolist() and found["unknown"][2]


def test_entropy_is_of_what_could_have_come(lm):
    def entropy(history):
        return -sum(p * math.log2(p) for p in lm.distribution(history) if p)

    found = lm.word_scores(WORDS)["entropy"]
    assert found[1] == pytest.approx(entropy("he") + entropy("he did"))
    assert found[0] == found[5] == pytest.approx(entropy(""))


def test_items_are_read_apart_and_blanks_have_no_score(lm, monkeypatch):
    monkeypatch.setattr("lmcore.api.word_scores._BATCH_WORDS", 2)
    found = lm.word_scores(["She", "A", " ", "said", "word", "<s>"], by=[1, 2, 1, 1, 2, 3])
    for rows, words in ([0, 3], ["She", "said"]), ([1, 4], ["A", "word"]):
        assert found["surprisal"][rows] == pytest.approx(lm.word_scores(words)["surprisal"])
    assert np.isnan(found["surprisal"][[2, 5]]).all()
    assert len(lm.word_scores([])["entropy"]) == 0
    for bad in ("a b", None), (["a", math.nan], None), (["a"], [1, 2]):
        with pytest.raises(lmcore.InputError):
            lm.word_scores(*bad)


def test_score_many_counts_tokens(lm):
    scores, counts = lm.score_many(["He didn't", ""], return_counts=True)
    assert counts.tolist() == [4, 1]
    assert scores == pytest.approx(lm.score_many(["He didn't", ""]))
    assert [len(x) for x in lm.score_many([], return_counts=True)] == [0, 0]


@pytest.mark.parametrize(("name", "delimiter"), [("t.tsv", "\t"), ("t.csv", ","), ("t.csv", ";")])
def test_a_table_gets_its_rows_back(lm, cli, name, delimiter):
    words = [*WORDS, '"word', "NA", ""]
    rows = [["word", "item", "note"], *([w, str(n // 5), "+x"] for n, w in enumerate(words))]
    with open(name, "w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    outcome = cli("score", "m.lm", name, "--words", "word", "--by", "item")
    header, *found = csv.reader(io.StringIO(outcome.out), delimiter=delimiter)
    assert header == [*rows[0], "surprisal", "entropy", "unknown"]
    assert [row[:3] for row in found] == rows[1:]
    expected = np.column_stack(list(lm.word_scores(words, [n // 5 for n in range(10)]).values()))
    assert np.array([row[3:] for row in found[:-1]], float) == pytest.approx(expected[:-1], 1e-5)
    assert found[-1][3:] == ["NA", "NA", "0"]


def test_one_column_formulas_and_other_formats(lm, cli):
    Path("t.tsv").write_text("word\nA\nword\n=1+1\nso,\n")
    command = "score", "m.lm", "t.tsv", "--words", "word"
    for _ in range(2):
        assert cli(*command, "--output", "s.csv").status == 0
    rows = list(csv.reader(Path("s.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["word", "A", "word", "'=1+1", "so,"]
    exact = [json.loads(line) for line in cli(*command, "--json").out.splitlines()]
    assert exact[2]["word"] == "=1+1"
    assert "--prefix" in cli("score", "m.lm", "s.csv", "--words", "word").err
    assert "b_entropy" in cli("score", "m.lm", "s.csv", "--words", "word", "--prefix", "b_").out


def test_faults_are_named(lm, cli):
    Path("t.csv").write_text("word,item\nHe,1\nsaid,,1\n")
    assert "line 3" in cli("score", "m.lm", "t.csv", "--words", "word").err
    assert "--words" in cli("score", "m.lm", "t.csv", "--by", "item").err
    Path("t.csv").write_text("word,item\nHe,1\n")
    assert "no field 'itm'" in cli("score", "m.lm", "t.csv", "--words", "word", "--by", "itm").err


PASSAGE = "He said a word and she did not go to the old house by it"
STORY = PASSAGE.split()


def table(name, header, rows):
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in [[header], *rows]))
    return "score", "m.lm", name, "--words", "word"


def test_positions_undo_sorting_copies_and_dropped_rows(lm, cli):
    expected = lm.word_scores(STORY)["surprisal"]
    rows = sorted((word, at + 1, who) for who in "ab" for at, word in enumerate(STORY))[1:]
    command = table("t.csv", "word,zone,subject", rows)
    assert "--position" in cli(*command).err
    found = list(csv.DictReader(io.StringIO(cli(*command, "--position", "zone").out)))
    assert [float(row["surprisal"]) for row in found] == pytest.approx(
        [expected[zone - 1] for _, zone, _ in rows], abs=1e-5
    )


@pytest.mark.parametrize("missing", [0, 4])
def test_words_that_a_gap_would_condition_have_no_score(lm, caplog, missing):
    expected = lm.word_scores(STORY)["surprisal"]
    expected[missing : missing + lm.order] = np.nan
    kept = [at for at in range(len(STORY)) if at != missing]
    found = lm.word_scores([STORY[at] for at in kept], position=[at + 1 for at in kept])
    assert found["surprisal"] == pytest.approx(expected[kept], nan_ok=True)
    assert "gap" in caplog.text


def test_positions_may_run_on_across_items(lm):
    by = [at // 5 for at in range(len(STORY))]
    found = lm.word_scores(STORY, by, range(len(STORY)))
    assert found["surprisal"] == pytest.approx(lm.word_scores(STORY, by)["surprisal"])


def test_bad_positions_are_named(lm, cli):
    command = table("t.csv", "word,zone", [("He", 1), ("said", 2), ("She", 1.0)])
    error = cli(*command, "--position", "zone").err
    assert "line 2" in error and "line 4" in error
    assert "line 2" in cli(*table("t.csv", "word,zone", [("He", "x")]), "--position", "zone").err


@pytest.mark.parametrize(
    "rows",
    [
        [(word, "") for word in sorted(STORY)],
        [(word, "") for word in sorted(STORY, key=str.lower, reverse=True)],
        [(word, "") for word in STORY for _ in "ab"],
        [(word, who) for who in "ab" for word in STORY],
        [(word, at) for at, word in enumerate(STORY) if at != 3],
        [(word, at) for at, word in enumerate(STORY)][::-1],
    ],
)
def test_what_is_not_running_text_is_refused(lm, cli, rows):
    outcome = cli(*table("t.csv", "word,other", rows))
    assert outcome.status and "--position" in outcome.err


@pytest.mark.parametrize(
    "texts",
    [
        [[word] for word in sorted(STORY)],
        [["a", word] for word in STORY],
        [["The", word, "was", "very", "very", "old"] for word in STORY],
        [["These", "gloves", "folded."], ["I", "am", "the", "last", "winner"]],
        [STORY * 3],
        [STORY, STORY],
    ],
)
def test_running_text_that_resembles_it_passes(lm, cli, texts):
    ids = {word: at for at, word in enumerate(sorted({word for text in texts for word in text}))}
    rows = [
        (word, item, at, len(word), ids[word], 300 + at * 37 % 101, at % 2)
        for item, text in enumerate(texts)
        for at, word in enumerate(text)
    ]
    assert cli(*table("t.csv", "word,item,zone,length,id,rt,odd", rows), "--by", "item").status == 0


def test_a_count_of_the_words_that_remain_is_no_other_order(lm, cli):
    rows = [(word, at + 1, len(STORY) - at - 1) for at, word in enumerate(STORY)]
    found = csv.DictReader(io.StringIO(cli(*table("t.csv", "word,zone,left", rows)).out))
    expected = lm.word_scores(STORY)["surprisal"]
    assert [float(row["surprisal"]) for row in found] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("space", ["", " "])
def test_chinese_is_joined_as_the_models_text_was(space):
    lines = [
        [who, when, "喝了", "3", "杯茶"] for who in ("我们", "老师") for when in ("今天", "昨天")
    ]
    lm = lmcore.train([space.join(line) for line in lines] * 3, tokenizer="char")
    tokens = [token["surprisal"] for token in lm.token_scores(space.join(lines[0]))]
    found = lm.word_scores(lines[0])["surprisal"]
    assert found[1] == pytest.approx(sum(tokens[2 : 4 + len(space)]))
    assert found.sum() == pytest.approx(sum(tokens[:-1]))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("t.csv", 'word,n\nHe, 1\n said,"2"\n', ["He", " said"]),
        ("t.csv", 'n, word\n1, "He,"\n2, said\n', ["He,", " said"]),
        ("t.tsv", '"word"\n"1"\t"\\"He"\n"2"\t"1\\/2\\""\n', ['"He', '1\\/2"']),
        ("t.csv", '"word"\n"He\\"\n"said"\n', ["He\\", "said"]),
        ("t.txt", '"word" "rt"\n"1" "He," 301\n"2" "said so" NA\n', ["He,", "said so"]),
        ("t.tsv", '"word"\t"rt"\n"1"\t"He"\t301\n"2"\t"said"\t302\n', ["He", "said"]),
    ],
)
def test_rows_come_back_as_written(lm, cli, name, text, words):
    Path(name).write_text(text)
    command = "score", "m.lm", name, "--words", "word"
    found = cli(*command).out.splitlines()
    separator = {"t.csv": ",", "t.tsv": "\t", "t.txt": " "}[name]
    assert [line.rsplit(separator, 3)[0] for line in found] == text.splitlines()
    assert [json.loads(line)["word"] for line in cli(*command, "--json").out.splitlines()] == words
