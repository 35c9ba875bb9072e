"""Trying a component on a small built-in text. Plugin authors call `check_smoother`."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from lmcore.base import defaults
from lmcore.base.errors import LmcoreError
from lmcore.base.threads import blocks
from lmcore.components.base import Component
from lmcore.components.classifier import Classifier, Documents, Labelled, Scorer
from lmcore.components.conformance import (
    EXACT,
    ConformanceError,
    agree,
    check_draws,
    check_model,
    check_reading,
    checked_statistics,
    quote,
)
from lmcore.components.evaluator import Evaluator
from lmcore.components.registry import describe_error
from lmcore.components.smoother import Smoother
from lmcore.components.source import SimilaritySource
from lmcore.components.training import Training
from lmcore.mixing.mixture import GatedMixture
from lmcore.mixing.part import Part
from lmcore.model import Histories, Model
from lmcore.similarity.listed import FileSource
from lmcore.states import BLOCK, Predictor
from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import read_corpus
from lmcore.text.sources import Text
from lmcore.text.vocabulary import BOS, EOS, UNK, Vocabulary
from lmcore.thesaurus import Thesaurus

_ENGLISH = (  # for sources that go by spelling or meaning, which the toy words lack
    "the big dog and the large cat were walking and talking near a small house",
    "a little child walked and talked with a man and a woman about tea and coffee",
)


def toy_sentences(count: int, seed: int = 0) -> list[str]:
    """Seeded text with word classes, Zipf's law and topics. Blank lines end its documents."""
    random = np.random.default_rng(seed)
    sizes = {"d": 3, "a": 25, "n": 120, "v": 40, "p": 6}
    lines = []
    for number in range(count):
        if number % 20 == 0:
            topic = random.integers(sizes["n"], size=4)
            lines += [""] * (number > 0)
        words = []
        for tag in str(random.choice(["dnv", "danvdn", "dnvpdan", "nvn", "dnpdnvda"])):
            rank = (random.zipf(1.4) - 1) % sizes[tag]
            on_topic = tag == "n" and random.random() < 0.3
            words.append(f"{tag}{random.choice(topic) if on_topic else rank}")
        lines.append(" ".join(words))
    return lines


def toy_training(sentences: int = 600) -> tuple[Training, Corpus]:
    """Training and validation text, and a test text with unknown words."""
    raw = read_corpus(toy_sentences(sentences))
    vocabulary = Vocabulary.by_frequency(raw.vocabulary.words, raw.frequencies)
    valid = read_corpus(toy_sentences(100, seed=1))
    test = read_corpus(["never-seen n0 v0 never-seen", *toy_sentences(45, seed=2)])
    return Training(raw.recode(vocabulary), valid), test.recode(vocabulary)


def check_smoother(smoother: Smoother | type[Smoother] | str | dict[str, Any]) -> Model:
    """Fit a smoother on a small built-in text, check its model, and return that model.

    Give the smoother's class, an instance of it, its name, or a table of options:

        check_smoother(MySmoother)
        check_smoother({"use": "NAME", "order": 2})

    The model must pass `check_model`, and each part of a mixture `check_part`.

    Raises:
        ConformanceError: It does not. This is an AssertionError, so a test fails as usual.
    """
    if isinstance(smoother, type):
        smoother = smoother()
    data, test = toy_training()
    model = data.fit(smoother if isinstance(smoother, Smoother) else Smoother.parse(smoother))
    _check_parts(model, test)
    check_model(model, test)
    return model


def _check_parts(predictor: Predictor, text: Corpus) -> None:
    for inner in predictor.built_on():
        _check_parts(inner, text)
    if isinstance(predictor, GatedMixture):
        for part in predictor.parts[1:]:  # the first is the base, which `check_model` covers
            try:
                check_part(part, text.recode(predictor.vocabulary))
            except ConformanceError as error:
                raise ConformanceError(f"the part {type(part).__name__}: {error}") from None


