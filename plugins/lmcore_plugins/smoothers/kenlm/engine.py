"""Models that score through the kenlm module."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lmcore import InputError, LanguageModel
from lmcore.toolkit import BOS, PAD, UNK, BackoffModel, import_extra


def real_kenlm() -> ModuleType:
    """The kenlm module. The stand-in is refused, or lmcore would be compared with itself."""
    if (module := import_extra("kenlm", "kenlm")).__name__ == "lmcore.kenlm":
        raise InputError(
            "the kenlm smoother needs the real kenlm module, and lmcore.kenlm.install() has taken "
            "its name in this process. The smoother kneser-ney gives the same model."
        )
    return module


class Engine:
    """The kenlm module, which takes one word a call, behind arrays of ids."""

    def __init__(self, path: Path, name: object) -> None:
        self.module = real_kenlm()
        config = self.module.Config()
        config.show_progress = False
        config.arpa_complain = self.module.ARPALoadComplain.NONE
        try:
            self.model = self.module.Model(os.fsencode(path), config)
        except (OSError, UnicodeError) as error:
            cause = " ".join(str(error.__cause__ or error).split("\n")[1:]) or error
            raise InputError(f"KenLM refuses {name}: {str(cause).strip():.400}") from None
        self.closed = self.model.score("<unk>", bos=False, eos=False) < -99

    def score(self, words: list[str], ids: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The log10 probability and matched order of each id. `<s>` and PAD cut the history."""
        tokens = np.asarray(ids)
        scores, orders = np.zeros(len(tokens)), np.zeros(len(tokens), np.int8)
        state, after = self.module.State(), self.module.State()
        self.model.NullContextWrite(state)
        for i, token in enumerate(tokens.tolist()):
            if token == BOS:
                self.model.BeginSentenceWrite(state)
            elif token == PAD:
                self.model.NullContextWrite(state)
            else:
                found = self.model.BaseFullScore(state, words[token], after)
                scores[i], orders[i] = found.log_prob, found.ngram_length
                state, after = after, state
        if self.closed:  # KenLM makes up a probability of 1e-100
            scores[(tokens == UNK) & (orders == 1)] = -np.inf
        return scores, orders


class KenLMTable(BackoffModel):
    """N-grams that KenLM scores. Whole distributions, which it cannot give, come from the table."""

    def __init__(self, table: BackoffModel, engine: Engine | None = None) -> None:
        super().__init__(**table.stored_fields())
        if engine is None:
            with tempfile.TemporaryDirectory(prefix="lmcore-") as folder:
                LanguageModel(table).save(Path(folder, "model.arpa"))
                engine = Engine(Path(folder, "model.arpa"), "the model")
        self.engine = engine

    def score_tokens(self, ids: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return self.engine.score(self.vocabulary.words, ids)

    def line_scorer(self, *_: Any) -> Callable[[bytes], tuple[float, int, int]]:
        return lambda line: (np.nan, 0, 0)  # so that every line goes to `score_tokens`

    def __reduce__(self) -> tuple[Any, ...]:
        return BackoffModel, tuple(self.stored_fields().values())


# It is saved as the plain table, which loads without the kenlm module.
KenLMTable.kind = BackoffModel.kind
