import time

import numpy as np

from lmcore import Smoother, Training
from lmcore.components.cache import Cache
from lmcore.testing import toy_training
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import read_corpus
from lmcore.text.vocabulary import UNK


def test_other_validation_text_keeps_only_the_models_that_never_saw_the_first():
    data, test = toy_training()
    plain, tuned = Smoother.parse("witten-bell"), Smoother.parse("jelinek-mercer")
    models = data.fit(plain), data.fit(tuned)
    data.shared("holds the validation text", lambda: data.valid)
    other = data.with_text(data.corpus, test)
    assert other.fit(plain) is models[0]
    assert (other.fit(tuned).log10 != models[1].log10).any()
    assert other.shared("holds the validation text", lambda: None) is None


def test_a_model_that_reads_valid_directly_is_fitted_again_on_other_validation_text():
    class Direct(Smoother):
        def fit(self, data):
            return data.valid.word_count

    data, test = toy_training()
    assert data.fit(Direct()) != test.word_count
    assert data.with_text(data.corpus, test).fit(Direct()) == test.word_count


def test_a_result_is_charged_with_all_that_it_uses_even_if_another_computed_it(monkeypatch):
    cache, clock = Cache(), iter([0, 1, 4, 6, 10, 11])
    monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
    cache.get("first", lambda: cache.get("inner", int))
    cache.get("second", lambda: cache.get("inner", int))
    monkeypatch.undo()
    assert {key: record.seconds for (_, key), record in cache.behind("first").items()} == {
        "inner": 3,
        "first": 3,
    }
    assert sum(record.seconds for record in cache.behind("second").values()) == 4


def test_a_fold_of_the_tuning_text_has_unknown_words_as_new_text_would():
    data = Training(read_corpus([f"the w{i} fell" for i in range(400)], Preprocessor()))
    tuning = data.tuning
    held = np.arange(len(tuning.corpus.sentences) - 1) < 10
    assert tuning.fold(held).valid.frequencies[UNK] == 10
