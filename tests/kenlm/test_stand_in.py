"""The stand-in beside the real kenlm module, and with models that only lmcore opens."""

import copy
import multiprocessing
import pickle
import random
import sys

import pytest

import lmcore
from lmcore import kenlm as stand_in
from lmcore.api.stepping import packed
from lmcore.model import PAD

WORDS = ["the", "a", "cat", "dog", "sat", "on", "mat", "café", "don't", "ran", "it.", "Then"]
ODD = ["<s>", "</s>", "<unk>", "zebra", "THE", "<S>", "a\xa0cat", "a\x1ccat", "\x85", "a<s>", "猫"]
GAPS = [" "] * 12 + ["  ", "\t", "\n", "\r\n", "\r", "\n\n", "\x0b", "\x0c"]
CLOSED = """\\data\\
ngram 1=4
ngram 2=3

\\1-grams:
-99\t<s>\t-0.3
-0.6\t</s>
-0.4\tthe\t-0.2
-0.5\tcat\t-0.1

\\2-grams:
-0.2\t<s> the
-0.3\tthe cat
-0.4\tcat </s>

\\end\\
"""


def near(value):
    return pytest.approx(value, rel=1e-5, abs=1e-5)


def sentences(count, seed=0):
    draw = random.Random(seed)
    weights = [1 / rank for rank in range(1, len(WORDS) + 1)]
    return [" ".join(draw.choices(WORDS, weights, k=draw.randint(1, 8))) for _ in range(count)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    lm = lmcore.train(sentences(300), order=4)
    for name in "m.arpa", "m.bin", "m.lm":
        lm.save(folder / name)
    lm.save(folder / "trie.bin", quantize=8)
    lmcore.train(sentences(300), order=3, prune=[0, 2, 3]).save(folder / "pruned.arpa")
    (folder / "closed.arpa").write_text(CLOSED)
    lmcore.load(folder / "closed.arpa").save(folder / "closed.bin")
    endless = CLOSED.replace("-0.6\t</s>", "-99\t</s>").replace("cat </s>", "cat the")
    (folder / "endless.arpa").write_text(endless)
    unlisted = endless.replace("-99\t</s>\n", "").replace("1=4", "1=3")
    (folder / "unlisted.arpa").write_text(unlisted)
    lmcore.load(folder / "unlisted.arpa").save(folder / "unlisted.bin")
    return folder


@pytest.fixture
def installing(monkeypatch):
    """Undoes `install` after the test."""
    monkeypatch.setitem(sys.modules, "kenlm", None)
    monkeypatch.setattr(stand_in, "_installed_options", {})


def opened(module, path, lazy=False):
    config = module.Config()
    config.show_progress = False
    if lazy:
        config.load_method = module.LoadMethod.LAZY
    return module.Model(str(path), config)


def walk(model, words):
    """Each word's `BaseScore` from the start of a sentence, and the last state."""
    model.BeginSentenceWrite(state := stand_in.State())
    return [model.BaseScore(state, word, state) for word in words], state


NAMES = ["m.arpa", "m.bin", "m.lm", "trie.bin", "pruned.arpa"]
NAMES += ["closed.arpa", "closed.bin", "endless.arpa", "unlisted.bin"]


@pytest.mark.parametrize("name", NAMES)
def test_generated_sentences_score_as_in_kenlm(kenlm, files, name):
    ours, real = opened(stand_in, files / name), opened(kenlm, files / name.replace(".lm", ".arpa"))
    draw = random.Random(name)
    for _ in range(300):
        words = draw.choices(WORDS * 3 + ODD, k=draw.randint(0, 6))
        text = "".join(word + draw.choice(GAPS) for word in [""] * draw.randint(0, 1) + words)
        text = draw.choice([text, text.strip(" "), text.encode(), text.encode() + b"\xff"])
        ends = draw.random() < 0.7, draw.random() < 0.7
        assert ours.score(text, *ends) == near(real.score(text, *ends)), (text, ends)
        expected = [(near(score), *rest) for score, *rest in real.full_scores(text, *ends)]
        assert list(ours.full_scores(text, *ends)) == expected, (text, ends)
        assert ours.perplexity(text) == pytest.approx(real.perplexity(text), rel=1e-3)
        assert (text in ours) == (text in real), text
    assert ours.order == real.order


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_generated_steps_score_as_in_kenlm(kenlm, files, name, lazy):
    ours = opened(stand_in, files / name, lazy)
    real = opened(kenlm, files / name.replace(".lm", ".arpa"), lazy)
    draw, pairs = random.Random(name), [(stand_in.State(), kenlm.State())]
    for _ in range(500):
        (state, real_state), after = draw.choice(pairs[-3:]), (stand_in.State(), kenlm.State())
        word = draw.choice(WORDS * 3 + ODD + ["", " ", "the cat", "the\n"])
        if (kind := draw.random()) < 0.1:
            write = draw.choice(["BeginSentenceWrite", "NullContextWrite"])
            getattr(ours, write)(after[0])
            getattr(real, write)(after[1])
        elif kind < 0.6:
            expected = real.BaseScore(real_state, word, after[1])
            assert ours.BaseScore(state, word, after[0]) == near(expected), word
        else:
            found = ours.BaseFullScore(state, word, after[0])
            full = real.BaseFullScore(real_state, word, after[1])
            assert found == (near(full.log_prob), full.ngram_length, full.oov), word
        assert (word in ours) == (word in real), word
        pairs.append(after)
    merged = dict(pairs)
    assert len(merged) < len(pairs) / 2
    assert all(merged[state] == real_state for state, real_state in pairs)


def test_it_has_every_public_name_and_constant(kenlm, files):
    for name in set(dir(kenlm)) - {"os"}:
        if not name.startswith("_"):
            assert name in stand_in.__all__
    model = stand_in.LanguageModel(files / "m.bin")
    real = kenlm.LanguageModel(str(files / "m.bin"))
    assert (repr(model), model.path) == (repr(real), real.path)
    assert {name for name in dir(real) if not name.startswith("_")} <= set(dir(model))
    for name in "LoadMethod", "ARPALoadComplain", "Config":
        ours, theirs = getattr(stand_in, name)(), getattr(kenlm, name)()
        for field in dir(theirs):
            assert field.startswith("_") or getattr(ours, field) == getattr(theirs, field)
    assert repr(stand_in.FullScoreReturn(-1.5, 2, False)) == repr(kenlm.FullScoreReturn(-1.5, 2, 0))


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (OSError, lambda module, model: module.Model("missing.arpa")),
        (OSError, lambda module, model: module.Model(__file__)),
        (TypeError, lambda module, model: module.Model(None)),
        (TypeError, lambda module, model: module.Model(model.path, {})),
        (TypeError, lambda module, model: model.score(["the", "cat"])),
        (TypeError, lambda module, model: model.perplexity(None)),
        (TypeError, lambda module, model: list(model.full_scores(3))),
        (TypeError, lambda module, model: 3 in model),
        (TypeError, lambda module, model: model.BaseScore(module.State(), b"a", module.State())),
        (TypeError, lambda module, model: model.BaseScore((), "the", module.State())),
        (TypeError, lambda module, model: model.BaseScore(module.State(), "the", [])),
        (TypeError, lambda module, model: model.BeginSentenceWrite("")),
        (UnicodeEncodeError, lambda module, model: list(model.full_scores("\ud800"))),
    ],
)
def test_errors_are_kenlm_s(kenlm, files, error, call):
    for module in kenlm, stand_in:
        model = opened(module, files / "m.bin")
        list(model.full_scores("the"))
        with pytest.raises(error):
            call(module, model)


