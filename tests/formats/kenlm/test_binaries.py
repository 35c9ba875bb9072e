import gzip
import itertools
import pickle
import random
import shutil
import subprocess
import unicodedata

import numpy as np
import pytest

import lmcore
from arpa_samples import (
    PETS,
    entries_of,
    random_sentences,
    random_table,
    render,
    score,
    toy,
    written,
)
from lmcore import InputError
from lmcore.components.conformance import IMPORTED, ConformanceError, check_distributions
from lmcore.formats.kenlm.trie_writer import centres
from lmcore.formats.kenlm.writer import write_kenlm
from lmcore.storage import container
from lmcore.storage.workspace import Workspace
from lmcore.testing import check_smoother, toy_sentences

TEST = ["n0 unheard v0", *filter(None, toy_sentences(40, seed=5))]
VARIANTS = ["-p 9 probing", "trie", "-q 5 -b 3 trie", "-a 22 trie", "-q 8 -b 8 -a 2 trie"]
BOTH = pytest.mark.parametrize("bits", [None, 8])
needs_builder = pytest.mark.skipif(
    not shutil.which("build_binary"), reason="KenLM's build_binary is not on PATH"
)


def built(arpa, variant):
    path = arpa.with_name("theirs.bin")
    subprocess.run(["build_binary", *variant.split(), arpa, path], capture_output=True, check=True)
    return path


def saved(lm, folder, bits, name="m.bin"):
    lm.save(folder / name, quantize=bits)
    return folder / name


def assert_as_kenlm_scores(kenlm, path, sentences):
    ours, theirs = lmcore.load(path), kenlm.Model(str(path))
    for sentence, bos in itertools.product(sentences, (True, False)):
        assert list(ours.full_scores(sentence, bos)) == list(theirs.full_scores(sentence, bos))
    return ours


def random_arpa(folder, order, unknown=True):
    """With missing suffixes, and weights of 0 on contexts and on other n-grams."""
    table = random_table(order, order)
    table = {g: (p, b * (i % 3 > 0)) for i, (g, (p, b)) in enumerate(table.items())}
    table = {g: v for g, v in table.items() if unknown or "<unk>" not in g}
    return table, written(folder, render(table, order))


@needs_builder
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("order", "unknown"), [(2, True), (3, False), (6, True)])
def test_kenlms_files_score_exactly_as_in_kenlm(kenlm, tmp_path, variant, order, unknown):
    sentences = random_sentences(1, 150)
    path = built(random_arpa(tmp_path, order, unknown)[1], variant)
    lm = assert_as_kenlm_scores(kenlm, path, sentences)
    for history in sentences[:20]:
        histories, size = lm.history(history), len(lm.vocabulary)
        words = np.arange(2, size, dtype=np.int32)
        each = lm.model.probabilities(histories[np.zeros(size - 2, int)], words)
        assert lm.distribution(history)[2:] == pytest.approx(each, rel=1e-5)
    if "trie" in variant:
        for name in "back.arpa", "back.lm":
            back = lmcore.load(saved(lm, tmp_path, None, name))
            assert back.model.kind == "backoff"
            assert back.score_many(sentences) == pytest.approx(lm.score_many(sentences), abs=1e-4)


@needs_builder
def test_rest_costs_change_no_score(kenlm, tmp_path):
    lower = [tmp_path / "1.arpa", saved(toy(2), tmp_path, None, "2.arpa")]
    text = saved(toy(1), tmp_path, None, "1.arpa").read_text()
    unigrams = text.replace("ngram 2=0\n", "").replace("\\2-grams:\n\n", "")
    lower[0].write_text(unigrams.replace("\t0\n", "\n"))
    arpa, path = saved(toy(), tmp_path, None, "3.arpa"), tmp_path / "rest.bin"
    command = ["build_binary", "-r", " ".join(map(str, lower)), "probing", arpa, path]
    subprocess.run(command, capture_output=True, check=True)
    assert assert_as_kenlm_scores(kenlm, path, TEST).model.layout.variant == 1


