"""Text that recurs by nature is left alone, and a model that has seen held-out text is refused."""

import random
import textwrap

import pytest

import lmcore
from lmcore import InputError

RANDOM = random.Random(0)
WORDS = [f"w{number}" for number in range(500)]
MESSAGES = [" ".join(RANDOM.choices(WORDS, k=RANDOM.randint(5, 11))) for _ in range(3000)]


def zipf(items, count, seed, power=1.0):
    weights = [rank**-power for rank in range(1, len(items) + 1)]
    return random.Random(seed).choices(items, weights, k=count)


def sequences(count, seed, size=10):
    """A log whose lines come in fixed sequences."""
    chosen = zipf(range(250 // size), count // size, seed)
    return [line for n in chosen for line in MESSAGES[size * n :][:size]]


def booting(count, seed):
    """New lines, and now and then the same fifty."""
    draw = random.Random(seed)
    new = [" ".join(draw.choices(WORDS, k=8)) for _ in range(count * 3 // 4)]
    return [x for n, line in enumerate(new) for x in [line, *MESSAGES[: 50 * (n % 150 == 0)]]]


def templates(count, seed):
    draw = random.Random(seed)
    slots = "turn put switch", "on off", "the my a", " ".join(WORDS[:12]), "in near", "a the"
    slots += " ".join(WORDS[20:30]), "now later soon please"
    return [" ".join(draw.choice(slot.split()) for slot in slots) for _ in range(count)]


SOURCES = {
    "log": lambda count, seed: zipf(MESSAGES[:200], count, seed, 1.5),
    "commands": lambda count, seed: zipf(MESSAGES, count, seed),
    "sequences": sequences,
    "long sequences": lambda count, seed: sequences(count, seed, 50),
    "booting": booting,
    "templates": templates,
    "even": lambda count, seed: zipf(MESSAGES, count, seed, 0),
    "heartbeat": lambda count, seed: zipf(MESSAGES[:60], count, seed, 4),
}


def compare(train, models, **options):
    return lmcore.compare(train, models=models, evaluators=["perplexity"], **options)


@pytest.fixture(scope="module")
def news(ptb):
    lines = (ptb / "train.txt").read_text().splitlines()
    return lines[:2000], lines[2000:2300], lines[2300:2600]


@pytest.mark.parametrize("source", SOURCES)
def test_recurring_text_is_counted_whole_and_fits_the_weights(source):
    train, valid, test = (SOURCES[source](n, seed) for seed, n in enumerate((3000, 400, 1000)))
    usual = lmcore.train(train, min_count=2).evaluate(test)["perplexity"]
    for given in valid, None:
        lm = lmcore.train(train, 3, "jelinek-mercer", valid=given, min_count=2)
        assert lm.evaluate(test)["perplexity"] < 1.15 * usual
    found = compare(train, {"kn": "kneser-ney"}, valid=valid, test=test)
    assert found["kn"]["perplexity"] == pytest.approx(usual, rel=0.01)
    split = compare(train, {"kn": "kneser-ney"}).corpus
    assert split["train_words"] + split["test_words"] == len(" ".join(train).split())


@pytest.mark.parametrize("source", SOURCES)
def test_a_model_of_other_recurring_text_is_not_refused(source, tmp_path):
    train, valid, test, more = (SOURCES[source](n, s) for s, n in enumerate((3000, 400, 400, 9000)))
    (old := lmcore.train(more)).save(tmp_path / "old.arpa")
    row = {"use": "file", "path": tmp_path / "old.arpa"}
    assert not compare(train, {"old": row}, test=test).failed
    if source != "even":  # `mix` has no training text, and this short one hardly recurs in itself
        assert lmcore.mix([old, lmcore.train(train)], valid=valid).recipe["weights"][0] > 0.1


@pytest.mark.parametrize("given", [(), ("test",), ("valid", "test")])
@pytest.mark.parametrize("times", [1, 2])
def test_a_rows_figures_do_not_depend_on_the_other_rows(news, given, times):
    train, valid, test = news
    texts = {name: text for name, text in (("valid", valid), ("test", test)) if name in given}
    others = {"jm": "jelinek-mercer", "bursty": {"use": "bursty", "folds": 0}}
    alone, among = (
        compare(train * times + valid, {"kn": "kneser-ney"} | more, **texts)["kn"] | {"rank": 0}
        for more in ({}, others)
    )
    same = alone.keys() - {"seconds", "bits_per_character_rank"}
    assert {key: alone[key] for key in same} == {key: among[key] for key in same}


@pytest.mark.parametrize("copies", ["doubled", "shuffled", "half", "half shuffled"])
def test_no_copy_of_the_text_that_is_split_off_stays_in_training(news, copies):
    train = news[0]
    text = train + (train[:1000] if "half" in copies else train)
    if "shuffled" in copies:
        random.Random(0).shuffle(text)
    found = compare(text, {"kn": "kneser-ney"})
    assert found.corpus["test_in_train"]["words"] < 0.05 * found.corpus["test_words"]


@pytest.mark.parametrize(
    ("times", "size", "error"), [(1, 300, 1e-6), (2, 300, 0.01), (2, 60, 0.01)]
)
def test_scattered_copies_of_the_test_text_leave_training(news, times, size, error):
    train, test = news[0], news[2][:size]
    mixed = random.Random(0).sample(train + test * times, len(train + test * times))
    clean, found = (compare(text, {"kn": "kneser-ney"}, test=test)["kn"] for text in (train, mixed))
    assert found["log10"] == pytest.approx(clean["log10"], rel=error)


def test_a_sources_corpus_is_read_as_the_training_text_is(news, tmp_path):
    paragraphs = [textwrap.fill(line, 40) for line in news[0]]
    (path := tmp_path / "wrapped.txt").write_text("\n\n".join(paragraphs), encoding="utf-16")
    models = {
        "own": {"use": "dagan", "thesaurus": "distributional"},
        "named": {"use": "dagan", "thesaurus": {"use": "distributional", "corpus": path}},
    }
    found = compare(path, models, unwrap=True, encoding="utf-16", controls=False)
    assert found["named"]["perplexity"] == pytest.approx(found["own"]["perplexity"], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m.lm", {"order": 2}),
        ("m.arpa", {"smoother": "good-turing"}),
        ("m.bin", {"order": 5, "min_count": 2}),
        ("m.lm", {"smoother": "dagan"}),
    ],
)
def test_a_finished_model_that_has_seen_the_held_out_text_is_refused(news, tmp_path, name, options):
    train, valid, test = news
    lmcore.train(train + valid, **options).save(path := tmp_path / name)
    file = {"use": "file", "path": path}
    assert f"{name} has seen the test text" in compare(train, {"m": file})["m"]["error"]
    assert not compare(train, {"m": file}, valid=valid, test=test).failed  # it fits no weights
    for given in valid, None:
        with pytest.raises(InputError, match=f"{name} has seen the validation text"):
            lmcore.train(train, 3, "bursty", base=file, valid=given)
    other = lmcore.train(train[:500])
    with pytest.raises(InputError, match="model 2 has seen the validation text"):
        lmcore.mix([other, path], valid=valid)
    assert lmcore.mix([other, path], valid=test).recipe["weights"][1] > 0.5


def test_a_doubled_validation_text_hides_no_leak(news):
    train, valid, _ = news
    with pytest.raises(InputError, match="has seen the validation text"):
        lmcore.mix([lmcore.train(train), lmcore.train(train + valid)], valid=valid * 2)


def test_a_general_model_is_not_refused_on_fresh_commands_from_a_template(news):
    general = lmcore.train(news[0] + templates(3000, 0))
    mixed = lmcore.mix([general, lmcore.train(news[0])], valid=templates(400, 1))
    assert mixed.recipe["weights"][0] > 0.99


def test_a_trained_row_that_has_seen_a_third_of_the_test_text_is_refused(news):
    train, _, test = news
    found = compare(train, {"old": lmcore.train(train + test[::3])}, test=test)
    assert "has seen the test text" in found["old"]["error"]
