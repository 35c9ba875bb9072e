"""Relative-entropy pruning (Stolcke, 1998): drop the n-grams that the model misses least."""

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.progress import progress
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.editing import subset, with_suffixes
from lmcore.ngrams.masses import context_probabilities, masses
from lmcore.ngrams.trie import Trie

_TINY = 1e-300


def check_target(threshold: float | None, size: int | None) -> None:
    if (threshold is None) == (size is None):
        raise InputError("give either --threshold, such as 1e-7, or --size, a number of n-grams")
    if threshold is not None and not 0 <= threshold < np.inf:
        raise InputError(f"--threshold is a share of the perplexity, such as 1e-7, not {threshold}")


def check_size(size: int | None, words: int) -> None:
    if size is not None and size < words:
        raise InputError(
            f"--size counts n-grams, single words included, so it is at least "
            f"{words:,} for this model. For fewer words, train with --min-count."
        )


def entropy_prune(
    model: BackoffModel, threshold: float | None = None, size: int | None = None
) -> BackoffModel:
    """Drop each n-gram whose loss alone would raise perplexity by less than `threshold`, or keep
    the `size` n-grams that matter most. Every single word stays, and counts towards `size`.

    The context and the suffix of a kept n-gram stay too, as KenLM needs.
    """
    check_target(threshold, size)
    check_size(size, len(model.vocabulary))
    with progress("Pruning"):
        model, links = with_suffixes(model)
        costs = with_dependants(model.trie, links, removal_costs(model, links))
        if threshold is not None:
            keep = costs >= np.log1p(threshold)
        else:
            keep = highest(costs, int(min(size or 0, len(costs))))
        return _without(model, links, keep)


def with_dependants(trie: Trie, links: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Raise each node's cost, in place, to that of any n-gram whose context or suffix it is."""
    for n in range(trie.order, 2, -1):
        level = costs[trie.level(n)].copy()
        np.maximum.at(costs, trie.parents(n), level)
        np.maximum.at(costs, links[trie.level(n)], level)
    return costs


def removal_costs(
    model: BackoffModel, links: np.ndarray, history: np.ndarray | None = None
) -> np.ndarray:
    """For each node, the relative entropy in nats between the model with and without it.

    With a the weight of h, a' its weight once hw is gone, and m the mass that backs off already,

        D = P(h) [p(w|h) log(p(w|h) / (a' p(w|h'))) + m log(a / a')]

    `history` has P(h) for each context. By default it is found from the model itself.
    """
    costs = np.full(len(model.trie), np.inf)
    history = context_probabilities(model, links) if history is None else history
    for run in masses(model, links):
        own, lower = np.maximum(run.own, _TINY), np.maximum(run.lower, _TINY)
        weight, unlisted = np.maximum(run.weights, _TINY)[run.owners], run.unlisted[run.owners]
        spare, prior = weight * unlisted, history[run.contexts][run.owners]
        new = np.log(spare + own) - np.log(unlisted + lower)
        divergence = own * (np.log(own) - np.log(lower) - new) + spare * (np.log(weight) - new)
        costs[run.nodes] = prior * np.maximum(divergence, 0)
    return costs


def highest(costs: np.ndarray, size: int) -> np.ndarray:
    """Ties go to the lower nodes, so that no n-gram is kept without its context and suffix."""
    least = np.partition(costs, -size)[-size]
    keep = costs > least
    keep[np.flatnonzero(costs == least)[: size - np.count_nonzero(keep)]] = True
    return keep


def _without(model: BackoffModel, links: np.ndarray, keep: np.ndarray) -> BackoffModel:
    """The dropped words join those that back off, and bring their mass with them.

    This is (1 - sum p(w|h)) / (1 - sum p(w|h')) over the kept words, without its subtractions.
    """
    backoff = model.backoff.copy()
    for run in masses(model, links):
        dropped = ~keep[run.nodes]
        spare = run.weights * run.unlisted + run.by_context(run.own * dropped)
        unlisted = run.unlisted + run.by_context(run.lower * dropped)
        weights = np.log10(np.maximum(spare, _TINY)) - np.log10(np.maximum(unlisted, _TINY))
        weights = np.where(run.by_context(~dropped) > 0, weights.clip(-99, 99), 0)
        np.copyto(backoff[run.contexts], weights, where=run.by_context(dropped) > 0)
    return subset(BackoffModel(model.vocabulary, model.trie, model.log10, backoff), keep)
