import gzip
import lzma
import random
import tracemalloc
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lmcore
from arpa_samples import PETS, random_sentences, random_table, render, score, written
from lmcore import InputError
from lmcore.formats.arpa import sections as arpa_sections
from lmcore.formats.arpa import words as arpa_words
from lmcore.formats.arpa.entries import parse_entries
from lmcore.formats.arpa.reader import read_arpa

SEEN = -0.09691 - 0.221849 - 0.09691  # chat âgé
UNSEEN = (-0.39794 - 0.69897) + (-0.60206 - 0.30103) + (-0.30103 - 0.69897)  # âgé chat


def edited(*changes):
    text = PETS
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


SAME = {
    "plain": PETS,
    "spaces": edited("\t", "  "),
    "padded header": edited("ngram 1=5", "ngram  1 =\t  5 "),
    "crlf": edited("\n", "\r\n"),
    "byte-order mark": "\ufeff" + PETS,
    "preamble": "Entries follow the \\data\\ mark, up to \\end\\.\n# by a tool\n\n" + PETS,
    "no zero weights": edited("\t0\n", "\n"),
    "exponents": edited("-0.221849", "-2.21849E-01", "-0.30103\tchat", "-.030103e+1\tchat"),
    "many digits": edited("-0.221849", "-0.2218490000000000000000000000001"),
    "<s> at 0": edited("-99", "0"),
    "<s> at -inf": edited("-99", "-Inf"),
    "empty top order": edited("2=3\n", "2=3\nngram 3=0\n", "\\end", "\\3-grams:\n\n\\end"),
    "empty order left out": edited("2=3\n", "2=3\nngram 3=0\n"),
    "weight at the top": edited("chat âgé", "chat âgé\t-0.7"),
    "blank lines": edited("\n", "\n \n"),
    "no blank lines": edited("\n\n", "\n"),
    "indented": edited("\n", " \n\t"),
    "no last newline": PETS[:-1],
    "text after the end": PETS + "made by a tool\n",
    "no end": edited("\\end\\\n", ""),
    "<s> <s>": edited("2=3", "2=4", "\\2-grams:\n", "\\2-grams:\n-3\t<s> <s>\n"),
    "<UNK>": edited("<unk>", "<UNK>"),
    "decomposed": unicodedata.normalize("NFD", PETS),
}


@pytest.mark.parametrize("name", SAME)
def test_forms_of_one_model(tmp_path, name):
    lm = lmcore.load(written(tmp_path, SAME[name]))
    unknown = -0.09691 + (-0.30103 - 1) - 0.69897
    found = lm.score_many(["chat âgé", "âgé chat", "chat noir"])
    assert found == pytest.approx([SEEN, UNSEEN, unknown], abs=1e-6)


@pytest.mark.parametrize("suffix, module", [(".gz", gzip), (".xz", lzma)])
def test_compressed(tmp_path, suffix, module):
    packed = module.compress(PETS.encode())
    path = written(tmp_path, packed, f"mon modèle.ARPA{suffix}")
    assert lmcore.load(path).score("chat âgé") == pytest.approx(SEEN)
    with pytest.raises(InputError, match="cut short"):
        lmcore.load(written(tmp_path, packed[:-3], path.name))


def test_absent_special_words(tmp_path, caplog):
    closed = lmcore.load(written(tmp_path, edited("1=5", "1=4", "-1\t<unk>\t0\n", "")))
    assert closed.score("chat âgé") == pytest.approx(SEEN)
    assert closed.score("chat noir") == -np.inf

    no_start = lmcore.load(written(tmp_path, edited("1=5", "1=4", "-99\t<s>\t-0.39794\n", "")))
    assert no_start.score("chat âgé") == pytest.approx(SEEN)
    assert no_start.score("âgé chat") == pytest.approx(UNSEEN + 0.39794)

    text = edited("1=5", "1=4", "2=3", "2=2", "-0.69897\t</s>\t0\n", "", "-0.09691\tâgé </s>\n", "")
    lmcore.load(written(tmp_path, text)).save(tmp_path / "again.arpa")
    assert "no </s>" in caplog.text
    for name in "model.arpa", "again.arpa":
        assert lmcore.load(tmp_path / name).score("chat âgé") == pytest.approx(SEEN + 0.09691)


