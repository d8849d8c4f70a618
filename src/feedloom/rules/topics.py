"""What a post is about, as far as trends go: its hashtags, mentions, keywords and two-word phrases."""

import re

import regex

from feedloom.rules.text import entities
from feedloom.rules.words import LONGEST_WORD, fold, is_unspaced, pairs, split, stop_words

_LEAST_WORDS_OF_A_COPY = 4
# Punctuation that a phrase does not reach across, as a word that is too short to count.
_BREAK = re.compile(r"[,;:!?()|\"\n…،؟]|\.(?!\w)| - ")
# With no dictionary, changes of script are the only word boundaries in Chinese and Japanese.
_UNSPACED_WORD = regex.compile(r"(\p{Han}{2,})|([\p{Katakana}ー]{3,12}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{3,})")
_KOREAN_WORD = regex.compile(r"(\p{Hangul}{2,}?)(?:에서|으로|[은는이가을를의에])?")


def key(name: str) -> str:
    """What near-duplicates share: `#SuperBowl`, `#super_bowl` and `super bowl` are one topic."""
    return _joined(fold(name).removeprefix("#"))


def topics(text: str) -> dict[str, str]:
    """The key of each topic, and how this text writes it."""
    named, words = _read(text)
    stops = stop_words(words)
    found: dict[str, str] = {}
    previous = ""
    for word in words:
        if word >= "\u0e00" and is_unspaced(word):
            found |= {each: each for each in _unspaced_words(word)}
            previous = ""
        elif len(word) < 3 or word in stops or word.isdigit():
            previous = ""
        else:
            joined = word if word.isascii() and word.isalnum() else _joined(word)
            found[joined] = word
            if previous and previous != word:
                found[_joined(previous) + joined] = f"{previous} {word}"
            previous = word
    found |= {key(name): name for name in named}
    found.pop("", None)
    return found


def wording(text: str) -> str | None:
    """What pasted copies have in common, whatever links, tags and numbers were added. None if too short to tell."""
    words = [word for word in _read(text)[1] if len(word) > 1 and word.isalpha() and word != "rt"]
    length = sum(len(word) // 2 if is_unspaced(word) else 1 for word in words)
    return " ".join(sorted(set(words))) if length >= _LEAST_WORDS_OF_A_COPY else None


def _read(text: str) -> tuple[list[str], list[str]]:
    """The tags and mentions, and the words between them."""
    named = []
    if found := entities(text):
        named = ["#" + each.tag for each in found.hashtags] + ["@" + each.handle for each in found.mentions]
        spans = [(each.start, each.end) for kind in (found.hashtags, found.mentions, found.links) for each in kind]
        edges = [0, *(edge for span in sorted(spans) for edge in span), len(text)]
        text = ",".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return named, split(_BREAK.sub(" _ ", fold(text)))


def _joined(folded: str) -> str:
    return folded.replace(" ", "").replace("_", "").replace("ı", "i")[:LONGEST_WORD]


def _unspaced_words(run: str) -> set[str]:
    words = {korean[1]} if (korean := _KOREAN_WORD.fullmatch(run)) else set()
    for han, other in _UNSPACED_WORD.findall(run):
        words.update(pairs(han) if len(han) > 4 else [han or other[:LONGEST_WORD]])
    return set() if stop_words([run]) else words - stop_words(words)
