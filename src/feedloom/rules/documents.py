"""Posts and users as an index holds them, and what it means for one to match."""

from feedloom.model.search import Clause, Document, Term
from feedloom.rules.text import entities
from feedloom.rules.words import LONGEST_WORD, fold, fold_turkish, is_unspaced, pairs, plain, split, stem

LONGEST_PREFIX = 20


def post_document(post_id: int, author_id: int, text: str) -> Document:
    marks = {author_mark(author_id)}
    if found := entities(text):
        for hashtag in found.hashtags:
            marks |= {tag_mark(tag) for tag in (*readings(hashtag.tag), plain(fold(hashtag.tag)))}
        marks |= {mention_mark(mention.handle) for mention in found.mentions}
    words = split(fold(text))
    if "_" in text:  # the parts of #a_long_tag are words too
        words += [part for word in words if "_" in word for part in word.split("_") if part]
    foreign = [] if text.isascii() else [word for word in words if not word.isascii()]
    marks |= {word for word in foreign if not is_unspaced(word) and word != plain(word)}
    if "I" in text:
        capitals = " ".join([chunk for chunk in text.split() if "I" in chunk and chunk != "I"])
        marks |= {word for word in split(fold_turkish(capitals)) if "ı" in word}
    if any(map(is_unspaced, foreign)):
        return Document(post_id, [each for word in words for each in stems(word)], in_order(words), list(marks))
    words = list(map(plain, words)) if foreign else words
    return Document(post_id, list(map(stem, words)), words, list(marks))


def user_document(user_id: int, handle: str, name: str) -> Document:
    words = split(fold(f"{handle} {handle.replace('_', ' ')} {name}"))
    spellings = {*words, *map(plain, words), *split(fold_turkish(name))}
    prefixes = {word[:end] for word in spellings for end in range(1, min(len(word), LONGEST_PREFIX) + 1)}
    return Document(user_id, list(dict.fromkeys(map(plain, words))), in_order(words), list(prefixes))


def matches(clause: Clause, document: Document) -> bool:
    """The definition that every engine follows."""
    if isinstance(clause, Term):
        tokens: list[str] = getattr(document, clause.field)
        if len(clause.tokens) == 1:
            return clause.tokens[0] in tokens
        return f" {' '.join(clause.tokens)} " in f" {' '.join(tokens)} "
    return (
        all(matches(part, document) for part in clause.every)
        and (not clause.some or any(matches(part, document) for part in clause.some))
        and not any(matches(part, document) for part in clause.none)
    )


def stems(word: str) -> list[str]:
    """A run without spaces is scored by its pairs of letters, which stand in for its words."""
    return pairs(word) if is_unspaced(word) else [stem(plain(word))]


def in_order(words: list[str]) -> list[str]:
    """A run without spaces is spelt out, so that any part of it can be found as a phrase."""
    return [token for word in words for token in (word if is_unspaced(word) else [plain(word)])]


def readings(text: str) -> list[str]:
    return sorted({fold(text), fold_turkish(text)}) if "I" in text else [fold(text)]


def author_mark(user_id: int) -> str:
    return f"from:{user_id}"


def tag_mark(folded: str) -> str:
    return "#" + folded.replace(" ", "")[:LONGEST_WORD]


def mention_mark(handle: str) -> str:
    return "@" + handle.lower()
