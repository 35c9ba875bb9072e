"""Telling raw text from tokenised text by its start, and the settings that fit it."""

import logging
import re
from collections import Counter
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from lmcore.storage.files import is_regular
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import unsegmented_example, unsegmented_warning
from lmcore.text.input import Input, inputs, sample
from lmcore.text.languages import listed_languages, lower, stop_words
from lmcore.text.preprocess import Preprocessor
from lmcore.text.sentences import STOPS
from lmcore.text.vocabulary import SPECIAL

if TYPE_CHECKING:
    from lmcore.text.settings import Reading

logger = logging.getLogger(__name__)

_FEWEST = 10  # the fewest marks or lines needed to guess
_WIDEST = 132  # columns that text is wrapped at
# The Penn Treebank keeps the stop of `mr.`, so a stop counts only before a capital or a line's end.
_STUCK = re.compile(r"""[^\s\d,.]{2}(?:[,!?،।۔։።]|\.(?=["”’]?(?:\n| +[^\sa-z\d<$N])))(?!\w)""")
_FREE = re.compile(r" [,.،।۔։።](?!\S)")  # not ! or ?, which French sets apart when it is raw too
_ENDED = re.compile(rf"[{STOPS}]\W*$")


def fitting_settings(files: list[Input]) -> dict[str, Any]:
    """The settings for files that plainly hold raw text, and none for any others."""
    text = sample(files)
    unwrap = {"unwrap": True} if _is_wrapped(text) else {}
    if unsegmented_example(Counter(text.split())):
        return unwrap | {"tokenizer": "char", "sentences": True}
    if not _is_raw(text):
        return {}
    language = _language(text)
    settings = unwrap | {"tokenizer": "fr" if language == "fr" else "en", "sentences": True}
    return settings if language in (None, "en", "fr") else settings | {"language": language}


def as_flags(settings: dict[str, Any]) -> str:
    """`--unwrap --tokenizer en`, for `{"unwrap": True, "tokenizer": "en"}`."""
    return " ".join(f"--{k}" if v is True else f"--{k} {v}" for k, v in settings.items())


def hint_at_settings(files: list[Input], preprocessor: Preprocessor, reading: "Reading") -> None:
    """Warn if raw text is about to be cut at white space only, or wrapped text line by line."""
    files = inputs(files, reading)
    if preprocessor.tokenizer != "whitespace":
        warn_if_wrapped(files)
    # Text without spaces is named once it is read, since it may not come from a file.
    elif (settings := fitting_settings(files)) and settings["tokenizer"] != "char":
        logger.warning(
            f"{files[0]} looks like raw text, but each line is read as a sentence, with "
            f"punctuation stuck to its words. These flags fit it: {as_flags(settings)}"
            if not (reading.unwrap or preprocessor.sentences)
            else f"Punctuation stays stuck to the words without --tokenizer {settings['tokenizer']}"
        )


def warn_if_wrapped(files: list[Input]) -> None:
    """Warn if hard-wrapped prose is about to be read line by line."""
    text = sample([file for file in files if not file.reading.unwrap])
    if _is_wrapped(text) and _is_raw(text):
        logger.warning(
            f"{files[0]} looks hard-wrapped, but each line is read by itself. Add --unwrap."
        )


def warn_before_scoring(files: list[Input], preprocessor: Preprocessor) -> None:
    """Warn if a model of whole sentences gets hard-wrapped files. No pipe is waited for."""
    if preprocessor.sentences and all(is_regular(file.path) for file in files):
        warn_if_wrapped(files)


def warn_if_unsegmented(corpus: Corpus, preprocessor: Preprocessor) -> None:
    """Warn if the first tokens of a text are phrases, in a script that has no spaces."""
    ids = Counter(corpus.tokens[: min(len(corpus.tokens), 3000)].tolist())
    # Ids go by first appearance, so only the start of the spelling is needed.
    words = corpus.vocabulary.text.tobytes().split(b"\n", max(ids) + 1)
    counts = {words[number].decode(): n for number, n in ids.items() if number >= len(SPECIAL)}
    if warning := unsegmented_warning(counts, preprocessor):
        logger.warning(warning)


def _is_raw(text: str) -> bool:
    """Whether punctuation is stuck to the words, often and as a rule."""
    stuck = len(_STUCK.findall(text))
    return stuck >= max(_FEWEST, len(text.split()) / 50, 2 * len(_FREE.findall(text)))


def _is_wrapped(text: str) -> bool:
    """Whether many lines stop in mid-sentence, and most of those near one margin."""
    lines = [line.strip() for line in text.split("\n")]
    lengths = sorted(len(line) for line in lines if line)
    if not lengths or (margin := lengths[len(lengths) * 9 // 10]) > _WIDEST:
        return False
    broken = [
        len(line) + len(following.partition(" ")[0][:15])
        for line, following in pairwise(lines)
        if line and following[:1].isalpha() and not following[0].isupper()
        if not _ENDED.search(line[-5:])
    ]
    full = sum(length >= 0.85 * margin for length in broken)
    punctuated = sum(bool(re.search(rf"[{STOPS}].*\w", line)) for line in lines) >= len(broken) / 10
    return punctuated and full >= max(_FEWEST, len(lengths) / 4, 0.75 * len(broken))


def _language(text: str) -> str | None:
    """The language whose stop words cover most of the text, if they cover a good part of it."""
    words = Counter(re.findall(r"[^\s\d.,;:!?'’\"“”«»()-]+", lower(text, None)))
    covered = {
        code: sum(words[word] for word in set(stop_words(code)) if len(word) > 1)
        for code in listed_languages()
    }
    best = max(covered, key=covered.__getitem__)
    return best if covered[best] >= words.total() / 10 else None
