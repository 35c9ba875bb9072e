import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from lmcore import Evaluator, Histories, InputError, SimilaritySource, Smoother
from lmcore.similarity.listed import collect
from lmcore.similarity.pairs import pair_counts
from lmcore.testing import toy_sentences, toy_training
from lmcore.workbench.loading import save_thesaurus
from lmcore.workbench.quality import read_ratings
from lmcore.workbench.recovery import discrimination, draw_pairs, mean_information, without_pairs
from training_text import training_of


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "train.txt": "\n".join(toy_sentences(300)),
        "t.txt": "N|a\tN|b:0.9\tN|c:0.5\tN|d:0.1\nN|b\tN|a:0.9\nN|c\tN|d:0.3\nN|d\tN|c:0.2\n",
        "true.tab": "1-n\tlemma\ta\n1-n\tlemma\tc\n1-n\tlemma\td\n",
        "rated.tsv": "a\tb\t9\nc\ta\t5\nc\td\t6\nb\td\t0\na\tz\t3\n",
        "text.txt": "a a b z",
        "glove.txt": "a -0.1 0.2\nb 0.3 0.1\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    return tmp_path


def test_what_is_built_is_read_back(cli, folder):
    source = "strong-neighbours"
    built = cli("thesaurus", "build", "train.txt", "--source", source, "--save", "out.txt.gz")
    assert built.status == 0 and "% of tokens" in built.err
    direct = cli("thesaurus", "show", source, "n1", "--text", "train.txt")
    assert cli("thesaurus", "show", "out.txt.gz", "n1").out == direct.out
    assert len(direct.out.splitlines()) == 11


WORDS = st.text("aé|:_,;1#", min_size=1, max_size=4)


@given(st.lists(st.tuples(WORDS, WORDS, st.floats(1e-9, 1e9)), max_size=8))
def test_any_words_survive_writing(tmp_path_factory, pairs):
    path, before = tmp_path_factory.getbasetemp() / "written", collect(pairs)
    save_thesaurus(before, path)
    after = SimilaritySource.parse({"use": "fredist", "path": path}).read()
    for word in before.vocabulary:
        assert dict(after.neighbours(word)) == pytest.approx(dict(before.neighbours(word)))


def test_show(cli, folder):
    assert cli("thesaurus", "show", "t.txt", "A", "-k", "1").out == "A (as a)\n  b  0.9000\n"
    shown = cli("thesaurus", "show", "fredist:t.txt", "b", "z", "--json")
    assert json.loads(shown.out) == {"b": [["a", 0.9]], "z": []}
    assert cli("thesaurus", "show", "t.txt", "z").status == 2


def test_show_lists_more_than_a_source_keeps_by_default(cli, folder):
    (folder / "long.txt").write_text("N|a" + "".join(f"\tN|w{i}:0.5" for i in range(150)))
    assert len(cli("thesaurus", "show", "long.txt", "a", "-k", "120").out.splitlines()) == 121


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("build --source t.txt --save t.txt", "also an input"),
        ("show strong-neighbours a", "needs a text"),
        ("show strong-neighbors a", "Did you mean 'strong-neighbours'"),
        ("show missing.txt a", "does not exist"),
        ("show t.txt a --set kk=1", "Did you mean 'k'"),
        ("show fredist:glove.txt a", "the source `vectors`"),
        ("recover text.txt", "too small"),
    ],
)
def test_mistakes_are_explained(cli, folder, arguments, message):
    outcome = cli("thesaurus", *arguments.split())
    assert outcome.status == 2 and message in outcome.err


def test_evaluate(cli, folder):
    command = "thesaurus", "evaluate", "t.txt", "--json"
    result = json.loads(cli(*command, "--reference", "true.tab", "--pairs", "rated.tsv").out)
    assert result["invr"] == pytest.approx((1 / 2 + 1 / 3 + 1 + 1) / 3)
    assert result["correlations"]["rated.tsv"] == pytest.approx(
        {"spearman": 0.8, "pairs": 5, "covered": 4, "listed": 3}
    )
    coverage = json.loads(cli(*command, "--text", "text.txt").out)["coverage"]
    assert (coverage["types"], coverage["tokens"]) == (pytest.approx(2 / 3), 0.75)


