"""Why a text has far more unknown words than it should."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from heapq import nlargest

import numpy as np

from lmcore.text.languages import CJK, UNSPACED
from lmcore.text.preprocess import Preprocessor
from lmcore.text.tokenizers import SPACE
from lmcore.text.vocabulary import SPECIAL, UNK, Vocabulary

_USUAL_RATE = 0.03  # stands in for the expected rate of a model that has none
_ALARMING_RATE = 0.3  # too high for such a model, whatever the cause
_FEWEST_WORDS = 5
_MOST_TRIED = 2000
# UTF-8 read as Windows-1252 or Latin-1: two bytes of a character, a control character, or what a
# tokeniser leaves of à and ’.
_MISREAD = re.compile(r"[ÃãÂâÅÐÑ][\x80-\xbfŒœ‚€™‰]|[\ufffd\x80-\x9f]|^[€™Ãã]$")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_PHRASE = re.compile(f"(?:[{CJK}].*?){{5}}|(?:[{UNSPACED}].*?){{15}}")  # longer than words are
_FLATTERING = (
    "Every unknown word counts as the one word <unk>, so the perplexity says little and may look "
    "far too good."
)


def unsegmented_example(words: Mapping[str, int]) -> str | None:
    """One of these tokens, if most are phrases of a script that has no spaces between words."""
    phrases = [word for word in words if _UNSPACED.search(word) and _PHRASE.search(word[:60])]
    size = sum(len(word) * count for word, count in words.items())
    return phrases[0] if sum(len(word) * words[word] for word in phrases) > size / 2 else None


def unsegmented_warning(words: Mapping[str, int], preprocessor: Preprocessor) -> str | None:
    """A warning if these tokens, given with their counts, are whole phrases."""
    if preprocessor.tokenizer == "sentencepiece" or not (example := unsegmented_example(words)):
        return None
    return (
        f"The text is unsegmented: with no spaces between words, a whole phrase is one token "
        f"('{example[:30]}'). Train with --tokenizer char or sentencepiece, or segment it first."
    )


@dataclass(frozen=True)
class _Cause:
    fault: str
    advice: str
    repair: Callable[[str], str]
    """The word as the model would have it, with spaces in it if that is several tokens."""


def unknown_word_warning(
    unknown_words: Mapping[str, int],
    tokens: int,
    vocabulary: Vocabulary,
    preprocessor: Preprocessor,
    expected_rate: float | None,
    sentences: int = 0,
) -> str | None:
    """A warning with the likely cause, if the share of unknown words is far above the expected.

    `unknown_words` has the count of each unknown token. A literal `<unk>` in the text is no sign of
    a mismatch, so it is not counted. `sentences` is how many of the `tokens` are `</s>`.

    The threshold is twice the expected share, plus two points. A model with no `expected_rate`,
    such as an ARPA file, warns from 8% if a cause is found, and otherwise from 30%. A text of
    almost only unknown words always gets a warning, since its perplexity can look far too good.
    """
    words = {word: count for word, count in unknown_words.items() if word not in SPECIAL}
    if not words:
        return None
    unknown = sum(unknown_words.values()) - unknown_words.get("<unk>", 0)
    usual = _USUAL_RATE if expected_rate is None else expected_rate
    # New authors and subjects alone can double the rate. The square root allows for chance.
    allowed = min(2 * usual + 0.02, (1 + usual) / 2) * tokens
    # A model that expects unknown words scores them well, so these two ignore what it expects.
    share = unknown / max(tokens - sentences, 1)
    if share >= _ALARMING_RATE and (unsegmented := unsegmented_warning(words, preprocessor)):
        return f"{share:.1%} of the words are unknown to the model. {unsegmented} {_FLATTERING}"
    hardly_known = sentences > 0 and share >= 0.9
    if unknown < max(allowed + 2 * math.sqrt(usual * tokens), _FEWEST_WORDS):
        found = f"{share:.1%} of the words are unknown to the model. {_FLATTERING}"
        return found if hardly_known else None

    tried = {word: words[word] for word in nlargest(_MOST_TRIED, words, key=words.__getitem__)}
    cause = None
    if vocabulary.listed:
        evidence = tried, vocabulary, preprocessor
        cause = _symptom(*evidence) or _repairs(*evidence)
    rate = unknown / tokens
    if not cause and expected_rate is None and rate < _ALARMING_RATE:
        return None
    examples = ", ".join(f"'{word[:30]}'" for word in list(tried)[:5])
    cause = cause or f"the text is in another language or on another subject ({examples})."
    expected = "" if expected_rate is None else f", where about {expected_rate:.1%} was expected"
    cause += f" {_FLATTERING}" * hardly_known
    return f"{rate:.1%} of the tokens are unknown to the model{expected}. Likely cause: {cause}"


def _symptom(words: dict[str, int], known: Vocabulary, preprocessor: Preprocessor) -> str | None:
    """A cause that shows in the words themselves."""
    misread = [word for word in words if _MISREAD.search(word)]
    if sum(map(words.__getitem__, misread)) > sum(words.values()) / 4:
        example = max(misread[:9], key=len)[:30]
        return (
            f"mojibake: the text was read in the wrong encoding ('{example}'). "
            "Check --encoding, and the program that wrote the file."
        )
    if preprocessor.tokenizer in ("char", "sentencepiece") and not any(SPACE in w for w in known):
        return f"the model's tokens are words. Score without --tokenizer {preprocessor.tokenizer}."
    return None


def _repairs(words: dict[str, int], known: Vocabulary, preprocessor: Preprocessor) -> str | None:
    """Try each cause's repair in turn, and keep it if it makes a tenth of the words known."""
    total, found = sum(words.values()), []
    unknown = {word: word for word in words}  # each as the repairs kept so far have left it
    for cause in (*_cutting_causes(known, preprocessor), *_spelling_causes(known, preprocessor)):
        tried = {word: cause.repair(text) for word, text in unknown.items()}
        fixed = [word for word in tried if all(token in known for token in tried[word].split())]
        if sum(words[word] for word in fixed) >= total / 10:
            found.append((f"{cause.fault} ('{fixed[0][:30]}')", cause.advice))
            unknown = tried
            for word in fixed:
                del unknown[word]
    # Text in another language has capitals and commas too, but repairs leave most of it unknown.
    if sum(words[word] for word in unknown) > 2 * total / 3:
        return None
    faults, advice = zip(*found, strict=True)
    return f"{', and '.join(faults)}. Try {' and '.join(advice)}."


