"""Adding text, words and phrases to an existing back-off model, by mixing them in."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import scipy

from lmcore.api.adapting import Source, figures, known_tokens, opened, table_of
from lmcore.api.language_model import LanguageModel
from lmcore.base import defaults
from lmcore.base.errors import InputError
from lmcore.base.sparse import Sparse, ranks, with_values
from lmcore.components.registry import installed
from lmcore.components.smoother import checked_fit, choose_smoother
from lmcore.components.source import SimilaritySource
from lmcore.components.training import Training
from lmcore.components.unknown_words import UnknownWords
from lmcore.held_out.finished import known_by_heart
from lmcore.held_out.splits import Splits
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.borrowing import NEIGHBOURS, borrowed
from lmcore.ngrams.linear import LinearMixture
from lmcore.ngrams.listing import targets, with_list
from lmcore.storage.files import PathLike
from lmcore.storage.snapshot import mapped_files
from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import read_corpus
from lmcore.text.settings import Reading
from lmcore.text.sources import Text
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, Vocabulary
from lmcore.text.word_list import read_entries

logger = logging.getLogger(__name__)

Words = PathLike | Iterable[str] | Mapping[str, float | None]

_MOST_LENDERS = 50_000  # limits the work: a source finds neighbours for every word it is given


def adapt(
    model: Source,
    text: Text | None = None,
    *,
    words: Words | None = None,
    thesaurus: str | dict[str, Any] | SimilaritySource | None = None,
    valid: Text | None = None,
    weight: float | None = None,
    seed: int = 0,
) -> LanguageModel:
    """A back-off model with more text, words or phrases, and the same order and text settings.

    Args:
        model: A back-off `LanguageModel`, or the path of one.
        text: More text. `recipe["adapted"]["weight"]` then has its weight.
        words: A file or a list of words and phrases, or a dict that gives each a probability.
        thesaurus: A source's name, a table `{"use": name, ...}` or a `SimilaritySource`. Each new
            word takes the contexts of its nearest known words.
        valid: Text to fit the weight on. Without it, some of `text` is held out for that.
        weight: The weight of `text`, between 0 and 1.
        seed: The seed of what is held out, and of the source.
    """
    check_adapt(text is not None, words is not None, weight)
    source = None if thesaurus is None else SimilaritySource.parse(thesaurus)
    with mapped_files(lm := opened(model)):
        return adapt_with_report(lm, text, words, source, valid, weight, seed, Reading())[0]


def check_adapt(has_text: bool, has_words: bool, weight: float | None) -> None:
    """Refuse arguments that `adapt` cannot use, before the model is loaded."""
    if not (has_text or has_words):
        raise InputError("give something to add: a text, or --words FILE")
    if weight is not None and not has_text:
        raise InputError("--weight needs a text. A listed word takes a probability, after a tab.")
    if weight is not None and not 0 < weight < 1:
        raise InputError(f"--weight lies between 0 and 1, such as 0.2, not {weight}")


def adapt_with_report(
    lm: LanguageModel,
    text: Text | None,
    words: Words | None,
    source: SimilaritySource | None,
    valid: Text | None,
    weight: float | None,
    seed: int,
    reading: Reading,
) -> tuple[LanguageModel, dict[str, Any], Corpus | None]:
    """`adapt`; the `figures` "before" and "after"; and the validation text."""
    base = table = _table(lm)
    if source and base.order == 1:
        raise InputError("a model of order 1 has no contexts for a thesaurus to give")
    entries = {} if words is None else read_entries(words, lm.preprocessor, reading.encoding)
    for entry, probability in entries.items():
        if base.order == 1 and len(entry) > 1 and probability:
            raise InputError(
                f"a model of order 1 cannot give the phrase {' '.join(entry)!r:.80} a probability "
                "of its own. Give one to each of its words instead."
            )
    more, held = (
        None if each is None else read_corpus(each, lm.preprocessor, reading)
        for each in (text, valid)
    )
    how: dict[str, Any] = {}
    if more:
        unknown = UnknownWords.of(more.recode(base.vocabulary))
        if warning := unknown.warning(base, lm.preprocessor, None):  # a new subject has no rate
            logger.warning(f"In the new text: {warning}")
        if weight is None:
            splits = Splits(more, held and held.recode(more.vocabulary), seed=seed)
            weight = _fitted_weight(base, splits)
            logger.info(f"The text's fitted weight is {weight:.3g}.")
        how["weight"] = float(weight)
        table = LinearMixture.of([base, _model_of(more, base.order)], [1 - weight, weight]).static()

    if entries or source:
        known = table.vocabulary
        new = dict.fromkeys(word for entry in entries for word in entry if word not in known)
        vocabulary = known.with_words([*known, *new])
        listed = {tuple(vocabulary.ids(entry).tolist()): p for entry, p in entries.items()}
        unigram, floors = targets(table, len(vocabulary), listed)
        if source and len(ids := np.arange(len(base.vocabulary), len(vocabulary))):
            near = _neighbours(source, base, vocabulary, more, lm.preprocessor, seed)
            own = np.maximum(unigram, np.pad(table.unigram, (0, len(new))))[ids]
            ending, (rows, least) = borrowed(base, ids, own, near)
            # Inside a phrase, the list has said what comes.
            free = ~np.isin(rows[:, 0], [word for entry in listed for word in entry[:-1]])
            floors += [ending, (rows[free], least[free])]
            how["thesaurus"] = source.recipe()
        table, how["list_weight"] = with_list(table, vocabulary, listed, unigram, floors)
        if entries:
            logger.info(
                f"New words in the list: {len(new):,}. It is mixed in with the weight "
                f"{how['list_weight']:.3g}."
            )

    shared = known_tokens(base, held) if held else None
    report = {
        name: {"words": len(each.vocabulary), **figures(each, held, shared)}
        for name, each in (("before", base), ("after", table))
    }
    if more:
        report["after"]["weight"] = how["weight"]
    return LanguageModel(table, lm.preprocessor, {**lm.recipe, "adapted": how}), report, held


def _table(lm: LanguageModel) -> BackoffModel:
    return table_of(
        lm,
        "only a back-off table of n-grams can be adapted, and this model has no such form. "
        "Make one with lmcore distill or mix --static, or give lmcore mix this model and one "
        "of the new text.",
    )


def _model_of(text: Corpus, order: int) -> BackoffModel:
    """A model that knows only the words that this text has."""
    text = text.recode(Vocabulary.by_frequency(text.vocabulary.words, text.frequencies))
    smoother = choose_smoother(defaults.SMOOTHER, {"order": order}, installed())
    return BackoffModel.of(checked_fit(smoother, Training(text, order=order)))


def _fitted_weight(base: BackoffModel, splits: Splits) -> float:
    """The text's best weight, on the held-out words that the model or the text knows."""
    tuning, way_out = splits.tuning(), "Give other text as --valid, or give --weight."
    if not (tuning.valid and tuning.valid.word_count):
        raise InputError(f"the text is too short to hold some out and fit its weight. {way_out}")
    if known_by_heart(base, tuning.valid, None):
        raise InputError(f"the model has seen the text that would fit the weight. {way_out}")
    mixture = LinearMixture.of([base, _model_of(tuning.train, base.order)])
    return mixture.fitted(tuning.valid).weights[1]


