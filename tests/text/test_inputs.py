import json
import math
import os
import threading
import unicodedata

import pytest
from xopen import xopen

import lmcore
from lmcore.base.errors import InputError
from lmcore.storage.reading import read_blocks
from lmcore.storage.writing import open_output
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import read_corpus
from lmcore.text.settings import Reading

TEXT = "le thé vert\nun café\n\nà Noël\n"
DOCUMENTS = [["le", "thé", "vert", "un", "café"], ["à", "Noël"]]
RECORDS = '{"text": "le thé vert\\n\\n\\u00a0\\nun café"}\n\n{"id": 2, "text": "à Noël"}\n'


def read(text, tokenizer="whitespace", **reading):
    corpus = read_corpus(text, Preprocessor(tokenizer), Reading(**reading))
    bounds = zip(corpus.documents, corpus.documents[1:], strict=False)
    return [[corpus.vocabulary[t] for t in corpus.tokens[a:b] if t > 2] for a, b in bounds]


@pytest.mark.parametrize(("name", "content"), [("a.txt", TEXT), ("a.jsonl", RECORDS)])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n"),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: f"\n\n{text}\n\n",
        str.rstrip,
    ],
)
def test_files_as_editors_save_them(tmp_path, name, content, save):
    path = tmp_path / f"mes thés [1] {name}"
    path.write_bytes(save(content).encode())
    assert read(path) == read(path, "fr") == DOCUMENTS


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed_files_and_standard_input(cli, tmp_path, suffix):
    path = tmp_path / f"a.jsonl{suffix}"
    with xopen(path, "wt", threads=0) as file:
        file.write(RECORDS)
    assert read(path) == DOCUMENTS
    assert cli("prepare", "-", "--field", "text", stdin=path.read_bytes()).out == TEXT
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="cut short or damaged"):
        read(path)


def test_folders_and_globs(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.txt").write_text("le thé vert\nun café", encoding="utf-8")
    (tmp_path / "sub" / "b.txt").write_text("à Noël", encoding="utf-8")
    for hidden in (".DS_Store", "Thumbs.db", "sub/desktop.ini"):
        (tmp_path / hidden).write_bytes(b"\0\0")
    assert read(tmp_path) == read(f"{tmp_path}/**/*.txt") == read([f"{tmp_path}/*"]) == DOCUMENTS
    for missing in (f"{tmp_path}/*.xz", ["train-*.txt.xz"], ["tarin.txt"]):
        with pytest.raises(InputError, match="no such file"):
            read(missing)


def test_a_folder_with_brackets_and_a_link_to_itself(tmp_path):
    (folder := tmp_path / "thés [2024]").mkdir()
    (folder / "a.txt").write_text(TEXT, encoding="utf-8")
    (folder / "again").symlink_to(folder)
    assert read(folder) == read(folder / "*.txt") == DOCUMENTS


def test_an_archive_is_not_blamed_on_its_encoding(tmp_path):
    (tmp_path / "a.zip").write_bytes(b"PK\3\4\0\0")
    with pytest.raises(InputError, match="Unpack"):
        read(tmp_path / "a.zip")


@pytest.mark.parametrize("tokenizer", ["whitespace", "fr"])
def test_score_and_perplexity_read_a_record_alike(cli, tmp_path, tokenizer):
    lmcore.train([TEXT], order=2, tokenizer=tokenizer).save(model := tmp_path / "m.lm")
    arguments, record = (model, "-", "--field", "text", "--json"), RECORDS.partition("\n")[0]
    row = json.loads(cli("score", *arguments, "--tokens", stdin=record).out)
    total = json.loads(cli("perplexity", *arguments, stdin=record).out)
    assert (row["tokens"], row["log10"]) == (7, pytest.approx(total["log10"]))
    last = row["scores"][-2]
    assert row["text"][last["start"] : last["end"]] == "café"


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_another_encoding_must_be_named(tmp_path, encoding, line):
    path = tmp_path / "old.txt"
    path.write_bytes(("\n" + TEXT if line == 2 else TEXT).encode(encoding))
    with pytest.raises(InputError, match=rf"old\.txt, line {line}: .*--encoding"):
        read(path)
    assert read(path, encoding=encoding) == DOCUMENTS


@pytest.mark.parametrize("encoding", ["utf-9", "hex", ""])
def test_an_unknown_encoding(tmp_path, encoding):
    (tmp_path / "a").write_text("a")
    with pytest.raises(InputError, match="unknown encoding"):
        read(tmp_path / "a", encoding=encoding)


def test_unicode_line_separators_end_no_line():
    corpus = read_corpus(["a\x85b\u2028c"], Preprocessor("en"))
    assert list(corpus.lines()) == [["a", "b", "c"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": 7}', "the field 'text' is 7"),
        ('[{"text": "a"}]', r"not a JSON record.*no \[ \]"),
        ('{"text": "a",}', r"not a JSON record \(.*column 1[34]\)"),
        pytest.param("[" * 100_000, "not a JSON record", id="deep"),
    ],
)
def test_a_bad_record_is_named(tmp_path, line, message):
    path = tmp_path / "a.jsonl"
    path.write_text(f'{{"text": "a"}}\n{line}\n')
    with pytest.raises(InputError, match=rf"a\.jsonl, line 2: {message}"):
        read(path)


def test_odd_but_valid_records(cli):
    record = json.dumps({"re\u0301sume\u0301": "a\0b \ud83c c"})
    assert cli("prepare", "-", "--field", "résumé", stdin=record).out == "a b ? c\n"


def test_json_lines_read_as_plain_text_is_pointed_out(cli):
    assert "--field" in cli("prepare", "-", stdin=RECORDS).err
    assert "--field" not in cli("prepare", "-", stdin="{a} b\n").err


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_eager_reading_gives_a_line_before_the_next_is_written(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    answered = threading.Event()
    in_time = []

    def converse():
        with pipe.open("wb", buffering=0) as file:
            file.write("thé vert\nun caf".encode())
            in_time.append(answered.wait(20))
            file.write("é".encode())

    writer = threading.Thread(target=converse)
    writer.start()
    blocks = read_blocks(pipe, eager=True)
    assert next(blocks) == (1, "thé vert\n")
    answered.set()
    assert list(blocks) == [(2, "un café\n")]
    writer.join()
    assert in_time == [True]


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.txt.gz"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), open_output(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


def test_a_million_words_on_one_line_are_summed_without_drift():
    model = lmcore.train(["thé vert thé vert", "riz noir"], order=2)
    first, second, third, end = (
        math.log10(model.distribution(history)[model.word_id(word)])
        for history, word in [("", "thé"), ("thé", "vert"), ("vert", "thé"), ("vert", "</s>")]
    )
    expected = first + 500_000 * second + 499_999 * third + end
    assert model.score("thé vert " * 500_000) == pytest.approx(expected, abs=0.05)
