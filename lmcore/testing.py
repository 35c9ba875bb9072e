"""Trying a component on a small built-in text. Plugin authors call `check_smoother`."""

from typing import Any

import numpy as np

from lmcore.base import defaults
from lmcore.base.errors import LmcoreError
from lmcore.components.base import Component
from lmcore.components.classifier import Classifier, Documents, Labelled, Scorer
from lmcore.components.conformance import ConformanceError, check_model, checked_statistics
from lmcore.components.evaluator import Evaluator
from lmcore.components.registry import describe_error
from lmcore.components.smoother import Smoother
from lmcore.components.source import SimilaritySource
from lmcore.components.training import Training
from lmcore.model import Model
from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import read_corpus
from lmcore.text.vocabulary import BOS, EOS, UNK, Vocabulary
from lmcore.thesaurus import Thesaurus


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

    The model must sum to 1, be finite on unknown words, give the same answer for one word and for
    a whole distribution, read no later word, and score the same after saving if it can be saved.

    Raises:
        ConformanceError: It does not. This is an AssertionError, so a test fails as usual.
    """
    if isinstance(smoother, type):
        smoother = smoother()
    data, test = toy_training()
    model = data.fit(smoother if isinstance(smoother, Smoother) else Smoother.parse(smoother))
    check_model(model, test)
    return model


def check_component(component: Component) -> list[str]:
    """Check a component of any kind, as `lmcore plugins --check` does. Returns what it passed."""
    try:
        if isinstance(component, Smoother):
            return _check_smoother(component)
        if isinstance(component, SimilaritySource):
            return _check_source(component)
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
        "no later word changes an earlier probability",
        *["it scores the same after saving and loading"] * bool(model.kind),
    ]


def _check_source(source: SimilaritySource) -> list[str]:
    data = toy_training()[0]
    first, second = source.build(data), source.build(toy_training()[0])
    if not isinstance(first, Thesaurus):
        raise ConformanceError(f"build() should return a Thesaurus, not {first!r:.60}")
    if first.vocabulary.words != data.vocabulary.words:
        raise ConformanceError("its thesaurus should have the vocabulary data.vocabulary")
    if (first.weights != second.weights).nnz:
        raise ConformanceError("two builds differ. Seed anything random with data.seed.")
    return [
        "its similarities are finite and not negative, and no word is its own neighbour",
        "two builds are the same",
        f"it has neighbours for {first.coverage(data.corpus.frequencies)}",
    ]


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
