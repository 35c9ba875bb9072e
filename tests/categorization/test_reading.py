import csv
import gzip
import io
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmcore.base.errors import InputError
from lmcore.categorization.reading import read_labelled, read_new

ROWS = [
    ("thé", "Le thé vert, infusé"),
    ("café", 'Un café "serré"; très fort'),
    ("thé", "Deux lignes\nde thé noir"),
    ("café", ""),
    ("thé", "Au jasmin, en vrac"),
]


def table(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def records(label="label", text="text"):
    return "".join(json.dumps({"id": 1, text: b, label: a}) + "\n" for a, b in ROWS)


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        texts, labels = read_labelled(path, **options)
        return [(a, unicodedata.normalize("NFC", b)) for a, b in zip(labels, texts, strict=True)]

    return write_and_read


HEADED = [("label", "text"), *ROWS]
FORMS = {
    "plain.tsv": table(ROWS, "\t"),
    "header.txt": table(HEADED, "\t"),
    "plain.csv": table(ROWS),
    "semicolons.csv": table(ROWS, ";"),
    "tabs.csv": table(HEADED, "\t"),
    "commas.txt": table(HEADED),
    "quoted.csv": table(HEADED, "|", quoting=csv.QUOTE_ALL),
    "hint.csv": "sep=;\n" + table(HEADED, ";"),
    "swapped.csv": table([(" Texte ", "CATÉGORIE"), *[(b, a) for a, b in ROWS]], ";"),
    "one name known.csv": table([("drink", "Text"), *ROWS]),
    "no name known.csv": table([("v1", "v2"), *ROWS]),
    "title and no name known.csv": "Our drinks\n\n" + table([("v1", "v2"), *ROWS]),
    "long names.tsv": table([("Kind of drink", "Short description"), *ROWS], "\t"),
    "pandas.csv": table([("", "label", "text"), *[(n, *row) for n, row in enumerate(ROWS)]]),
    "titles.csv": "Our drinks,\n,\n" + table(HEADED) + ",\n\n",
    "padded title and no header.csv": "Our drinks,\n" + table(ROWS),
    "joined.csv": table(HEADED[:3]) + table([HEADED[0], *HEADED[3:]]),
    "records.jsonl": records(),
    "records.txt": "\n" + records("Category", "body"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_documents(read, name):
    assert read(name, FORMS[name]) == ROWS
    windows = "\ufeff" + unicodedata.normalize("NFD", FORMS[name]).replace("\n", "\r\n").strip(
        "\r\n"
    )
    assert read(name, windows) == ROWS
    assert (
        read(name + ".gz", gzip.compress(FORMS[name].encode("utf-16")), encoding="utf-16") == ROWS
    )


def test_fields_by_name_and_number(read):
    assert read("a.jsonl", records("y", "x"), label_field="y", field="x") == ROWS
    wide = [(b, "-", a) for a, b in ROWS]
    assert read("a.csv", table([("x", "z", "y"), *wide]), label_field="y", field="x") == ROWS
    assert read("a.csv", table(wide), label_field="3", field="1") == ROWS
    assert read("a.csv", table([(b, a) for a, b in ROWS]), label_field="2") == ROWS


def test_a_stray_quote_or_separator_loses_nothing(read):
    found = read("a.tsv", 'a\t"open\nb\tclosed"\na\t"So" he said\tand left\n')
    assert found == [("a", '"open'), ("b", 'closed"'), ("a", '"So" he said and left')]
    assert read("a.csv", "label,text\na,one, two\nb,three\n") == [("a", "one two"), ("b", "three")]


def test_a_document_that_resembles_a_header_is_kept(read):
    assert len(read("a.tsv", "topic\tgood\nother\tbad\ntopic\tfine\n")) == 3
    assert len(read("a.csv", table([("riz", "Du riz blanc"), *ROWS, *ROWS]))) == 11
    assert len(read("a.tsv", "ham\tmessage\nspam\tbuy\nham\thello\n")) == 3


def test_empty_columns_raise_no_warning(read, caplog):
    assert len(read("a.csv", table([(*row, "", "") for row in ROWS]))) == len(ROWS)
    assert not caplog.text


def test_a_long_cell(read):
    assert len(read("a.csv", "a," + "word " * 100_000 + "\nb,short\n")[0][1]) == 500_000


def test_json_labels_that_are_not_strings(read):
    lines = "".join(f'{{"label": {v}, "text": "x"}}\n' for v in ("0", "1.0", "true", '" 1 "'))
    assert [label for label, _ in read("a.jsonl", lines)] == ["0", "1", "true", "1"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "a\tone\n\n\ttwo\n", "a.tsv, line 3: no label"),
        ("a.tsv", "a\tone\njust some text\n", "line 2: no label, or no tab"),
        ("a.tsv", 'a\t"one\nmore"\n \ttwo\n', "line 3: no label"),
        ("a.csv", 'label,text\na,"one\nmore"\n,two\n', "line 4: no label"),
        ("a.csv", 'a,one\nb,"two\na,three\n', "line 2: a quoted cell"),
        ("a.csv", "text,label\none, two,a\n", "line 2: 3 cells under a header of 2"),
        ("a.csv", "id,text\n1,one\n", "no label among 'id', 'text'.*--label-field"),
        ("a.csv", "day,stars,text\n1,2,one\n", "--label-field"),
        ("a.csv", table([(b, a) for a, b in ROWS if b]), "add --label-field 2"),
        ("a.csv", table([(n, *row) for n, row in enumerate(ROWS)]), "add --label-field 2"),
        ("a.txt", "When I was very young, I ran\nAs the old saying goes, no\n", "not look like"),
        ("a.csv", "My drink,My view\n" + "a,one two three four five\n" * 3, "line 1 may be a"),
        ("a.csv", "label,text\n", "holds no documents"),
        ("a.tsv", "", "holds no documents"),
        ("a.tsv", "a\tone\nb\tthé\n".encode("cp1252"), "line 2.*--encoding"),
        ("a.jsonl", records() + '{"class": "a", "text": "x"}\n', "line 6: no label"),
        ("a.jsonl", '{"label": null, "text": "x"}\n', "line 1: this record has no label"),
        ("a.jsonl", '{"label": NaN, "text": "x"}\n', "line 1: this record has no label"),
        ("a.jsonl", '{"label": ["a"], "text": "x"}\n', "one label"),
        ("a.jsonl", '{"label": "a", "text": 3}\n', "should be a string"),
        ("a.json", '[{"label": "a", "text": "x"}]\n', "on each line"),
    ],
)
def test_faults_are_named(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_a_misspelt_field(read):
    with pytest.raises(InputError, match="Did you mean 'text'"):
        read("a.csv", table(HEADED), field="txet")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table([*ROWS, ("THÉ", "noir")]), "differ only in case"),
        (table([(*row, "note") for row in ROWS]), "has 3 columns"),
    ],
)
def test_what_is_ambiguous_is_told(read, caplog, content, message):
    read("a.csv", content)
    assert message in caplog.text


