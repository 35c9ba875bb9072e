"""Finding where sentences end, by rule, in raw or tokenised text.

A model keeps the number of the rules that it was trained with, so no set may change. Rules 1
are `mark_sentences`. Rules 2, `mark_sentences_in`, add every script's stops and a language's own
abbreviations. Rules 3 take its `common_words` out of those abbreviations. Each decision reads only
a few words, so text can be cut in pieces or word by word.

The abbreviations are those of the version of sentencex that pyproject.toml pins. Moving to a
version with other lists is a change of the rules.
"""

import re
from collections.abc import Collection
from functools import cache, lru_cache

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
_END = re.compile(rf"[.!?…।؟。！？](?>(?:{_CLOSER}){{0,12}}){_BEFORE_WORD}")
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


def mark_sentences(text: str) -> str:
    """Insert BREAK after each sentence that another one follows on its line."""
    return _END.sub(lambda end: end[0] + BREAK if _ends_sentence(end) else end[0], text)


def mark_sentences_in(
    text: str, language: str | None, common: Collection[str] | None = None
) -> str:
    """`mark_sentences` for any script, and with the abbreviations and ordinals of a language.

    The words in `common`, by default its `common_words`, are not taken for abbreviations.
    """
    words = common_words(language) if common is None else common
    script_end, end = _patterns(language)
    text = text if text.isascii() else script_end.sub(rf"\g<0>{BREAK}", text)
    return end.sub(lambda found: found[0] + BREAK * _ends_sentence_in(found, language, words), text)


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
def _patterns(language: str | None) -> tuple[re.Pattern[str], re.Pattern[str]]:
    question = ";\u037e" if language == "el" else ""
    quotes = "“‘" if language in (None, "en", "fr") else "“‘«‹"  # these close in „Ja.“ and »Ja.«
    end = rf"[.!?…{question}](?>(?:{_CLOSER}|[{quotes}](?= )){{0,12}}){_BEFORE_WORD}"
    return re.compile(_SCRIPT_END), re.compile(end)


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
