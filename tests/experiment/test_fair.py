"""No row and no weight gains by raising `<unk>`, or by summing to more than 1."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest

import lmcore
from lmcore.ngrams.spelling import speller_of
from lmcore.toolkit import UNK, Evidence, Mixing, Part


@pytest.fixture(scope="module")
def news(ptb):
    """With no `<unk>`, and a tenth of new words."""
    lines = (ptb / "train.txt").read_text().replace("<unk>", "").splitlines()
    return lines[:2000], lines[2000:2300], lines[2300:2600]


def compare(news, models, **options):
    models, texts = {"kn": "kneser-ney"} | models, {"valid": news[1], "test": news[2]}
    return lmcore.compare(news[0], models=models, **texts, **options)


@dataclass(eq=False)
class Raised(lmcore.Model):
    base: lmcore.Model

    def __post_init__(self):
        self.vocabulary, self.order = self.base.vocabulary, self.base.order

    def probabilities(self, histories, words):
        return 0.9 * self.base.probabilities(histories, words) + 0.1 * (words == UNK)

    def distributions(self, histories):
        rows = 0.9 * self.base.distributions(histories)
        rows[:, UNK] += 0.1
        return rows


class Raising(lmcore.Smoother):
    def fit(self, data):
        return Raised(data.fit(lmcore.Smoother.parse("kneser-ney")))


def test_raising_unk_wins_nothing(news):
    found = compare(news, {"raised": Raising}, min_count=1)
    kn, raised = found.models.values()
    assert kn["perplexity"] == pytest.approx(lmcore.train(news[0]).evaluate(news[2])["perplexity"])
    assert raised["perplexity"] < 0.6 * kn["perplexity"]  # as KenLM would count it
    assert raised["perplexity_fair"] == pytest.approx(kn["perplexity_fair"])
    assert raised["rank"] == 2 and raised["perplexity_p"] == raised["bits_per_character_p"] == 1
    assert raised["mrr_p"] == 1 and "raised (f)" in str(found)


def test_the_gain_of_bursty_hardly_depends_on_min_count(news):
    def gains(min_count):
        found = compare(news, {"b": "bursty"}, min_count=min_count, evaluators=["perplexity"])
        row = found.rows[1]
        return [row.metrics[m].from_baseline.change for m in ("perplexity", "bits_per_character")]

    assert gains(1) == pytest.approx(gains(2), rel=0.25)


def test_an_imported_model_with_untrained_unk_is_ranked_by_fair_bits(news, tmp_path):
    (lm := lmcore.train(news[0][:-10])).save(tmp_path / "m.arpa")
    rows = {"arpa": {"use": "file", "path": tmp_path / "m.arpa"}, "lm": lm}
    found = compare(news, rows, min_count=2, evaluators=["perplexity"])
    own = lm.evaluate(news[2])["bits_per_character"]
    assert found["arpa"]["bits_per_character"] > 1.05 * own
    for name in rows:
        assert found[name]["bits_per_character_fair"] == pytest.approx(own, rel=0.003)


@pytest.mark.parametrize("min_count", [1, 2, 3])
def test_new_words_get_their_real_share_in_the_spelt_figures(ptb, min_count, tmp_path):
    lines = (ptb / "train.txt").read_text().replace("<unk>", "").splitlines()[:3000]
    held = lines[::10]
    del lines[::10]
    lmcore.train(lines, 1, min_count=min_count).save(tmp_path / "m.lm")
    lm = lmcore.load(tmp_path / "m.lm")
    spelling = speller_of(lm.vocabulary).log10("zqx\n")[0]
    share = 2 ** -lm.token_scores("zqx")[0]["surprisal"] / 10**spelling
    figures = lm.evaluate(held)
    assert share == pytest.approx(figures["oovs"] / figures["tokens"], rel=0.2)
    known = lm.token_scores(" ".join(list(lm.vocabulary)[3:]))
    assert share + sum(2 ** -row["surprisal"] for row in known) == pytest.approx(1, abs=1e-5)


def test_mix_gives_no_weight_to_a_model_that_knows_no_word(news):
    other = lmcore.train([line.upper().replace(" ", "X ") + "X" for line in news[0]], min_count=2)
    assert lmcore.mix([lmcore.train(news[0]), other], valid=news[1]).recipe["weights"][1] < 0.005


@dataclass(eq=False)
class OnlyUnknown(Part):
    names = ("<unk> alone",)

    def evidence(self, histories, words):
        ones = np.ones((len(words), 1))
        return Evidence(1.0 * (words == UNK)[:, None], ones, np.empty((len(words), 0)))


class Buying(Mixing):
    def own_parts(self, data):
        return [OnlyUnknown()]


def test_a_gate_gives_no_weight_to_a_part_that_only_raises_unk(news):
    lm = lmcore.train(news[0], smoother=Buying(folds=0), valid=news[1])
    assert lm.distribution("the")[UNK] < 0.001


def test_a_quantised_file_is_ranked_and_its_own_perplexity_is_printed(news, tmp_path, cli):
    lmcore.train(news[0], 4, min_count=2).save(teacher := tmp_path / "m.lm")
    (valid := tmp_path / "valid.txt").write_text("\n".join(news[1]))
    for bits in 3, 8:
        flags = "--valid", valid, "--quantize", bits, "--save", tmp_path / "q.bin", "--json"
        printed = json.loads(cli("distill", teacher, *flags).out)["student"]["perplexity"]
        assert printed == pytest.approx(
            lmcore.load(tmp_path / "q.bin").evaluate(valid)["perplexity"]
        )
    row = compare(news, {"q": {"use": "file", "path": tmp_path / "q.bin"}}, order=4)["q"]
    assert row["rank"] in (1, 2) and row["perplexity_p"] is not None


def test_a_slight_excess_is_divided_out(news):
    model = lmcore.train(news[0], min_count=2).model
    flattered = lmcore.LanguageModel(replace(model, log10=model.log10 + np.float32(0.003)))
    kn, row = compare(news, {"m": flattered}, evaluators=["perplexity"]).models.values()
    assert row["perplexity"] < 0.995 * kn["perplexity"]
    assert row["perplexity_fair"] == pytest.approx(kn["perplexity"], rel=1e-5)
    assert (row["rank"], row["perplexity_p"]) == (2, 1)
