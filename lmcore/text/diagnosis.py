"""Why a text has far more unknown words than it should."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from heapq import nlargest

from lmcore.text.preprocess import Preprocessor
from lmcore.text.vocabulary import SPECIAL, Vocabulary

_USUAL_RATE = 0.03  # stands in for the expected rate of a model that has none
_ALARMING_RATE = 0.3  # too high for such a model, whatever the cause
_FEWEST_WORDS = 5
_MOST_TRIED = 5000
_PARTS = re.compile(r"\w+'?|[^\w\s]")


@dataclass(frozen=True)
class _Cause:
    description: str
    repair: Callable[[str], str]
    """The word as the model would have it, with spaces in it if that is several tokens."""


def unknown_word_warning(
    unknown_words: Mapping[str, int],
    tokens: int,
    vocabulary: Vocabulary,
    preprocessor: Preprocessor,
    expected_rate: float | None,
    oovs: int | None = None,
) -> str | None:
    """A warning with the likely cause, if the share of unknown words is far above the expected.

    `unknown_words` counts them, as tokenised. If it is only a sample, `oovs` is their total.
    A literal `<unk>` is no sign of a mismatch, and is left out of both.
    """
    words = {word: count for word, count in unknown_words.items() if word not in SPECIAL}
    unknown = (sum(unknown_words.values()) if oovs is None else oovs) - unknown_words.get(
        "<unk>", 0
    )
    usual = _USUAL_RATE if expected_rate is None else expected_rate
    # New authors and subjects alone can double the rate. The root allows for chance.
    allowed = min(2 * usual + 0.02, (1 + usual) / 2) * tokens
    if not words or unknown < max(allowed + 2 * math.sqrt(usual * tokens), _FEWEST_WORDS):
        return None

    tried = {word: words[word] for word in nlargest(_MOST_TRIED, words, key=words.__getitem__)}
    findings = _findings(tried, vocabulary, preprocessor)
    rate = unknown / tokens
    if not findings and expected_rate is None and rate < _ALARMING_RATE:
        return None
    if not findings:
        examples = ", ".join(f"'{word[:30]}'" for word in list(tried)[:5])
        findings = [
            f"the text is in another language, or on another subject, than the model ({examples})"
        ]
    expected = "" if expected_rate is None else f", where about {expected_rate:.1%} was expected"
    return (
        f"{rate:.1%} of the tokens are unknown to the model{expected}. "
        f"Likely cause: {'. Also, '.join(findings)}."
    )


def _findings(words: dict[str, int], known: Vocabulary, preprocessor: Preprocessor) -> list[str]:
    """The causes whose repair makes a good part of the words known, the largest first."""
    causes = list(_causes(known, preprocessor))
    explained: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for word, count in words.items():
        for cause in causes:
            parts = cause.repair(word).split()
            if parts and all(part in known for part in parts):
                explained[cause.description] += count
                examples.setdefault(
                    cause.description, f"'{word[:30]}' for '{' '.join(parts)[:40]}'"
                )
                break
    # Text in another language has capitals and commas too, but repairs leave most of it unknown.
    total = sum(words.values())
    if explained.total() < total / 3:
        return []
    return [
        description.format(examples[description])
        for description, count in explained.most_common(2)
        if count >= explained.total() / 5
    ]


def _causes(vocabulary: Vocabulary, preprocessor: Preprocessor) -> Iterator[_Cause]:
    """In the order in which to try them. `{}` takes an example."""
    for form in ("NFC", "NFD"):
        flag = "--no-normalize" if form == "NFD" else "--normalize"
        yield _Cause(
            f"the text and the model write accents in different Unicode forms ({{}}). Try {flag}",
            partial(unicodedata.normalize, form),
        )
    yield _Cause(
        "the text is UTF-8 that was read in another encoding ({}). Check --encoding, and the "
        "program that wrote the file",
        lambda word: _recoded(word, preprocessor),
    )
    yield _Cause("the model's words are in lower case ({}). Try --lowercase", str.lower)
    yield _Cause("the model's words are in capitals ({}). Convert the text", str.upper)
    if preprocessor.lowercase:
        yield _Cause("the model keeps capitals ({}). Try --no-lowercase", str.capitalize)
    yield _Cause("the model's digits are all 0 ({}). Try --digits", partial(re.sub, r"\d", "0"))

    if preprocessor.tokenizer in ("char", "sentencepiece"):
        return
    if "▁" in vocabulary:
        if sum(len(word) == 1 for word in vocabulary) > len(vocabulary) / 2:
            yield _Cause("the model's tokens are characters ({}). Try --tokenizer char", " ".join)
        else:
            advice = "Try --tokenizer sentencepiece with its --tokenizer-model"
            yield _Cause(f"the model's tokens are pieces of words ({{}}). {advice}", "▁".__add__)
        return
    # A vocabulary with l' in it was cut the French way.
    name = "fr" if "l'" in vocabulary else "en"
    if name != preprocessor.tokenizer:
        fault = "the text is cut into tokens differently from the model's"
        if preprocessor.tokenizer == "whitespace":
            fault = "punctuation is stuck to the words"
        yield _Cause(f"{fault} ({{}}). Try --tokenizer {name}", Preprocessor(tokenizer=name).apply)
        yield _Cause(
            f"{fault}, and the model's are in lower case ({{}}). "
            f"Try --tokenizer {name} --lowercase",
            Preprocessor(tokenizer=name, lowercase=True).apply,
        )
    if not any(mark in vocabulary for mark in ",."):
        yield _Cause(
            "the model was trained without punctuation ({}). Remove it from the text",
            lambda word: re.sub(r"[^\w']+", " ", word).lower() if word[-1].isalnum() else word,
        )


def _recoded(word: str, preprocessor: Preprocessor) -> str:
    """Undo the reading of UTF-8 as Windows-1252 or Latin-1."""
    if preprocessor.lowercase:  # it changed the lead bytes
        word = re.sub("[ãå]", lambda lead: lead[0].upper(), word)
    for encoding in ("cp1252", "latin-1"):
        with suppress(UnicodeError):
            return preprocessor.fold(word.encode(encoding).decode())
    return word
