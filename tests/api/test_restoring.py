import subprocess
import sys
from unicodedata import normalize

import pytest

import lmcore
from lmcore import InputError, Restorer

FRENCH = [
    "Il a déjà vu l'été à Paris. Elle va à l'école.",
    "Peut-être que celui-là a un cœur fidèle, le 2ème.",
    "Il a mangé. Il mange à Paris.",
]


def model(lines, **settings):
    return lmcore.train(lines * 3, order=3, smoother="witten-bell", **settings)


@pytest.fixture(scope="module")
def folded():
    return model(FRENCH, tokenizer="fr", sentences=True, lowercase=True, digits=True)


@pytest.mark.parametrize(
    ("typed", "restored"),
    [
        ("Il a mange. Il mange a Paris.", "Il a mangé. Il mange à Paris."),
        ("Ecole ECOLE l’ete, «deja» peut-etre", "École ÉCOLE l’été, «déjà» peut-être"),
        ("celui-la, 7eme", "celui-là, 7ème"),
        ("déja dèja coeur zebre", "déjà dèja coeur zebre"),
        ("ﬁdele fi\xaddele", "ﬁdèle fi\xaddèle"),
        (normalize("NFD", "déja été"), normalize("NFD", "déjà été")),
        (
            "\ufeffete \t\r\n\r\n <s> deja\xa0! </s>\rete",
            "\ufeffété \t\r\n\r\n <s> déjà\xa0! </s>\rété",
        ),
        ("", ""),
    ],
)
def test_only_accents_change(folded, typed, restored):
    assert Restorer(folded, accents=True).restore(typed) == restored


@pytest.mark.parametrize(
    ("known", "typed", "restored", "settings"),
    [
        ("żółw søn", "Zolw son", "Żółw søn", {}),
        ("işık ılık", "Isik ILIK", "İşık ILIK", {"language": "tr", "lowercase": True}),
        ("ещё мой", "еще мои", "ещё мои", {}),
        ("किताब がき", "कतब かき", "कतब かき", {}),
        ("καλός việt", "καλος viêt", "καλός việt", {}),
        ("größe", "große", "größe", {"uppercase": True}),
    ],
)
def test_accents_of_other_languages(known, typed, restored, settings):
    assert Restorer(model([known], **settings), accents=True).restore(typed) == restored


def test_capitals_are_added_and_never_removed():
    lm = model(FRENCH, tokenizer="fr", sentences=True)
    typed = "il a deja VU l'ete a paris. elle va"
    assert Restorer(lm, case=True).restore(typed) == "Il a deja VU l'ete a Paris. Elle va"
    both = Restorer(lm, case=True, accents=True)
    assert both.restore(typed) == "Il a déjà VU l'été à Paris. Elle va"


@pytest.mark.parametrize(
    ("line", "settings", "cause"),
    [
        ("In Paris", {"lowercase": True}, "with --lowercase"),
        ("In Paris", {"uppercase": True}, "with --uppercase"),
        ("in N days", {}, "all in one case"),
        ("IN PARIS", {}, "all in one case"),
        ("In Paris", {"tokenizer": "char"}, "only characters"),
    ],
)
def test_a_model_without_case_is_refused(line, settings, cause):
    with pytest.raises(InputError, match=cause):
        Restorer(model([line], **settings), case=True)


def test_a_map_gives_candidates_and_their_probabilities(folded, tmp_path):
    path = tmp_path / "map.txt"
    path.write_text("A a à\n\nV vu 1e-30 va\ndeux 2 0.5\n", encoding="utf-8")
    restored = Restorer(folded, map=path).restore("il A déjà V,  deux\nelle va A l'ecole")
    assert restored == "il a déjà va,  2\nelle va à l'ecole"


@pytest.mark.parametrize("line", ["a", "a b -0.3", "a b 0,5"])
def test_a_bad_map_names_its_line(folded, tmp_path, line):
    (path := tmp_path / "map.txt").write_text(f"x y\n{line}\n")
    with pytest.raises(InputError, match="line 2"):
        Restorer(folded, map=path)


def test_the_command_keeps_every_other_byte(folded, tmp_path):
    folded.save(path := tmp_path / "m.lm")
    command = [sys.executable, "-m", "lmcore", "restore", path, "--accents"]
    done = subprocess.run(command, input="\ufeffete\r\n\n\tdeja ".encode(), capture_output=True)
    assert done.stdout.decode() == "\ufeffété\r\n\n\tdéjà "


def test_a_model_of_cut_text_finds_its_words_beside_punctuation():
    restorer = Restorer(model(["déjà l' été , à paris ."]), accents=True)
    assert restorer.restore("(deja) l'ete, «L’ete»... a!") == "(déjà) l'été, «L’été»... à!"
    unknown = "z'ete x.ete ete/a ete2, ..."
    assert restorer.restore(unknown) == unknown
