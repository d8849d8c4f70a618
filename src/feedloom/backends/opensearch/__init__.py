"""The search index on OpenSearch.

Every post goes to `history`, and a post of the last week to the small `recent` as well, which is asked first. Rolling
over is then only a delete from `recent`: no post is ever between indexes, where an edit or a delete could miss it.
"""

import re
import ssl
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote_to_bytes, urlsplit

from msgspec import json
from opensearchpy import AsyncOpenSearch, OpenSearchException, RequestError, TransportError

from feedloom.model.errors import Refused, Unavailable
from feedloom.model.ids import id_at
from feedloom.model.search import Clause, Collection, Document, Match, Span, Term

SETTING = "FEEDLOOM_SEARCH_URL"
FORMAT = 1
RECENT_MS = 7 * 86_400_000
_ROLL_MS = 3_600_000  # between rollovers; also how far past its week `recent` reaches, for readers with slow clocks
_READ_SECONDS, _WRITE_SECONDS, _SWEEP_SECONDS = 2, 30, 3_600
_BULK_BYTES = 5 << 20  # the server refuses a request of over 100 MB, or over a tenth of its heap

_TEXT = {"type": "text", "analyzer": "whitespace"}
_MAPPINGS = {
    "_source": {"enabled": False},
    "dynamic": "strict",
    "properties": {
        "id": {"type": "long"},
        "read_at": {"type": "long"},
        "stems": _TEXT | {"index_options": "freqs"},
        "words": _TEXT | {"norms": False},
        "marks": _TEXT | {"index_options": "docs", "norms": False},
    },
}
Json = dict[str, Any]


