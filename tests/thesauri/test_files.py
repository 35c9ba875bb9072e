"""The thesaurus readers, on clean, awkward and malformed files."""

import gzip
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmcore import InputError, SimilaritySource
from training_text import training_of

FILES = {
    "fredist": "N|thé\tN|café:0.6\tN|pomme_de_terre:1e-2\nN|café\tN|thé:0.6\n",
    "mythes": "UTF-8\nthé|2\n(Nom)|café|eau (generic term)\n-|vin (antonym)\ncafé|1\n(Nom)|thé\n",
    "wordnet": "# Title\tfra\n01-n\tfra:lemma\tthé\n01-n\tfra:lemma\tcafé\n01-n\tfra:def\t0\tx\n"
    "02-n\tfra:lemma\tthé\n",
    "lin": '(thé (desc 1.5) (sims\ncafé\t0.6\n"pomme de terre"\t0.1\n))\n',
    "vectors": "thé 1 0\ncafé 0.6 0.8\npomme de terre 0 1\n",
}
EXPECTED = {
    "fredist": {"café": 0.6, "pomme_de_terre": 0.01},
    "mythes": {"café": 1, "eau": 0.5},
    "wordnet": {"café": 0.5},
    "lin": {"café": 0.6, "pomme de terre": 0.1},
    "vectors": {"café": 0.6},
}
SAVINGS = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "nfd": lambda text: unicodedata.normalize("NFD", text).encode(),
    "blank rows": lambda text: ("\n" + text.replace("\n", "\n\t\n")).encode(),
    "trailing tabs": lambda text: text.replace("\n", "\t \n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture
def source(tmp_path):
    def make(use, content, **options):
        path = tmp_path / "mon thésaurus"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return SimilaritySource.parse({"use": use, "path": path, **options})

    return make


def on_text(source, *lines):
    return training_of(lines).thesaurus(source)


def names(thesaurus, word):
    return [neighbour for neighbour, _ in thesaurus.neighbours(word)]


@pytest.mark.parametrize("use", FILES)
@pytest.mark.parametrize("saving", SAVINGS)
def test_files_as_people_save_them(source, use, saving):
    chosen = source(use, SAVINGS[saving](FILES[use]))
    assert dict(chosen.entries().neighbours("thé")) == pytest.approx(EXPECTED[use])
    expected = [("Café", pytest.approx(EXPECTED[use]["café"]))]
    assert on_text(chosen, "thé ou Café").neighbours("thé") == expected


@pytest.mark.parametrize("use", FILES)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_naming(source, use, encoding):
    content = FILES[use].encode(encoding)
    with pytest.raises(InputError, match=r"line \d.*encoding"):
        source(use, content).entries()
    assert names(source(use, content, encoding=encoding).entries(), "thé")[0] == "café"


def test_mythes_names_its_own_encoding(source):
    content = FILES["mythes"].replace("UTF-8", "ISO8859-1").encode("latin-1")
    assert names(source("mythes", content).entries(), "thé") == ["café", "eau"]


def test_fredist_layouts_and_parts_of_speech_merge(tmp_path):
    (tmp_path / "README").write_text("Not a thesaurus")
    (tmp_path / "thesaurus_french_N.txt").write_text("N|son\tN|bruit:0.5\tN|10:30:0.2\tN|a|b:0.1\n")
    (tmp_path / "thesaurus_french_A.txt").write_text(
        "A|son\tA|son:1 A|ton:0.7 A|bruit:0.3\nA|x\t\n"
    )
    entries = SimilaritySource.parse({"use": "fredist", "path": tmp_path}).entries()
    assert entries.neighbours("son") == [("ton", 0.7), ("bruit", 0.5), ("10:30", 0.2), ("a|b", 0.1)]


def test_vectors_with_and_without_a_header(source, caplog):
    for header in "", "3 2\n", "1000000000 2\n":
        entries = source("vectors", header + FILES["vectors"]).entries()
        assert entries.vocabulary.words[3:] == ["thé", "café", "pomme de terre"]
        assert dict(entries.neighbours("café")) == pytest.approx(
            {"thé": 0.6, "pomme de terre": 0.8}
        )
    assert caplog.text.count("announces") == 1


def test_vectors_are_searched_among_frequent_words(source):
    vectors = np.random.default_rng(0).normal(size=(30, 5))
    content = "".join(f"w{i} {' '.join(map(str, row))}\n" for i, row in enumerate(vectors))
    text = " ".join(f"w{i} " * (i + 1) for i in range(30))
    thesaurus = on_text(source("vectors", content, among=10, k=2), text)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert names(thesaurus, "w0") == [f"w{20 + i}" for i in np.argsort(-unit[20:] @ unit[0])[:2]]


@pytest.mark.parametrize(
    ("use", "content", "message"),
    [
        ("fredist", "N|a\tN|b:1\nN|a\tN|b\n", "line 2.*neighbour:score"),
        ("fredist", "word\tneighbours\nN|a\tN|b:1\n", "line 1.*neighbour:score"),
        ("fredist", "N|a\tN|b:0,5\n", "line 1.*decimal comma"),
        ("fredist", "N|a\tN|b:nan\n", "line 1.*finite"),
        ("fredist", "N|a;N|b:0.5\n", "line 1.*tabs"),
        ("fredist", "N|b:0.5\tN|c:0.4\n", "line 1.*not an entry"),
        ("fredist", "N|a\tN|b:1\nnotes\n", "line 2.*not an entry"),
        ("fredist", "", "no word has a neighbour"),
        ("mythes", "UTF-8\na;1\n(n);b\n", "line 2.*does not open"),
        ("mythes", "a|1\n(n)|b\n", "line 1.*encoding"),
        ("wordnet", "01-n\tlemma\ta\n01-n;lemma;b\n", "line 2.*tabs"),
        ("wordnet", "".join(f"01-n\tlemma\tw{i}\n" for i in range(1001)), "limit is 1,000"),
        ("lin", "(a (desc 1) (sims\nb\t0.1\n", "line 1.*never closed"),
        ("lin", "(a (desc 1) (sims\nb\nc\n))\n", "line 2.*score"),
        ("vectors", "a 1 0\nb 1\n", "line 2.*2 dimensions"),
        ("vectors", "a 1 0\nb 1 0 3\n", "line 2.*2 dimensions"),
        ("vectors", "a 1 0\nb 1 x\n", "line 2.*'x'"),
        ("vectors", "a 0,5 1\n", "line 1.*decimal comma"),
        ("vectors", "a,0.5,1\n", "line 1.*spaces"),
        ("vectors", "5 1000000000\na 1 0\n", "line 2.*dimensions"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(source, use, content, message):
    with pytest.raises(InputError, match=message) as error:
        source(use, content).entries()
    assert "mon thésaurus" in str(error.value)


@pytest.mark.parametrize("use", FILES)
def test_a_thesaurus_that_shares_no_word(source, use):
    with pytest.raises(InputError, match=r"shares no word.*'thé'.*'green'.*language.*lemma.*case"):
        on_text(source(use, FILES[use]), "green tea")


def test_an_inflected_form_reaches_its_lemmas_neighbours(source):
    content = "V|manger\tV|boire:0.5\nN|cheval\tN|âne:0.4\n"
    text = "boire buvait boirons manger mangeait mangerons cheval chevaux âne âne ânes"
    assert names(on_text(source("fredist", content), text), "mangeait") == []
    thesaurus = on_text(source("fredist", content, lemmatize="fr"), text)
    assert thesaurus.neighbours("mangeait") == [("buvait", 0.5)]
    nearest = [names(thesaurus, word) for word in ("manger", "mangerons", "cheval", "chevaux")]
    assert nearest == [["boire"], ["boirons"], ["âne"], ["ânes"]]
    with pytest.raises(InputError, match=r"lemmatize.*'french'.* fr,"):
        source("fredist", content, lemmatize="french")


def test_exact_spelling_comes_before_case_and_typography(source):
    content = "Paris\tLyon:1\nparis\tjeux:1\ncoeur\taujourd'hui:1\n"
    text = "Paris paris PARIS Lyon jeux cœur aujourd’hui"
    thesaurus = on_text(source("fredist", content), text)
    found = [names(thesaurus, word) for word in ("Paris", "paris", "PARIS", "cœur")]
    assert found == [["Lyon"], ["jeux"], ["jeux"], ["aujourd’hui"]]
    assert names(on_text(source("fredist", content, ignore_case=False), text), "PARIS") == []


def test_a_list_merges_sources_of_any_scale(tmp_path):
    (tmp_path / "1").write_text("a\tb:100\tc:50\n")
    (tmp_path / "2").write_text("a\tc:0.1\nb\ta:0.2\n")
    merged = SimilaritySource.parse([{"use": "fredist", "path": tmp_path / n} for n in "12"])
    thesaurus = on_text(merged, "a b c")
    assert thesaurus.neighbours("a") == [("c", 0.75), ("b", 0.5)]
    assert thesaurus.neighbours("b") == [("a", 0.5)]


def test_nltk_wordnet_is_read_if_it_is_there(tmp_path, monkeypatch):
    import nltk
    from nltk.corpus import LazyCorpusLoader, WordNetCorpusReader

    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    lazy = LazyCorpusLoader("wordnet", WordNetCorpusReader, None)
    monkeypatch.setattr(nltk.corpus, "wordnet", lazy)
    with pytest.raises(InputError, match=r"nltk\.downloader wordnet"):
        SimilaritySource.parse("wordnet").entries()

    folder = tmp_path / "corpora" / "wordnet"
    folder.mkdir(parents=True)
    files = dict.fromkeys(WordNetCorpusReader._FILES, "") | {
        "lexnames": "00\tnoun.artifact\t1\n",
        "index.noun": "auto n 1 0 1 0 00000000\ncar n 1 0 1 0 00000000\n",
        "data.noun": "00000000 00 n 02 car 0 auto 0 000 | a motor vehicle\n",
    }
    for name, content in files.items():
        (folder / name).write_text(content)
    with pytest.warns(UserWarning, match="multilingual"):
        assert SimilaritySource.parse("wordnet").entries().neighbours("car") == [("auto", 1)]


PIECES = [
    "\n",
    "\t",
    " ",
    "|",
    ":",
    "(",
    "))",
    '"',
    "0",
    "-1",
    "1e999",
    "1e-320",
    "nan",
    "<s>",
    "é",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 90),
        st.integers(0, 8),
        st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3),
    ),
    min_size=1,
    max_size=4,
)


@pytest.mark.parametrize("use", FILES)
@given(edits=EDITS)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, use, edits):
    content, path = FILES[use].encode(), tmp_path_factory.getbasetemp() / "damaged"
    for at, removed, inserted in edits:
        at %= len(content) + 1
        content = content[:at] + inserted + content[at + removed :]
    path.write_bytes(content)
    try:
        thesaurus = on_text(SimilaritySource.parse({"use": use, "path": path}), "thé café eau")
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert thesaurus.weights.nnz and not thesaurus.sizes[:3].any()
