"""Published files are often unusual. KenLM's own programs say how each should score."""

import itertools
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import lmcore
from arpa_samples import random_sentences, random_table, render, written
from lmcore import InputError

VARIANTS = pytest.mark.parametrize("variant", ["probing", "trie"])
UNIGRAMS = b"-1\t<unk>\t-0.125\n0\t<s>\t-0.25\n-0.5\t</s>\t0\n-0.6\ta\t-0.3\n-0.7\tb\t-0.2\n"
BIGRAMS = b"-0.1\t<s> a\n-0.2\ta b\n-0.3\tb </s>\n"
NO_END = UNIGRAMS.replace(b"-0.5\t</s>\t0\n", b""), BIGRAMS.replace(b"-0.3\tb </s>\n", b"")
SENTENCES = ["a b", "b a", "a new b", ""]


@pytest.fixture
def kenlm():
    if not shutil.which("build_binary"):
        pytest.skip("KenLM's build_binary is not on PATH")
    return pytest.importorskip("kenlm")


def arpa(folder, unigrams=UNIGRAMS, bigrams=BIGRAMS):
    counts = b"ngram 1=%d\nngram 2=%d\n" % (unigrams.count(b"\n"), bigrams.count(b"\n"))
    sections = b"\\data\\\n%s\n\\1-grams:\n%s\n\\2-grams:\n%s\n\\end\\\n"
    return written(folder, sections % (counts, unigrams, bigrams))


def built(source, flags):
    path = source.with_name("theirs.bin")
    subprocess.run(["build_binary", *flags.split(), source, path], capture_output=True, check=True)
    return path


def assert_as_kenlm(kenlm, path, sentences=SENTENCES):
    ours, theirs = lmcore.load(path), kenlm.Model(str(path))
    for sentence in sentences:
        assert list(ours.full_scores(sentence)) == list(theirs.full_scores(sentence))
    return ours


@pytest.mark.parametrize("flags", ["probing", "trie", "-q 8 -b 8 -a 22 trie"])
@pytest.mark.parametrize("after", [b"", b"EIRT\0\n\xff" * 9])
def test_a_file_without_words_scores_by_hashes(kenlm, tmp_path, flags, after):
    path = built(written(tmp_path, render(random_table(3, 3), 3)), f"-v {flags}")
    path.write_bytes(path.read_bytes() + after)
    lm = assert_as_kenlm(kenlm, path, sentences := random_sentences(1, 50))
    expected = [lm.score(sentence) for sentence in sentences]
    assert lm.score_many(sentences) == pytest.approx(expected)
    lm.save(tmp_path / "copy.lm")
    assert lmcore.load(tmp_path / "copy.lm").score_many(sentences) == pytest.approx(expected)


@VARIANTS
def test_what_needs_the_words_is_refused_or_undefined(kenlm, tmp_path, variant):
    lm = lmcore.load(built(arpa(tmp_path), f"-v {variant}"))
    assert ("a" in lm, "new" in lm, lm.step(lm.state(), "a")[0]) == (True, False, np.float32(-0.1))
    assert pickle.loads(pickle.dumps(lm.vocabulary)).index["b"] == lm.word_id("b")
    assert lm.evaluate(["a b"])["log10_spelt"] == pytest.approx(-0.6)
    found = lm.evaluate(["a new"])
    assert (found["oovs"], found["log10_spelt"], found["bits_per_character"]) == (1, None, None)
    for task in lm.predict, lm.sample, lambda: lm.save(tmp_path / "out.arpa"):
        with pytest.raises(InputError, match="only their hashes"):
            task()


@pytest.mark.parametrize("flags", ["probing", "trie", "-v probing", "-v trie"])
@pytest.mark.parametrize("others", [0, 3, 7, 40, 300])
def test_words_listed_twice(kenlm, tmp_path, flags, others):
    more = b"".join(b"-3\tw%d\t0\n" % i for i in range(others))
    more += b"0\t</s>\t-0.25\n-2\ta\t-0.5\n-2.5\ta\t0\n"
    lm = assert_as_kenlm(kenlm, built(arpa(tmp_path, UNIGRAMS + more), flags))
    assert len(lm.vocabulary) == 5 + others
    if flags == "trie":
        assert lm.model.as_backoff().score(lm.encode("b a")).sum() == pytest.approx(lm.score("b a"))