def _neighbours(
    source: SimilaritySource,
    base: BackoffModel,
    vocabulary: Vocabulary,
    text: Corpus | None,
    preprocessor: Preprocessor,
    seed: int,
) -> Sparse:
    """A row for each word that `vocabulary` adds, with its similarities to the model's words."""
    first, known = len(SPECIAL), len(base.vocabulary)
    lenders = np.argsort(-base.unigram[first:], kind="stable")[:_MOST_LENDERS] + first
    shown = Vocabulary.of([*(vocabulary[i] for i in lenders), *vocabulary.words[known:]])
    if not source.reads_training_text:  # each word once, so the likeliest count as most frequent
        corpus = Corpus.of(shown, [[BOS, *range(first, len(shown)), EOS]])
    elif text:
        corpus = text.recode(shown)
    else:
        raise InputError(
            f"'{source.name}' learns from text, so give a text that uses the new words, or a "
            "source that needs none, such as a file of vectors"
        )
    data = Training(corpus, seed=seed, preprocessor=preprocessor)
    end = first + len(lenders)
    near = data.thesaurus(source).weights[end:, first:end]
    near = with_values(near, near.data * (ranks(near) < (source.length(NEIGHBOURS) or NEIGHBOURS)))
    near.eliminate_zeros()
    if lone := np.count_nonzero(np.diff(near.indptr) == 0):
        logger.info(f"{lone:,} new words have no known neighbour, and take rare words' contexts.")
    arrays = near.data, lenders[near.indices], near.indptr
    return scipy.sparse.csr_array(arrays, shape=(near.shape[0], known))
