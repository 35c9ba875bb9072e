"""Data sets as other tools leave them: folders of shards, tables and nested records."""

from pathlib import Path

import pytest
from xopen import xopen

from lmcore.storage.files import expand
from lmcore.text.input import inputs


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
