import json
import math

import numpy as np
import pytest

import lmcore
from lmcore.testing import check_component, toy_sentences
from lmcore_plugins.evaluators.rescoring import units
from lmcore_plugins.evaluators.rescoring.grid import Grid, best_point
from lmcore_plugins.evaluators.rescoring.reading import Layout

TRAIN = toy_sentences(800)
LINES = [line for line in toy_sentences(60, seed=3) if line]


def written(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def measured(name, lm, **options):
    evaluator = lmcore.Evaluator.parse({"use": name, **options})
    statistics = evaluator.item_statistics(lm.model, lm.preprocessor)
    return evaluator.summary(statistics.sum(axis=0))


def pair(good, bad, paradigm=None):
    return {"sentence_good": good, "sentence_bad": bad, "UID": paradigm}


def backwards(line):
    return " ".join(line.split()[::-1])


def test_pairs_are_won_lost_and_tied_and_an_unknown_word_wins_none(tmp_path):
    lm = lmcore.train(TRAIN, min_count=60, lowercase=True)
    assert lm.score("d0 zxqwv v0") > lm.score("d0 n2 v0") and "n2" in lm
    pairs = [
        pair("D0 N0 V0", "v0 d0 d0", "order"),
        pair("v0 d0 d0", "d0 n0 v0", "order"),
        pair("d0 n0 v0", "D0 n0 v0", "order"),
        pair("d0 n2 v0", "d0 zxqwv v0", "nonsense"),
    ]
    assert measured("minimal-pairs", lm, path=written(tmp_path / "p.jsonl", pairs)) == {
        "pair_accuracy": 2.5 / 4,
        "pair_accuracy.order": 0.5,
        "pair_accuracy.nonsense": 1,
        "pairs": 4,
        "pair_ties": 1,
    }


def test_own_items_get_intervals_and_tests_across_vocabularies(tmp_path):
    written(tmp_path / "a.jsonl", [pair(x, backwards(x), "<b>") for x in LINES[:30]])
    written(tmp_path / "b.jsonl", [pair(x, backwards(x)) for x in LINES[30:]])
    table = {"use": "minimal-pairs", "path": tmp_path}
    models = {"uni": {"use": "kneser-ney", "order": 1}, "tri": lmcore.train(TRAIN)}
    options = {"test": LINES, "evaluators": ["perplexity", table], "resamples": 100}
    results = lmcore.compare(TRAIN, models=models, **options)
    uni, tri = results.models.values()
    assert uni["pair_accuracy"] == 0.5 and uni["pair_ties"] == 60
    assert tri["pair_accuracy_interval"][0] > 0.7 and tri["pair_accuracy_p"] < 0.05
    assert tri["perplexity_p"] is None and results.bootstrap["items"] == {"minimal-pairs": 60}
    assert "per item" in check_component(lmcore.Evaluator.parse(table))[0]
    results.write_html(tmp_path / "r.html")
    assert '<th scope="row">&lt;b&gt;</th>' in (tmp_path / "r.html").read_text("utf-8")


def test_a_model_from_elsewhere_cuts_the_items_by_its_own_settings(tmp_path):
    (lm := lmcore.train(TRAIN, uppercase=True)).save(tmp_path / "m.arpa")
    path = written(tmp_path / "p.jsonl", [pair(x, backwards(x)) for x in LINES])
    models = {"file": {"use": "file", "path": tmp_path / "m.arpa"}, "trained": lm}
    evaluators = [{"use": "minimal-pairs", "path": path}]
    results = lmcore.compare(TRAIN, models=models, evaluators=evaluators, resamples=100)
    alone = measured("minimal-pairs", lm, path=path)["pair_accuracy"]
    assert alone > 0.8 and [row["pair_accuracy"] for row in results.models.values()] == [alone] * 2


def utterances(lines, seed=0):
    """Lists in which noise often puts a hypothesis with a wrong, extra or missing word first."""
    random = np.random.default_rng(seed)
    for line in lines:
        words = line.split()
        texts = [["p5", *words], words[1:], words[::-1], words]
        yield {"ref": line, "hyps": [{"text": " ".join(t), "am": random.normal()} for t in texts]}


def plain_errors(reference, hypothesis):
    above = list(range(len(hypothesis) + 1))
    for number, word in enumerate(reference, 1):
        row = [number]
        for at, other in enumerate(hypothesis):
            row.append(min(above[at] + (word != other), above[at + 1] + 1, row[-1] + 1))
        above = row
    return above[-1]


def test_errors_equal_those_of_a_plain_loop(tmp_path):
    lm, records = lmcore.train(TRAIN), list(utterances(LINES[:20]))
    lists = Layout().read(written(tmp_path / "n.jsonl", records))
    logs = math.log(10) * lists.sentences.log10(lm.model, lm.preprocessor)
    counted, tried = lists.counted(None, False), Grid.around(lists, logs)
    grid = counted.errors[tried.winners(lists, logs, counted.lengths)]
    for row, column in (0, 17), (8, 3), (12, 25), (31, 34):

        def score(each, weight=tried.weights[row], bonus=tried.bonuses[column]):
            log = math.log(10) * lm.evaluate([each["text"]])["log10_spelt"]
            return each["am"] + weight * log + bonus * len(each["text"].split())

        chosen = [(r["ref"].split(), max(r["hyps"], key=score)["text"].split()) for r in records]
        assert grid[row, column].tolist() == [plain_errors(*each) for each in chosen]


def test_no_utterance_is_tuned_on_itself(tmp_path):
    """Each half wants the opposite bonus, so tuning on the other half gets each utterance wrong."""
    hyps = [{"text": "d0 n0", "am": 0}, {"text": "d0 n0 v0", "am": 0}]
    halves = [[{"ref": each["text"], "hyps": hyps}] * 3 for each in hyps]
    path = written(tmp_path / "n.jsonl", halves[0] + halves[1])
    found = measured("rescoring", lmcore.train(TRAIN), path=path, folds=2)
    assert (found["word_errors"], found["wer_no_model"], found["wer_oracle"]) == (6, 3 / 15, 0)


def test_the_command(tmp_path, cli):
    lmcore.train(TRAIN).save(model := tmp_path / "m.lm")
    silent = [{"ref": "D0", "hyps": []}, {"ref": "D0", "hyps": [{"text": "d0", "am": 0}]}]
    path = written(tmp_path / "n.jsonl", [*utterances(LINES), *silent])
    other = written(tmp_path / "v.jsonl", utterances(filter(None, toy_sentences(60, seed=4)), 1))
    for flags in [], ["--valid", other]:
        found = json.loads(cli("rescore", model, path, "--json", *flags).out)
        assert found["wer_oracle"] == 1 / found["reference_words"]
        assert found["wer_interval"][0] < found["wer"] < found["wer_no_model"] / 2
        assert found["wer_no_model_p"] < 0.01 and found["lm_weight"] > 0
    assert "Oracle" in cli("rescore", model, path).out
    assert "cross-validate" in cli("rescore", model, path, "--valid", path).err


def test_the_chosen_transcripts_are_written(tmp_path, cli):
    lmcore.train(TRAIN).save(model := tmp_path / "m.lm")
    records, out = list(utterances(LINES)), tmp_path / "out.jsonl"
    path = written(tmp_path / "n.jsonl", records)
    other = written(tmp_path / "v.jsonl", utterances(filter(None, toy_sentences(60, seed=4)), 1))
    for flags in [], ["--valid", other]:
        found = json.loads(cli("rescore", model, path, "--json", "--output", out, *flags).out)
        chosen = [json.loads(line)["transcript"] for line in out.read_text().splitlines()]
        pairs = zip(map(str.split, LINES), map(str.split, chosen), strict=True)
        assert sum(plain_errors(*each) for each in pairs) == found["word_errors"]

    written(path, [{"id": f"u{n}", "hyps": each["hyps"]} for n, each in enumerate(records)])
    new = cli("rescore", model, path, "--valid", other, "--output", "-").out.splitlines()
    assert list(map(json.loads, new)) == [
        {"id": f"u{n}", "transcript": text} for n, text in enumerate(chosen)
    ]
    assert "--output" in cli("rescore", model, path, "--valid", other).err
    assert "will not replace" in cli("rescore", model, "--output", path, other).err


@pytest.fixture(scope="module")
def lm():
    return lmcore.train(TRAIN)


def utterance(ref, *texts, scores=(-1, -2, -3)):
    return {"ref": ref, "hyps": [{"text": t, "am": s} for t, s in zip(texts, scores, strict=False)]}


@pytest.mark.parametrize(
    ("text", "language", "plain"),
    [
        ("<s> Well, she didn’t—‘no’. [door slams] </s>", None, "well she didn't no"),
        ("Maße MASSE the\u0301 ＡＢ co\xadop", None, "maße masse thé ab coop"),
        ("IŞIK İYİ", "tr", "ışık iyi"),
        ("3.5% a.m. well-known $2, हिंदी।", None, "3.5% a m well known $2 हिंदी"),
    ],
)
def test_the_words_that_are_compared(text, language, plain):
    assert units.words(text, language) == plain.split()


def test_transcripts_are_not_normalised(tmp_path, cli, lm):
    lm.save(model := tmp_path / "m.lm")
    path = written(tmp_path / "n.jsonl", [utterance("ışık iyi", " <s> IŞIK, İYİ!")] * 2)
    outcome = cli("rescore", model, path, "--language", "tr", "--json", "--output", tmp_path / "o")
    assert json.loads(outcome.out)["wer"] == 0
    assert '" <s> IŞIK, İYİ!"' in (tmp_path / "o").read_text("utf-8")


@pytest.mark.parametrize(
    ("ref", "guess", "options", "metric", "rate"),
    [
        ("我们明天去看电影", "我们明天去看电因。", {}, "cer", 1 / 8),
        ("开灯", "开等", {}, "cer", 1 / 2),
        ("我们 明天 去", "我们明天区", {}, "cer", 1 / 5),
        ("我们 明天 去", "我们 明天 区", {}, "wer", 1 / 3),
        ("an apple", "A napple.", {"characters": True}, "cer", 2 / 8),
    ],
)
def test_character_errors(tmp_path, lm, ref, guess, options, metric, rate):
    path = written(tmp_path / "n.jsonl", [utterance(ref, guess)] * 2)
    found = measured("rescoring", lm, path=path, **options)
    assert found[metric] == rate and found.keys() & {"wer", "cer"} == {metric}


def test_costs_are_read_as_costs_or_refused(tmp_path, lm):
    def errors(scores, **options):
        records = [utterance("d0 n0", "d0 n0", "d0 n1", "d1 n1", scores=scores)] * 12
        path = written(tmp_path / "n.jsonl", records)
        return measured("rescoring", lm, path=path, **options)["wer_no_model"]

    assert errors([810, 820, 830]) == errors([830, 820, 810]) == errors([-1, -3, -2]) == 0
    assert errors([810, 820, 830], costs=False) == 1
    for unclear in [-30, -20, -10], [810, 830, 820]:
        assert errors(unclear, costs=True) == 0
        with pytest.raises(lmcore.InputError, match="--costs"):
            errors(unclear)


def test_the_search_follows_the_scale_of_the_scores(tmp_path, lm):
    def found(scale):
        records = list(utterances(LINES))
        for hypothesis in (each for record in records for each in record["hyps"]):
            hypothesis["am"] *= scale
        return measured("rescoring", lm, path=written(tmp_path / "n.jsonl", records))

    usual = found(1)
    for scale in 2**-20, 2**14:
        scaled = found(scale)
        assert scaled["wer"] == usual["wer"]
        assert scaled["lm_weight"] == pytest.approx(scale * usual["lm_weight"], rel=1e-3)


def test_the_edge_of_the_grid_is_no_optimum(tmp_path, lm):
    """The right guess is behind by ever larger margins, so a larger weight always does better."""
    gaps = [1] * 50 + [1.3**n for n in range(45)]
    records = [utterance("d0 n0 v0", "v0 d0 d0", "d0 n0 v0", scores=[0, -gap]) for gap in gaps]
    found = measured("rescoring", lm, path=written(tmp_path / "n.jsonl", records))
    assert found["lm_weight"] is found["word_bonus"] is None
    totals = np.ones((38, 51), int)
    totals[-2:] = 0
    assert best_point(totals) == (36, 25)


def test_lists_in_other_layouts(tmp_path, lm):
    records = list(utterances(LINES))
    expected = measured("rescoring", lm, path=written(tmp_path / "n.jsonl", records))
    rows = [
        "u{}\t{}\t{text}\t{am}".format(n, "" if rank else each["ref"], **each["hyps"][rank])
        for rank in range(4)
        for n, each in enumerate(records)
    ]
    (path := tmp_path / "n.tsv").write_text("\n".join(["utt\ttruth\tguess\tscore", *rows]))
    names = {"ref_field": "truth", "text_field": "guess", "score_field": "score"}
    assert measured("rescoring", lm, path=path, id_field="utt", **names) == expected
    with pytest.raises(lmcore.InputError, match=r"--id-field.*utt"):
        measured("rescoring", lm, path=path, **names)

    for each in records:
        hyps = each.pop("hyps")
        each["asr"] = {key: [hypothesis[key] for hypothesis in hyps] for key in ("text", "am")}
    path, names = written(tmp_path / "n.jsonl", records), {"hyps_field": "asr.text"}
    assert measured("rescoring", lm, path=path, score_field="asr.am", **names) == expected


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a,b,kind\n{0},{1},x", {"good_field": "a", "bad_field": "b", "paradigm_field": "kind"}),
        (
            ",0,1,2,3\n0,p,x,{1},0\n1,p,x,{0},1",
            {"sentence_field": "2", "label_field": "3", "paradigm_field": "1"},
        ),
        ("x,{0}\nx,{1}", {"sentence_field": "2", "paradigm_field": "1", "header": False}),
    ],
)
def test_pairs_in_tables(tmp_path, lm, content, options):
    (path := tmp_path / "p.csv").write_text(content.format("d0 n0 v0", "v0 d0 d0"))
    found = measured("minimal-pairs", lm, path=path, **options)
    assert found["pairs"] == found["pair_accuracy.x"] == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("minimal-pairs", "\n", "is empty"),
        ("minimal-pairs", '{"sentence_good": "a"}', "line 1: a pair needs"),
        ("minimal-pairs", "a\tb", "line 1: not a JSON record"),
        ("rescoring", '{"hyps": []}', "line 1: an utterance needs ref"),
        ("rescoring", '{"ref": "a", "hyps": [{"text": "a", "am": NaN}]}', "finite number"),
        ("rescoring", '{"ref": "a", "hyps": ["a"]}', "a hypothesis needs text"),
        ("rescoring", '{"ref": "a", "hyps": []}', "no other to tune on"),
        ("rescoring", '{"ref": "", "hyps": []}', "no ref has any words"),
    ],
)
def test_a_faulty_file_is_refused_before_training(folder, cli, name, content, cause):
    (folder / "i.jsonl").write_text(content)
    outcome = cli("compare", folder / "train.txt", "--evaluator", f"{name}:{folder / 'i.jsonl'}")
    assert outcome.status == 2 and cause in outcome.err
