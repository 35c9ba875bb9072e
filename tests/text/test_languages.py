import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lmcore
from lmcore.base.errors import InputError
from lmcore.categorization.words import Extractor, WordSettings
from lmcore.text import sentences
from lmcore.text.languages import language_code, listed_languages, stop_words
from lmcore.text.preprocess import Preprocessor

SENTENCES = [
    (None, "我们买了茶。|2024年很好！|《书》很好。|他说：“好。”|走吧!|好"),
    (None, "「はい。」と言った。|３．５です。"),
    (None, "यह है।|वह है॥|ሰላም ነው።|یہ ہے۔|Բարեւ։|ကောင်း၊ တယ်။|ល្អ។|x"),
    (None, "ის მოვიდა.| ი. ჭავჭავაძე წავიდა."),
    ("de", "Es war am 14. August.| Im 19. Jahrhundert gab es z. B. Tee bzw. Torte."),
    ("de", "Er wurde 80.| Dann kam 1901.| Peter rief: „Ja.“| Anna: »Nein.«| Gut."),
    ("ru", "Он жил на ул. Ленина.| Потом уехал."),
    ("el", "Τι κάνεις;| Καλά."),
    ("en", '"Hello.| Who is it?" said Mr. Day.| No.'),
]


def settings(**options):
    return Preprocessor().updated(options)


@pytest.mark.parametrize("tokenizer", ["whitespace", "en", "char"])
@pytest.mark.parametrize(("language", "marked"), SENTENCES)
def test_sentence_ends(language, marked, tokenizer):
    cutter = settings(sentences=True, language=language, tokenizer=tokenizer)
    found = cutter.apply(marked.replace("|", ""), "|")
    assert found.replace(" ", "").replace("▁", "") == marked.replace(" ", "")


@pytest.mark.parametrize("tokenizer", ["whitespace", "en", "char"])
@pytest.mark.parametrize("language", [None, "de", "el", "tr"])
def test_steps_add_up(language, tokenizer):
    text = " ".join(marked.replace("|", "") for _, marked in SENTENCES) + " . 。 」 と İz ıs"
    lm = lmcore.train(
        [text], language=language, tokenizer=tokenizer, sentences=True, uppercase=True
    )

    @given(st.lists(st.sampled_from(text.split()), max_size=12))
    def check(drawn):
        state, total = lm.state(), 0.0
        for word in [*drawn, "</s>"]:
            score, state = lm.step(state, word)
            total += score
        assert total == pytest.approx(lm.score(" ".join(drawn)), abs=1e-3)

    check()
    check.hypothesis.inner_test(text.split())


@pytest.mark.parametrize("name", ["m.lm", "m.arpa"])
def test_a_model_keeps_its_settings_and_rules(tmp_path, name):
    lm = lmcore.train(["a b"], language="Turkish", uppercase=True, sentences=True)
    lm.save(tmp_path / name)
    assert lmcore.load(tmp_path / name).preprocessor.apply("iyi。2 <unk>", "|") == "İYİ。|2 <unk>"
    lm.preprocessor = Preprocessor(sentences=True)  # as a file with no number of rules gives
    lm.save(tmp_path / name)
    for again in {}, {"sentences": True}, {"lowercase": True}:
        assert lmcore.load(tmp_path / name, **again).preprocessor.apply("好。2", "|") == "好。2"


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("sv", "Jag vet det.| Han kom.| Följ med.| Vi går ut.| Så sa hon.| Slut."),
        ("no", "Jeg vet det.| Kari ble med.| Ola gikk ut.| Slutt."),
        ("nn", "Eg veit det.| Han gjekk ut.| Ho er med.| Slutt."),
        ("it", "Non torna mai.| Il dott. Rossi dice di no.| Anna no."),
        ("es", "Está bien.| Ana dijo que no.| El Sr. Ruiz vino."),
        ("hu", "Azt mondta, nem.| Péter ill. Anna jött."),
        ("pl", "Mieszka na ul. Długiej, jak np. Anna.| Tak."),
        ("ru", "Это г. Москва.| Да."),
    ],
)
def test_a_common_word_is_no_abbreviation(language, marked):
    cutter = settings(sentences=True, language=language)
    assert cutter.apply(marked.replace("|", ""), "|").replace("| ", "|") == marked.replace(
        "| ", "|"
    )


@pytest.mark.parametrize("name", ["m.lm", "m.arpa"])
def test_a_model_keeps_its_common_words(tmp_path, monkeypatch, name):
    lm = lmcore.train(["a b"], language="sv", sentences=True)
    lm.save(new := tmp_path / name)
    lm.preprocessor = Preprocessor(language="sv", sentences=True, sentence_rules=2)
    lm.save(old := tmp_path / f"old-{name}")
    monkeypatch.setattr(sentences, "stop_words", lambda language: [])
    sentences.common_words.cache_clear()
    assert lmcore.load(new).preprocessor.apply("Följ med. Nu", "|") == "Följ med.|Nu"
    assert lmcore.load(old).preprocessor.apply("Följ med. Nu", "|") == "Följ med. Nu"


