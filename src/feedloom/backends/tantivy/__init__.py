"""The embedded search index: a Tantivy folder for each collection. Any process may read it; one at a time writes."""

import asyncio
import fcntl
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, get_args
from uuid import uuid4

import structlog
import tantivy
from tantivy import FieldType, Index, IndexWriter, Occur, Query, SchemaBuilder

from feedloom.model.errors import Unavailable
from feedloom.model.search import Clause, Collection, Document, Match, Span, Term

FORMAT = 1
_WRITER_BYTES = 32_000_000
_SLICE = 200  # documents handed over between two turns of the event loop

_SCHEMA = (
    SchemaBuilder()
    .add_integer_field("id", indexed=True, fast=True)
    .add_integer_field("read_at", fast=True)
    .add_text_field("stems", tokenizer_name="whitespace", index_option="freq")
    .add_text_field("words", tokenizer_name="whitespace")
    .add_text_field("marks", tokenizer_name="whitespace", index_option="basic")
    .build()
)

log = structlog.get_logger()


class TantivyIndex:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._indexes: dict[Collection, Index] = {}
        self._writers: dict[Collection, IndexWriter] = {}
        self._identity = ""
        self._lock: IO[str] | None = None
        self._writing = asyncio.Lock()
        self._committer = ThreadPoolExecutor(1, "tantivy")  # in order, so closing waits for a commit under way

    async def identity(self) -> str:
        with _failing_as_unavailable():
            identity = " ".join(_name_of(self._path(collection)) for collection in get_args(Collection))
        if identity != self._identity:  # deleted under this process
            self._identity = identity
            self._let_go()
        return identity

    def can_write(self) -> bool:
        if self._lock is None:
            lock = (self._folder / "writer.lock").open("a")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._lock = lock
            except BlockingIOError:
                lock.close()
        return self._lock is not None

    async def write(
        self, collection: Collection, documents: Sequence[Document], removed: Sequence[int], read_at: int
    ) -> None:
        ids = [*(document.id for document in documents), *removed]
        await self._replace(collection, Query.term_set_query(_SCHEMA, "id", ids), documents, read_at)

    async def sweep(self, collection: Collection, read_before: int) -> None:
        await self._replace(collection, _range("read_at", Span(end=read_before)), [], read_before)

    async def newest(self, collection: Collection, match: Match, span: Span, limit: int) -> list[int]:
        return await self._search(collection, match, span, limit, "id")

    async def best(self, collection: Collection, match: Match, span: Span, limit: int) -> list[int]:
        return await self._search(collection, match, span, limit, None)

    async def frequencies(self, collection: Collection, stems: Sequence[str]) -> tuple[int, list[int]]:
        with _failing_as_unavailable():
            searcher = self._index(collection).searcher()
            return searcher.num_docs, [searcher.doc_freq("stems", stem) for stem in stems]

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._committer, self._let_go)
        self._committer.shutdown()

    async def _search(self, collection: Collection, match: Match, span: Span, limit: int, by: str | None) -> list[int]:
        with _failing_as_unavailable():
            searcher, query = self._index(collection).searcher(), _query(match)
            if span != Span():
                query = query.and_must_match(_range("id", span))
            hits = (await asyncio.to_thread(searcher.search, query, limit, count=False, order_by_field=by)).hits
            return [int(each or 0) for each in searcher.fast_field_values("id", [address for _, address in hits])]

    async def _replace(self, collection: Collection, old: Query, new: Sequence[Document], read_at: int) -> None:
        async with self._writing:
            with _failing_as_unavailable():
                index = self._index(collection)
                # Kept only after a commit: one that failed, on a full disk say, leaves its writer unusable.
                writer = self._writers.pop(collection, None) or index.writer(_WRITER_BYTES, 1)
                writer.delete_documents_by_query(old)
                for count, document in enumerate(new, 1):
                    writer.add_document(_document(document, read_at))
                    if count % _SLICE == 0:
                        await asyncio.sleep(0)
                await asyncio.get_running_loop().run_in_executor(self._committer, _commit, writer, index)
                if index is self._indexes.get(collection):
                    self._writers[collection] = writer

    def _index(self, collection: Collection) -> Index:
        if collection not in self._indexes:
            self._indexes[collection] = Index(_SCHEMA, str(self._path(collection)))
        return self._indexes[collection]

    def _path(self, collection: Collection) -> Path:
        return self._folder / f"{collection}-{FORMAT}"

    def _let_go(self) -> None:
        self._writers.clear()  # abandons merges, which the next writer takes up again
        self._indexes.clear()
        if self._lock:
            self._lock.close()
        self._lock = None


def _name_of(path: Path) -> str:
    """A random name that lasts as long as the index in a folder, which is made here if need be."""
    path.mkdir(parents=True, exist_ok=True)
    with (path / "identity").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (name := file.read()) or not Index.exists(str(path)):
            Index(_SCHEMA, str(path))
            file.truncate(0)
            file.write(name := uuid4().hex)
    return name


@contextmanager
def _failing_as_unavailable() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:  # the library raises every fault of its own as ValueError
        log.warning("the search index failed", error=str(error))
        raise Unavailable("the search index cannot be used") from error


def _commit(writer: IndexWriter, index: Index) -> None:
    writer.commit()
    index.reload()


def _document(document: Document, read_at: int) -> tantivy.Document:
    made = tantivy.Document()
    made.add_integer("id", document.id)
    made.add_integer("read_at", read_at)
    made.add_text("stems", " ".join(document.stems))
    made.add_text("words", " ".join(document.words))
    made.add_text("marks", " ".join(document.marks))
    return made


def _range(field: str, span: Span) -> Query:
    within = Query.range_query(_SCHEMA, field, FieldType.Integer, span.start, span.end, include_upper=False)
    return Query.const_score_query(within, 0)


def _query(clause: Clause) -> Query:
    if isinstance(clause, Term):
        if len(clause.tokens) > 1:
            return Query.const_score_query(Query.phrase_query(_SCHEMA, clause.field, list(clause.tokens)), 0)
        if clause.field == "stems":
            return Query.term_query(_SCHEMA, "stems", clause.tokens[0], "freq")
        return Query.const_score_query(Query.term_query(_SCHEMA, clause.field, clause.tokens[0], "basic"), 0)
    parts = [(Occur.Must, _query(part)) for part in clause.every]
    if clause.some:
        parts.append((Occur.Must, Query.boolean_query([(Occur.Should, _query(part)) for part in clause.some])))
    parts = parts or [(Occur.Must, Query.all_query())]
    parts += [(Occur.MustNot, _query(part)) for part in clause.none]
    return parts[0][1] if len(parts) == 1 else Query.boolean_query(parts)
