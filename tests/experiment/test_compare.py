from dataclasses import replace

import pytest

import lmcore
from lmcore.experiment.measure import Run, Runner
from lmcore.experiment.opening import open_experiment
from lmcore.experiment.texts import for_picking, splits_of, subset

KN = 'kn = "kneser-ney"\n'
ONLY_TRAIN = '[corpus]\ntrain = "train.txt"\n'
PLUGIN = """
from lmcore.text.vocabulary import BOS

class Flat(lmcore.Model):
    order = 1
    def __init__(self, vocabulary, total, uses_document):
        self.vocabulary, self.total, self.uses_document = vocabulary, total, uses_document
    def probabilities(self, histories, words):
        return np.full(len(words), self.total / (len(self.vocabulary) - 1))

class Odd(lmcore.Smoother):
    name = "odd"
    total: float = 1.0
    document: bool = False
    def fit(self, data):
        print("chatter")
        if not self.total:
            return 1 / self.total
        return Flat(data.vocabulary, self.total, self.document)

class Wrapper(lmcore.Smoother):
    name = "wrapper"
    def fit(self, data):
        return data.fit(lmcore.Smoother.parse({"use": "witten-bell", "order": self.order}))

@lmcore.hookimpl
def lmcore_smoothers():
    return [Odd, Wrapper]
"""


def figures(models):
    return {name: {**row, "seconds": None} for name, row in models.items()}


def test_figures_equal_those_of_a_model_trained_alone(experiment, folder, run_json):
    path = experiment(KN + 'same = "kneser-ney"\nuni = { use = "kneser-ney", order = 1 }')
    found = run_json(path)
    kn, same, uni = found["models"].values()
    alone = lmcore.train(folder / "train.txt", min_count=2)
    lines = [line for line in (folder / "test.txt").read_text().split("\n") if line]
    assert kn["log10"] == pytest.approx(alone.score_many(lines).sum())
    assert kn["perplexity_interval"][0] < kn["perplexity"] < kn["perplexity_interval"][1]
    assert {value for key, value in same.items() if key.endswith("_p")} == {1}
    assert uni["perplexity_p"] == pytest.approx(2 / 101)  # the least there is, for two rows
    assert kn["bytes"] > uni["bytes"] > 0
    assert figures(lmcore.compare(path).models) == figures(found["models"])


def test_a_bare_text_needs_no_config(folder, run_json):
    found = run_json(folder / "train.txt", "-o", "2")
    assert {"kneser-ney", "good-turing", "dagan"} < set(found["models"])
    assert found["corpus"]["split_off"] == ["valid", "test"]
    assert found["signature"]["options"]["models"]["dagan"]["order"] == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"\n", "empty"),
        (b"th\xe9\n", "--encoding"),
        (b"a b", "one sentence"),
    ],
)
def test_an_unusable_text_is_the_users_error(folder, cli, content, cause):
    if content:
        (folder / "bad.txt").write_bytes(content)
    outcome = cli("compare", folder / "bad.txt")
    assert outcome.status == 2
    assert cause in outcome.err and "bad.txt" in outcome.err


def test_validation_text_that_is_held_out_is_counted_too(experiment):
    without, needed = (
        lmcore.compare(experiment(models, corpus=ONLY_TRAIN)).corpus
        for models in (KN, KN + 'jm = "jelinek-mercer"')
    )
    assert (without["split_off"], needed["split_off"]) == (["test"], ["valid", "test"])
    assert without["train_words"] == needed["train_words"]
    assert 0.04 < needed["valid_words"] / needed["train_words"] <= 0.05


def test_min_count_is_1_where_unk_is_already_trained(experiment, folder):
    path = experiment(KN)
    assert splits_of(open_experiment(path)).min_count == 2
    with (folder / "train.txt").open("a") as file:
        file.write("<unk> " * 10)
    assert splits_of(open_experiment(path)).min_count == 1