def _spelling_causes(known: Vocabulary, preprocessor: Preprocessor) -> Iterator[_Cause]:
    fault = "the text and the model write accents in different Unicode forms"
    if preprocessor.normalize:
        yield _Cause(fault, "--no-normalize", partial(unicodedata.normalize, "NFD"))
    else:
        yield _Cause(fault, "--normalize", partial(unicodedata.normalize, "NFC"))
    capitals = sum(word != word.lower() for word in known) / len(known)
    if capitals < 0.01 + 1 / len(known):  # room for a symbol, such as the Penn Treebank's N
        yield _Cause("the model's words are in lower case", "--lowercase", str.lower)
    elif capitals > 0.8:
        yield _Cause("the model's words are in upper case", "--uppercase", str.upper)
    elif preprocessor.uppercase:
        yield _Cause("the model keeps case", "--no-uppercase", str.lower)
    elif preprocessor.lowercase:
        yield _Cause("the model keeps case", "--no-lowercase", str.capitalize)
    yield _Cause("the model's digits are all 0", "--digits", partial(re.sub, r"\d", "0"))


def _cutting_causes(known: Vocabulary, preprocessor: Preprocessor) -> Iterator[_Cause]:
    if preprocessor.tokenizer in ("char", "sentencepiece"):
        return
    if SPACE in known:
        if sum(len(word) == 1 for word in known) > len(known) / 2:
            yield _Cause("the model's tokens are characters", "--tokenizer char", " ".join)
        else:
            flags = "--tokenizer sentencepiece --tokenizer-model FILE"
            yield _Cause("the model's tokens are pieces of words", flags, SPACE.__add__)
        return
    name = "fr" if "l'" in known else "en"  # only the French tokeniser makes l'
    if name != preprocessor.tokenizer:
        fault = "the text is cut into tokens differently from the model's"
        if preprocessor.tokenizer == "whitespace":
            fault = "punctuation is stuck to the words"
        cutter = Preprocessor(tokenizer=name, normalize=preprocessor.normalize)
        yield _Cause(fault, f"--tokenizer {name}", cutter.apply)
    if "," not in known:
        stripped = partial(re.sub, r"""[.,;:!?"“”«»()]""", " ")
        yield _Cause("the model has no punctuation", "removing punctuation", stripped)


def expected_unknown_rate(frequencies: np.ndarray, min_count: int = 1) -> float:
    """The share of new text that a vocabulary of the words seen `min_count` times will lack.

    By Good and Turing, the words seen fewer than r times are as common in new text as those seen
    up to r times are in the old one.
    """
    counts = frequencies[len(SPECIAL) :]
    unknown = frequencies[UNK] + counts[counts <= min_count].sum()
    return float(unknown / max(frequencies[UNK] + counts.sum(), 1))