def test_a_folder_per_class(tmp_path, caplog):
    files = {"the\u0301/1.txt": "vert\n\nnoir", "café/2020/2": "", "café/.DS_Store": "\0"}
    for name, content in (files | {"café/Thumbs.db": "\0", "README": "about"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert read_labelled(tmp_path) == (["", "vert\n\nnoir\n"], ["café", "thé"])
    assert "README" in caplog.text


def test_the_folder_above_train_and_test_is_refused(tmp_path):
    for name in ("train/a", "train/b", "test/a"):
        (tmp_path / name).mkdir(parents=True)
    with pytest.raises(InputError, match="hold only more folders"):
        read_labelled(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "text\n\nvert, noir\n", ["text", "", "vert, noir"]),
        ("a.txt", "thé\tvert\ncafé\tserré\n", ["vert", "serré"]),
        ("a.csv", "vert, noir\nserré\n", ["vert noir", "serré"]),
        ("a.csv", "Text\nvert\n", ["vert"]),
        ("a.csv", "id,text,label\n1,vert,\n", ["vert"]),
        ("a.jsonl", '{"text": "vert\\nnoir"}\n', ["vert\nnoir"]),
    ],
)
def test_new_documents(tmp_path, name, content, expected):
    (tmp_path / name).write_text(content, encoding="utf-8")
    assert [new.text for new in read_new(tmp_path / name, {"thé", "café"})] == expected


