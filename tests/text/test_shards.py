"""Data sets as other tools leave them: folders of shards, tables and nested records."""

import json
import re
from datetime import datetime
from pathlib import Path

import pytest
from xopen import xopen

import lmcore
from lmcore.categorization.reading import read_labelled
from lmcore.storage.files import expand
from lmcore.text.input import inputs
from lmcore.text.records import Format


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lmcore.train(["the tea is hot", "the tea is green", "a cup"], 2).save("m.lm")


@pytest.fixture
def arrow():
    pytest.importorskip("pyarrow.parquet")
    return pytest.importorskip("pyarrow")


@pytest.mark.parametrize(
    ("read", "left"),
    [
        ("part-0.snappy.parquet", "_SUCCESS _common_metadata _committed_12 part-0.crc"),
        ("day=1/part-0.json.gz", "day=1/_SUCCESS _temporary/0/part-1.json.gz"),
        ("part-00000 part-00001", "_SUCCESS"),
        ("data/a.jsonl data/b.jsonl", "README.md LICENSE dataset_infos.json load.py"),
        ("README.md _preface.txt a.txt license.txt b.jsonl", ""),
        ("README.md", ""),
    ],
)
def test_only_a_folder_of_shards_is_read_without_what_describes_it(read, left):
    for name in f"{read} {left}".split():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).touch()
    assert set(expand(["set"])) == {Path("set", name) for name in read.split()}


def test_zstd_may_start_with_a_skippable_frame():
    with xopen("a.zst", "wb", threads=0) as file:
        file.write(b"tea\n")
    frame = b"\x50\x2a\x4d\x18\x04\0\0\0abcd" + Path("a.zst").read_bytes()
    Path("a.zst").write_bytes(frame * 2)
    assert inputs("a.zst")[0].text() == "tea\ntea\n"


def test_the_rows_of_a_table_are_records():
    Path("a.csv").write_text('good,bad\n"a,\nb",c\nd\n')
    expected = [(2, {"good": "a,\nb", "bad": "c"}), (4, {"good": "d", "bad": ""})]
    assert list(inputs("a.csv")[0].records()) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_table_keeps_its_bytes(cli, encoding, end):
    header = "\ufeff" * (encoding == "utf-8") + f"id,Text{end}"
    good, bad = f'é, "the tea\nis ""hot"""{end}', f"2,zxq qqv{end}"
    Path("a.csv").write_bytes((header + bad + good).encode(encoding))
    cli("filter", "m.lm", "a.csv", "--keep", 0.5, "--encoding", encoding, "--output", "b.csv")
    assert Path("b.csv").read_bytes() == (header + good).encode(encoding)


@pytest.mark.parametrize(
    "content",
    [
        "id,body\n1,tea\n",
        "id, body\n1, the tea\n",
        "Title\nrow id\tthe body\n1\ttea\n",
        'body\n"the\ntea"\ncup\n',
        "Drink name,Your review\ntea,it is hot\n",
        "Date,Say what you think of the tea.\n2020-01-31,hot\n",
    ],
)
def test_a_table_without_a_text_column_asks_for_its_field(cli, content):
    Path("a.csv").write_text(content)
    refused = cli("filter", "m.lm", "a.csv", "--keep", 1)
    assert (refused.status, refused.out) == (2, "") and "--field" in refused.err
    assert ".txt" in refused.err


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize(
    "content",
    [
        "",
        "tea\ntext\ncup\n",
        "Well, the tea is hot\nYes, it is\n",
        "text, please\na cup\n",
        "a cup\nimage, text, sound\nthe tea\n",
        "Hello, world\nthe tea\n",
        "the image, text, and sound\na cup\n",
        '"Yes," he said.\n"It is\nhot."\n',
        "About 1,000 came\nand 2,000 left\n",
        "1\tThe tea is hot.\n2\tIt is green.\n",
        "Yes, please\nNo, thanks\n",
        "it costs 3,50 euros\nyes, it does\n",
        "u1\tthe tea\nu2\ta cup\n",
        "the tea\t1\na cup\t0\n",
        "good\tthe tea\nbad\ta cup\ngood\thot tea\n",
    ],
)
def test_sentences_that_are_named_as_a_table_stay_lines(name, content):
    Path(name).write_text(content)
    assert inputs(name)[0].format is Format.LINES


RECORD = b'{"text": "the tea"}\n'
BAD_JSON = [b'{"text": "caf\xc3', bytes(20), b'{"text": 7}', b"[1]"]


