"""Kneser-Ney scored by the real KenLM library, which can query a model but not train one."""

import shutil
import tempfile
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from lmcore import InputError, Model, Smoother, Training, hookimpl, load
from lmcore.toolkit import BackoffModel, InputPath, Thresholds, open_bytes
from lmcore_plugins.smoothers.kneser_ney import KneserNey

from .engine import Engine, KenLMTable, real_kenlm
from .lmplz import run_lmplz


class KenLM(Smoother):
    """Kneser-Ney through the kenlm module: lmcore's estimate, lmplz's, or a KenLM file."""

    name = "kenlm"

    lmplz: str | None = None
    """Train with this lmplz program: its path, or its name if it is on PATH."""
    path: InputPath | None = None
    """Train nothing, and load this ARPA file or KenLM binary, with its own order and words."""
    prune: Thresholds = Field([])
    """Drop n-grams seen at most this often: one threshold per order, the last for the rest."""

    @field_validator("lmplz")
    @classmethod
    def _find_program(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name is None:
            return None
        beside = (info.context or {}).get("folder", Path()) / Path(name).expanduser()
        if not (found := shutil.which(name) if Path(name).name == name else None):
            found = shutil.which(beside.absolute())
        if not found:
            raise ValueError(f"{name} is not a program. Leave the option out to train without it.")
        return found

    @model_validator(mode="after")
    def _check_mode(self) -> Self:
        if self.path and (self.lmplz or self.prune):
            raise ValueError("path loads an existing model: leave out lmplz and prune")
        return self

    def has_unlisted_inputs(self) -> bool:
        return self.lmplz is not None

    def memory_needed(self, tokens: int) -> int:
        if self.path:
            return 8 * tokens + 2 * self.path.stat().st_size
        return super().memory_needed(tokens) + 16 * self.order * tokens  # and KenLM's hash tables

    def fit(self, data: Training) -> Model:
        if self.path:
            return _loaded(self.path)
        real_kenlm()
        if self.lmplz:
            return KenLMTable(run_lmplz(self.lmplz, data.corpus, self.order, self.prune))
        return KenLMTable(BackoffModel.of(data.fit(KneserNey(order=self.order, prune=self.prune))))


def _loaded(path: Path) -> Model:
    if not isinstance(table := load(path, copy=True).model, BackoffModel):
        return table  # a binary, which lmcore scores as KenLM does, and in batches
    real_kenlm()  # or the error below would blame the file
    with tempfile.TemporaryDirectory(prefix="lmcore-") as folder:
        plain = Path(folder, "model.arpa")  # not every build of the module reads compressed files
        with open_bytes(path) as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target)
        try:
            return KenLMTable(table, Engine(plain, path))
        except InputError as error:
            raise InputError(
                f"{error}\n`lmcore check` lists the causes and `lmcore convert` rewrites the file. "
                'The smoother "file" reads it as it is.'
            ) from None


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [KenLM]