def test_labels_of_new_rows_never_slip_unnoticed(tmp_path, caplog):
    path = tmp_path / "new.csv"
    path.write_text("avis\nun thé vert bien chaud\n\nun café noir sans sucre\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"line 1 may be a header.*--field"):
        list(read_new(path, {"thé"}))
    assert [new.line for new in read_new(path, {"thé"}, field="avis")] == [2, 4]
    assert "line 3: blank rows" in caplog.text
    assert [new.line for new in read_new(path, {"thé"}, field="1")] == [1, 2, 4]


def test_the_training_files_field_does_not_make_new_text_a_table(tmp_path):
    for content in ("vert, noir\n", 'id,avis\n1,"vert, noir"\n'):
        (tmp_path / "new").write_text(content)
        assert [new.text for new in read_new(tmp_path / "new", [], field="avis")] == ["vert, noir"]


PIECES = ["label", "text", "a", "b c", "\t", ",", ";", '"', "\n", "\n", " ", "{", "}", ":", "1"]


@given(
    st.lists(st.sampled_from(PIECES), max_size=25).map("".join),
    st.sampled_from([None, "text", "2", "9"]),
    st.sampled_from([None, "label", "2"]),
)
def test_any_file_gives_documents_or_a_message(tmp_path_factory, content, field, label_field):
    for name in ("any.tsv", "any.csv", "any.jsonl"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_text(content)
        try:
            texts, labels = read_labelled(path, field=field, label_field=label_field)
            assert len(texts) == len(labels) and all(labels)
        except InputError as error:
            assert name in str(error)
        try:
            assert all(new.line for new in read_new(path, {"a"}, field=field))
        except InputError as error:
            assert name in str(error)


def test_cells_in_single_quotes(read):
    content = "thé;\"Sencha\" vert\nvélo;'La chaîne; la roue'\nvélo;L'étape\n"
    expected = [("thé", '"Sencha" vert'), ("vélo", "La chaîne; la roue"), ("vélo", "L'étape")]
    assert read("a.csv", content) == expected
    assert read("a.csv", table(ROWS, quotechar="'", quoting=csv.QUOTE_ALL)) == ROWS
    assert read("a.csv", table(ROWS, quotechar="'"), quote="'") == ROWS
    assert read("a.csv", "a,'it\\'s hot, too'\na,cold\n") == [("a", "it's hot, too"), ("a", "cold")]


def test_apostrophes_join_no_rows(read):
    assert len(read("a.csv", "a,'tis hot, too\nb,a bone\nb,of the dogs'\na,tea\n")) == 4


def test_quote_marks_can_be_declared_text(read):
    content = 'a,"Sencha" tea\na,green tea\n'
    with pytest.raises(InputError, match="--quote none"):
        read("a.csv", content)
    assert read("a.csv", content, quote="none")[0] == ("a", '"Sencha" tea')


@pytest.mark.parametrize(
    "line", ["__label__{0} {1}\n", "__label__{0}\t{1}\n", "{1} __label__{0}\n"]
)
def test_fasttext_lines(read, tmp_path, line):
    rows = [("tea", "green, hot"), ("tea", "black, milk"), ("space", "a probe, launch")]
    assert read("a.txt", "".join(line.format(*row) for row in rows)) == rows
    assert [new.text for new in read_new(tmp_path / "a.txt", [])] == [text for _, text in rows]


@pytest.mark.parametrize(("line", "fault"), [("__label__a __label__b x", "one"), ("x", "no")])
def test_a_fasttext_line_has_one_label(read, line, fault):
    with pytest.raises(InputError, match=f"line 2.*has {fault} label"):
        read("a.txt", f"__label__a tea\n{line}\n")


def test_parquet_is_read_as_records_are(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    labels, texts = map(list, zip(*ROWS, strict=True))
    parquet.write_table(arrow.table({"label": labels, "text": texts}), path := tmp_path / "a")
    assert read_labelled(path) == (texts, labels)
    assert [new.text for new in read_new(path, [])] == texts
    parquet.write_table(arrow.table({"label": ["a", None], "text": ["x", "y"]}), path)
    with pytest.raises(InputError, match="row 2: this record has no label"):
        read_labelled(path)