def test_failed_and_unnormalised_models_do_not_stop_the_rest(experiment, run_json):
    models = 'odd = { use = "odd", grid = { total = [1, 50, 0] } }\n' + KN
    fair, cheat, crash, kn = run_json(experiment(models, plugin=PLUGIN), status=1)[
        "models"
    ].values()
    assert list(cheat) == ["error"] and "sum to 50" in cheat["error"]
    assert "ZeroDivisionError" in crash["error"] and "plugin.py, line" in crash["error"]
    assert (kn["rank"], fair["rank"], fair["bytes"]) == (1, 2, None)


def test_a_built_in_model_is_checked_like_any_other(experiment, monkeypatch):
    from lmcore_plugins.smoothers.kneser_ney import KneserNey

    def fit(self, data, real=KneserNey.fit):
        model = real(self, data)
        return replace(model, log10=model.log10 - 0.001)

    monkeypatch.setattr(KneserNey, "fit", fit)
    assert "sum to 0.997" in lmcore.compare(experiment(KN))["kn"]["error"]


def test_naming_a_file_earns_a_trained_model_no_tolerance(experiment):
    plugin = "from lmcore.options import InputPath\n" + PLUGIN.replace(
        "    document: bool", "    words: InputPath\n    document: bool"
    )
    path = experiment('m = { use = "odd", total = 1.004, words = "train.txt" }', plugin=plugin)
    assert "sum to 1.004" in lmcore.compare(path)["m"]["error"]


def test_a_model_too_large_for_memory_fails_before_it_starts(experiment, cli):
    greedy = PLUGIN.replace('name = "odd"', 'name = "odd"\n    def memory_needed(*_): return 2**60')
    outcome = cli("compare", experiment(KN + 'm = "odd"', plugin=greedy))
    assert outcome.status == 1 and "m FAILED: it needs about" in outcome.out
    assert "chatter" not in outcome.err and "baseline" in outcome.out


def test_a_model_file_that_sums_to_more_than_1_fails(experiment, folder, run_json):
    entries = "\n".join(f"-0.1\t{word}" for word in ("<unk>", "<s>", "</s>", "d0"))
    (folder / "m.arpa").write_text(f"\\data\\\nngram 1=4\n\n\\1-grams:\n{entries}\n\n\\end\\\n")
    found = run_json(experiment(KN + 'm = { use = "file", path = "m.arpa" }'), status=1)
    assert "not normalised" in found["models"]["m"]["error"]


def test_a_slight_excess_is_shown_but_cannot_win(experiment, folder):
    model = lmcore.train(folder / "train.txt", min_count=2).model
    lmcore.LanguageModel(replace(model, log10=model.log10 + 0.008)).save(folder / "m.lm")
    results = lmcore.compare(experiment(KN + 'm = { use = "file", path = "m.lm" }'))
    kn, flattered = results.models.values()
    assert flattered["perplexity"] < kn["perplexity"] and "m (o!)" in str(results)
    assert (kn["rank"], flattered["rank"], flattered["perplexity_p"]) == (1, None, None)


def test_another_vocabulary_is_flagged_and_not_ranked(experiment, folder):
    lmcore.train(folder / "train.txt", min_count=200).save(folder / "small.arpa")
    lmcore.train(folder / "train.txt", min_count=1).save(folder / "large.arpa")
    models = 'm = { use = "file", grid = { path = ["small.arpa", "large.arpa"] } }\n' + KN
    results = lmcore.compare(experiment(models, top='baseline = "kn"'))
    small, large, kn = results.models.values()
    assert small["perplexity"] < kn["perplexity"]
    assert (kn["rank"], small["rank"], small["perplexity_p"]) == (1, None, None)
    assert not small["same_vocabulary"]
    assert large["oovs"] < kn["oovs"]  # it was given the words, not the experiment's <unk>
    table = str(results)
    assert table.index("\nkn ") < table.index("small.arpa (ox)")


