"""Finding where sentences end, by rule, in raw or tokenised text."""

import re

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
_END = re.compile(
    r"""[.!?…।؟。！？](?>(?:[^\S\r\n]{0,3}[.!?…»”)\]」』]|["'’]){0,12})"""
    r"""(?=[-–—«“„‘"'`(\[¿¡_ \t\xa0\u2009\u202f「『]{0,16}"""
    r"(?![a-z])(?P<word>[^\W\d_]{1,12})(?P<stop> ?\.)?)"
)
_LAST_WORD = re.compile(r"(?:[\w°]|-?\.(?=\w))*")  # matched backwards, so J.-C is C-.J
_DOTTED = re.compile(r"(?:[^\W\d]\.-?)+[^\W\d]")
_NUMBERING = re.compile(r"\W*(?:\d{1,3}|[IVXLC]{1,7})?\W*")
_LOOK_BACK = 24


def mark_sentences(text: str) -> str:
    """Insert BREAK after each sentence that another one follows on its line."""
    return _END.sub(lambda end: end[0] + BREAK if _ends_sentence(end) else end[0], text)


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