@needs_builder
def test_files_without_an_end(tmp_path):
    text = PETS.replace("-0.69897\t</s>\t0\n", "").replace("-0.09691\tâgé </s>\n", "")
    arpa = written(tmp_path, text.replace("1=5", "1=4").replace("2=3", "2=2"))
    for variant in "-s probing", "-s trie":
        lm = lmcore.load(built(arpa, variant))
        assert lm.score("chat âgé") == pytest.approx(lmcore.load(arpa).score("chat âgé"))
        assert "</s>" not in dict(lm.predict("chat"))


@needs_builder
def test_words_in_another_encoding(tmp_path, caplog):
    path = built(written(tmp_path, PETS.encode("latin-1")), "trie")
    assert "âgé" not in lmcore.load(path)
    assert "not in utf-8" in caplog.text
    assert "âgé" in pickle.loads(pickle.dumps(lmcore.load(path, encoding="latin-1")))


@pytest.mark.parametrize("bits", [None, 12, 32])
@pytest.mark.parametrize(("order", "unknown"), [(2, True), (3, False), (5, True)])
def test_imported_models_keep_their_scores_in_kenlm(kenlm, tmp_path, bits, order, unknown):
    table, arpa = random_arpa(tmp_path, order, unknown)
    sentences = random_sentences(2, 100)
    lm = assert_as_kenlm_scores(kenlm, saved(lmcore.load(arpa), tmp_path, bits), sentences)
    table.setdefault(("<unk>",), (-100, 0))
    expected = [score(table, sentence, order) for sentence in sentences]
    assert lm.score_many(sentences) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("bits", [None, 16, 32])
@pytest.mark.parametrize("options", [{"order": 1}, {"order": 4, "prune": [0, 0, 1, 99]}])
def test_order_1_and_an_empty_order(kenlm, tmp_path, bits, options):
    lm = toy(**options)
    found = assert_as_kenlm_scores(kenlm, saved(lm, tmp_path, bits), TEST)
    assert found.score_many(TEST) == pytest.approx(lm.score_many(TEST), abs=1e-4)


@pytest.mark.parametrize("bits", [None, 11])
def test_an_order_past_kenlms_usual_build(tmp_path, bits, caplog):
    path = saved(lm := toy(9, sentences=30), tmp_path, bits)
    assert "KENLM_MAX_ORDER=9" in caplog.text and lmcore.check(path).kenlm
    assert lmcore.load(path).score_many(TEST) == pytest.approx(lm.score_many(TEST), rel=1e-3)


@needs_builder
def test_size_and_perplexity_beside_build_binary(kenlm, ptb, tmp_path):
    lines = (ptb / "train.txt").read_text(encoding="utf-8").splitlines()
    lm, test = lmcore.train(lines[:6000], order=4), lines[-3000:]  # several blocks to score
    arpa = saved(lm, tmp_path, None, "m.arpa")
    assert saved(lm, tmp_path, None).stat().st_size == built(arpa, "probing").stat().st_size
    for bits in 4, 8:
        ours, theirs = saved(lm, tmp_path, bits), built(arpa, f"-q {bits} -b {bits} -a 22 trie")
        assert ours.stat().st_size <= theirs.stat().st_size
        found = [lmcore.load(path).evaluate(test)["perplexity"] for path in (ours, theirs)]
        assert found[0] == pytest.approx(found[1], rel=3e-3)
    expected = list(map(kenlm.Model(str(ours)).score, test))
    assert lmcore.load(ours).score_many(test) == pytest.approx(expected, rel=1e-5)

    # One of its sums is past the limit, and their mean is not.
    coarse = lmcore.load(built(arpa, "-q 6 -b 6 trie"))
    assert (
        check_distributions(coarse.model, coarse.encode_many(test), 400, 0, IMPORTED).max() > 1.05
    )