def test_rounding_above_zero_is_zero(tmp_path):
    lm = lmcore.load(written(tmp_path, edited("-0.221849", "3e-7")))
    assert [found[0] for found in lm.full_scores("chat âgé")][1] == 0


def test_words_that_differ_only_in_form_stay_apart(tmp_path):
    other = unicodedata.normalize("NFD", "âgé")
    lm = lmcore.load(written(tmp_path, edited("1=5", "1=6", "\n\n\\2", f"\n-2\t{other}\n\n\\2")))
    assert lm.score(other, bos=False, eos=False) == -2
    assert lm.score("âgé", bos=False, eos=False) == pytest.approx(-0.69897)


FAULTS = {
    "line 10: 'chat' is also on line 9": edited("1=5", "1=6", "-0.69897\tâgé", "-1 chat\n-1 âgé"),
    "line 17: 'chat âgé' is also on line 14": edited(
        "2=3", "2=4", "\n\\end", "\n-1 chat âgé\n\\end"
    ),
    "ngram 2=4', but 3 2-grams": edited("2=3", "2=4"),
    "ngram 1=4', but 5 1-grams": edited("1=5", "1=4"),
    "line 14: '-0,221849' has a decimal comma": edited("-0.221849", "-0,221849"),
    "line 14: the log10 probability 0.2 is positive": edited("-0.221849", "0.2"),
    "line 14: 'nan' should be a number": edited("-0.221849", "nan"),
    "line 10: 'inf' should be a number": edited("-0.60206", "inf"),
    "line 10: the log10 back-off weight inf": edited("-0.60206", "1e400"),
    "line 14: the word 'gris' is not among": edited("chat âgé", "chat gris"),
    "line 14: '-0.221849 chat' is not a log10 probability, 2 words": edited("chat âgé", "chat"),
    "line 14: 'âgé' should be a number": edited("chat âgé", "chat chat âgé"),
    "line 3: expected 'ngram 2=COUNT'": edited("ngram 2", "ngram 3"),
    "header stops at order 1": edited("ngram 2=3\n", ""),
    "file ends: it is cut short": PETS[: PETS.index("\\2-")],
    "stops in mid-line": edited("âgé </s>\n\n\\end\\\n", "âgé </s>\t-0."),
    "has no \\data\\ line": "le chat est âgé\n",
    "carriage return alone": edited("\n", "\r"),
    "end in a carriage return": "# lmcore-text digits true\r" + edited("\n", "\r"),
    "is empty": "",
    "has no words": "\\data\\\nngram 1=0\n\n\\1-grams:\n\\end\\\n",
    "KenLM binary": "mmap lm http://kheafield.com/code format version 5\n\0",
    "compile-lm": "iARPA\n\n" + PETS,
    "line 10: not UTF-8": PETS.encode("latin-1"),
    "line 1: not UTF-8": PETS.encode("utf-16"),
    "limit of 32": "\\data\\\n" + "".join(f"ngram {n}=1\n" for n in range(1, 99)),
    "limit of 4,294,967,295": edited("2=3", f"2={10**25}"),
    "line 6: a word passes the limit": edited("<unk>", "x" * 1_000_001),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(tmp_path, message):
    with pytest.raises(InputError) as error:
        read_arpa(written(tmp_path, FAULTS[message]))
    assert message in str(error.value)
    assert "model.arpa" in str(error.value)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_other_encodings_convert(cli, tmp_path, encoding):
    old, new = written(tmp_path, PETS.encode(encoding)), tmp_path / "new.arpa"
    assert "--encoding" in cli("convert", old, new).err
    assert cli("convert", old, new, "--encoding", encoding).status == 0
    assert new.read_text(encoding="utf-8") == PETS


@pytest.mark.parametrize("count", ["1=5", "2=3"])
def test_a_false_header_allocates_nothing(tmp_path, count):
    read_arpa(written(tmp_path, PETS))
    path = written(tmp_path, edited(count, f"{count[:2]}1000000000"))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="1000000000"):
            read_arpa(path)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("contexts", [True, False])
