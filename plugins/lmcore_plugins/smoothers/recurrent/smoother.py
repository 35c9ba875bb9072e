"""An LSTM as a smoother: its options, their defaults, and what it is mixed with."""

from typing import Any

from pydantic import Field, field_validator

from lmcore import Model, Smoother, Training, hookimpl
from lmcore.toolkit import Mixing, Part, logger, nested

from .network import Network, NetworkModel
from .schedule import Plan, trained
from .shortlist import MOST_WORDS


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
        table = {"use": base} if isinstance(base, str) else base
        bare = isinstance(table, dict) and set(table) <= {"use", "order"}  # that is passed down
        return None if bare and table.get("use") == "none" else base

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
        if data.tuning is not data:
            logger.info("A network by itself has no counts, so it never learns the held-out text.")
        return NetworkModel(data.vocabulary, self._network(data.tuning), self.order)

    def _network(self, tuning: Training) -> Network:
        """Trained once for all the models that mix it in, whatever their bases."""
        plan = self.plan(len(tuning.corpus.tokens))
        return tuning.shared((self.name, plan), lambda: trained(tuning, plan))


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [Recurrent]
