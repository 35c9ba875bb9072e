"""The passes over the text: how the learning rate falls, and when training stops."""

import math
import time
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from lmcore import Corpus, LmcoreError, Training
from lmcore.toolkit import import_extra, logger, perplexity_of, progress

from .batches import IGNORED, batches
from .network import Network, NetworkModel
from .shortlist import Shortlist

WARM_STEPS = 30
HELD = 0.3
"""The learning rate stays at its highest until this share of the work is done, then falls to 0."""
PATIENCE = 3
"""Training stops after this many passes in a row that do not improve on the best."""
CHECKED_TOKENS = 100_000
_LONGEST_CHECKED = 2000  # a longer line is read in pieces, side by side


class Plan(NamedTuple):
    """All that decides the network, besides the text and the seed."""

    units: int
    passes: int
    dropout: float
    batch: int
    minutes: float
    device: str | None


def trained(data: Training, plan: Plan) -> Network:
    """The network after its best pass on `data.valid`, or after its last if that is empty."""
    valid, best, lowest, failures = data.tuning.valid, None, math.inf, 0
    with closing(_passes(data, plan)) as networks:
        for number, network in enumerate(networks, 1):
            if not all(np.isfinite(x).all() for x in (network.embeddings, network.weights)):
                if best is None:
                    raise LmcoreError("the LSTM's weights overflowed. Try fewer units.")
                logger.warning(f"The LSTM's weights overflowed in pass {number}, so it stops.")
                break
            if valid is not None and len(valid.tokens):
                perplexity = _perplexity(network, valid)
                logger.info(f"Pass {number} of {plan.passes}: perplexity {perplexity:.1f}.")
                failures = 0 if perplexity <= lowest else failures + 1
                lowest = min(perplexity, lowest)
            if not failures:
                best = network
            elif failures == PATIENCE:
                break
    assert best
    return best


def _passes(data: Training, plan: Plan) -> Generator[Network, None, None]:
    """The network after each pass, until the passes or the minutes run out."""
    import_extra("torch", "neural")
    from .training import Learner, allowed_threads, chosen_device

    text, counts, random = data.corpus, data.frequencies(), np.random.default_rng(data.seed)
    shortlist, device = Shortlist.of(counts), chosen_device(plan.device)
    total, seen = plan.passes * (len(text.tokens) - len(text.lengths)), 0
    logger.info(f"Training an LSTM of {plan.units} units on {device}.")
    with allowed_threads(plan.batch * plan.units), progress("Training the LSTM", 1) as advance:
        learner = Learner(shortlist, counts, plan.units, data.seed % (1 << 63), device)
        begun, done, hurried = time.monotonic(), 0.0, False

        def spent() -> float:
            return (time.monotonic() - begun) / (60 * plan.minutes)

        for _ in range(plan.passes):
            for batch in batches(text, shortlist.row_of, plan.batch, random):
                # The clock counts as work too, so a run that is cut short still ends at a low rate.
                before, done = done, max(seen / total, spent())
                hurried |= done > max(seen / total, HELD)
                if done >= 1:
                    break
                seen += int((batch.targets != IGNORED).sum())
                rate = min(seen / (WARM_STEPS * plan.batch), 1, (1 - done) / (1 - HELD))
                learner.descend(batch, plan.batch, plan.dropout, rate)
                advance(done - before)
            yield learner.network()
            if spent() >= 1:
                break
    if hurried or seen < total:
        logger.warning(
            f"To keep to minutes = {plan.minutes:g}, the LSTM was hurried: it made "
            f"{plan.passes * seen / total:.2f} of {plan.passes} passes. With more minutes it will "
            "be better, and the same on every run."
        )


def _perplexity(network: Network, valid: Corpus) -> float:
    """On the start of the validation text."""
    tokens = valid.tokens[:CHECKED_TOKENS]
    cuts = np.append(np.arange(0, len(tokens), _LONGEST_CHECKED), len(tokens))
    text = Corpus(valid.vocabulary, tokens, cuts)
    log10 = NetworkModel(text.vocabulary, network, 1).score(text).sum()
    return perplexity_of(float(log10), len(text.positions)) or math.inf