def test_sums_that_are_too_large_on_average_fail(tmp_path):
    lm = lmcore.load(written(tmp_path, PETS.replace("-0.30103\tchat", "-0.01\tchat")))
    with pytest.raises(ConformanceError, match="on average"):
        check_distributions(lm.model, lm.encode_many(["dog dog"]), sums=IMPORTED)


class Cramped(Workspace):
    block = 64

    def room(self):
        return 3000


@pytest.mark.parametrize("bits", [None, 11])
def test_a_table_on_disk_gives_the_same_file(tmp_path, bits):
    forms = ["d0 été v0", unicodedata.normalize("NFD", "d0 été n0")]
    lm = lmcore.train([*toy_sentences(120), *forms], order=4)
    with Cramped(1 << 30, tmp_path) as workspace:
        write_kenlm(lm.model, tmp_path / "disk.bin", bits, workspace)
        assert workspace.on_disk
    disk, memory = lmcore.load(tmp_path / "disk.bin"), lmcore.load(saved(lm, tmp_path, bits))
    texts = [*filter(None, toy_sentences(120)), *forms]
    assert disk.score_many(texts).tolist() == memory.score_many(texts).tolist()
    arpa = lmcore.load(saved(lm, tmp_path, None, "m.arpa"))  # which also lists both forms
    assert disk.score_many(texts) == pytest.approx(arpa.score_many(texts), abs=1e-4)
    assert disk.model.details()["ngrams"] == arpa.model.details()["ngrams"]


def test_centres_are_exact_for_few_values_and_means_for_many():
    assert centres(np.float32([-1, 0, -3, -1]), 3, without_zero=True).tolist() == [-3, -1, -1]
    assert centres(np.float32([-1, -9, -3, -2, -4, -8]), 2).tolist() == [-7, -2]


@BOTH
def test_a_cut_file_is_refused(tmp_path, bits):
    data = saved(toy(sentences=20), tmp_path, bits).read_bytes()
    for size in [*range(15, 140, 7), *range(140, len(data), 211), len(data) - 1]:
        with pytest.raises(InputError, match="cut short"):
            lmcore.load(written(tmp_path, data[:size], "cut.bin"))
    with pytest.raises(InputError, match="cannot be compressed"):
        lmcore.load(written(tmp_path, gzip.compress(data), "m.bin.gz"))
    with pytest.raises(InputError, match="not version 5"):
        lmcore.load(written(tmp_path, data.replace(b"version 5", b"version 4"), "old.bin"))
    with pytest.raises(InputError, match="do not match their hashes"):
        lmcore.load(written(tmp_path, data[:-2] + b"~\0", "word.bin"))


@pytest.mark.parametrize("bits", [None, 4])
def test_damage_gives_an_error_or_scores_and_never_a_crash(tmp_path, bits):
    data, draw = saved(toy(4, sentences=20), tmp_path, bits).read_bytes(), random.Random(0)
    refused = 0
    for trial in range(300):
        changed, size = bytearray(data), draw.choice([1, 1, 8, 300])
        at = draw.randrange(88, 160 if trial % 4 == 0 else len(data) - size)
        changed[at : at + size] = draw.choice([draw.randbytes(size), b"\xff" * size, bytes(size)])
        try:
            lm = lmcore.load(written(tmp_path, bytes(changed), "bad.bin"))
            assert not np.isnan(lm.score_many(TEST)).any()
            lm.sample(1, max_words=3)
            assert not np.isnan(lm.step(lm.state(), TEST[0])[0])
            if bits:
                lm.model.as_backoff().score(lm.encode_many(TEST))
        except InputError:
            refused += 1
    assert 30 < refused < 300


def test_a_hash_table_with_no_empty_slot_ends_the_search(tmp_path):
    path = saved(toy(2), tmp_path, None)
    layout, data = lmcore.load(path).model.layout, bytearray(path.read_bytes())
    start = layout.levels[1].start // 8
    data[start : layout.words] = b"\1" * (layout.words - start)
    with pytest.raises(InputError, match="damaged"):
        lmcore.load(written(tmp_path, bytes(data), "full.bin")).score(TEST[1])