def test_without_sentencex(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencex", None)
    sentences._is_abbreviation.cache_clear()
    assert settings(sentences=True, language="en").apply("Go on. Now", "|") == "Go on.|Now"
    assert settings(lowercase=True, language="tr").apply("IŞIK") == "ışık"
    with pytest.raises(InputError, match=r"pip install .*abbreviations"):
        lmcore.train(["Tee bzw. Kuchen"], language="de", sentences=True)


@pytest.mark.parametrize("tokenizer", ["whitespace", "en", "char"])
def test_padding_counts_once(tokenizer):
    plain = ["a b", "b c a"]
    padded = [f"<s> <s>\t<s> {line} </s> </s>" for line in plain]
    lm, expected = (lmcore.train(text, tokenizer=tokenizer) for text in (padded, plain))
    assert list(lm.score_many(padded)) == list(expected.score_many(plain))
    assert lm.score(" ".join(padded)) == pytest.approx(expected.score_many(plain).sum())
    assert lm.preprocessor.spans("<s> <s> a </s> </s>") == [(8, 9)]


def test_words_that_hold_a_marker_are_no_padding():
    assert Preprocessor().apply(text := "a<s> <s> <s>b </s>\n</s>") == text


@pytest.mark.parametrize("name", ["en.lm", "en.arpa"])
def test_an_older_model_reads_padding_as_it_was_trained(request, tmp_path, name):
    lm = lmcore.load(request.config.rootpath / "tests/formats/v2-text" / name)
    lm.save(tmp_path / name)
    for model in lm, lmcore.load(tmp_path / name):
        assert model.score("<s> <s> the </s> </s>") == pytest.approx(lm.score("<unk> the <unk>"))


def test_case_folding():
    turkish = settings(language="tr", lowercase=True)
    assert turkish.apply("İzmir I\u0307z IŞIK MİLLI\u0302") == "izmir iz ışık milli\u0302"
    assert turkish.updated({"uppercase": True}).apply("<s> iz ılık </s>") == "<s> İZ ILIK </s>"
    with pytest.raises(InputError, match="not both"):
        settings(lowercase=True, uppercase=True)


def test_offsets_survive_folds_that_change_length():
    assert settings(tokenizer="char", uppercase=True).spans("ßa") == [(0, 1), (0, 1), (1, 2)]
    turkish = settings(tokenizer="char", language="tr", lowercase=True)
    assert turkish.spans("İİz") == [(0, 1), (1, 2), (2, 3)]


def test_names_of_languages():
    assert {language_code(name) for name in ("de", "DE", "de-AT", "de_DE", "German")} == {"de"}
    with pytest.raises(InputError, match="two-letter"):
        language_code("tur")


def test_stop_words_are_spelt_correctly():
    assert {"nasıl", "şey", "mi"} <= set(stop_words("tr"))
    assert {"ő", "első"} <= set(stop_words("hu"))
    assert {"już", "ją", "jeśli", "który"} <= set(stop_words("pl"))
    for language in listed_languages():
        assert not set("".join(stop_words(language))) & set("þð¼›\ufeff\ufffd")


def test_categorize_folds_case_by_language():
    words = Extractor.of(WordSettings(language="tr")).documents(["NASIL IŞIK İzmir"])
    assert words.corpus.vocabulary.words[3:] == ["ışık", "izmir"]


@pytest.mark.parametrize(
    ("language", "wikitext", "lines"),
    [
        ("de", "Sie wurde am 4. Mai von {{P|X}} gebaut. Sie ist alt.", "Sie ist alt."),
        ("tr", "IŞIK var.", "ışık var."),
        (
            "zh",
            "'''山'''（{{en|Hill}}）很\n高。高为{{val|1}}，很大。{{x}}是河。有树。",
            "山很高。|有树。",
        ),
        ("zh", "卖-{zh-hans:软件;zh-hant:軟體}-。-{H|zh:a}-姓-{于}-。", "卖软件。|姓于。"),
        ("ja", "山（やま；{{en|Hill}}）は高い。", "山（やま）は高い。"),
    ],
)
def test_a_dump_names_its_language(cli, language, wikitext, lines):
    page = f"<page><title>T</title><ns>0</ns><revision><text>{wikitext}</text></revision></page>"
    dump = f'<mediawiki xml:lang="{language}">{page}</mediawiki>'
    found = cli("prepare", "-", "--sentences", "--lowercase", stdin=dump)
    assert found.out.splitlines() == lines.lower().split("|")


@pytest.mark.parametrize("name", ["upper.lm", "upper.arpa"])
def test_convert_respells_a_model_exactly(cli, tmp_path, name):
    text = ["le thé vert", "le café <unk>", "un thé noir"]
    (lower := lmcore.train(text, lowercase=True)).save(tmp_path / "m.lm")
    assert cli("convert", tmp_path / "m.lm", tmp_path / name, "--uppercase").status == 0
    upper, trained = lmcore.load(tmp_path / name), lmcore.train(text, uppercase=True)
    assert set(upper.vocabulary) == set(trained.vocabulary) >= {"THÉ", "<unk>", "</s>"}
    for line in "Le thé noir", "UN CAFÉ bleu":
        assert upper.score(line) == pytest.approx(lower.score(line), abs=1e-5)
        assert upper.score(line) == pytest.approx(trained.score(line), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "tokenizer", "why"), [("Rose rose", "en", "both become"), ("maß", "char", "several")]
)
def test_convert_refuses_what_is_not_exact(cli, tmp_path, text, tokenizer, why):
    lmcore.train([text], tokenizer=tokenizer).save(tmp_path / "m.lm")
    outcome = cli("convert", tmp_path / "m.lm", tmp_path / "u.arpa", "--uppercase")
    assert outcome.status == 2
    assert why in outcome.err
    assert not (tmp_path / "u.arpa").exists()


@pytest.mark.parametrize("command", ["prune m.lm --size 99", "mix m.lm m.lm --weights 0.5,0.5"])
def test_every_command_that_saves_respells(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (lm := lmcore.train(["a b", "b c a"])).save("m.lm")
    assert cli(*command.split(), "--uppercase", "--save", "u.arpa").status == 0
    assert lmcore.load("u.arpa").score("A B") == pytest.approx(lm.score("a b"), abs=1e-5)