@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_equals_a_plain_reader(tmp_path, monkeypatch, order, contexts):
    monkeypatch.setattr(arpa_sections, "_BLOCK", 200)
    for seed in range(3):
        table, sentences = random_table(seed, order, contexts), random_sentences(seed)
        lm = lmcore.load(written(tmp_path, render(table, order)))
        expected = [score(table, sentence, order) for sentence in sentences]
        assert lm.score_many(sentences) == pytest.approx(expected, abs=1e-5)


def test_lines_are_counted_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(arpa_sections, "_BLOCK", 100)
    lines = render(random_table(0, 3, contexts=False), 3).split("\n")
    first, second = len(lines) - 30, len(lines) - 5
    lines[second - 1] = lines[first - 1]
    with pytest.raises(InputError, match=rf"line {second}: .* also on line {first}\."):
        read_arpa(written(tmp_path, "\n".join(lines)))


@given(st.floats(-1e30, 1e30), st.sampled_from(["{!r}", "{:.7g}", "{:+.3E}", "{:.25f}"]))
def test_numbers_equal_pythons(value, form):
    text = form.format(value)
    found = parse_entries(f"{text} word {text}\n".encode(), 1).values[:, 0]
    assert found == pytest.approx([np.float32(float(text))] * 2, rel=2e-7, abs=1e-44)


def test_words_with_one_digest_are_hashed_again(tmp_path, monkeypatch):
    def clashing(block, n, seed):
        found = parse_entries(block, n, seed)
        found.digests[:] *= seed
        return found

    monkeypatch.setattr(arpa_words, "parse_entries", clashing)
    assert lmcore.load(written(tmp_path, PETS)).score("chat âgé") == pytest.approx(SEEN)


def test_any_damage_gives_a_model_or_a_message(tmp_path):
    """The kernels check their indices, so a read outside an array would raise IndexError."""
    original = render(random_table(1, 3), 3).encode()
    pieces = [b"", b"\n", b"\t", b" ", b"\r", b"\\", b"-", b"e", b".", b"\0", b"\xff", b"-inf"]
    pieces += [b"9" * 30, b"e9999999999999999999999", b"<s>", b"\n\\3-grams:\n", b"\n-1 a a\n"]
    loaded = 0
    for seed in range(300):
        draw, data = random.Random(seed), bytearray(original)
        for _ in range(draw.choice([1, 1, 1, 5])):
            at = draw.randrange(len(data) if seed % 4 else 200)
            data[at : at + draw.choice([0, 1, 1, 20])] = draw.choice(pieces)
        if seed % 10 == 0:
            del data[draw.randrange(len(data)) :]
        try:
            lm = lmcore.load(written(tmp_path, bytes(data)))
        except InputError:
            continue
        loaded += 1
        assert not np.isnan(lm.score_many(random_sentences(seed, 5))).any()
        lm.save(tmp_path / "again.arpa")
        assert list(read_arpa(tmp_path / "again.arpa")[0].vocabulary) == list(lm.vocabulary)
    assert 15 < loaded < 285


@given(st.text("-+.e01 \t\r\ninfa", max_size=40), st.integers(1, 3))
def test_any_lines_stay_inside_the_arrays(text, n):
    found = parse_entries(f"{text}\n".encode(), n)
    lines = [line.split() for line in text.split("\n")[: found.line_count]]
    assert found.spellings() == [w.encode() for fields in lines for w in fields[1 : n + 1]]