@BOTH
def test_every_command_takes_a_binary(cli, tmp_path, bits):
    text = written(tmp_path, "\n".join(toy_sentences(300)), "text.txt")
    path, flags = tmp_path / "m.klm", ["--quantize", bits] if bits else []
    trained = cli("train", text, "--save", path, "--lowercase", *flags)
    assert trained.status == 0 and "with: --lowercase" in trained.err
    valid = written(tmp_path, "\n".join(toy_sentences(100, seed=7)), "valid.txt")
    other = saved(toy(2, seed=1), tmp_path, None, "other.lm")
    for command, expected in [
        (["perplexity", path, text], "erplexity"),
        (["score", path, text, "--tokens"], "</s>"),
        (["predict", path, "d0"], "n0"),
        (["sample", path], "\n"),
        (["info", path], "8-bit" if bits else "probing"),
        (["check", path], "OK"),
        (["explain", path, "d0 n0", "d0"], "back off"),
        (["mix", path, other, "--valid", valid, "--save", tmp_path / "mix.lm"], "mixture"),
        (["check", tmp_path / "mix.lm"], "problems" if bits else "OK"),
        (["convert", path, tmp_path / "copy.lm"], ""),
    ]:
        outcome = cli(*command)
        assert expected in outcome.out and outcome.status == (expected == "problems"), outcome
    for number, command in enumerate(
        [
            ["convert", path],
            ["prune", path, "--size", 300, "--save"],
            ["mix", path, other, "--weights", "0.5,0.5", "--save"],
        ]
    ):
        outcome = cli(*command, out := tmp_path / f"{number}.binary", *flags)
        if bits:
            assert outcome.status == 0 and lmcore.load(out).model.layout.quantized
        else:
            assert outcome.status == 2 and "lists no n-grams" in outcome.err


def test_a_binary_is_a_model_like_any_other(tmp_path):
    path = saved(lm := toy(), tmp_path, None)
    file = {"use": "file", "path": str(path)}
    check_smoother(file)
    loaded = lmcore.load(path)
    assert len(pickled := pickle.dumps(loaded)) < 2000
    assert pickle.loads(pickled).score(TEST[1]) == pytest.approx(lm.score(TEST[1]), abs=1e-4)
    bursty = lmcore.train(toy_sentences(300, seed=7), smoother="bursty", base=file)
    again = lmcore.load(saved(bursty, tmp_path, None, "bursty.lm"))
    assert again.score(TEST[1]) == bursty.score(TEST[1])
    trie = lmcore.load(saved(lm, tmp_path, 16))
    assert entries_of(trie, tmp_path) == entries_of(lm, tmp_path)


def test_names_and_bits_are_checked_before_training(cli, tmp_path):
    text = written(tmp_path, "a b c\n", "text.txt")
    for flags, message in [
        (["m.lm", "--quantize", 8], ".bin, .binary or .klm"),
        (["m.bin", "--quantize", 1], "from 2 to 25"),
        (["m.bin.gz"], "cannot be compressed"),
        (["m.bin", "--smoother", "bursty"], "no exact ARPA form"),
    ]:
        outcome = cli("train", text, "--save", tmp_path / flags[0], *flags[1:])
        assert outcome.status == 2 and message in outcome.err


def test_a_native_file_under_such_a_name_still_opens(tmp_path):
    container.write(tmp_path / "old.bin", lm := toy())
    assert lmcore.load(tmp_path / "old.bin").score(TEST[1]) == lm.score(TEST[1])


def test_a_probing_file_is_distilled_to_its_own_size(tmp_path):
    (lm := lmcore.train(toy_sentences(40))).save(tmp_path / "m.bin")
    table = lmcore.distill(tmp_path / "m.bin").model
    assert sum(table.details()["ngrams"]) == sum(lm.model.details()["ngrams"])