class OpenSearchIndex:
    """The URL is `opensearch+http(s)://[user:password@]host[:port][/prefix][?shards=N&ca=FILE]`."""

    def __init__(self, url: str, installation: str, now: Callable[[], int]) -> None:
        parts = urlsplit(url)
        options, prefix = dict(parse_qsl(parts.query)), parts.path.strip("/") or "feedloom"
        shards, authority = options.pop("shards", "1"), options.pop("ca", None)
        is_plain = re.fullmatch(r"[a-z0-9][a-z0-9_-]*", prefix) and re.fullmatch(r"[1-9][0-9]*", shards)
        if options or not (parts.hostname and is_plain):
            raise Refused("expected a host, then only /a-lower-case-prefix, shards=N and ca=FILE", SETTING)
        try:
            port = parts.port or 9200
            if authority:  # the driver would find out only at the first request
                ssl.create_default_context(cafile=authority)
        except OSError as error:
            raise Refused(f"cannot read the ca file: {error}", SETTING) from None
        except ValueError:
            raise Refused("the port is not a number up to 65535", SETTING) from None
        # The driver would send the login in Latin-1, and the server reads UTF-8.
        login = b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}")).decode()
        self._client = AsyncOpenSearch(
            [{"host": parts.hostname, "port": port}],
            use_ssl=parts.scheme.endswith("https"),
            ca_certs=authority,
            headers={"authorization": f"Basic {login}"} if parts.username else None,
            max_retries=0,
            maxsize=32,
        )
        self._now, self._shards, self._rolled_at = now, int(shards), 0
        prefix = f"{prefix}-{installation}"
        self._recent = f"{prefix}-recent-{FORMAT}"
        self._whole = {"posts": f"{prefix}-history-{FORMAT}", "users": f"{prefix}-users-{FORMAT}"}

    async def identity(self) -> str:
        indexes = [self._recent, *self._whole.values()]
        options = {"index": indexes, "name": "index.uuid", "ignore_unavailable": True}
        found = await self._ask(self._client.indices.get_settings, _READ_SECONDS, **options)
        if missing := [index for index in indexes if index not in found]:
            # As a template, so that a write just after an index was deleted cannot make one with guessed fields.
            settings = {"number_of_shards": self._shards, "auto_expand_replicas": "0-1"}
            # The server refuses a template that overlaps another of the same priority, and the default is 0.
            body = {
                "index_patterns": indexes,
                "priority": 500,
                "template": {"settings": settings, "mappings": _MAPPINGS},
            }
            await self._ask(self._client.indices.put_index_template, _WRITE_SECONDS, name=self._recent, body=body)
            for index in missing:
                await self._ask(self._client.indices.create, _WRITE_SECONDS, index=index)
            return await self.identity()
        return " ".join(found[index]["settings"]["index"]["uuid"] for index in indexes)

    def can_write(self) -> bool:
        return True

    async def write(
        self, collection: Collection, documents: Sequence[Document], removed: Sequence[int], read_at: int
    ) -> None:
        oldest = id_at(self._now() - RECENT_MS - _ROLL_MS)
        actions: list[list[Json]] = []
        for key, document in [*((each.id, each) for each in documents), *((each, None) for each in removed)]:
            for index in self._indexes(collection)[: 2 if key >= oldest else 1]:
                target = {"_index": index, "_id": str(key), "version": read_at, "version_type": "external_gte"}
                actions.append([{"index": target}, _source(document, read_at)] if document else [{"delete": target}])
        for body in _bodies(actions):
            await self._bulk(body)
        if self._now() > self._rolled_at + _ROLL_MS:
            await self._delete([self._recent], _range("id", Span(end=oldest)), wait_for_completion=False)
            self._rolled_at = self._now()

    async def sweep(self, collection: Collection, read_before: int) -> None:
        await self._delete(self._indexes(collection), _range("read_at", Span(end=read_before)))

    async def newest(self, collection: Collection, match: Match, span: Span, limit: int) -> list[int]:
        found: list[int] = []
        if collection == "posts" and span.end > (border := id_at(self._now() - RECENT_MS)):
            found = await self._search(self._recent, match, Span(max(span.start, border), span.end), limit, "id")
            span = Span(span.start, border)
        if len(found) < limit and span.start < span.end:
            found += await self._search(self._whole[collection], match, span, limit - len(found), "id")
        return found

    async def best(self, collection: Collection, match: Match, span: Span, limit: int) -> list[int]:
        is_recent = collection == "posts" and span.start >= id_at(self._now() - RECENT_MS)
        return await self._search(self._recent if is_recent else self._whole[collection], match, span, limit, "_score")

    async def frequencies(self, collection: Collection, stems: Sequence[str]) -> tuple[int, list[int]]:
        header = {"index": self._whole[collection], "ignore_unavailable": True}
        queries = [_query(Match()), *(_query(Term("stems", (stem,))) for stem in stems)]
        lines = [line for query in queries for line in (header, {"size": 0, "track_total_hits": True, "query": query})]
        answers = (await self._ask(self._client.msearch, _READ_SECONDS, body=lines))["responses"]
        if any("error" in answer for answer in answers):
            raise Unavailable("the search engine could not count")
        total, *counts = [answer["hits"]["total"]["value"] for answer in answers]
        return total, counts

    async def close(self) -> None:
        await self._client.close()

    async def _search(self, index: str, match: Match, span: Span, limit: int, by: str) -> list[int]:
        body = {
            "query": {"bool": {"must": _query(match), "filter": [] if span == Span() else _range("id", span)}},
            "sort": [{by: "desc"}],
            "size": limit,
            "track_total_hits": False,
            "stored_fields": "_none_",
            "docvalue_fields": ["id"],
        }
        options = {"ignore_unavailable": True, "allow_partial_search_results": False, "filter_path": "hits.hits.fields"}
        answer = await self._ask(self._client.search, _READ_SECONDS, index=index, body=body, **options)
        return [hit["fields"]["id"][0] for hit in answer.get("hits", {}).get("hits", ())]

    async def _bulk(self, body: bytes) -> None:
        answer = await self._ask(self._client.bulk, _WRITE_SECONDS, body=body, refresh="true", filter_path="**.error")
        errors = {result["error"]["type"] for item in answer.get("items", ()) for result in item.values()}
        if errors := errors - {"version_conflict_engine_exception"}:  # a later read is there already
            raise Unavailable(f"the search engine refused a write: {', '.join(sorted(errors))}")

    async def _delete(self, indexes: list[str], query: Json, **options: Any) -> None:
        options |= {"conflicts": "proceed", "refresh": True, "ignore_unavailable": True}
        await self._ask(self._client.delete_by_query, _SWEEP_SECONDS, index=indexes, body={"query": query}, **options)

    async def _ask(self, call: Callable[..., Any], seconds: float, **arguments: Any) -> Any:
        try:
            return await call(request_timeout=seconds, **arguments)
        except OpenSearchException as error:
            if isinstance(error, RequestError) and error.error == "resource_already_exists_exception":
                return None
            if isinstance(error, TransportError) and isinstance(error.status_code, int):
                raise Unavailable(f"the search engine answered with status {error.status_code}") from error
            raise Unavailable("the search engine did not answer") from error

    def _indexes(self, collection: Collection) -> list[str]:
        return [self._whole[collection], self._recent] if collection == "posts" else [self._whole[collection]]


def _bodies(actions: Iterable[list[Json]]) -> Iterator[bytes]:
    body = bytearray()
    for lines in map(json.Encoder().encode_lines, actions):
        if body and len(body) + len(lines) > _BULK_BYTES:
            yield bytes(body)
            body.clear()
        body += lines
    if body:
        yield bytes(body)


def _source(document: Document, read_at: int) -> Json:
    stems, words, marks = map(" ".join, (document.stems, document.words, document.marks))
    return {"id": document.id, "read_at": read_at, "stems": stems, "words": words, "marks": marks}


def _range(field: str, span: Span) -> Json:
    return {"range": {field: {"gte": span.start, "lt": span.end}}}


def _query(clause: Clause) -> Json:
    if isinstance(clause, Match):
        every, some, none = ([_query(part) for part in parts] for parts in (clause.every, clause.some, clause.none))
        return {"bool": {"must": every, "should": some, "must_not": none, "minimum_should_match": int(bool(some))}}
    query = {"match_phrase" if len(clause.tokens) > 1 else "term": {clause.field: " ".join(clause.tokens)}}
    return query if clause.field == "stems" else {"constant_score": {"filter": query, "boost": 0}}