@VARIANTS
def test_a_word_that_is_not_utf8(kenlm, tmp_path, variant):
    path = built(arpa(tmp_path, UNIGRAMS + b"-2\tcaf\xe9\t0\n-2\tth\xc3\xa9\t0\n"), variant)
    assert_as_kenlm(kenlm, path, ["thé a", "café b", "caf\ufffd"])


@VARIANTS
def test_an_end_that_only_follows_words(kenlm, tmp_path, variant):
    path = built(arpa(tmp_path, UNIGRAMS.replace(b"-0.5\t", b"-99\t")), variant)
    assert assert_as_kenlm(kenlm, path).score("a b") == pytest.approx(-0.6)


@pytest.mark.parametrize(
    "sections",
    [
        (UNIGRAMS, BIGRAMS),
        (UNIGRAMS.replace(b"0\t<s>", b"-99\t<s>"), BIGRAMS),
        (UNIGRAMS.replace(b"-0.5\t", b"-99\t"), NO_END[1]),
        NO_END,
        (NO_END[0].replace(b"-1\t<unk>\t-0.125\n", b""), NO_END[1]),
    ],
)
def test_exported_markers_score_as_build_binarys(kenlm, tmp_path, sections):
    lm = lmcore.load(source := arpa(tmp_path, *sections))
    theirs = kenlm.Model(str(built(source, "-s probing")))
    for name, bits in ("out.arpa", None), ("out.bin", None), ("trie.bin", 8):
        lm.save(tmp_path / name, quantize=bits)
        ours, both = kenlm.Model(str(tmp_path / name)), (True, False)
        for call in itertools.product([*SENTENCES, "<s> a b </s>", "a </s> <s> a"], both, both):
            assert ours.score(*call) == pytest.approx(theirs.score(*call)), (name, call)
        assert lmcore.load(tmp_path / name).score("a b") == pytest.approx(lm.score("a b"))


@pytest.mark.parametrize("bits", [None, 8])
def test_a_kaldi_word_list(kenlm, tmp_path, bits):
    (words := tmp_path / "words.txt").write_text(
        "<eps> 0\n<UNK> 1\na 2\nb 3\n#0 4\n<s> 5\n</s> 6\n"
    )
    lm = lmcore.train(["a b d", "b a", "d a b"], vocabulary=words)
    lm.save(tmp_path / "m.bin", quantize=bits)
    found = assert_as_kenlm(kenlm, tmp_path / "m.bin").score("a <UNK> b")
    assert found == pytest.approx(lm.score("a d b"), abs=1e-5)


def test_arpa_without_comments_starts_with_its_header(tmp_path, caplog):
    lm = lmcore.train(["A b", "b A c"], lowercase=True)
    lm.save(path := tmp_path / "m.arpa", comments=False)
    assert path.read_text().startswith("\\data\\\n")
    assert "with: --lowercase" in caplog.text
    assert lmcore.load(path, lowercase=True).score("A B") == pytest.approx(lm.score("A B"))


def test_a_file_without_words_filters_and_is_compared(kenlm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    built(arpa(tmp_path), "-v trie")
    (tmp_path / "train.txt").write_text("a b\nb a b\na a c\n" * 3)
    (tmp_path / "test.txt").write_text("new words\na b\na b a b a b z\n")
    (tmp_path / "e.toml").write_text(
        'order = 2\n[corpus]\ntrain = "train.txt"\ntest = "test.txt"\n'
        '[models]\nkn = { use = "kneser-ney" }\nhashed = { use = "file", path = "theirs.bin" }\n'
    )

    def output(*arguments):
        command = [sys.executable, "-m", "lmcore", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert output("filter", "theirs.bin", "test.txt", "--keep", "0.6") == "a b\na b a b a b z\n"
    assert "hashed" in output("compare", "e.toml")


@pytest.mark.parametrize("command", ["prune --threshold 1e-30", "mix {} --weights 0.5,0.5"])
def test_pruning_and_mixing_keep_the_markers(kenlm, tmp_path, cli, command):
    unigrams = UNIGRAMS.replace(b"0\t<s>", b"-99\t<s>").replace(b"-0.5\t</s>", b"-99\t</s>")
    source, path = arpa(tmp_path, unigrams, NO_END[1]), tmp_path / "ours.bin"
    words = [source if word == "{}" else word for word in command.split()]
    assert cli(*words, source, "--save", path).status == 0
    ours = kenlm.Model(str(path))
    assert [ours.score(word, bos=False, eos=False) for word in ("<s>", "</s>")] == [-99, -99]
