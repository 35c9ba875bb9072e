"""Filling the kernel cache, by doing on a little text what programs do on much.

A kernel is compiled for the types of its arguments. Those differ between a model in memory and a
mapped one, and between formats, so each is used in turn.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lmcore.api.language_model import LanguageModel
from lmcore.api.trainer import train
from lmcore.base.errors import InputError, LmcoreError
from lmcore.components.registry import installed
from lmcore.components.smoother import Smoother


def sample_lines(lm: LanguageModel) -> list[str]:
    """Sentences of the model's own words, and of words that it does not know."""
    words = lm.vocabulary.words[3:23]
    return [" ".join(words), " ".join(words[::-1]), "Zqxj's zqxjé, 42."]


def use_model(lm: LanguageModel) -> None:
    """Call all that a program may call on a model."""
    lines = sample_lines(lm)
    for line in lines:
        lm.score(line)
        lm.perplexity(line)
        lm.full_scores(line)
        lm.token_scores(line)
        lm.predict(line)
        lm.score(line, spelt=True)
        state = lm.state()
        for word in [*line.split()[:4] * 2, "</s>"]:  # a word takes a quicker path the second time
            lm.step(state, word, spelt=True)
            _, state = lm.step(state, word)
            lm.predict(state)
    for text in (lines, lines * 200):  # long batches have kernels of their own
        lm.score_many(text, return_counts=True)
        lm.evaluate(text)
    words = lines[0].split()
    lm.word_scores(words)
    lm.step_token(lm.state(), "</s>")
    for some in (words[:1], words * 20):
        lm.step_many([lm.state()] * len(some), some)
    lm.distributions(lines)
    lm.predict(prefix=lines[0][:1])
    lm.sample(2, max_words=5)


def trained_models(text: Path, valid: Path) -> Iterator[LanguageModel]:
    """A model of each installed smoother, unless it is costly, or needs an option or a package."""
    for name in installed().components["smoother"]:
        with suppress(LmcoreError):
            if not (smoother := Smoother.parse(name)).costly:
                yield train(text, smoother=smoother, valid=valid)


def saved_forms(lm: LanguageModel, folder: Path) -> Iterator[Path]:
    """The model's file in each format that can hold it."""
    forms = {"model.lm": None, "model.arpa": None, "probing.bin": None, "trie.bin": 8}
    for name, bits in forms.items():
        with suppress(InputError):
            lm.save(folder / name, quantize=bits)
            yield folder / name
