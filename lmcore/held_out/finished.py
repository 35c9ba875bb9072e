"""Telling whether a model or a thesaurus that was made elsewhere has seen some held-out text.

Only the sentences that do not recur can show it. Whatever was made from other text knows some of
them too, but hardly a larger share than the share of the held-out text that recurs.
"""

import numpy as np

from lmcore.base.errors import InputError
from lmcore.held_out.copies import beyond_chance
from lmcore.held_out.fingerprints import also_in, fingerprints, in_sketch
from lmcore.model import PAD, Histories, Model
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import BOS, UNK

_MOST_TOKENS = 20_000  # that a model is tried on


def refuse_if_seen(model: Model, name: str, held: Corpus, role: str, train: Corpus | None) -> None:
    """Raise an InputError if the model knows the `role` text by heart."""
    if share := known_by_heart(model, held, train):
        raise InputError(
            f"{name} has seen the {role} text: it lists every n-gram of {share:.0%} of the "
            f"sentences that were tried, so it would look far better than it is. Give {role} text "
            "that it was not trained on."
        )


def known_by_heart(model: Model, held: Corpus, train: Corpus | None) -> float:
    """The share of sentences whose n-grams the model all lists, or 0 if chance explains that.

    The model's own draws tell how often it expects a new n-gram. An easy text may have half as
    many, and none among the n-grams that recur in it, as those of a template do. Every order is
    tried, since a pruned model may have kept only the shorter n-grams.
    """
    text, recurring = _single_sentences(held, train)
    every = 1 + len(text.tokens) // _MOST_TOKENS
    text = text.select(np.arange(len(text.lengths)) % every == 0).recode(model.vocabulary)
    if not len(text.tokens):
        return 0.0
    places = np.flatnonzero(model.scored(text))
    histories = Histories(text, places)
    before = histories.last(model.order - 1)
    drawn = model.draw(histories, np.random.default_rng(0))
    rows = np.column_stack([np.where(before == PAD, BOS, before), drawn])
    ngrams = Histories.of_rows(text.vocabulary, rows)
    expected = model.matched_orders(ngrams.text)[ngrams.positions - 1]
    found = model.matched_orders(text)[places]

    sentence = np.searchsorted(text.sentences, places, "right") - 1
    tokens, longest = np.bincount(sentence), 1 + (before != PAD).sum(axis=1)
    legible = 2 * np.bincount(sentence, text.tokens[places] == UNK) < tokens - 1
    rows[:, -1] = text.tokens[places]
    for order in range(model.order, 1, -1):
        full = np.minimum(longest, order)
        known = np.average(legible & (np.bincount(sentence, found < full) == 0), weights=tokens)
        _, kinds, counts = np.unique(rows[:, -order:], False, True, True, axis=0)
        new = np.bincount(sentence, (counts[kinds.ravel()] == 1) & (expected < full))
        chance = np.average(np.exp(-new / 2), weights=tokens)  # Poisson's law, for no new n-gram
        if beyond_chance(known, chance + recurring, len(tokens)):
            return float(known)
    return 0.0


def was_sketched(held: Corpus, sketch: str, train: Corpus | None = None) -> bool:
    """Whether the text of this `sketch` had more of the held-out text than chance explains."""
    text, recurring = _single_sentences(held, train)
    listed = in_sketch(text, sketch)
    return len(listed) > 0 and beyond_chance(listed.mean(), recurring, len(listed))


def _single_sentences(held: Corpus, train: Corpus | None) -> tuple[Corpus, float]:
    """The rarest sentences of `held` that `train` lacks, each once, and the share of the rest.

    They occur once, unless the whole text was given twice.
    """
    _, first, counts = np.unique(fingerprints(held), return_index=True, return_counts=True)
    single, times = np.zeros(len(held.lengths), bool), counts.min(initial=len(held.lengths))
    single[first[counts == times]] = True
    if train is not None:
        single &= ~also_in(held, train)
    text = (held.original or held).select(single)
    return text, 1 - times * len(text.tokens) / max(len(held.tokens), 1)