def test_states_are_values(files):
    model = stand_in.Model(files / "m.lm")
    one, same, other = (walk(model, x.split())[1] for x in ("a zebra cat", "on yak cat", "a dog"))
    assert one == same != other and len({one, same, other}) == 2
    assert (one < other) != (other < one) and one <= same <= one
    copies = [copy.copy(one), copy.deepcopy(one), pickle.loads(pickle.dumps(one))]
    model.NullContextWrite(one)
    assert one == stand_in.State() and copies == [same] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"tokenizer": "en", "lowercase": True},
        {"tokenizer": "en", "sentences": True},
        {"tokenizer": "nltk"},
        {"tokenizer": "char"},
        {"smoother": "bursty"},
        {"smoother": "similarity"},
    ],
    ids=str,
)
def test_any_model_scores_words_as_typed(tmp_path, options):
    lm = lmcore.train(sentences(300), valid=sentences(100, 1), order=3, **options)
    lm.save(tmp_path / "m.lm")
    model = stand_in.Model(tmp_path / "m.lm")
    for text in ["the cat don't sat it. Then a zebra ran it.", *sentences(5, 2)]:
        words, expected = [*text.split(), "</s>"], near(lm.score(text))
        scores, orders, unknown = zip(*model.full_scores(text), strict=True)
        assert model.score(text) == expected and sum(scores) == expected
        assert walk(model, words)[0] == near(list(scores))
        assert [word not in model for word in words] == [word == "zebra" for word in words]
        assert list(unknown) == [word == "zebra" for word in words]
        assert orders[-1] == list(lm.full_scores(text))[-1][1]
    assert model.score("<s> the cat </s>", bos=False, eos=False) == near(lm.score("the cat"))


