"""Text as words: folding, splitting, stemming and stop words, the same for posts and queries on every engine."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from importlib.resources import files

import regex
import Stemmer

LONGEST_WORD = 64

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_PART = r"[\p{L}\p{M}\p{N}_]"
_WORD = regex.compile(
    rf"[{_PART}&&[{_UNSPACED}]]+|[{_PART}--[{_UNSPACED}]]{{1,{LONGEST_WORD}}}|\p{{Extended_Pictographic}}", regex.V1
)
_ASCII_WORD = re.compile(rf"\w{{1,{LONGEST_WORD}}}", re.ASCII)
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
# Soft hyphen, Arabic elongation, joiners and variation selectors change only how a word is drawn.
_DECORATION = re.compile("[\u00ad\u0640\u200c\u200d\ufe0e\ufe0f]")
_POSSESSIVE = re.compile(r"'(?<=\w')(?:s\b|(?<=n')(?=t\b))")
# Marks that people leave out when typing. Those of kana, Thai, the Indic scripts and Cyrillic й make another letter.
_ACCENT = re.compile("(?!(?<=и)\u0306)[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]")
_PLAIN_LETTERS = str.maketrans(
    {"ı": "i", "ø": "o", "ł": "l", "đ": "d", "ħ": "h", "æ": "ae", "œ": "oe", "ى": "ي", "ی": "ي", "ک": "ك", "ة": "ه"}
)


def fold(text: str) -> str:
    """One spelling for every case and width of a text: ß is ss, İ is i. Accents stay."""
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKC", _DECORATION.sub("", text).replace("™", " ")).casefold()
    return unicodedata.normalize("NFC", folded.replace("i\u0307", "i").replace("’", "'"))


def fold_turkish(text: str) -> str:
    """The other reading of a capital I. Nothing says which language a post is in, so both are kept."""
    return fold(unicodedata.normalize("NFC", text).replace("I", "ı"))


def split(folded: str) -> list[str]:
    """Words and emoji. In a script without spaces, a whole run of letters is one word."""
    if "'" in folded:
        folded = _POSSESSIVE.sub("", folded)
    return _ASCII_WORD.findall(folded) if folded.isascii() else _WORD.findall(folded)


def is_unspaced(word: str) -> bool:
    """Chinese, Japanese, Korean, Thai and their like, where a search must look inside a run of letters."""
    return word >= "\u0e00" and _IS_UNSPACED.match(word) is not None


def plain(word: str) -> str:
    """A folded word without its accents."""
    return word if word.isascii() else _unaccented(word)


@lru_cache(maxsize=20_000)
def _unaccented(word: str) -> str:
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", word)).translate(_PLAIN_LETTERS)
    return unicodedata.normalize("NFC", bare) or word


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """A plain word without its English ending."""
    return str(Stemmer.Stemmer("english", 0).stemWord(word))  # one stemmer may not be shared between threads


def pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


_LISTS = tomllib.loads(files(__package__).joinpath("stop_words.toml").read_text("utf-8"))
_STOP_WORDS = [frozenset(fold(words).split()) for words in _LISTS.values()]
_ANY_STOP_WORD = frozenset[str]().union(*_STOP_WORDS)
_ALWAYS_STOP_WORDS = frozenset(_LISTS["en"].split()) | {word for word in _ANY_STOP_WORD if not word.isascii()}


def stop_words(words: Iterable[str]) -> frozenset[str]:
    """Those of the folded words that carry no subject in the text's language, so "war" goes only from German."""
    found = _ANY_STOP_WORD.intersection(words)
    if found <= _ALWAYS_STOP_WORDS:
        return found
    language = max((found & language for language in _STOP_WORDS), key=len)
    return found & _ALWAYS_STOP_WORDS | (language if len(language) > 1 else frozenset())
