"""What a person types into a search box, as clauses. Whatever is not an operator here is plain text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

from msgspec import Struct

from feedloom.model.errors import Invalid
from feedloom.model.search import Clause, Match, Term
from feedloom.rules.documents import LONGEST_PREFIX, author_mark, in_order, mention_mark, readings, stems, tag_mark
from feedloom.rules.text import Entities, entities
from feedloom.rules.words import fold, fold_turkish, is_unspaced, plain, split, stop_words

LONGEST_QUERY = 500
MOST_TOKENS = 200

_QUOTES = '"“”„«»「」'
_PIECE = re.compile(
    rf"((?<!\S)-)?(?:[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|(from|since|until):(\S+)|([^\s{_QUOTES}]+))", re.IGNORECASE
)


class Query(Struct, frozen=True):
    words: dict[str, Clause]
    """Loose words, of which a partial match may lack some."""
    required: tuple[Clause, ...]
    excluded: tuple[Clause, ...]
    authors: tuple[str, ...]
    excluded_authors: tuple[str, ...]
    since: datetime | None
    until: datetime | None


def parse_query(text: str) -> Query:
    _check_size(text)
    words: dict[str, Clause] = {}
    required: list[Clause] = []
    excluded: list[Clause] = []
    authors: list[str] = []
    excluded_authors: list[str] = []
    dates: dict[str, datetime] = {}
    for minus, phrase, operator, value, chunk in _PIECE.findall(text):
        if operator.lower() == "from":
            (excluded_authors if minus else authors).append(value.removeprefix("@").lower())
        elif operator:
            dates[operator.lower()] = _date(operator, value)
        else:
            found = entities(chunk) or Entities()
            if found.links:
                phrase, chunk, found = chunk, "", Entities()
            exact, loose = [*_phrase(phrase), *_entities(found)], dict(_words(_outside(chunk, found)))
            if not minus:
                required += exact
                words |= loose
            elif exact or loose:
                excluded.append(Match(every=(*exact, *loose.values())))
    since, until = dates.get("since"), dates.get("until")
    return Query(words, tuple(required), tuple(excluded), tuple(authors), tuple(excluded_authors), since, until)


def tiers(query: Query, user_ids: Mapping[str, int]) -> list[Match]:
    """The full match and then, where there can be one, the partial match. Empty if nothing can match."""
    authors, unwanted = (
        _marks(author_mark(user_ids[handle]) for handle in handles if handle in user_ids)
        for handles in (query.authors, query.excluded_authors)
    )
    if (query.authors and not authors) or not (query.words or query.required or authors or query.since or query.until):
        return []
    required = (*query.required, Match(some=authors)) if authors else query.required
    full = Match(every=(*required, *query.words.values()), none=query.excluded + unwanted)
    stops, every_word = stop_words(query.words), Match(every=tuple(query.words.values()))
    telling = tuple(clause for word, clause in query.words.items() if word not in stops)
    return [full, Match(required, telling, (*full.none, every_word))] if telling and len(query.words) > 1 else [full]


def scored_stems(query: Query) -> list[str]:
    """The stems that relevance is judged by: those of the words and phrases, less stop words if any others are left."""
    stops = stop_words(query.words)
    clauses = [*query.required, *(clause for word, clause in query.words.items() if word not in stops)]
    return list(dict.fromkeys(_stems_in(Match(every=tuple(clauses or query.words.values())))))


def user_match(text: str) -> Match | None:
    """Each word starts a word of the handle or the name. A whole word scores higher."""
    _check_size(text)
    clauses: list[Clause] = []
    for word, spellings in _spellings(text):
        if is_unspaced(word):
            clauses.append(Term("words", tuple(word)))
        else:
            prefixes = _marks(each[:LONGEST_PREFIX] for each in spellings)
            whole = (Term("stems", (word,)),) if word == plain(word) else ()
            clauses.append(Match(some=prefixes + whole))
    return Match(every=tuple(clauses)) if clauses else None


def _check_size(text: str) -> None:
    if len(text) > LONGEST_QUERY:
        raise Invalid(f"{len(text)} characters is over the limit of {LONGEST_QUERY}", "q")
    if len(in_order(split(fold(text)))) > MOST_TOKENS:
        raise Invalid(f"over the limit of {MOST_TOKENS} words", "q")


def _date(operator: str, value: str) -> datetime:
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        raise Invalid(f"{operator}: takes a date such as 2024-05-31 or 2024-05-31T18:00:00Z", "q") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _outside(chunk: str, found: Entities) -> str:
    letters = list(chunk)
    for start, end in [(e.start, e.end) for e in found.hashtags] + [(e.start, e.end) for e in found.mentions]:
        letters[start:end] = " " * (end - start)
    return "".join(letters)


def _entities(found: Entities) -> Iterator[Clause]:
    for hashtag in found.hashtags:
        yield Match(some=_marks(map(tag_mark, readings(hashtag.tag))))
    yield from _marks(mention_mark(mention.handle) for mention in found.mentions)


def _spellings(text: str) -> Iterator[tuple[str, set[str]]]:
    for word, turkish in zip(split(fold(text)), split(fold_turkish(text)), strict=False):
        yield word, {word, turkish}


def _words(text: str) -> Iterator[tuple[str, Clause]]:
    for word, spellings in _spellings(text):
        parts: list[Clause] = [Term("stems", (stem,)) for stem in stems(word)]
        if is_unspaced(word):
            parts += [] if len(word) == 2 else [Term("words", tuple(word))]
        elif word != plain(word):
            parts.append(Match(some=_marks(spellings)))
        yield word, parts[0] if len(parts) == 1 else Match(every=tuple(parts))


def _phrase(text: str) -> Iterator[Clause]:
    if tokens := in_order(split(fold(text))):
        yield Term("words", tuple(tokens))
        yield from dict(_words(text)).values()  # these bring the accents and the score
        yield from _entities(entities(text) or Entities())


def _marks(marks: Iterable[str]) -> tuple[Clause, ...]:
    return tuple(Term("marks", (mark,)) for mark in sorted(marks))


def _stems_in(clause: Clause) -> Iterator[str]:
    if isinstance(clause, Match):
        for part in clause.every:
            yield from _stems_in(part)
    elif clause.field == "stems":
        yield from clause.tokens
