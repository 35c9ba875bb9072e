import math
import multiprocessing
import pickle
import pydoc
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lmcore
from lmcore.testing import toy_sentences

TRAIN, TEST = toy_sentences(400), [*toy_sentences(25, seed=4), "d0 new", ""]


@pytest.fixture(scope="module")
def lm():
    return lmcore.train(TRAIN, order=4)


def test_every_form_of_input_gives_one_model(lm, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(TRAIN[:100]))
    (tmp_path / "b.txt").write_text("\n".join(TRAIN[100:]))
    files = [str(tmp_path / "a.txt"), tmp_path / "b.txt"]
    for text in (iter(TRAIN), (line.split() for line in TRAIN), files, tmp_path):
        assert lmcore.train(text, order=4).score_many(TEST).tolist() == lm.score_many(TEST).tolist()


def test_the_scoring_calls_agree(lm):
    many = lm.score_many(TEST)
    for line, expected in zip(TEST, many, strict=True):
        assert lm.score(line) == pytest.approx(expected)
        assert lm.score(line.split()) == pytest.approx(expected)
        assert lm.perplexity(line) == pytest.approx(10 ** (-expected / (len(line.split()) + 1)))
        for bos in (True, False):
            state, steps = lm.state(bos), []
            for word in [*line.split(), "</s>"]:
                score, state = lm.step(state, word)
                steps.append(score)
            assert steps == pytest.approx([row[0] for row in lm.full_scores(line, bos=bos)])
            assert sum(steps[:-1]) == pytest.approx(lm.score(line, bos=bos, eos=False))
    assert lm.score_many([]).shape == (0,)
    assert lm.score("", bos=False, eos=False) == 0


def test_scores_has_the_figures_of_the_other_calls(lm):
    lines = ["d0 n0", "d0 new"]
    scores = lm.scores(iter(lines))
    assert scores.tokens == ["<s>", "d0", "n0", "</s>", "<s>", "d0", "new", "</s>"]
    assert scores.characters.tolist() == [0, 2, 2, 0, 0, 2, 3, 0]
    columns = (x[scores.scored].tolist() for x in (scores.log10, scores.orders, scores.unknown))
    assert list(zip(*columns, strict=True)) == [row for x in lines for row in lm.full_scores(x)]
    assert scores.by_document(scores.log10).tolist() == lm.score_many(lines).tolist()
    assert scores.summary() == pytest.approx(lm.evaluate(lines))
    assert scores.summary()["perplexity"] == pytest.approx(10 ** (-sum(map(lm.score, lines)) / 6))
    assert lm.scores([]).summary()["perplexity"] is None


def test_one_string_is_not_taken_for_a_list_of_them(lm):
    for call in (lm.score_many, lm.scores, lm.distributions):
        with pytest.raises(lmcore.InputError, match="takes a list"):
            call("d0 n0")


def test_options_may_come_from_numpy():
    assert lmcore.train(TRAIN, np.int64(2), min_count=np.int32(2), prune=np.arange(2)).order == 2


def test_a_model_that_has_built_caches_can_still_be_sent_to_a_process():
    lm = lmcore.train(TRAIN, smoother="dagan")
    expected = lm.score_many(TEST).tolist()
    lm.distribution("d0")
    assert pickle.loads(pickle.dumps(lm)).score_many(TEST).tolist() == expected


def test_states_recombine(lm):
    ends = {lm.step(lm.step(lm.state(), word)[1], "unheard-of")[1] for word in ("d0", "d1", "n0")}
    assert len(ends) == 1


def test_a_very_long_line_is_summed_in_double_precision(lm):
    scores = [score for score, _, _ in lm.full_scores("d0 n0 " * 4)]
    expected = sum(scores) + (200_000 - 4) * (scores[6] + scores[7])
    assert lm.score("d0 n0 " * 200_000) == pytest.approx(expected, abs=1e-3)


def test_distribution_and_predict(lm):
    p, words = lm.distribution("d0"), list(lm.vocabulary)
    chain = lm.score("d0 n3", eos=False) - lm.score("d0", eos=False)
    assert np.log10(p[words.index("n3")]) == pytest.approx(chain)
    ranked = sorted(zip(words, p.tolist(), strict=True), key=lambda pair: -pair[1])
    assert lm.predict("d0", k=5) == ranked[:5]
    assert lm.predict("d0", k=3, prefix="v1") == [r for r in ranked if r[0].startswith("v1")][:3]
    assert lm.predict("d0", prefix="zzz") == []
    for bos in (True, False):
        rows = lm.distributions(["d0", "", "n0 v0"], bos)
        assert rows.tolist() == [lm.distribution(h, bos).tolist() for h in ("d0", "", "n0 v0")]