@pytest.mark.parametrize(
    ("name", "start", "bad", "end"),
    [
        *[("a.jsonl", RECORD, bad, RECORD) for bad in BAD_JSON],
        *[("a.txt", b"tea\n", bad, b"cup\n") for bad in (b"caf\xe9", b"a\0", bytes(20))],
        *[("a.csv", b"id,text\n", bad, b"2,cup\n") for bad in (b"\xe9,a", b"1,\0", b"1,a,b")],
    ],
)
def test_a_bad_record_is_named_or_skipped(cli, name, start, bad, end):
    Path(name).write_bytes(start + bad + b"\n" + end)
    refused = cli("score", "m.lm", name)
    assert refused.status == 2 and "line 2" in refused.err and "--skip-bad-lines" in refused.err
    kept = cli("filter", "m.lm", name, "--keep", 1, "--skip-bad-lines")
    assert kept.out.encode() == start + end and "skipped: 1." in kept.err


def test_a_wrong_encoding_is_not_skipped(cli):
    Path("a.txt").write_text("the tea\na cup\n", "utf-16")
    refused = cli("filter", "m.lm", "a.txt", "--keep", 1, "--skip-bad-lines")
    assert refused.status == 2 and "--encoding" in refused.err


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_nested_fields(request, name):
    def texts(records):
        if name == "a.jsonl":
            Path(name).write_text("\n".join(map(json.dumps, records)))
        else:
            arrow = request.getfixturevalue("arrow")
            arrow.parquet.write_table(arrow.Table.from_pylist(records), name)
        return {"tea", "cup"} & set(lmcore.train(name, 1, field="doc.text").vocabulary)

    nested = {"doc": {"text": "tea", "label": "x"}}
    assert texts([nested, {"doc": None}]) == {"tea"}
    assert texts([nested | {"doc.text": "cup"}]) == {"cup"}
    assert read_labelled(name, field="doc.text", label_field="doc.label") == (["cup"], ["x"])


def test_parquet_values_of_any_type_are_unchanged(cli, arrow):
    texts, view = ["the tea is hot, the tea", "zxq", "a cup"], arrow.string_view()
    columns = {
        "text": arrow.array(texts, view),
        "large": arrow.array(texts, arrow.large_string()),
        "coded": arrow.array(texts).dictionary_encode(),
        "list": arrow.array([[text] for text in texts], arrow.list_(view)),
        "struct": arrow.array([{"a": text} for text in texts], arrow.struct({"a": view})),
    }
    try:
        arrow.parquet.write_table(table := arrow.table(columns), "a.parquet")
    except arrow.ArrowNotImplementedError:
        pytest.skip("this pyarrow does not write string views")
    for field in "text", "large", "coded", "struct.a":
        cli("filter", "m.lm", "a.parquet", "--field", field, "--keep", 0.6, "--output", "b.parquet")
        found = arrow.parquet.read_table("b.parquet")
        assert found.schema == table.schema and found.to_pylist() == table.to_pylist()[::2]


@pytest.mark.parametrize(("time", "unit"), [(datetime(9999, 12, 31), "us"), (10**18 + 1, "ns")])
@pytest.mark.parametrize("stored", [True, False])
def test_int96_keeps_far_years_and_nanoseconds(cli, arrow, time, unit, stored):
    stamp = arrow.timestamp(unit)
    columns = {
        "text": ["tea"],
        "when": arrow.array([time], stamp),
        "list": arrow.array(
            [[{"n": 1, "at": time}]], arrow.list_(arrow.struct({"n": arrow.int8(), "at": stamp}))
        ),
        "map": arrow.array([[("a", time)]], arrow.map_(arrow.string(), stamp)),
    }
    table = arrow.table(columns)
    arrow.parquet.write_table(
        table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=stored
    )
    assert cli("filter", "m.lm", "a.parquet", "--keep", 1, "--output", "b.parquet").status == 0
    assert arrow.parquet.read_table("b.parquet") == table


LINES = ["the tea is hot", "the tea", "a cup is hot", "tea a", "zxq qqv"]


@pytest.mark.parametrize("share", [0.2, 0.4, 0.6, 0.8, 1])
def test_the_printed_threshold_keeps_the_same_records(cli, share):
    best = cli("filter", "m.lm", "--keep", share, stdin="\n".join(LINES))
    [threshold] = re.findall(r"up to (\S+)\.", best.err)
    assert cli("filter", "m.lm", "--threshold", threshold, stdin="\n".join(LINES)).out == best.out


def test_a_lower_bound(cli):
    lm = lmcore.load("m.lm")
    bits = {line: lm.evaluate([line])["bits_per_character"] for line in LINES}
    ranked = sorted(LINES, key=bits.get)

    def kept(*flags):
        flags = "--min-bits", bits[ranked[0]] + 1e-6, *flags
        return cli("filter", "m.lm", *flags, stdin="\n".join(ranked)).out.splitlines()

    assert kept() == kept("--keep", 1) == ranked[1:]
    assert kept("--keep", 0.4) == kept("--threshold", bits[ranked[2]] + 1e-6) == ranked[1:3]
