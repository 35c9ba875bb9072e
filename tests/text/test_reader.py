"""The reader against a plain Python version, on seeded awkward text and on noise."""

import random
import re
import unicodedata

import numba
import pytest

from lmcore.errors import InputError
from lmcore.storage.files import read_blocks
from lmcore.text import scan as scanning
from lmcore.text import sources
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import encode_documents, read_corpus
from lmcore.text.settings import Reading
from lmcore.text.vocabulary import Vocabulary

FRAGMENTS = [
    *["a", "b", "thé", "the\u0301", "中", "\U0001f375", "<unk>", "<s> ", "</s> ", "</s> <s> "],
    *["\xa0", "\x85", "\u2028", "\x1c", "\ufeff", "\t", "\v", "\f", "\r", "\r\n", "\n", "\n\n"],
    *" " * 8,
]


def awkward_texts(count):
    generator = random.Random(0)
    for _ in range(count):
        yield "".join(generator.choices(FRAGMENTS, k=generator.randint(0, 40)))


def plain_lines(text):
    lines = re.split("\r\n|\r|\n", text)
    return [line.replace("\ufeff", "") for line in lines]


def plain_sentences(line):
    words = [unicodedata.normalize("NFC", word) for word in re.findall("[^ \t\v\f]+", line)]
    if not words:
        return []
    inside = " ".join(words[words[0] == "<s>" :]).split(" ")
    inside = inside[:-1] if inside[-1] in ("</s>", "") else inside
    tokens = ["<s>"]
    while inside:
        if inside[:2] == ["</s>", "<s>"]:
            tokens += [inside.pop(0), inside.pop(0)]
        else:
            word = inside.pop(0)
            tokens.append("<unk>" if word in ("<s>", "</s>") else word)
    return [*tokens, "</s>"]


def plain_documents(text, kind):
    documents = [[]]
    for tokens in map(plain_sentences, plain_lines(text)):
        documents[-1] += tokens
        if kind == "line" or (kind == "blank-line" and not tokens):
            documents.append([])
    return [document for document in documents if document]


def documents_of(corpus):
    words = [corpus.vocabulary[token] for token in corpus.tokens]
    return [words[a:b] for a, b in zip(corpus.documents, corpus.documents[1:], strict=False)]


@pytest.mark.parametrize("kind", ["blank-line", "file", "line"])
@pytest.mark.parametrize("block", [1, 7, 4096])
def test_files_are_read_as_the_plain_version_reads_them(tmp_path, monkeypatch, kind, block):
    decode = sources.decode_blocks
    monkeypatch.setattr(sources, "decode_blocks", lambda *given: decode(*given, block))
    paths = [tmp_path / "1.txt", tmp_path / "2.txt"]
    texts = awkward_texts(80)
    for pair in zip(texts, texts, strict=True):
        for path, text in zip(paths, pair, strict=True):
            path.write_bytes(text.encode())
        expected = [document for text in pair for document in plain_documents(text, kind)]
        assert documents_of(read_corpus(paths, reading=Reading(documents=kind))) == expected, pair


def test_each_string_is_one_document_whatever_it_holds():
    texts = list(awkward_texts(300))
    words = {word for text in texts for doc in plain_documents(text, "file") for word in doc}
    corpus = encode_documents(texts, Preprocessor(), Vocabulary.of(sorted(words)))
    for text, found in zip(texts, documents_of(corpus), strict=True):
        assert [found] == (plain_documents(text, "file") or [["<s>", "</s>"]]), text


@pytest.fixture(scope="module")
def checked_scan():
    return numba.njit(boundscheck=True)(scanning._scan.py_func)


@pytest.mark.parametrize("keep_blank", [False, True])
def test_the_scan_stays_inside_its_arrays(monkeypatch, checked_scan, keep_blank):
    generator = random.Random(0)
    densest = [
        b"",
        b"\n" * 50,
        b"a\n" * 50,
        b"a " * 50 + b"\n",
        b"</s>\n" * 20,
        b"</s> a " * 9 + b"\n",
    ]
    many_words = b" ".join(b"%x" % number for number in range(600)) + b"\n"  # the table grows
    noise = [bytes(generator.choices(b"ab \n\0\xff\t", k=60)) + b"\n" for _ in range(30)]
    texts = [*densest, many_words, *noise, *(t.encode() + b"\n" for t in awkward_texts(30))]
    compiled = [scanning.scan(text, keep_blank) for text in texts]
    monkeypatch.setattr(scanning, "_scan", checked_scan)
    for text, (tokens, lines, spelling) in zip(texts, compiled, strict=True):
        found = scanning.scan(text, keep_blank)
        assert (list(found[0]), list(found[1]), found[2]) == (list(tokens), list(lines), spelling)
    with pytest.raises(IndexError):  # the checks are on: with no last newline, it runs off the end
        scanning.scan(b"a", keep_blank)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_noise_is_decoded_exactly_or_refused(tmp_path, encoding):
    generator = random.Random(0)
    path = tmp_path / "noise"
    outcomes = set()
    for text in awkward_texts(150):
        data = bytearray((text + "end").encode(encoding, "ignore"))
        if generator.random() < 0.5:
            data[generator.randrange(2, len(data))] = generator.choice(b"\0\x81\xd8\xff")
        path.write_bytes(data)
        decoded = data.decode(encoding, "replace")
        faulty = re.search("[\0\ufffd]", decoded)
        outcomes.add(bool(faulty))
        if faulty:
            line = len(plain_lines(decoded[: faulty.start()]))
            with pytest.raises(InputError, match=f"noise, line {line}: .*--encoding"):
                list(read_blocks(path, encoding, generator.choice([3, 4096])))
        else:
            found = "".join(block for _, block in read_blocks(path, encoding, 5))
            assert found == "\n".join(plain_lines(decoded)) + "\n"
    assert outcomes == {False, True}


def test_a_token_past_the_limit_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"line 2: a token of 1,000,001 bytes"):
        read_corpus(["a", "x" * 1_000_001])
