"""Fitting the gate to held-out text, by Adam on the log-likelihood of the mixture."""

import numpy as np
from threadpoolctl import threadpool_limits

from lmcore.base.progress import progress
from lmcore.base.threads import blocks
from lmcore.mixing.examples import Examples
from lmcore.mixing.gate import LOGIT_LIMIT, Gate
from lmcore.mixing.part import Evidence

Layers = list[np.ndarray]
"""Hidden weights, hidden bias, output weights, output bias."""

BATCH = 256
MOST_STEPS = 6000
RATE = 4e-3
DECAY = 12000.0  # weight decay, divided by the number of tokens
PATIENCE = 3
MOST_TRUST = 0.995  # the base keeps a share, so no word that it allows has probability 0
FEWEST_CHECKED = 30  # tokens; fewer cannot show a gain
_TINY = 1e-30


def fit_gate(examples: list[Examples], hidden: int = 32, seed: int = 0) -> Gate:
    """Fit a gate. The first examples are of validation text, and any others of folds.

    A fold's text is more like the training text, and its parts have seen less. So in fitting, one
    more feature marks the folds. It is 0 for all later text. This empties `examples`.
    """
    random, own = np.random.default_rng(seed), len(examples[0].checked)
    checked = np.concatenate([each.checked for each in examples])
    data = _joined(examples)
    features, columns = data.features, data.support.shape[1]
    features[own:, -1] = 1
    layers = [
        random.normal(0, features.shape[1] ** -0.5, (features.shape[1], hidden)),
        np.zeros(hidden),
        np.zeros((hidden, columns)),
        np.zeros(columns),
    ]
    layers = [layer.astype(np.float32) for layer in layers]
    limits = np.stack([features.min(axis=0), features.max(axis=0)])[:, :-1]
    if checked.sum() < FEWEST_CHECKED or checked.all():
        return Gate(limits, layers[0][:-1], layers[1], layers[2], layers[3], trust=0.0)

    sample = features[:: 1 + len(features) // 50_000].astype(np.float64)
    mean = sample.mean(axis=0).astype(np.float32)
    spread = np.maximum(sample.std(axis=0), 0.1).astype(np.float32)
    features -= mean
    features /= spread
    check, rows = _rows(data, checked), np.flatnonzero(~checked)
    with threadpool_limits(1):  # the matrices are too small for threads to pay
        layers = _descend(layers, data, rows, check, random)
        trust = _trust(_forward(layers, check)[2], check.probabilities[:, 0])
    first = layers[0] / spread[:, None]
    return Gate(limits, first[:-1], layers[1] - mean @ first, layers[2], layers[3], trust)


def _joined(examples: list[Examples]) -> Evidence:
    """All the rows, with one more feature. Each is freed as it is copied."""
    first, total = examples[0].evidence, sum(len(each.checked) for each in examples)
    widths = first.support.shape[1], first.support.shape[1], first.features.shape[1] + 1
    data, start = Evidence(*(np.zeros((total, width), np.float32) for width in widths)), 0
    while examples:
        first = examples.pop(0).evidence
        span = slice(start, start := start + len(first.support))
        data.probabilities[span], data.support[span] = first.probabilities, first.support
        data.features[span, :-1] = first.features
    return data


def _rows(data: Evidence, rows: np.ndarray) -> Evidence:
    return Evidence(data.probabilities[rows], data.support[rows], data.features[rows])


def _forward(layers: Layers, data: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hidden units, the weights, and the probability of each word."""
    hidden = np.maximum(data.features @ layers[0] + layers[1], 0)
    weights = np.exp(np.clip(hidden @ layers[2] + layers[3], -LOGIT_LIMIT, LOGIT_LIMIT))
    weights *= data.support
    weights /= weights.sum(axis=1, keepdims=True)
    return hidden, weights, np.einsum("ij,ij->i", weights, data.probabilities) + _TINY


def gradients(layers: Layers, data: Evidence) -> Layers:
    """Of the mean of -log p. At a logit, that is the weight minus its posterior."""
    hidden, weights, mixed = _forward(layers, data)
    outer = weights * (1 - data.probabilities / mixed[:, None]) / len(mixed)
    inner = (outer @ layers[2].T) * (hidden > 0)
    return [data.features.T @ inner, inner.sum(axis=0), hidden.T @ outer, outer.sum(axis=0)]


def _descend(
    layers: Layers, data: Evidence, rows: np.ndarray, check: Evidence, random: np.random.Generator
) -> Layers:
    """The running average of the layers, at the pass where it did best on `check`."""
    moments, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    average = [layer.copy() for layer in layers]
    best, best_score, failures, step = layers, -np.inf, 0, 0
    shrink = 1 - RATE * min(DECAY / len(rows), 5)
    with progress("Fitting the weights", MOST_STEPS) as advance:
        while step < MOST_STEPS and failures < PATIENCE:
            order = random.permutation(np.tile(rows, 1 + 20 * BATCH // len(rows)))
            for span in blocks(len(order), BATCH):
                step += 1
                rate = RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
                for i, gradient in enumerate(gradients(layers, _rows(data, order[span]))):
                    moments[i] += 0.1 * (gradient - moments[i])
                    squares[i] += 0.01 * (gradient * gradient - squares[i])
                    layers[i] -= rate * moments[i] / (np.sqrt(squares[i]) + 1e-7)
                    layers[i] *= shrink if layers[i].ndim == 2 else 1
                    average[i] += max(0.003, 5 / (step + 4)) * (layers[i] - average[i])
                advance()
            score = np.log(_forward(average, check)[2]).mean(dtype=np.float64)
            failures = 0 if score > best_score + 1e-4 else failures + 1
            if score > best_score:
                best, best_score = [layer.copy() for layer in average], score
    return best


def _trust(mixed: np.ndarray, base: np.ndarray) -> float:
    """The share whose gain over the base, less two standard errors, is greatest. It may be 0."""
    shares = np.linspace(0, MOST_TRUST, 21)
    ratios = mixed.astype(np.float64) / (base.astype(np.float64) + _TINY)
    return float(shares[np.argmax(_least_mean(np.log1p(shares[:, None] * (ratios - 1))))])


def is_sure_gain(new: np.ndarray, old: np.ndarray) -> bool:
    """Whether the `new` probabilities of some tokens are better by more than chance."""
    return bool(_least_mean(np.log((new + _TINY) / (old + _TINY))) > 0)


def _least_mean(gains: np.ndarray) -> np.ndarray:
    """The mean along the last axis, less two standard errors."""
    return gains.mean(axis=-1) - 2 * gains.std(axis=-1) / gains.shape[-1] ** 0.5
