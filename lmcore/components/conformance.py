"""The checks that every model and evaluator must pass, whoever wrote it.

`compare` and `lmcore check` run `check_distributions`. `lmcore.testing` runs all of them.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from lmcore.base.errors import InputError, LmcoreError
from lmcore.base.threads import blocks
from lmcore.components.evaluator import Evaluator, scores_of
from lmcore.components.registry import describe_error
from lmcore.model import Histories, Model
from lmcore.ngrams.counts import Counts
from lmcore.states import BLOCK, Predictor, carry, ids_kept, read_through
from lmcore.storage import container
from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor
from lmcore.text.vocabulary import BOS, EOS, UNK

TOLERANCE = 1e-5  # models store float32
EXACT = (1 - TOLERANCE, 1 + TOLERANCE)
"""The least and the most that a distribution may sum to."""
IMPORTED = (0.0, np.inf)
"""The same for a model file. Some tools give `<s>` a probability, and quantising can put a single
sum far off, so only `MEAN_SUM` limits these."""
MEAN_SUM = 1.05
"""The most that the sums may be on average, with those below 1 counted as 1. Sums above 1 lower a
perplexity by their geometric mean, which is no larger, so this limits the unfair gain to 5%."""
_DRAWS, _DRAW_GAP = 2000, 0.075  # a right distribution fails less than once in a billion times

Answer = Callable[[Histories], np.ndarray]


class ConformanceError(LmcoreError, AssertionError):
    """A component broke its contract."""


def check_distributions(
    model: Model, text: Corpus, samples: int = 40, seed: int = 0, sums: tuple[float, float] = EXACT
) -> np.ndarray:
    """Check that the scores of `text` come from distributions that depend only on the history.

    It looks at `samples` positions, and returns the sum of the distribution at each.
    """
    random = np.random.default_rng(seed)
    scored = np.flatnonzero(model.scored(text))
    positions = random.choice(scored, min(samples, len(scored)), replace=False)
    few, positions = Histories(text, positions[:8]), np.sort(positions)  # states go in text order
    scores, totals = scores_of(model, text), []
    for span in blocks(len(positions), 1 + (1 << 22) // len(model.vocabulary)):
        at = positions[span]
        rows = _checked_rows(model, Histories(text, at), random, sums)
        true = rows[np.arange(len(at)), text.tokens[at]]
        agree(true, 10 ** scores[at], "score() and distributions() disagree")
        totals += rows.sum(axis=1).tolist()
    if len(positions):
        if not (mean := np.maximum(totals, 1).mean()) <= MEAN_SUM:
            raise ConformanceError(f"the probabilities sum to {mean:.6g} on average, not 1")
        _check_history_suffices(model, model.distributions, few)
    if not (scores < np.log10(MEAN_SUM)).all():
        raise ConformanceError("some word's probability is above 1 or not a number")
    return np.array(totals)


def check_model(model: Model, text: Corpus, samples: int = 40, seed: int = 0) -> None:
    """Raise ConformanceError unless the model keeps its whole contract on histories from `text`.

    It sums to 1, is finite on unknown words, gives the same answer through each method, reads no
    later word and no further back than it declares, and survives saving if it can be saved.
    """
    text = text.recode(model.vocabulary)
    check_distributions(model, text, samples, seed)
    random, scores = np.random.default_rng(seed), scores_of(model, text)
    if not np.isfinite(scores).all():
        at = int(np.argmin(np.isfinite(scores)))
        raise ConformanceError(f"the score of {quote(text, at + 1)} is {scores[at]}")

    unknown = [[BOS], [], [UNK], [BOS, UNK], [BOS, *[UNK] * model.order]]
    if not _checked_rows(model, Histories.of(model.vocabulary, unknown), random)[:, UNK].all():
        raise ConformanceError("the unknown word has probability 0")

    histories = Histories(text, random.choice(text.positions, samples))
    check_reading(model, model.distributions, histories)
    if type(model).draw is not Model.draw:  # which draws from `distributions`
        few = histories[:6]
        check_draws(model.distributions(few), lambda rows: model.draw(few[rows], random), random)

    for at in random.choice(text.positions, min(samples, 6)):
        tokens = text.tokens.copy()
        later = text.positions[(text.positions > at) & (tokens[text.positions] != EOS)]
        tokens[later] = random.permutation(tokens[later])
        changed = model.score(Corpus(text.vocabulary, tokens, text.documents))
        agree(scores[: at + 1], changed[: at + 1], "a later word changes an earlier score")

    if model.kind:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            container.write(Path(folder, "model.lm"), model)
            loaded = container.read(Path(folder, "model.lm"), verify=True)
            agree(scores, loaded.score(text.recode(loaded.vocabulary)), "saving changes scores")


def checked_statistics(
    evaluator: Evaluator, model: Model, test: Corpus, counts: Counts, preprocessor: Preprocessor
) -> Any:
    """The evaluator's statistics, after checking their shape and that they give a summary."""
    from scipy.sparse import csr_array, issparse

    try:
        if own := evaluator.has_own_items():
            found = evaluator.item_statistics(model, preprocessor)
        else:
            found = evaluator.statistics(model, test, counts)
        matrix = csr_array(found, dtype=float) if issparse(found) else np.array(found, float)
        rows = matrix.shape[0] if matrix.ndim == 2 else 0
        if own and not rows:
            raise ConformanceError("item_statistics() should give a matrix with a row per item")
        if not own and rows != len(test.sentences) - 1:
            raise ConformanceError("statistics() should give a matrix with a row per test sentence")
        sums = matrix.sum(axis=0)
        if not np.isfinite(sums).all():
            raise ConformanceError("statistics() gave a value that is infinite or not a number")
        for name, value in evaluator.summary(sums).items():
            if not (isinstance(name, str) and isinstance(value, int | float | np.number | None)):
                raise ConformanceError("summary() should give a number, or None, for each name")
        evaluator.curve(sums)
    except InputError:
        raise
    except Exception as error:
        cause = describe_error(error)
        raise LmcoreError(f"the evaluator '{evaluator.name}' failed: {cause}") from None
    return matrix


