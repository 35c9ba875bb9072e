"""Each check must fail what it is there to catch."""

import numpy as np
import pytest

from lmcore import Model, SimilaritySource, Smoother, Thesaurus
from lmcore.testing import (
    ConformanceError,
    check_component,
    check_model,
    check_part,
    check_smoother,
    toy_training,
)
from lmcore.toolkit import BOS, Evidence, Mixing, Part, draw_from
from recurrent_stub import FadingPart


class Echo(Part):
    names = ("echo",)
    order = 3

    def evidence(self, histories, words):
        earlier = histories.last(2)[:, :1]
        return Evidence(1.0 * (earlier == words[:, None]), earlier > BOS, 1.0 * earlier)


class Doubled(Echo):
    def evidence(self, histories, words):
        found = super().evidence(histories, words)
        return Evidence(2 * found.probabilities, found.support, found.features)


class SupportsItsWord(Echo):
    def evidence(self, histories, words):
        found = super().evidence(histories, words)
        return Evidence(found.probabilities, found.probabilities > 0, found.features)


class ShowsItsWord(Echo):
    def evidence(self, histories, words):
        found = super().evidence(histories, words)
        return Evidence(found.probabilities, found.support, 1.0 * words[:, None])


class Peeks(Echo):
    def evidence(self, histories, words):
        found, coming = (
            super().evidence(histories, words),
            histories.text.tokens[histories.positions],
        )
        return Evidence(found.probabilities, found.support, 1.0 * coming[:, None])


class Understates(Echo):
    order = 2


class AddsNothing(Echo):
    def add_distributions(self, histories, weights, rows):
        pass


class Draws(Echo):
    def draw(self, histories, columns, random):
        return histories.last(2)[:, 0]


class DrawsUnknown(Echo):
    def draw(self, histories, columns, random):
        return np.full(len(histories), 0)


class PreparesOtherwise(FadingPart):
    def prepare(self, text):
        return super().prepare(text) ** 2


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (Doubled(), "'echo' sums to 2"),
        (SupportsItsWord(), "support depends on the word"),
        (ShowsItsWord(), "features depend on the word"),
        (Peeks(), "outside the history"),
        (Understates(), "further back"),
        (AddsNothing(), "add_distributions"),
        (DrawsUnknown(), "draw"),
        (PreparesOtherwise(len(toy_training()[0].vocabulary), "sentence"), "different states"),
    ],
)
def test_a_wrong_part_fails(part, message):
    with pytest.raises(ConformanceError, match=message):
        check_part(part)


def test_a_right_part_passes():
    check_part(Draws())


def test_a_wrong_part_fails_its_smoother_although_the_gate_ignores_it():
    class Doubling(Mixing):
        def own_parts(self, data):
            return [Doubled()]

    assert toy_training()[0].fit(Doubling()).gate.trust == 0
    with pytest.raises(ConformanceError, match=r"Doubled: .* sums to 2"):
        check_smoother(Doubling)


class Wrapper(Model):
    def __init__(self, inner, order, power=1):
        self.inner, self.vocabulary, self.order, self.power = inner, inner.vocabulary, order, power

    def probabilities(self, histories, words):
        return self.inner.probabilities(histories, words)

    def draw(self, histories, random):
        rows = self.inner.distributions(histories) ** self.power
        if not self.power:
            return np.full(len(histories), 3, np.int32)
        return draw_from(rows, random)


@pytest.mark.parametrize(
    ("order", "power", "message"), [(3, 0, "draw"), (3, 1.3, "draw"), (2, 1, "further back")]
)
def test_a_wrong_model_fails(order, power, message):
    data, test = toy_training()
    with pytest.raises(ConformanceError, match=message):
        check_model(Wrapper(data.fit(Smoother.parse("kneser-ney")), order, power), test)


@pytest.mark.parametrize("seed", range(5))
def test_a_right_draw_passes_with_any_seed(seed):
    data, test = toy_training()
    check_model(Wrapper(data.fit(Smoother.parse("kneser-ney")), 3), test, 10, seed)


class Drinks(SimilaritySource):
    name = "drinks"

    def build(self, data):
        return Thesaurus.from_pairs(data.vocabulary, [("thé", "café", 1.0)])


def test_a_source_must_find_a_neighbour_unless_it_is_the_control(cli, tmp_path):
    with pytest.raises(ConformanceError, match=r"no neighbour.*--text"):
        check_component(Drinks())
    assert "neighbours for" in check_component(Drinks(), ["thé ou café"])[-1]
    assert cli("plugins", "--check", "none").status == 0
    (tmp_path / "a.txt").write_text("walked walking talked talking\n")
    assert "of 4" in cli("plugins", "--check", "spelling", "--text", tmp_path / "a.txt").out


def test_the_manuals_source_passes(cli, project):
    plugin = project / "examples" / "package" / "lmcore_example.py"
    assert "endings passes" in cli("plugins", "--check", "endings", "--plugin", plugin).out


def test_a_thesaurus_file_is_tried_on_its_own_words(cli, tmp_path):
    (file := tmp_path / "drinks.txt").write_text("N|thé\tN|café:0.5\tN|tisane:0.4\n", "utf-8")
    assert cli("plugins", "--check", "fredist", "--set", f"path={file}").status == 0
    file.write_text("N|thé\n", "utf-8")
    assert cli("plugins", "--check", "fredist", "--set", f"path={file}").status != 0