def test_marks_and_blocks(experiment):
    models = KN + 'jm = "jelinek-mercer"\ncache = { use = "odd", document = true }'
    results = lmcore.compare(experiment(models, plugin=PLUGIN))
    assert "jm (v)" in str(results) and "cache (d)" in str(results)
    assert results.bootstrap["blocks"] and results.bootstrap["units"] < 50
    assert lmcore.compare(experiment(KN)).bootstrap["units"] == 200


def test_overlap_is_judged_on_the_words_themselves(experiment, folder, cli):
    (folder / "train.txt").write_text("a b rare\na b\na b a\n")
    (folder / "test.txt").write_text("a b rare\na b other\nb a\na b a b\n")
    warnings = cli("compare", experiment(KN)).err
    assert "1 of 4 test sentences (25.0%, with 25.0% of the test words)" in warnings


def test_a_glob_does_not_train_on_the_held_out_files(experiment, run_json, cli):
    held, jm = 'valid = "valid.txt"\ntest = "test.txt"', 'jm = "jelinek-mercer"'
    globbed = run_json(experiment(jm, corpus=f'[corpus]\ntrain = "*.txt"\n{held}'))
    assert figures(globbed["models"]) == figures(run_json(experiment(jm))["models"])
    named = experiment(jm, corpus=f'[corpus]\ntrain = ["train.txt", "valid.txt"]\n{held}')
    assert "200 training sentences are left out" in cli("compare", named).err


def test_too_few_draws_for_the_rows_are_pointed_out(experiment):
    models = 'm = { use = "witten-bell", grid = { order = [1, 2, 3, 4, 5, 6, 7] } }'
    assert "Raise `resamples`" in " ".join(str(lmcore.compare(experiment(models))).split())


def test_test_text_in_another_case_is_diagnosed(experiment, folder, cli):
    (folder / "test.txt").write_text((folder / "test.txt").read_text().upper())
    assert "--lowercase" in cli("compare", experiment(KN)).err


def test_a_pick_is_made_on_text_that_no_weight_saw_and_changes_no_figure(experiment, folder):
    grid = 'jm = { use = "jelinek-mercer", grid = { order = [1, 2, 3] }, pick = true }\n'
    others = 'alone = { use = "jelinek-mercer", order = 2 }'
    path = experiment(grid + others)
    texts = splits_of(open_experiment(path))
    rest, judged = for_picking(texts.valid, 0)
    whole = len((folder / "valid.txt").read_text().split())
    assert judged.word_count > 0 and judged.word_count + rest.word_count == whole
    results = lmcore.compare(path)
    model = lmcore.Training(texts.train, rest).fit(
        lmcore.Smoother.parse({"use": "jelinek-mercer", "order": 2})
    )
    expected = 10 ** (-model.score(judged).sum() / len(judged.positions))
    assert results["jm[order=2]"]["pick_perplexity"] == pytest.approx(expected, rel=1e-9)
    best = min(results.rows[:3], key=lambda row: row.measured.pick_perplexity)
    assert results.picked == {"jm": best.name} != {"jm": "jm[order=1]"}
    assert results.baseline is best
    unpicked = lmcore.compare(experiment(others))["alone"]["log10"]
    assert results["alone"]["log10"] == results["jm[order=2]"]["log10"] == unpicked


def test_a_model_is_marked_if_it_reads_validation_text_without_saying_so(experiment):
    plugin = PLUGIN.replace('print("chatter")', "data.tuning.valid")
    assert "m (v)" in str(lmcore.compare(experiment('m = "odd"', plugin=plugin)))


def test_a_learning_curve_keeps_one_vocabulary(experiment, run_json):
    path = experiment(KN, top="learning_curve = [0.1, 2000, 1]")
    found = run_json(path)
    curve, total = found["learning_curve"], found["corpus"]["train_words"]
    assert [row["train_words"] for row in curve] == pytest.approx([total / 10, 2000, total], abs=8)
    assert curve[0]["perplexity"] > curve[1]["perplexity"] > curve[2]["perplexity"]
    assert len({row["oovs"] for row in curve}) == 1
    train = splits_of(open_experiment(path)).train
    assert (subset(train, 500, 0) <= subset(train, 600, 0)).all()


