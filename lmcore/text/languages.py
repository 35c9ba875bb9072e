"""The names of languages, their case folding and their stop words.

Stop words come from the `stop-words` package, except in English: its list has 1,300 entries, among
them "computer", "research" and "world".
"""

import re
from contextlib import suppress

from lmcore.base.errors import InputError, did_you_mean

# ISO 639-1.
_CODES = """
aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv
dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie
ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv
mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu rm
rn ro ru rw sa sc sd se sg sh si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk tl tn to tr
ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
"""
DOTLESS_I = ("tr", "az")
"""Here I is the capital of ı, and İ of i."""
_BARE = r"(?![\u0300-\u036f])"  # under another accent, as in millî, i and I pair as usual

CJK = r"\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
"""For a character class: Chinese characters and kana."""
UNSPACED = CJK + r"\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"
"""All scripts with no spaces between words: also Thai, Lao, Tibetan, Burmese and Khmer."""

_ENGLISH = """
a an the this that these those some any no each every either neither all both few fewer many much
more most less least several such other others another own same enough

i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
she her hers herself it its itself they them their theirs themselves one ones
who whom whose which what whoever whichever whatever
someone somebody something anyone anybody anything everyone everybody everything nobody nothing none

about above across after against along among amongst around as at before behind below beneath beside
besides between beyond by despite down during except for from in inside into near of off on onto out
outside over per since than through throughout till to toward towards under unlike until up upon via
with within without

and or but nor so yet if because although though unless whereas whether while when whenever where
wherever why how however therefore thus hence moreover furthermore nevertheless otherwise instead

be am is are was were been being have has had having do does did doing done
can cannot could may might must shall should will would ought get gets got
aren couldn didn doesn don hadn hasn haven isn mustn shouldn wasn weren wouldn ll re ve

not yes very too also just only even still already again ever never always often sometimes once
here there now then else almost quite rather perhaps maybe indeed really well anyway etc
somewhere anywhere everywhere nowhere elsewhere somehow together further
"""


# The package's Turkish and Hungarian files were once read as Latin-1.
_MISREAD = {"tr": str.maketrans("ýþð", "ışğ"), "hu": str.maketrans("õû", "őű")}


def language_code(name: str) -> str:
    """`de` for `de`, `de-AT`, `de_DE` or `German`."""
    code = re.split("[-_]", name.strip().lower())[0]
    if code in _CODES.split():
        return code
    from stop_words import LANGUAGE_MAPPING

    named = {language: code for code, language in LANGUAGE_MAPPING.items()}
    if code not in named:
        hint = did_you_mean(code, named) if len(code) > 3 else ""
        raise InputError(
            f"unknown language {name!r:.40}. {hint or 'Give a two-letter code, such as de.'}"
        )
    return named[code]


def lower(text: str, language: str | None) -> str:
    """The text in lower case."""
    if language in DOTLESS_I:
        text = re.sub(f"I{_BARE}", "ı", re.sub("İ|I\u0307", "i", text))
    return text.lower()


def upper(text: str, language: str | None) -> str:
    """The text in upper case, except for `<s>`, `</s>` and `<unk>`."""
    text = (re.sub(f"i{_BARE}", "İ", text) if language in DOTLESS_I else text).upper()
    return text.replace("<S>", "<s>").replace("</S>", "</s>").replace("<UNK>", "<unk>")


def listed_languages() -> list[str]:
    """The codes of the languages that have a list."""
    from stop_words import LANGUAGE_MAPPING

    return list(LANGUAGE_MAPPING)


def stop_words(language: str) -> list[str]:
    """The list for a language's code. It is empty if there is none."""
    if language == "en":
        return _ENGLISH.split()
    from stop_words import get_stop_words

    language = "nb" if language in ("no", "nn") else language  # its list has Nynorsk too
    listed = get_stop_words(language) if language in listed_languages() else []
    # The words of a phrase need not be stop words.
    return [_repaired(word, language) for word in listed if " " not in word]


def _repaired(word: str, language: str) -> str:
    if language == "pl":  # a few were UTF-8, read as Windows-1252 and then put in lower case
        with suppress(UnicodeError):
            return word.replace("å", "Å").replace("ä", "Ä").encode("cp1252").decode()
    word = word.translate(_MISREAD.get(language, {})).strip("\ufeff\u200f")
    return re.sub("σ$", "ς", word.removeprefix("INSER"))  # Greek ὅσ, and Turkish INSERmi