@pytest.mark.parametrize(
    "content",
    [
        "thé\tcafé\t7.5\neau\tvin\t1\n",
        "Our ratings\n\na\tb\tscore\nthé\tcafé\t7.5\neau\tvin\t1\n",
        "thé café 7.5\n\neau  vin 1",
        "\ufeffword1,word2,score\r\nthé,café,7.5\r\n,,\r\neau, vin, 1\r\n",
        '"thé","café","7,5"\n"eau","vin","1"\n',
        "#id;word1;word2;score;\n0;thé;café;7,5;\n1;eau;vin;1;\n",
        "word1\tword2\tPOS\tSimLex\tSD\nthé\tcafé\tN\t7.5\t0.4\neau\tvin\tN\t1\t0.2\n",
    ],
)
def test_ratings_as_they_are_published(tmp_path, content):
    (tmp_path / "r").write_bytes(content.encode())
    assert read_ratings(tmp_path / "r") == [("thé", "café", 7.5), ("eau", "vin", 1)]


@pytest.mark.parametrize("row", ["a b", "a b high", "ice cream cake 3", "a b 1e999"])
def test_a_bad_rating_names_its_line(tmp_path, row):
    (tmp_path / "r").write_text(f"a b 1\n{row}\n")
    with pytest.raises(InputError, match="line 2"):
        read_ratings(tmp_path / "r")


def test_recovery_hides_the_deleted_pairs():
    data = training_of(toy_sentences(2000))
    deleted, absent = draw_pairs(data, 10, 2, 60, 600)
    counts = pair_counts(data, 2).toarray()
    assert counts[*deleted.T].min() >= 5 and not counts[*absent.T].any()
    rest = training_of(list(without_pairs(data.corpus, deleted, 2).lines()))
    ids = rest.vocabulary.ids(data.vocabulary)
    assert not pair_counts(rest, 2).toarray()[*ids[deleted].T].any()
    assert rest.corpus.word_count > data.corpus.word_count / 2


def test_mean_information_matches_a_plain_loop():
    random = np.random.default_rng(0)
    information = random.random((9, 9)) * (random.random((9, 9)) < 0.4)
    similar, (firsts, seconds) = random.random((9, 9)) < 0.3, np.indices((9, 9)).reshape(2, -1)
    found = mean_information(csr_array(information), csr_array(similar), firsts, seconds)
    for u, w, mean in zip(firsts, seconds, found, strict=True):
        terms = [i for i in (*information[similar[u], w], *information[u, similar[w]]) if i]
        assert mean == pytest.approx(np.mean(terms or [0]))


def test_a_plugin_claims_files_by_their_suffix(cli, folder):
    (folder / "mine.py").write_text(
        "from lmcore import hookimpl\n"
        "from lmcore.similarity.listed import FileSource\n"
        "class Mine(FileSource):\n"
        "    name, suffixes = 'mine', ('.mine', '.tab')\n"
        "    def pairs(self, path): yield 'a', 'b', 0.5\n"
        "@hookimpl\n"
        "def lmcore_similarity_sources(): return [Mine]\n"
    )
    (folder / "t.mine").touch()
    assert cli("thesaurus", "show", "t.mine", "a", "--plugin", "mine.py").out == "a\n  b  0.5000\n"
    assert "can read" in cli("thesaurus", "show", "true.tab", "a", "--plugin", "mine.py").err


def test_discrimination():
    high, low = np.arange(10.0, 20), np.arange(-20.0, -10)
    assert vars(discrimination(high, low)) == {"accuracy": 1, "auc": 1}
    assert vars(discrimination(low, low)) == {"accuracy": 0.5, "auc": 0.5}


def test_similarity_recovers_more_than_frequency(cli, ptb):
    outcome = cli("thesaurus", "recover", ptb / "train.txt", "--json", "--set", "effort=2000")
    result = json.loads(outcome.out)
    assert result["pairs"] == 150
    assert result["similarity"]["auc"] > result["frequency"]["auc"] + 0.05


def test_pseudo_words_match_a_plain_loop():
    data, test = toy_training()
    evaluator, counts = Evaluator.parse("pseudo-words"), data.counts(2)
    partners, bigrams = evaluator.partners(counts.unigrams), counts.bigrams().toarray()
    assert np.array_equal(partners[partners[partners > 0]], np.flatnonzero(partners))
    for smoother in "dagan", {"use": "witten-bell", "order": 1}:
        model, errors = data.fit(Smoother.parse(smoother)), []
        for at in test.positions:
            before, word = test.tokens[at - 1 : at + 1]
            if before and partners[word] and not bigrams[before, [word, partners[word]]].any():
                row = model.distributions(Histories(test, np.array([at])))[0]
                errors.append((1 + np.sign(row[partners[word]] - row[word])) / 2)
        summary = evaluator.summary(evaluator.statistics(model, test, counts).sum(axis=0))
        assert summary["pseudo_word_cases"] == len(errors) > 10
        assert summary["pseudo_word_error"] == pytest.approx(np.mean(errors))
