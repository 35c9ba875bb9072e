"""An LSTM as a smoother: its options, how long it is trained, and what it is mixed with."""

import time
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from lmcore import Corpus, Model, Smoother, Training, hookimpl
from lmcore.toolkit import Mixing, Part, import_extra, logger, nested, perplexity_of, progress

from .batches import IGNORED, batches
from .network import Network, NetworkModel
from .shortlist import MOST_WORDS, Shortlist

WARM_STEPS = 30
HELD = 0.3
"""The learning rate stays at its highest until this share of the work is done, then falls to 0."""
PATIENCE = 3
"""Training stops after this many passes in a row that do not improve on the best."""
CHECKED_TOKENS = 100_000


class Plan(NamedTuple):
    """All that decides the network, besides the text and the seed."""

    units: int
    passes: int
    dropout: float
    batch: int
    minutes: float
    device: str | None


class Recurrent(Mixing):
    """Mixes an LSTM into a base model. Training takes minutes, and needs the `neural` extra."""

    name = "recurrent"
    costly = True

    base: Smoother | None = nested("similarity")  # type: ignore[assignment]
    """The model to improve on. With "none", the network stands alone."""
    units: int | None = Field(None, ge=4, le=2048)
    """The size of the network's state and of its embeddings. Default: up to 256, by the text."""
    passes: int | None = Field(None, ge=1, le=1000)
    """The most passes over the training text. Default: fewer for a longer text."""
    dropout: float | None = Field(None, ge=0, le=0.9)
    """The share of units that training drops. Default: less for a longer text."""
    minutes: float = Field(20, gt=0)
    """The most time that training the network may take. The base's time comes on top."""
    device: str | None = None
    """Where PyTorch trains it, such as "cpu" or "cuda:1". Default: a GPU if there is one."""

    @field_validator("base", mode="before")
    @classmethod
    def _no_base(cls, base: Any) -> Any:
        return None if (base.get("use") if isinstance(base, dict) else base) == "none" else base

    def memory_needed(self, tokens: int) -> int:
        plan = self.plan(tokens)
        weights = (min(tokens // 3, MOST_WORDS) + 8 * plan.units) * plan.units
        own = 500_000_000 + 40 * weights + 10 * tokens  # the first is PyTorch itself
        return own + (super().memory_needed(tokens) if self.base else 0)

    def plan(self, tokens: int) -> Plan:
        """The options, with defaults for a text of this length."""
        millions = max(tokens, 1) / 1e6
        units = min(max(32 * round(12 * millions**0.4), 32), 256)
        passes = min(max(round(10 / millions**0.55), 1), 15)
        dropout = min(0.28 / millions**0.6, 0.45) if self.dropout is None else self.dropout
        batch = min(max(round(2048 * millions**0.5), 64), 4096)
        return Plan(
            self.units or units, self.passes or passes, dropout, batch, self.minutes, self.device
        )

    def costly_parts(self, data: Training) -> list[Part]:
        return [self._network(data)]

    def fit(self, data: Training) -> Model:
        if self.base:
            return super().fit(data)
        return NetworkModel(data.vocabulary, self._network(data.tuning), self.order)

    def _network(self, tuning: Training) -> Network:
        """Trained once for all the models that mix it in, whatever their bases."""
        plan = self.plan(len(tuning.corpus.tokens))
        return tuning.shared((self.name, plan), lambda: trained(tuning, plan))


def trained(data: Training, plan: Plan) -> Network:
    """The network as it was after its best pass on `data.valid`."""
    import_extra("torch", "neural")
    from .training import Learner, allowed_threads, chosen_device

    text, counts, random = data.corpus, data.frequencies(), np.random.default_rng(data.seed)
    shortlist, device = Shortlist.of(counts), chosen_device(plan.device)
    valid = data.tuning.valid
    total, seen = plan.passes * (len(text.tokens) - len(text.lengths)), 0
    best: tuple[float, int, Network] | None = None
    logger.info(f"Training an LSTM of {plan.units} units on {device}.")
    with allowed_threads(), progress("Training the LSTM", 1) as advance:
        learner = Learner(shortlist, counts, plan.units, data.seed, device)
        begun, done, hurried = time.monotonic(), 0.0, False
        for number in range(1, plan.passes + 1):
            for batch in batches(text, shortlist.row_of, plan.batch, random):
                # The clock counts as work too, so a run that is cut short still ends at a low rate.
                spent = (time.monotonic() - begun) / (60 * plan.minutes)
                hurried |= spent > max(seen / total, HELD)
                advance(-done + (done := max(seen / total, spent)))
                if done >= 1:
                    break
                seen += int((batch.targets != IGNORED).sum())
                rate = min(seen / (WARM_STEPS * plan.batch), 1, (1 - done) / (1 - HELD))
                learner.descend(batch, plan.batch, plan.dropout, rate)
            network = learner.network()
            if perplexity := valid and _perplexity(network, valid):
                logger.info(f"Pass {number} of {plan.passes}: perplexity {perplexity:.1f}.")
            if best is None or (perplexity or 0) <= best[0]:
                best = perplexity or 0, number, network
            if done >= 1 or number - best[1] >= PATIENCE:
                break
    if hurried:
        logger.warning(
            f"To keep to minutes = {plan.minutes:g}, the LSTM was hurried: it made "
            f"{plan.passes * seen / total:.2f} of {plan.passes} passes. With more minutes it will "
            "be better, and the same on every run."
        )
    assert best
    return best[2]


def _perplexity(network: Network, valid: Corpus) -> float | None:
    """On the start of the validation text. None if that is empty."""
    tokens = valid.tokens[:CHECKED_TOKENS]
    text = Corpus(valid.vocabulary, tokens, np.array([0, len(tokens)]))
    log10 = NetworkModel(text.vocabulary, network, 1).score(text).sum()
    return perplexity_of(float(log10), len(text.positions))


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [Recurrent]
