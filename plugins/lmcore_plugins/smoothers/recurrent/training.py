"""Gradient descent on the network, by AdamW, in PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lmcore import InputError
from lmcore.toolkit import cores

from .batches import IGNORED, Batch
from .network import Network
from .shortlist import Shortlist

RATE = 0.012
DECAY = 0.06
_LONGEST_GRADIENT = 0.5
_THREAD_WORTH = 1 << 17
_ROUND_TO = 16  # PyTorch compiles a product anew for each shape, so a band gets few shapes


def chosen_device(name: str | None) -> torch.device:
    """The named device, or else any GPU, or else the CPU."""
    try:
        found = name or torch.accelerator.current_accelerator(check_available=True) or "cpu"
        return torch.ones(1, device=found).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"device: PyTorch cannot use {name or 'the GPU'}: {reason}") from None


@contextmanager
def allowed_threads(cells: int) -> Iterator[None]:
    """For batches of this many tokens times units. With little to do, threads only wait for each
    other. And PyTorch by itself heeds neither LMCORE_THREADS nor a container's quota."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(cores(), before, 1 + cells // _THREAD_WORTH))
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Learner(nn.Module):
    """The equations of `Network`, with gradients. It leaves PyTorch's global seed alone."""

    def __init__(
        self, shortlist: Shortlist, counts: np.ndarray, units: int, seed: int, device: torch.device
    ) -> None:
        super().__init__()
        self.shortlist, self.device = shortlist, device
        self.random = torch.Generator(device).manual_seed(seed)
        self.lstm = nn.LSTM(units, units, device="meta").to_empty(device=device)
        for values in self.lstm.parameters():
            nn.init.uniform_(values, -(units**-0.5), units**-0.5, self.random)
        self.embeddings = nn.Parameter(torch.empty(shortlist.rows, units, device=device))
        nn.init.normal_(self.embeddings, 0, 0.1, self.random)
        logits = shortlist.unigram_logits(counts).astype(np.float32)
        self.output_bias = nn.Parameter(self._tensor(logits))
        groups = [
            {"params": [x for x in self.parameters() if x.ndim == 2], "weight_decay": DECAY},
            {"params": [x for x in self.parameters() if x.ndim == 1], "weight_decay": 0},
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        self.state: tuple[Tensor, ...] | None = None
        # Where the processor multiplies bfloat16 itself, that is two or three times as fast.
        self.halved = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _dropped(self, values: Tensor, share: float) -> Tensor:
        """Dropout, with the same units of a piece at every step (Gal and Ghahramani, 2016)."""
        kept = torch.rand(values.shape[1:], generator=self.random, device=self.device) >= share
        return values * (kept / (1 - share)).to(values.dtype)

    def loss(self, batch: Batch, dropout: float) -> Tensor:
        """The sum of -ln P(row) over the targets."""
        inputs = functional.embedding(self._tensor(batch.inputs), self.embeddings)
        before = self.state if batch.continues else None
        hidden, after = self.lstm(self._dropped(inputs, dropout), before)
        self.state = tuple(each.detach() for each in after)
        hidden, rows = self._dropped(hidden, dropout).flatten(0, 1), batch.targets.ravel()

        # For the head and then each band: the steps that need it, and their targets in it.
        shortlist, bands = self.shortlist, self.shortlist.band_of(rows)
        asking = [np.flatnonzero(bands == band) for band in range(1, shortlist.bands + 1)]
        targets = [np.where(rows == IGNORED, IGNORED, shortlist.head_column(rows))]
        for some, span in zip(asking, shortlist.spans[1:], strict=True):
            targets.append(_rounded(rows[some] - span.start, IGNORED))
        places = np.concatenate([np.arange(len(rows)), *(_rounded(some, 0) for some in asking)])
        # One split has one gradient, where each slice would have its own, as large as the whole.
        states = hidden.index_select(0, self._tensor(places)).split(list(map(len, targets)))
        cuts = shortlist.edges[:-1].tolist()
        sizes = np.diff([0, *cuts, shortlist.rows]).tolist()
        layers = self.embeddings.split(sizes)[1:], self.output_bias.split(sizes)[1:]
        return sum(
            functional.cross_entropy(
                functional.linear(state, weights, bias),
                self._tensor(wanted.astype(np.int64)),
                ignore_index=IGNORED,
                reduction="sum",
            )
            for state, wanted, weights, bias in zip(states, targets, *layers, strict=True)
            if len(wanted)
        )

    def descend(self, batch: Batch, size: int, dropout: float, rate: float) -> None:
        """One step, at this share of the full rate. `size` is the usual number of targets."""
        with torch.autocast("cpu", torch.bfloat16, self.halved):
            loss = self.loss(batch, dropout)
        (loss / size).backward()
        nn.utils.clip_grad_norm_(self.lstm.parameters(), _LONGEST_GRADIENT)
        for group in self.optimiser.param_groups:
            group["lr"] = RATE * rate
        self.optimiser.step()
        self.optimiser.zero_grad()

    def network(self) -> Network:
        """A copy of the weights as they are now."""
        lstm = self.lstm
        weights = torch.cat([lstm.weight_ih_l0, lstm.weight_hh_l0], dim=1).T
        arrays = self.embeddings, self.output_bias, weights, lstm.bias_ih_l0 + lstm.bias_hh_l0
        return Network(self.shortlist, *(each.numpy(force=True).copy() for each in arrays))


def _rounded(values: np.ndarray, filling: int) -> np.ndarray:
    return np.append(values, np.full(-len(values) % _ROUND_TO, filling))
