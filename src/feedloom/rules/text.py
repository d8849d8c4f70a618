"""Hashtags, mentions and links in a post, and its length.

Every repeat in these patterns is possessive or bounded, and a match starts only at the edge of a word, so time is
linear in the text whatever it holds.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import msgspec
import regex

LINK_LENGTH = 23
_LONGEST_LINK = 2048


class Hashtag(msgspec.Struct, frozen=True):
    tag: str
    start: int
    end: int


class Mention(msgspec.Struct, frozen=True):
    handle: str
    start: int
    end: int


class Link(msgspec.Struct, frozen=True):
    """`url` always starts with http:// or https://, even where the text leaves that out."""

    url: str
    start: int
    end: int


class Entities(msgspec.Struct, frozen=True, rename="camel"):
    """Offsets count code points, include the `#` or `@`, and never overlap. `end` is exclusive."""

    hashtags: tuple[Hashtag, ...] = ()
    mentions: tuple[Mention, ...] = ()
    links: tuple[Link, ...] = ()


# Joiners and the punctuation that Catalan, Hebrew, Tibetan and Japanese write inside a word.
_TAG_PART = r"[\p{L}\p{M}\p{Nd}_\u200c\u200d·־׳״་༌〃〜～゛゜゠・]"
_HASHTAG = regex.compile(
    rf"[#＃](?<=(?:^|[\ufe0e\ufe0f]|(?!{_TAG_PART})[^&]).)(?![\ufe0f\u20e3])({_TAG_PART}++)(?![#＃]|://)", regex.DOTALL
)
_LETTER = regex.compile(r"\p{L}")
_MENTION = regex.compile(
    r"[@＠](?:(?<![\p{Latin}0-9_!#$%&*@＠].)|(?<=\b[Rr][Tt].))([A-Za-z0-9_]{1,64}+)(?![\p{Latin}\p{M}0-9_@＠]|://)"
)

_LABEL = r"(?![_-])[\p{L}\p{M}\p{N}\p{So}_-]{1,63}+(?<![_-])"
_LATIN_LABEL = r"(?!-)[\p{Latin}0-9-]{1,63}+(?<!-)"
# Without a scheme, `www.` or a path, only endings that are not also words or file types make a link.
_PLAIN_ENDING = "com|org|net|edu|gov|info|io|dev|app|co|tv|fm|ly|uk|jp|br|fr|ru|cn|kr|tr|ca|au|eu|nl|ch"
_LINK = regex.compile(
    rf"""(?<![\p{{Latin}}0-9@＠$\#＃])
    (?: (?P<scheme>https?://) (?:
            (?:{_LABEL}\.){{1,8}} (?:xn--[a-z0-9-]{{1,59}}+|[a-z]{{2,24}}+|\p{{L}}{{2,24}}+)
            | (?:[0-9]{{1,3}}\.){{3}}[0-9]{{1,3}}+ )
      | (?<![-_./+]) (?:
            www\.(?:{_LATIN_LABEL}\.){{1,7}}[a-z]{{2,24}}+
            | (?:{_LATIN_LABEL}\.){{1,8}} (?:{_PLAIN_ENDING}|[a-z]{{2}}(?=/\w)) ) )
    (?![a-z0-9@_+-]|\.[a-z0-9-]{{1,63}}+@) (?::[0-9]{{1,5}})?
    (?P<path>[/?\#][\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\p{{Arabic}}\p{{Hebrew}}\p{{M}}!\#-;=?@\[\]_|~–]*+)?""",
    regex.VERBOSE | regex.IGNORECASE,
)
_LINK_HINT = re.compile(r"\.\w")
_BRACKET = re.compile(r"[()\[\]]")

# The library looks back over a whole run of flags or marks at each step, so long texts are counted in pieces.
_GRAPHEME = regex.compile(r"\X")
_PIECE = 64


@lru_cache(4_000)  # a new post is read for its length, for its page, for search and for trends
def entities(text: str) -> Entities | None:
    """What a client should turn into links, or None when there is nothing."""
    links = _links(text)
    has_tag, has_mention = "#" in text or "＃" in text, "@" in text or "＠" in text
    if not (links or has_tag or has_mention):
        return None
    rest = _blank(text, links)
    hashtags = [Hashtag(m[1], *m.span()) for m in _HASHTAG.finditer(rest) if _LETTER.search(m[1])] if has_tag else []
    mentions = [Mention(m[1], *m.span()) for m in _MENTION.finditer(rest)] if has_mention else []
    return Entities(tuple(hashtags), tuple(mentions), tuple(links)) if links or hashtags or mentions else None


def post_length(text: str) -> int:
    """Characters as a person counts them: a flag, a family emoji or an accented letter is one, and a link is 23."""
    links = found.links if (found := entities(text)) else ()
    rest = _blank(text, links)
    return _graphemes(rest) + sum(LINK_LENGTH - (link.end - link.start) for link in links)


def _graphemes(text: str) -> int:
    if text.isascii():
        return len(text) - text.count("\r\n")
    count = at = 0
    while at < len(text):
        found = _GRAPHEME.findall(text[at : at + _PIECE])
        if at + _PIECE < len(text) and len(found) > 1:
            found.pop()  # it may go on in the next piece
        count += len(found)
        at += sum(map(len, found))
    return count


def _links(text: str) -> list[Link]:
    hint = _LINK_HINT.search(text)
    if hint is None:
        return []
    links = []
    for match in _LINK.finditer(text, text.rfind(" ", 0, hint.start()) + 1):
        path = match["path"] or ""
        start, end = match.start(), match.end() - len(path) + len(_trim(path))
        if end - start <= _LONGEST_LINK:
            links.append(Link(("" if match["scheme"] else "https://") + text[start:end], start, end))
    return links


def _trim(path: str) -> str:
    """Drop what belongs to the sentence: a bracket that the link did not open, and punctuation at its end."""
    depth = 0
    for bracket in _BRACKET.finditer(path):
        depth += 1 if bracket[0] in "([" else -1
        if depth < 0:
            path = path[: bracket.start()]
            break
    return path.rstrip("!$%&'*,.:;?@([|~–،؟")


def _blank(text: str, links: Sequence[Link]) -> str:
    pieces, at = [], 0
    for link in links:
        pieces += [text[at : link.start], " " * (link.end - link.start)]
        at = link.end
    return "".join(pieces) + text[at:]
