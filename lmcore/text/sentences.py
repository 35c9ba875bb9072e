"""Finding where sentences end, by rule, in raw or tokenised text.

A model keeps the number of the rules that it was trained with, so no set may change. Rules 1
are `mark_sentences`. Rules 2, `mark_sentences_in`, add every script's stops and a language's own
abbreviations. Rules 3 take its `common_words` out of those abbreviations. Each decision reads only
a few words, so text can be cut in pieces or word by word.

The abbreviations are those of the version of sentencex that pyproject.toml pins. Moving to a
version with other lists is a change of the rules.
"""

import re
from collections.abc import Callable, Collection
from functools import cache, lru_cache, partial
from itertools import pairwise
from string import ascii_lowercase

import numpy as np

from lmcore.base.errors import InputError
from lmcore.text.languages import CJK, lower, stop_words

BREAK = "\r"
"""Stands between two sentences of one line."""

TITLES = frozenset(
    """m mm mme mlle mgr mr mrs ms messrs dr prof st ste mt
    gen brig maj capt lt sgt rev sen gov""".split()  # noqa: SIM905
)
"""With a capital, these come before a name. Their full stop belongs to them, in any case."""
_LEADING = frozenset(["cf", "vs", "viz", "v", "e.g", "i.e", "p.ex", "Col", "Rep"])
ABBREVIATIONS = frozenset(
    "etc cf vs viz c.-à-d ph.d jr sr inc ltd corp bros pp ibid approx av apr chap".split()  # noqa: SIM905
)
"""Others that keep their full stop. None of them is also a word."""
_OPENING_WORDS = frozenset(
    """The This That These Those There He She It They We You His Her Its Their In On At But And
    However When After Although If As A Il Elle Ils Elles Je Nous Vous Ce Cette Ces Le La Les Un Une
    Mais Et Puis Dans En Alors Quand""".split()  # noqa: SIM905
)

# Stops and closing quotes, before opening ones and a word. The bounds keep the search linear.
_BEFORE_WORD = (
    r"""(?=[-–—«“„‘"'`(\[¿¡_ \t\xa0\u2009\u202f「『]{0,16}"""
    r"(?![a-z])(?P<word>[^\W\d_]{1,12})(?P<stop> ?\.)?)"
)
_CLOSER = r"""[^\S\r\n]{0,3}[.!?…»”)\]」』]|["'’]"""
_LAST_WORD = re.compile(r"(?:[\w°]|-?\.(?=\w))*")  # matched backwards, so J.-C is C-.J
_DOTTED = re.compile(r"(?:[^\W\d]\.-?)+[^\W\d]")
_NUMBERING = re.compile(r"\W*(?:\d{1,3}|[IVXLC]{1,7})?\W*")
_LOOK_BACK = 24

# Unicode's Sentence_Terminal characters of living scripts, less the Burmese comma, plus Tibetan །.
_SCRIPT_STOPS = (
    "。！？．｡।॥։።፧፨။។៕།༎\u061d-\u061f\u06d4\u0700-\u0702\u07f9\u0837\u0839\u083d\u083e"
    "\u166e\u1735\u1736\u1803\u1809\u1944\u1945\u1aa8-\u1aab\u1b5a\u1b5b\u1b5e\u1b5f\u1c3b\u1c3c"
    "\u1c7e\u1c7f\u203c\u203d\u2047-\u2049\u2e2e\u2e3c\ua4ff\ua60e\ua60f\ua6f3\ua6f7\ua8ce\ua8cf"
    "\ua92f\ua9c8\ua9c9\uaa5d-\uaa5f\uaaf0\uaaf1\uabeb\ufe12\ufe15\ufe16\ufe52\ufe56\ufe57"
    "\U00011141-\U00011143\U00016a6e\U00016a6f\U00016b37\U00016b38\U00016b44\U00016e98"
)
STOPS = ".!?…" + _SCRIPT_STOPS
"""For a character class: what ends a sentence in any script."""
# These stops mark no abbreviation, so they need neither a space nor a capital after them. The
# sentence goes on before a comma, in ３．５, and after a Japanese quotation: 「はい。」と言った.
_SCRIPT_END = (
    rf"[!?{_SCRIPT_STOPS}](?:(?<![!?])|(?= ?[{CJK}]))(?<!\d．)(?<!\d ．)"
    rf"""(?>(?:[^\S\r\n]{{0,3}}[{STOPS}»”)\]」』）》〉】]|["'’]){{0,12}})"""
    rf"(?!(?<=[」』]) ?[とっ])(?=[^\S\r\n]{{0,16}}(?!</?[sS]>)[^\s,;，、；{STOPS}])"
)
# In these, "19." is "19th".
_DOTTED_ORDINALS = "bs cs da de et eu fi fo hr hu is lb lv nb nn no pl sh sk sl sr tr"
_GERMAN_OPENING_WORDS = frozenset(
    """Der Die Das Den Dem Ein Eine Er Sie Es Wir Ich Man Im Am In An Auf Aus Bei Mit Nach Seit Von
    Vor Zu Für Aber Und Doch Dann Danach Dabei Da Als Wenn Auch So Sein Seine Ihr Ihre Dies Diese
    Dieser Dieses""".split()  # noqa: SIM905
)
_NO_LIST = (None, "en", "fr")  # TITLES and ABBREVIATIONS serve these
# The stop-word lists hold these by mistake: they are abbreviations, and not common words.
_NOT_STOP_WORDS = {"hu": ("ill",), "pl": ("np", "prof", "ul"), "sv": ("nr",)}
_GEORGIAN = re.compile("[ა-ჿ]")  # Unicode calls its letters lower case, but it has no capitals
_OTHER_SCRIPT = f"[{_SCRIPT_STOPS}{CJK}]"  # _SCRIPT_END matches only with one of these
_BEFORE_OTHER_SCRIPTS = ord("։") - 1