def test_a_program_that_passes_tokens_turns_the_tokeniser_off(tmp_path, installing):
    lm = lmcore.train(sentences(100), tokenizer="char")
    lm.save(tmp_path / "m.lm")
    tokens = [*"a▁cat", "</s>"]
    with pytest.raises(lmcore.InputError, match='tokenizer="whitespace"'):
        walk(stand_in.Model(tmp_path / "m.lm"), tokens)
    stand_in.install(tokenizer="whitespace")
    import kenlm

    model = kenlm.Model(tmp_path / "m.lm")
    stand_in.install()
    assert sum(walk(pickle.loads(pickle.dumps(model)), tokens)[0]) == near(lm.score("a cat"))


def test_a_pool_takes_models_and_states(files):
    model = stand_in.Model(files / "m.bin")
    with multiprocessing.Pool(1) as pool:
        assert (
            pool.apply(model.BaseScore, (walk(model, ["the"])[1], "cat", stand_in.State()))
            == (walk(model, ["the", "cat"])[0][1])
        )


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be overwritten")
def test_overwriting_the_file_harms_only_a_lazy_model_which_says_so(files, tmp_path):
    (path := tmp_path / "m.bin").write_bytes((files / "m.bin").read_bytes())
    model, lazy = opened(stand_in, path), opened(stand_in, path, lazy=True)
    before = walk(lazy, ["the", "cat"])
    path.write_bytes(b"")
    assert walk(model, ["the", "cat"]) == before
    with pytest.raises(lmcore.InputError, match="overwritten"):
        walk(lazy, ["the"])


def test_the_kenlm_smoother_refuses_the_stand_in(installing):
    stand_in.install()
    with pytest.raises(lmcore.InputError, match="needs the real kenlm module"):
        lmcore.train(sentences(50), smoother="kenlm")


def test_a_probing_file_scores_a_last_token_as_it_does_a_text(files):
    model = lmcore.load(files / "m.bin").model
    assert model.layout.hashed
    rng, score_last = random.Random(0), model.last_scorer()
    for _ in range(2000):
        ids = rng.choices([PAD, *range(len(model.vocabulary))], k=rng.randint(1, 6))
        scores, orders = model.score_tokens(ids)
        assert score_last(packed(*ids)) == (scores[-1], orders[-1])


@pytest.mark.parametrize(
    ("tokenizer", "dropped"), [("whitespace", "\ufeff"), ("fr", "\xa0"), ("char", "\xa0")]
)
def test_a_word_with_no_tokens_scores_nothing(tmp_path, tokenizer, dropped):
    lmcore.train(sentences(50), order=3, tokenizer=tokenizer).save(tmp_path / "m.lm")
    model, text = stand_in.Model(tmp_path / "m.lm"), f"{dropped} a {dropped} cat"
    rows = list(model.full_scores(text, bos=False))
    assert rows[0] == rows[2] == (0, 0, False)
    assert sum(row[0] for row in rows) == near(model.score(text, bos=False))