def check_part(part: Part, text: Corpus | None = None, samples: int = 40, seed: int = 0) -> None:
    """Check a part by itself, since a mixture hides the faults of one that the gate ignores.

    `text` has the ids that the part was built for. The default suits `toy_training()[0]`.

    Raises:
        ConformanceError: A supported distribution does not sum to 1, the support or the features
            depend on the word, its methods disagree, or it reads more than it declares.
    """
    text, random = text or toy_training()[1], np.random.default_rng(seed)
    # A distribution may seldom have support, so add the first place where each does.
    first = text.positions[:BLOCK]
    rare = first[(part.gate_inputs(Histories(text, first))[0] > 0).argmax(axis=0)]
    histories = Histories(text, np.union1d(random.choice(text.positions, samples), rare))
    rows, (support, _) = _distributions(part, histories), part.gate_inputs(histories)

    def answer(some: Histories) -> np.ndarray:
        return np.hstack(
            [_distributions(part, some).reshape(len(some), -1), *part.gate_inputs(some)]
        )

    check_reading(part, answer, histories)
    weights, added = random.random(support.shape) * (support > 0), np.ones_like(rows[:, 0])
    part.add_distributions(histories, weights, added)
    expected = 1 + np.einsum("ik,ikw->iw", weights, rows)
    agree(added, expected, "add_distributions() and evidence() disagree")
    if type(part).draw is not Part.draw and support.any():
        columns = np.flatnonzero(support.any(axis=0))
        chosen = weights.argmax(axis=0)[columns]  # for each, a random history that it supports
        check_draws(
            rows[chosen, columns],
            lambda at: part.draw(histories[chosen[at]], columns[at], random),
            random,
        )


def _distributions(part: Part, histories: Histories) -> np.ndarray:
    """By history, distribution and word, after checking them. One with no support is all 0."""
    words = np.delete(np.arange(len(histories.text.vocabulary), dtype=np.int32), BOS)
    support, features = part.gate_inputs(histories)
    if support.shape != (len(histories), len(part.names)):
        raise ConformanceError("the support needs a row per history and a column per name")
    if not (np.isfinite(features).all() and np.isfinite(support).all() and (support >= 0).all()):
        raise ConformanceError("a support or a feature is not finite, or a support is negative")
    rows = np.zeros((*support.shape, len(words) + 1))
    for i, span in product(range(len(rows)), blocks(len(words), BLOCK)):
        found = part.evidence(histories[same := np.full(len(words[span]), i)], words[span])
        agree(found.support, support[same], "its support depends on the word")
        agree(found.features, features[same], "its features depend on the word")
        rows[i, :, words[span]] = found.probabilities * (support[i] > 0)
    for i, column in np.argwhere(support):
        if not (rows[i, column] >= 0).all():
            problem = "has a probability that is negative or not a number"
        elif not EXACT[0] <= (total := rows[i, column].sum()) <= EXACT[1]:
            problem = f"sums to {total:.6g}, not 1"
        else:
            continue
        place = quote(histories.text, histories.positions[i])
        raise ConformanceError(f"after {place}, '{part.names[column]}' {problem}")
    return rows


def check_component(component: Component, text: Text | None = None) -> list[str]:
    """Check a component of any kind, as `lmcore plugins --check` does. Returns what it passed.

    A similarity source is tried on `text`, if that is given.
    """
    try:
        if isinstance(component, Smoother):
            return _check_smoother(component)
        if isinstance(component, SimilaritySource):
            return _check_source(component, text)
        if isinstance(component, Evaluator):
            return _check_evaluator(component)
        assert isinstance(component, Classifier)
        return _check_classifier(component)
    except Exception as error:
        kind = type(error) if isinstance(error, LmcoreError) else ConformanceError
        raise kind(f"{component.name} fails the check: {describe_error(error)}") from None


def _check_smoother(smoother: Smoother) -> list[str]:
    model = check_smoother(smoother)
    return [
        "its distributions sum to 1",
        "it is finite on unknown words",
        "its answers for one word and for a whole distribution agree",
        "its draws follow its probabilities",
        "it reads no later word, and no further back than it declares",
        *["it scores the same after saving and loading"] * bool(model.kind),
    ]


