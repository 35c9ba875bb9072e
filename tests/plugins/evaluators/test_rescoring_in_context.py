import json

import numpy as np
import pytest

import lmcore
from lmcore.studies.bootstrap import Bootstrap
from lmcore.testing import toy_sentences
from lmcore_plugins.evaluators.rescoring.reading import Layout

LINES = [line for line in toy_sentences(60, seed=3) if line]


def with_names(lines, mark):
    """Each run of lines repeats a name of its own."""
    return [line and f"{line} {mark}{at // 8}x" for at, line in enumerate(lines)]


@pytest.fixture(scope="module")
def lm():
    valid = with_names(toy_sentences(400, seed=1), "valid")
    smoother = {"use": "bursty", "memory": 32}
    return lmcore.train(toy_sentences(800), valid=valid, smoother=smoother)


def written(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def utterances(lines, recordings, seed=0):
    """The recordings are interleaved."""
    random = np.random.default_rng(seed)
    for at, line in enumerate(lines):
        texts = [line, f"{line} zork", f"{line} blip", f"zork {line}", ""]
        hyps = [{"text": text, "am": random.normal()} for text in texts]
        yield {"ref": line, "talk": at % recordings, "hyps": hyps}


def test_a_guess_follows_only_the_best_earlier_guesses_of_its_recording(tmp_path, lm):
    assert lm.model.remembers_words
    records = list(utterances(LINES[:24], 2))
    lists = Layout(by="talk").read(written(tmp_path / "n.jsonl", records))
    expected, said = [], {0: [], 1: []}
    for record in records:
        earlier = said[record["talk"]]
        for guess in record["hyps"]:
            lines = [f"<s> {text} </s>" for text in [*earlier, guess["text"]]]
            scores = lm.scores(["\n".join(lines)])
            expected.append(scores.log10_spelt[scores.text.sentences[-2] :].sum())
        earlier.append(max(record["hyps"], key=lambda each: each["am"])["text"])
    found = lists.sentences.log10(lm.model, lm.preprocessor, lists.turns())
    assert found == pytest.approx(expected, abs=1e-4)
    assert found != pytest.approx(lists.sentences.log10(lm.model, lm.preprocessor), abs=0.1)


def test_references_do_not_change_the_transcripts(tmp_path, cli, lm):
    lm.save(model := tmp_path / "m.lm")
    valid = written(tmp_path / "v.jsonl", utterances(LINES[30:], 2, seed=1))
    records, outputs = list(utterances(LINES[:30], 3)), []
    for number, change in enumerate([{}, {"ref": "blip blip zork"}]):
        path = written(tmp_path / "n.jsonl", [each | change for each in records])
        output = tmp_path / f"{number}.jsonl"
        said = cli("rescore", model, path, "--valid", valid, "--by", "talk", "--output", output)
        assert "Recordings: 3. Intervals resample utterances." in said.out
        outputs.append(output.read_text())
    assert outputs[0] == outputs[1]
    assert "'speaker' (--by)" in cli("rescore", model, path, "--by", "speaker").err


def test_a_recording_stays_in_one_fold_where_there_are_enough(tmp_path):
    lists = Layout(by="talk").read(written(tmp_path / "n.jsonl", utterances(LINES[:6], 2)))
    assert [fold.tolist() for fold in lists.folds(2)] == [[0, 2, 4], [1, 3, 5]]
    assert [fold.tolist() for fold in lists.folds(3)] == [[0, 1], [2, 3], [4, 5]]


def test_rows_of_two_recordings_may_have_the_same_id(tmp_path):
    rows = [{"id": 1, "talk": talk, "ref": "a", "text": "a", "am": 0} for talk in "xyx"]
    assert Layout(by="talk").read(written(tmp_path / "n.jsonl", rows)).sizes.tolist() == [2, 1]


@pytest.mark.parametrize(("recordings", "units"), [(30, 30), (29, 90)])
def test_recordings_are_resampled_where_there_are_enough(recordings, units):
    assert Bootstrap.of_items(90, 10, 0, np.arange(90) % recordings).count == units


def test_an_experiment_resamples_recordings_and_says_so(tmp_path, cli):
    written(tmp_path / "n.jsonl", utterances(LINES[:40], 30))
    (tmp_path / "train.txt").write_text("\n".join(toy_sentences(800)))
    (experiment := tmp_path / "e.toml").write_text(
        'evaluators = [{ use = "rescoring", path = "n.jsonl", by = "talk" }]\n'
        'corpus.train = "train.txt"\n'
        'models.kneser-ney.use = "kneser-ney"\n'
    )
    assert "40 items are resampled instead, in 30 whole groups." in cli("compare", experiment).out
