"""Words are alike if a pretrained model gives them like input embeddings."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationInfo, model_validator
from threadpoolctl import threadpool_limits

from lmcore import InputError, SimilaritySource, Thesaurus, Training, Vocabulary, hookimpl
from lmcore.toolkit import SPECIAL, InputPath, RankedSource, blocks

from .files import TOKENIZER, ModelFiles, Table
from .pieces import Pieces

DIMENSIONS = 100
AXES_WORDS = 50_000
"""The principal axes come from this many frequent words, and the others are projected on them."""
UNTYPICAL = 0.1
"""A new word must be more typical of the text than this share of the text's own words."""
_BLOCK = 2048  # rows of full width in memory at once


def _folder_or_name(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path) or value == "":
        raise ValueError("should be a Hugging Face name or a folder, in quotes")
    is_there = ((info.context or {}).get("folder", Path()) / value).exists()
    if isinstance(value, str) and not is_there and not value.startswith((".", "~", "/")):
        return value
    path = TypeAdapter(InputPath).validate_python(value, context=info.context)
    if not path.is_dir():
        raise ValueError(f"{path} is a file. Give the folder that holds the model.")
    return path


class Pretrained(RankedSource):
    """Neighbours by cosine, from the input embeddings of a Hugging Face model."""

    name = "pretrained"
    reads_training_text = False
    main_option = "model"

    model: Annotated[str | Path, BeforeValidator(_folder_or_name)]
    """A name such as "openai-community/gpt2", which is downloaded once, or a folder."""
    revision: str | None = None
    """A branch, tag or commit of a named model. Unset: the cached copy, or else the latest."""
    among: int = Field(10_000, ge=2)
    """Neighbours are sought among this many of the most frequent words."""

    @model_validator(mode="after")
    def _pin(self) -> Self:
        """Record the commit, so that results and saved models say exactly what was used."""
        if isinstance(self.model, str):
            self.__dict__["revision"] = ModelFiles(self.model, self.revision).commit()
        elif self.revision is not None:
            raise ValueError(f"{self.model} is a folder, so it has no `revision`")
        return self

    def uses_outside_text(self) -> bool:
        return True

    def _open(self) -> tuple[Pieces, Table]:
        files = ModelFiles(self.model, self.revision)
        tokenizer, table = files.find(TOKENIZER), files.table()
        return Pieces(tokenizer, len(table.stored)), table

    def search(self, data: Training, length: int) -> Thesaurus:
        return self._nearest(*self._open(), data.vocabulary, data.frequent_words(), length)

    def without_text(self, length: int, words: Sequence[str] = ()) -> Thesaurus:
        """Over the model's whole words. A few given `words` are compared with all of them."""
        pieces, table = self._open()
        asked = [word for word in words if word.split() == [word] and word not in SPECIAL]
        vocabulary = Vocabulary.of(dict.fromkeys([*pieces.whole_words(), *asked]))
        ids = np.arange(len(SPECIAL), len(vocabulary))
        only = vocabulary.ids(asked) if words else None
        return self._nearest(pieces, table, vocabulary, ids, length, only)

    def _nearest(
        self,
        pieces: Pieces,
        table: Table,
        vocabulary: Vocabulary,
        ids: np.ndarray,
        length: int,
        only: np.ndarray | None = None,
    ) -> Thesaurus:
        """Lists for the words `ids`, which come most frequent first, or for `only` some of them.

        A word's vector is the weighted mean of its pieces, centred and cut to the principal axes.
        That is linear, so it is the table that is cut, and no vector of a word is kept.
        """
        from sklearn.preprocessing import normalize

        weights = pieces.weights(vocabulary.words)
        known = ids[np.diff(weights.indptr)[ids] > 0]
        if len(known) < min(len(ids), 2):
            raise InputError(f"{self.model} knows fewer than two of the text's words")
        if len(known) < 2:
            return Thesaurus.from_pairs(vocabulary, [])

        def wide(span: slice) -> np.ndarray:
            rows = weights[known[span]]
            used = np.unique(rows.indices)
            return rows[:, used] @ table[used]

        with threadpool_limits(1):  # or the result would depend on the number of cores
            mean, covariance = _moments(wide, min(len(known), AXES_WORDS))
            axes = np.linalg.eigh(covariance)[1][:, -DIMENSIONS:].astype(np.float32)
            narrow = np.zeros((pieces.rows, axes.shape[1]), np.float32)
            used = np.unique(weights.indices)
            for span in blocks(len(used), _BLOCK):
                narrow[used[span]] = (table[used[span]] - mean) @ axes

            words, best = np.sort(known), known[: self.among]
            if only is not None:
                words, best = np.intersect1d(known, only), known
            candidates = normalize(weights[best] @ narrow).T
            return Thesaurus.from_scores(
                vocabulary,
                words,
                best,
                lambda span: normalize(weights[words[span]] @ narrow) @ candidates,
                length,
            )

    def offered_words(self, data: Training) -> Iterable[str]:
        """The model's whole words that are typical of the text, the most typical first.

        Fisher's linear discriminant tells the text's words from the rest. That leaves out other
        languages, and most pieces that only start a word.
        """
        pieces, table = self._open()
        whole = pieces.whole_words()
        words, ids = list(whole), np.array(list(whole.values()), np.int64)
        seen = data.frequent_words(AXES_WORDS)
        weights = pieces.weights([data.vocabulary[word] for word in seen.tolist()])
        own = np.intersect1d(weights[np.diff(weights.indptr) == 1].indices, ids)
        if len(own) < 2:
            return []
        with threadpool_limits(1):
            mean, covariance = _moments(lambda span: table[ids[span]], len(ids))
            ridge = 0.01 * covariance.diagonal().mean() + 1e-30
            inverse = np.linalg.inv(covariance + ridge * np.eye(len(mean))).astype(np.float32)
            ours = table[own] - mean
            direction = inverse @ ours.sum(axis=0)
            spans = blocks(len(ids), _BLOCK)
            scores = np.concatenate([(table[ids[span]] - mean) @ direction for span in spans])
            # Score each of the text's words as if it were new: leave its own term out of the sum.
            as_new = ours @ direction - (ours @ inverse * ours).sum(axis=1)
        typical = np.count_nonzero(scores > np.quantile(as_new, UNTYPICAL))
        return [words[i] for i in np.argsort(-scores, kind="stable")[:typical].tolist()]


def _moments(rows: Callable[[slice], np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance of `count` rows, which are read a block at a time."""
    total: Any = 0.0
    products: Any = 0.0
    for span in blocks(count, _BLOCK):
        block = rows(span)
        total += block.sum(axis=0, dtype=np.float64)
        products += (block.T @ block).astype(np.float64)
    mean = total / count
    return mean.astype(np.float32), products / count - np.outer(mean, mean)


@hookimpl
def lmcore_similarity_sources() -> list[type[SimilaritySource]]:
    return [Pretrained]
