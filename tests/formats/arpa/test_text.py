"""An exported model reads text as the model did, and spells words as its text did."""

import io
import unicodedata

import pytest

import lmcore
from lmcore.formats.arpa import sections
from lmcore.testing import toy_sentences

RAW = ["It rained in 1999. The Dog didn't mind.", "Thé vert. It rained."]
NFD = unicodedata.normalize("NFD", "thé")
NUKTA = "\u095b\u0930\u093e"  # NFC writes its first letter as two


@pytest.mark.parametrize(
    "settings",
    [{"sentences": True}, {"tokenizer": "en", "lowercase": True, "digits": True}, {}],
)
def test_text_settings_come_back(settings, tmp_path):
    lm, path = lmcore.train(RAW, **settings), tmp_path / "m.arpa"
    lm.save(path)
    assert path.read_text().startswith("#" if settings else "\\data\\")
    ours, theirs = lm.evaluate(RAW), lmcore.load(path).evaluate(RAW)
    for name in ours.keys() - {"log10_spelt", "bits_per_character"}:  # ARPA has no `new_share`
        assert theirs[name] == pytest.approx(ours[name])
    assert not lmcore.load(path, sentences=False).preprocessor.sentences
    assert lmcore.check(path).ok
    assert pytest.importorskip("kenlm").Model(str(path)).order == 3


def test_a_sentencepiece_model_comes_back(tmp_path, monkeypatch):
    text, model, path = toy_sentences(200), io.BytesIO(), tmp_path / "m.arpa"
    pytest.importorskip("sentencepiece").SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=model, vocab_size=30, minloglevel=2
    )
    (tmp_path / "sp").write_bytes(model.getvalue())
    lm = lmcore.train(text, tokenizer="sentencepiece", tokenizer_model=tmp_path / "sp")
    lm.save(path)
    monkeypatch.setattr(sections, "_BLOCK", 4096)
    assert lmcore.load(path).preprocessor.same_as(lm.preprocessor)
    assert pytest.importorskip("kenlm").Model(str(path)).order == 3


@pytest.mark.parametrize("line", ["colour true", "digits maybe", 'tokenizer "sentencepiece"'])
def test_a_setting_that_cannot_be_applied_is_refused(line, tmp_path):
    lmcore.train(RAW).save(path := tmp_path / "m.arpa")
    path.write_text(f"# a note\n# lmcore-text {line}\n{path.read_text()}")
    with pytest.raises(lmcore.InputError, match="text settings"):
        lmcore.load(path)


@pytest.mark.parametrize("options", [{}, {"sentences": True}, {"order": 1}, {"prune": [0, 1]}])
@pytest.mark.parametrize("other", [NFD, "thé"])
def test_kenlm_knows_every_word_of_the_training_text(other, options, tmp_path):
    text = [f"{NUKTA} {NFD} vert", f"{other} {NFD} {NUKTA}", f"{NFD} noir"]
    lm, path = lmcore.train(text, **{"order": 3} | options), tmp_path / "m.arpa"
    lm.save(tmp_path / "m.lm")
    lmcore.load(tmp_path / "m.lm").save(path)
    assert lm.score(f"{NFD} vert") == lm.score("thé vert") > lm.score("new vert")
    assert lmcore.check(path, tolerance=1e-5).ok
    loaded = lmcore.load(path)
    assert set(list(loaded.vocabulary)[3:]) == set(" ".join(text).split())
    forms = sum(10 ** loaded.score(f"{NUKTA} {form}", eos=False) for form in {NFD, other})
    assert forms == pytest.approx(10 ** lm.score(f"{NUKTA} thé", eos=False))
    theirs = pytest.importorskip("kenlm").Model(str(path))
    for line in text:
        assert not any(unknown for *_, unknown in theirs.full_scores(line))
        assert theirs.score(line) == pytest.approx(loaded.score(line), abs=1e-4)


def test_spellings_outlast_mixing_and_pruning(tmp_path):
    models = [lmcore.train([f"{word} vert", "vert noir"]) for word in (NUKTA, NFD)]
    mixed = lmcore.mix(models, weights=[0.5, 0.5], static=True)
    lmcore.prune(mixed, threshold=1e-3).save(tmp_path / "m.arpa")
    assert {NUKTA, NFD} < set(lmcore.load(tmp_path / "m.arpa").vocabulary)


@pytest.mark.parametrize("unknown", ["<unk>", "<UNK>"])
def test_a_kaldi_symbol_table_gives_a_model_of_its_words(unknown, tmp_path):
    words = ["!SIL", unknown, "vert", NFD, "<s>", "</s>"]
    table = "".join(f"{word} {i}\n" for i, word in enumerate(["<eps>", *words, "#0", "#1"]))
    (tmp_path / "words.txt").write_text(table, encoding="utf-8")
    lm = lmcore.train(["thé vert noir"], order=1, vocabulary=tmp_path / "words.txt")
    lm.save(tmp_path / "m.arpa")
    lines = (tmp_path / "m.arpa").read_text(encoding="utf-8").splitlines()
    assert sorted(line.split("\t")[1] for line in lines if "\t" in line) == sorted(words)
    lm.save(tmp_path / "m.bin")
    assert lmcore.load(tmp_path / "m.bin").score("vert noir") == pytest.approx(
        lm.score("vert noir")
    )
    assert "#1" in lmcore.train(["a #1"], vocabulary=["a", "#1"])