_LONG = 1 << 12  # characters. In a shorter text, a plain search is faster than arrays.
_NEVER_FOLLOWS = [ord(character) for character in f"\n{BREAK}{ascii_lowercase}"]
_WORD_AND_STOP = re.compile(r" \S*\w ?\S")


class _Rules:
    """What may end a sentence, a stop with its closers, and the judge of whether it does."""

    def __init__(self, stops: str, closer: str, judge: Callable[[re.Match[str]], bool]) -> None:
        self._stops = stops
        self._end = re.compile(rf"[{stops}](?>(?:{closer}){{0,12}}){_BEFORE_WORD}")
        self._judge = judge
        self._always_ends = lru_cache(maxsize=1 << 16)(self._ends_before_any_capital)

    def mark(self, text: str) -> str:
        """Insert BREAK after each end. Both ways of searching give the same result."""
        if len(text) < _LONG:
            return self._end.sub(lambda end: end[0] + BREAK * self._judge(end), text)
        places, before_capital = self._candidates(text)
        usual = places[before_capital]
        firsts, lasts = np.maximum(usual - [[_LOOK_BACK], [1]], 0).tolist()
        settled = np.zeros(len(places), bool)
        settled[before_capital] = [
            self._always_ends(text[text.rfind(" ", first, last) : stop])
            for first, last, stop in zip(firsts, lasts, (usual + 1).tolist(), strict=True)
        ]
        cuts, searched = (places[settled] + 1).tolist(), 0
        for at in places[~settled].tolist():
            if at >= searched and (end := self._end.match(text, at)):
                searched = end.end()
                if self._judge(end):
                    cuts.append(searched)
        return BREAK.join([text[a:b] for a, b in pairwise([0, *sorted(cuts), len(text)])])

    def _candidates(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """Where a match may start, and whether a space and a capital from A to Z come next.

        None starts at a stop that comes before the end of a line or before a to z.
        """
        codes = _code_points(text)
        found = [np.flatnonzero(codes[:-1] == ord(stop)) for stop in self._stops if stop in text]
        places = np.sort(np.concatenate([np.empty(0, np.intp), *found]))
        spaced = codes[places + 1] == ord(" ")
        following = codes.take(places + 1 + spaced, mode="clip")
        possible = ~np.isin(following, _NEVER_FOLLOWS)
        before_capital = spaced & (following >= ord("A")) & (following <= ord("Z"))
        return places[possible], before_capital[possible]

    def _ends_before_any_capital(self, context: str) -> bool:
        """Whether a space, a word and a stop end a sentence wherever a capital follows them.

        The judge is asked about the least favourable place: the start of a line, where the word
        may be a number in a list, and before a word that is not known to open sentences.
        """
        end = self._end.match(context + " Xx", len(context) - 1)
        return bool(end and _WORD_AND_STOP.fullmatch(context) and self._judge(end))


def _code_points(text: str) -> np.ndarray:
    """An item for each character, of two bytes if that is enough for all."""
    codes = np.frombuffer(text.encode("utf-16", "surrogatepass"), np.uint16)[1:]
    if len(codes) == len(text):
        return codes
    return np.frombuffer(text.encode("utf-32", "surrogatepass"), np.uint32)[1:]  # less the BOM


def mark_sentences(text: str) -> str:
    """Insert BREAK after each sentence that another one follows on its line."""
    return _first_rules().mark(text)


def mark_sentences_in(
    text: str, language: str | None, common: Collection[str] | None = None
) -> str:
    """`mark_sentences` for any script, and with the abbreviations and ordinals of a language.

    The words in `common`, by default its `common_words`, are not taken for abbreviations.
    """
    words = common_words(language) if common is None else common
    if _may_have_script_ends(text):
        text = _script_end().sub(rf"\g<0>{BREAK}", text)
    return _rules_in(language, tuple(words)).mark(text)


def _may_have_script_ends(text: str) -> bool:
    if text.isascii() or len(text) < _LONG:
        return not text.isascii()
    codes = _code_points(text)
    letters = np.flatnonzero(np.bincount(codes[codes > _BEFORE_OTHER_SCRIPTS]))
    return bool(re.search(_OTHER_SCRIPT, "".join(map(chr, letters.tolist()))))


@cache
def common_words(language: str | None) -> tuple[str, ...]:
    """The listed abbreviations that are also stop words, such as Swedish `med`.

    A single letter stays an abbreviation, as in `г. Москва`. So does a word in a script with no
    capitals, where the names of letters are initials.
    """
    if language is None or language in _NO_LIST:
        return ()
    words = {word for word in stop_words(language) if word.isalpha() and word.islower()}
    words -= set(_NOT_STOP_WORDS.get(language, ()))
    return tuple(sorted(w for w in words if len(w) > 1 and _is_abbreviation(w, language)))


@cache
def _script_end() -> re.Pattern[str]:
    return re.compile(_SCRIPT_END)


@cache
def _first_rules() -> _Rules:
    return _Rules(".!?…।؟。！？", _CLOSER, _ends_sentence)


@lru_cache(maxsize=8)
def _rules_in(language: str | None, common: tuple[str, ...]) -> _Rules:
    question = ";\u037e" if language == "el" else ""
    quotes = "“‘" if language in (None, "en", "fr") else "“‘«‹"  # these close in „Ja.“ and »Ja.«
    judge = partial(_ends_sentence_in, language=language, common=common)
    return _Rules(f".!?…{question}", f"{_CLOSER}|[{quotes}](?= )", judge)


def _ends_sentence_in(end: re.Match[str], language: str | None, common: Collection[str]) -> bool:
    following, text = end["word"], end.string
    georgian = following[0].islower() and _GEORGIAN.match(following) and text[end.end()] in " \t"
    if not (georgian or _ends_sentence(end)):
        return False
    if end[0] != "." or (language in _NO_LIST and not georgian):
        return True
    before = text[max(end.start() - _LOOK_BACK, 0) : end.start()]
    word = _LAST_WORD.match(before.rstrip(" ")[::-1])[0][::-1]  # type: ignore[index]
    if georgian:
        return len(word) != 1 and "." not in word
    if language == "de" and following in _GERMAN_OPENING_WORDS and not end["stop"]:
        return True  # "Er wurde 80. Dann", but not "im 19. Jahrhundert"
    if word.isdecimal():
        return len(word) > 2 or language not in _DOTTED_ORDINALS.split()
    return not word or lower(word, language) in common or not _is_abbreviation(word, language)


@lru_cache(maxsize=1 << 16)
def _is_abbreviation(word: str, language: str) -> bool:
    # sentencex is asked about one word. On whole lines it never splits inside quotation marks, so
    # a later word could undo any earlier end, and its time grows with the square of the length.
    try:
        from sentencex import segment
    except ImportError:
        raise InputError(
            f"the abbreviations of the language '{language}' need sentencex. In the lmcore "
            'checkout, run: pip install ".[abbreviations]". Where sentencex has no wheel, as for '
            "Python 3.15 on Windows and macOS, that needs Rust; Python 3.14 does not. A new model "
            "can also split sentences without --language."
        ) from None

    return len(segment(language, f"{word}. Xx")) == 1


def _ends_sentence(end: re.Match[str]) -> bool:
    following, marks, text = end["word"], end[0], end.string
    if marks[0] in "。！？":
        return True
    if following[0].islower() or text[end.end()] not in " \t":
        return False

    before = text[max(end.start() - _LOOK_BACK, 0) : end.start()]
    if not following[0].isupper():  # a script without case: folding must not change the answer
        before = before.upper()
    word = before.rstrip(" ").rpartition(" ")[2]
    if word.isalpha() and word.islower() and len(word) > 1 and word not in ABBREVIATIONS:
        return True  # the usual case, settled early

    line_start = max(before.rfind("\n"), before.rfind(BREAK)) + 1
    before = before[line_start:]
    if len(before) < _LOOK_BACK and _NUMBERING.fullmatch(before):  # IV. The king's tent
        return False
    if marks[0] != "." or marks[1:].strip():
        return True

    word = _LAST_WORD.match(before.rstrip()[::-1])[0][::-1]  # type: ignore[index]
    if word in _LEADING or (word.lower() in TITLES and word[0].isupper()):
        return False
    initial = len(word) == 1 and word.isupper()
    if initial or word.lower() in ABBREVIATIONS or _DOTTED.fullmatch(word):
        # "in the U.S. The" ends a sentence. "the U.S. Army" and "J. Le Goff" do not.
        surname = initial and following in ("Le", "La")
        return following in _OPENING_WORDS and not end["stop"] and not surname
    return True