def _check_source(source: SimilaritySource, text: Text | None) -> list[str]:
    raw = read_corpus(text or [*toy_sentences(600), *_ENGLISH, *_listed_words(source)])
    corpus = raw.recode(Vocabulary.by_frequency(raw.vocabulary.words, raw.frequencies))
    data, again = (
        Training(corpus, read_corpus(toy_sentences(100, seed=1)) if text is None else None)
        for _ in range(2)
    )
    first, second = source.build(data), source.build(again)
    if not isinstance(first, Thesaurus):
        raise ConformanceError(f"build() should return a Thesaurus, not {first!r:.60}")
    if first.vocabulary.words != data.vocabulary.words:
        raise ConformanceError("its thesaurus should have the vocabulary data.vocabulary")
    if (first.weights != second.weights).nnz:
        raise ConformanceError("two builds differ. Seed anything random with data.seed.")
    if not first.weights.nnz and source.name != defaults.CONTROL_SOURCE:
        advice = "" if text else " Give it words that it knows with --text FILE."
        raise ConformanceError(f"it finds no neighbour for any word.{advice}")
    return [
        "its similarities are finite and not negative, and no word is its own neighbour",
        "two builds are the same",
        f"it has neighbours for {first.coverage(data.corpus.frequencies)}",
    ]


def _listed_words(source: SimilaritySource) -> Iterator[str]:
    """Some entries of the files that it reads, each in a line with its neighbours."""
    for each in (source, *source.values()):
        if isinstance(each, FileSource):
            listed = each.entries().top(5)
            for number in np.flatnonzero(listed.sizes)[:100]:
                ids = [number, *listed.weights[[number]].indices]
                yield " ".join(listed.vocabulary[word] for word in ids)


def _check_evaluator(evaluator: Evaluator) -> list[str]:
    data, test = toy_training()
    model = data.fit(Smoother.parse(defaults.SMOOTHER))
    first, second = (
        checked_statistics(evaluator, model, test, data.counts(3), data.preprocessor)
        for _ in range(2)
    )
    if abs(first - second).sum():
        raise ConformanceError("two runs differ. Seed anything random with an option `seed`.")
    unit = "item" if evaluator.has_own_items() else "sentence"
    metrics = ", ".join(evaluator.summary(first.sum(axis=0)))
    return [
        f"it gives a row of finite statistics per {unit}",
        "two runs are the same",
        f"it reports {metrics}",
    ]


def _check_classifier(classifier: Classifier) -> list[str]:
    # Each class writes the same kind of sentence in an alphabet of its own.
    lines = [line for line in toy_sentences(60) if line]
    labels = [("abcdefghij", "klmnopqrst", "uvwxyzéèàç")[n % 3] for n in range(len(lines))]
    text = read_corpus(
        [
            line.translate(str.maketrans("0123456789", label))
            for line, label in zip(lines, labels, strict=True)
        ]
    )
    documents = Documents(Corpus(text.vocabulary, text.tokens, text.sentences))
    data = Labelled.of(documents, labels, Preprocessor())
    if not isinstance(scorer := classifier.fit(data), Scorer):
        raise ConformanceError(f"fit() should return a Scorer, not {scorer!r:.60}")
    known = np.split(data.corpus.tokens, data.corpus.documents[1:-1])
    scores, first = (
        np.array(scorer.scores(Documents(Corpus.of(data.corpus.vocabulary, ids))), float)
        for ids in ([*known, np.array([BOS, EOS]), np.array([BOS, UNK, EOS])], known[:1])
    )
    # The scores of a document with no known word are never used, so they may be anything.
    if scores.shape != (len(known) + 2, 3) or not np.isfinite(scores[:-2]).all():
        raise ConformanceError("it should give a finite number for each document and class")
    if not np.allclose(first, scores[:1]):
        raise ConformanceError("a document's scores depend on the other documents")
    accuracy = np.mean(scores[:-2].argmax(axis=1) == data.labels)
    return [
        "it scores every document and class, also for empty text and unknown words",
        "it scores each document on its own",
        f"it labels {accuracy:.0%} of its own training documents rightly",
    ]
