"""The reader against a plain Python version, on seeded awkward text and on noise."""

import random
import re
import unicodedata
from itertools import accumulate, chain

import pytest

from lmcore.base.errors import InputError
from lmcore.storage.reading import read_blocks
from lmcore.text import input as text_input
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import encode, encode_documents, read_corpus
from lmcore.text.settings import Reading
from lmcore.text.sources import Block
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
    words = [w for i, w in enumerate(words) if w not in ("<s>", "</s>") or words[i - 1 : i] != [w]]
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
    decode = text_input.read_blocks
    monkeypatch.setattr(
        text_input, "read_blocks", lambda *given, **more: decode(*given[:2], block, **more)
    )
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


@pytest.mark.parametrize("keep_blank", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        *["\n" * 50, "a\n" * 50, "a " * 50, "</s>\n" * 20, "</s> a " * 9, "<s> " * 9],
        pytest.param(" ".join(map("{:x}".format, range(3000))), id="the word table grows"),
        pytest.param(" ".join(map("{:013x}".format, [*range(900)] * 2)), id="with long words"),
    ],
)
def test_the_densest_texts_fit_the_scanner_s_arrays(text, keep_blank):
    piece = encode(Block(text + "\n", "", 1, "line", True), Preprocessor(), keep_blank)
    lines = [plain_sentences(line) or ["<s>", "</s>"] * keep_blank for line in text.split("\n")]
    assert [piece.words[token] for token in piece.tokens] == list(chain(*lines))
    assert list(piece.lines) == list(accumulate(map(len, lines), initial=0))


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
    with pytest.raises(InputError, match=r"line 2: a token passes the limit of 1,000,000 bytes"):
        read_corpus(["a", "x" * 1_000_001])