def test_samples_are_seeded_and_follow_the_model(lm):
    assert lm.sample(5, seed=1) == lm.sample(5, seed=1) != lm.sample(5, seed=2)
    drawn = lm.sample(2000, history="d0", max_words=1)
    word, p = lm.predict("d0", k=1)[0]
    assert drawn.count(word) / 2000 == pytest.approx(p, abs=0.04)
    rare = np.mean(lm.vocabulary.ids(word or "</s>" for word in drawn) >= 128)
    assert rare == pytest.approx(lm.distribution("d0")[128:].sum(), rel=0.4)


def test_text_settings_are_applied_when_scoring(tmp_path):
    lmcore.train(["Thé vert", "thé noir"], lowercase=True).save(tmp_path / "m.lm")
    lm = lmcore.load(tmp_path / "m.lm")
    for written in ("THÉ vert", unicodedata.normalize("NFD", "thé vert"), "<s> thé vert </s>\r\n"):
        assert lm.score(written) == lm.score("thé vert")
    assert "THÉ" in lm
    assert "café" not in lm
    assert lm.predict("", prefix="Th")[0][0] == "Thé"
    assert "THÉ" not in lmcore.load(tmp_path / "m.lm", lowercase=False)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"min_count": 2}, ["a", "b"]),
        ({"max_vocabulary": 3}, ["a", "b", "c"]),
        ({"vocabulary": ["z", "b", "<s>"]}, ["b", "z"]),
    ],
)
def test_vocabulary_limits(options, words):
    lm = lmcore.train(["d a a b", "a b c"], **options)
    assert list(lm.vocabulary) == ["<unk>", "<s>", "</s>", *words]
    assert lm.score("d") == lm.score("<unk>")
    assert lm.distribution("b").sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffa\r\nz\r\n\r\n",
        "a z",
        "a\t-3.5\nz\t1e-3\n",
        "word\tcount\na\t5\nz\t1\n",
        "a 1\nz 2\n",
        "  5 a\n  1 z\n",
    ],
)
def test_word_lists_as_people_have_them(tmp_path, content):
    (tmp_path / "words").write_text(content, encoding="utf-8")
    assert list(lmcore.train(["a b"], vocabulary=tmp_path / "words").vocabulary)[3:] == ["a", "z"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": []}, "empty"),
        ({"text": "missing.txt"}, "no such file"),
        ({"order": 0}, "order"),
        ({"order": 33}, "32"),
        ({"smoother": "kneserney"}, "Did you mean 'kneser-ney'"),
        ({"prun": [0]}, "Did you mean 'prune'"),
        ({"prune": [0, 2, 1]}, "must not fall"),
        ({"vocabulary": ["A", "B"]}, "shares no word"),
        ({"memory": "lots"}, "not a size"),
    ],
)
def test_faulty_calls_say_why(arguments, message):
    with pytest.raises(lmcore.InputError, match=message):
        lmcore.train(**{"text": ["a b"], **arguments})


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_threads_and_processes(lm, tmp_path, method):
    lm.save(tmp_path / "m.lm")
    loaded, text = lmcore.load(tmp_path / "m.lm"), TEST * 1000  # enough to start threads
    expected = loaded.score_many(text).tolist()
    assert len(pickle.dumps(loaded)) < 1000 < len(pickle.dumps(lm))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(loaded.score, TEST)) == pytest.approx(expected[: len(TEST)])
    with multiprocessing.get_context(method).Pool(1) as pool:
        for model in (loaded, lm):
            assert pool.apply_async(model.score_many, [text]).get(120).tolist() == expected


@pytest.mark.parametrize("tokenizer", ["whitespace", "fr", "char"])
@given(st.lists(st.sampled_from([*"dn0 \t\n\xa0e\u0301é.'<", "<s>", "</s>", "<unk>"])).map("".join))
def test_one_string_is_encoded_as_in_a_batch(tokenizer, text):
    lm = lmcore.train(["d0 n0 é e . d n 0"], order=1, tokenizer=tokenizer)
    assert lm.encode(text).tokens.tolist() == lm.encode_many([text]).tokens.tolist()


def test_help_explains_the_text_settings_and_a_misspelt_one_is_refused(lm, tmp_path):
    shown = pydoc.render_doc(lmcore.load, renderer=pydoc.plaintext)
    assert "digits=None" in shown and "digits: Replace each digit by 0." in shown
    assert "'blank-line', 'file', 'line'" in " ".join(lm.evaluate.__doc__.split())
    lm.save(tmp_path / "m.lm")
    with pytest.raises(lmcore.InputError, match="Did you mean 'lowercase'"):
        lmcore.load(tmp_path / "m.lm", lower_case=True)


def test_an_impossible_sentence_has_infinite_perplexity(tmp_path):
    entries = "-99 <s>\n-0.30103 a\n-0.30103 </s>"
    (tmp_path / "m.arpa").write_text(f"\\data\\\nngram 1=3\n\n\\1-grams:\n{entries}\n\n\\end\\\n")
    closed = lmcore.load(tmp_path / "m.arpa")
    assert closed.perplexity("a") == pytest.approx(2)
    assert closed.perplexity("new") == math.inf