def test_components_are_built_once_and_freed_after_their_last_row(experiment, monkeypatch):
    from lmcore.components import training
    from lmcore_plugins.smoothers.kneser_ney import KneserNey
    from lmcore_thesauri.strong_neighbours import StrongNeighbours

    calls = []
    spied = (training, "count_corpus"), (StrongNeighbours, "search"), (KneserNey, "estimate")
    for owner, name in spied:

        def spy(*arguments, name=name, real=getattr(owner, name)):  # noqa: B008
            calls.append(name)
            return real(*arguments)

        monkeypatch.setattr(owner, name, spy)
    grid = 'grid = { "thesaurus.k" = [2, 3, 4] }, pick = true'
    models = f'{KN}d = {{ use = "dagan", {grid} }}\nwb = "witten-bell"'
    runner = Runner(open_experiment(experiment(models, top="controls = false")))
    held = []
    for number in range(5):
        assert runner.measure(Run(number, *runner.main_run)).error is None
        held.append(len(runner.prepared(*runner.main_run)[1].cache.values))
    assert sorted(calls) == ["count_corpus", "estimate", "search"]
    assert held[1] == held[2] > 0 and held[3] == 0


def test_sigterm_ends_the_run_and_not_just_the_row(experiment, cli):
    plugin = PLUGIN.replace('print("chatter")', "raise SystemExit(143)")  # as the handler does
    assert cli("compare", experiment('m = "odd"\n' + KN, plugin=plugin)).status == 143


@pytest.mark.parametrize(
    "array",
    ["corpus.frequencies", "corpus.tokens", "corpus.documents", "valid.tokens", "counts(2).counts"],
)
def test_a_plugin_that_writes_to_shared_arrays_spoils_no_other_row(experiment, array):
    fits = "data.fit(lmcore.Smoother.parse('jelinek-mercer'))"
    plugin = PLUGIN.replace('print("chatter")', f"data.{array}[3:5] += 1; {fits}")
    later = 'jm = "jelinek-mercer"'
    found = lmcore.compare(experiment('m = "odd"\n' + later, plugin=plugin))
    assert "which all models share" in found["m"]["error"]
    assert found["jm"]["log10"] == lmcore.compare(experiment(later))["jm"]["log10"]


def test_a_model_that_is_unnormalised_after_few_histories_fails(experiment):
    rare = "(1 + (histories.positions % 97 == 0)) * np.full("
    found = lmcore.compare(experiment('m = "odd"', plugin=PLUGIN.replace("np.full(", rare)))
    assert "sum to 2" in found["m"]["error"]


def test_the_signature_follows_text_and_options_but_not_the_folder(experiment, folder):
    path = experiment('d = "dagan"')
    first = lmcore.compare(path).signature
    assert first["options"]["models"]["d"]["base"] == {"use": "kneser-ney", "order": 3, "prune": []}
    assert len(first["thesauri"]["d"][0]["sha256"]) == 64
    moved = folder.rename(folder.with_name("moved")) / "e.toml"
    assert lmcore.compare(moved).signature == first
    assert lmcore.compare(moved, seed=1).signature["id"] != first["id"]
    moved.with_name("test.txt").write_text("d0 n0 v0\n")
    assert lmcore.compare(moved).signature["corpus"]["test"] != first["corpus"]["test"]


def test_a_cluster_gives_the_same_figures(experiment, run_json, monkeypatch):
    monkeypatch.setenv("LMCORE_THREADS", "2")  # and so two workers
    models = (
        KN + 'm = { use = "wrapper", grid = { order = [1, 2] } }\nbad = { use = "odd", total = 2 }'
    )
    path = experiment(models, top="learning_curve = [0.5]", plugin=PLUGIN)
    here, there = (run_json(path, *flags, status=1) for flags in ([], ["--scheduler", "local"]))
    assert figures(there["models"]) == figures(here["models"])
    assert there["learning_curve"][0]["mrr"] == here["learning_curve"][0]["mrr"]