def _checked_rows(
    model: Model,
    histories: Histories,
    random: np.random.Generator,
    sums: tuple[float, float] = EXACT,
) -> np.ndarray:
    """The model's distributions, after checking their sums and a few words of each."""
    rows = model.distributions(histories)
    if rows.shape != (len(histories), len(model.vocabulary)):
        raise ConformanceError("distributions() needs a row per history and a column per word")
    for row, at in zip(rows, histories.positions, strict=True):
        if not (row >= 0).all() or row[BOS]:
            problem = "some probability is negative or not a number, or <s> has one"
        elif not sums[0] <= row.sum() <= sums[1]:
            problem = f"the probabilities sum to {row.sum():.6g}, not 1"
        else:
            continue
        raise ConformanceError(f"after {quote(histories.text, at)}, {problem}")
    candidates = np.delete(np.arange(rows.shape[1], dtype=np.int32), BOS)
    words = random.choice(candidates, (len(rows), 8))
    words[:, 0], words[:, 1] = rows.argmax(axis=1), UNK
    if model.predicts_end:
        words[:, 2] = EOS
    which = np.repeat(np.arange(len(rows)), words.shape[1])
    points = model.probabilities(histories[which], words.ravel())
    agree(rows[which, words.ravel()], points, "probabilities() and distributions() disagree")
    return rows


def _check_history_suffices(predictor: Predictor, answer: Answer, histories: Histories) -> None:
    """Cut each history out of its text. A model that reads the word to come then answers otherwise.

    The sums cannot show this: such a model sums to 1 at every position.
    """
    agree(
        answer(histories),
        answer(_alone(predictor, histories)),
        "its probabilities depend on words outside the history "
        '(one that reads earlier sentences sets reads = "document")',
    )


def check_reading(predictor: Predictor, answer: Answer, histories: Histories) -> None:
    """Check that `answer` is the same from only the ids and the states that a step would keep."""
    _check_history_suffices(predictor, answer, histories)
    whole, kept = _alone(predictor, histories), _alone(predictor, histories, ids_kept(predictor))
    for each in predictor.stateful():
        stepped = read_through(each, whole.text)[whole.positions]
        carry(each, whole.text, whole.positions, stepped)
        carry(each, kept.text, kept.positions, stepped)
    expected = answer(histories)
    agree(expected, answer(whole), "prepare() and advance() give different states")
    agree(
        expected,
        answer(kept),
        f"it reads further back than its order, {predictor.order}, or its `reads` or `reach` allow",
    )


def _alone(predictor: Predictor, histories: Histories, most: int | None = None) -> Histories:
    """Each history in a document of its own, with no more than its `most` last ids."""
    text, ends = histories.text, histories.positions
    starts = histories.document_starts()
    if predictor.reads != "document":
        starts = np.maximum(starts, np.append(0, text.sentences)[text.sentences.searchsorted(ends)])
    alone = [text.tokens[a:b][-(most or 0) :] for a, b in zip(starts, ends, strict=True)]
    return Histories.of(text.vocabulary, alone)


def check_draws(
    rows: np.ndarray, draw: Callable[[np.ndarray], np.ndarray], random: np.random.Generator
) -> None:
    """Check that `draw(numbers)` gives a word from each of the distributions `rows[numbers]`.

    This is a Kolmogorov-Smirnov test, with the words in order of probability. By the
    Dvoretzky-Kiefer-Wolfowitz inequality, a right row fails with a chance of 2 exp(-2 n gap^2).
    """
    numbers = random.permutation(np.arange(len(rows)).repeat(_DRAWS))
    drawn = np.concatenate([draw(numbers[span]) for span in blocks(len(numbers), BLOCK)])
    for number, row in enumerate(rows):
        shares = np.bincount(drawn[numbers == number], minlength=len(row)) / _DRAWS
        gaps = np.cumsum((shares - row / row.sum())[np.argsort(row)])
        if abs(gaps).max() > _DRAW_GAP or shares[row == 0].any():
            raise ConformanceError("draw() does not follow the probabilities")


def agree(first: np.ndarray, second: np.ndarray, message: str) -> None:
    """Raise ConformanceError unless the arrays are equal but for rounding."""
    if np.shape(first) != np.shape(second) or not np.allclose(first, second, 10 * TOLERANCE, 1e-12):
        raise ConformanceError(message)


def quote(text: Corpus, end: int) -> str:
    """The last few words before a position, for a message."""
    start = text.documents[np.searchsorted(text.documents[:-1], end, "right") - 1]
    return repr(" ".join(text.vocabulary[word] for word in text.tokens[max(start, end - 5) : end]))
