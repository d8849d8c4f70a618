"""Puts a `Context` together. The only place that chooses back ends; a driver is imported only when it is asked for."""

import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)

from msgspec.structs import replace

from feedloom import folder
from feedloom.actions.served import write_served
from feedloom.backends.folder import FolderFiles
from feedloom.backends.memory import MemoryCache
from feedloom.backends.outbox import OutboxLog
from feedloom.backends.sqlite import open_sqlite
from feedloom.backends.tantivy import TantivyIndex
from feedloom.consumers import CONSUMERS
from feedloom.joining import installation_of, join, setup_of
from feedloom.model.errors import Refused, Unavailable
from feedloom.ports.cache import Cache
from feedloom.ports.events import EventLog, Subscriptions
from feedloom.ports.files import Files
from feedloom.ports.search import SearchIndex
from feedloom.ports.store import Store
from feedloom.runtime.clock import Clock
from feedloom.runtime.context import Context
from feedloom.runtime.memo import Memo
from feedloom.runtime.node import Node
from feedloom.runtime.plans import load_plan
from feedloom.runtime.ranking import Ranker
from feedloom.settings import Settings
from feedloom.upkeep import RENEWING, keeping_up


@asynccontextmanager
async def open_context(
    settings: Settings, url: str | None = None, clock: Clock | None = None
) -> AsyncIterator[Context]:
    """A server gives its `url` and a worker an empty one. Other commands give none, and may run beside either."""
    clock = clock or Clock()
    folder.prepare(settings.data_dir)
    settings = replace(settings, admin_key=settings.admin_key or folder.admin_key(settings.data_dir))
    place = f"{socket.gethostname()}:{settings.data_dir.resolve()}"
    setup = "" if url is None else setup_of(settings, place)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        if url is not None:
            stack.enter_context(folder.serving_from(settings.data_dir, not settings.clustered, url))
        store = await enter(open_store(settings, clock, serving=url is not None))
        installation = await installation_of(store)
        cache = await enter(open_cache(settings, clock, installation))
        subscriptions = {consumer.group: consumer.events for consumer in CONSUMERS}
        log = await enter(open_log(settings, store, subscriptions, installation, serving=url is not None))
        search = open_search(settings, clock, installation)
        stack.push_async_callback(search.close)
        node = Node(store, clock, place, setup)
        await node.renew()
        stack.push_async_callback(node.release)
        ctx = Context(
            settings=settings,
            clock=clock,
            store=store,
            cache=cache,
            log=log,
            files=open_files(settings),
            search=search,
            node=node,
            memo=Memo(store, cache, settings.memory_mb << 20, settings.timeline_size),
            ranker=Ranker(load_plan(settings)),
            installation=installation,
        )
        cache.watch(ctx.listeners.hear)
        if url is not None:
            await join(ctx)
        await enter(keeping_up(ctx, RENEWING))
        yield ctx
        with suppress(Unavailable):
            await write_served(ctx)


def open_store(settings: Settings, clock: Clock, serving: bool = False) -> AbstractAsyncContextManager[Store]:
    match _scheme(settings.store_url):
        case "":
            # A bulk load needs room for the pages that it changes, but most commits walk the whole cache.
            return open_sqlite(settings.store_file, clock.now, (settings.memory_mb << 20) // (48 if serving else 6))
        case "postgresql" | "postgres":
            with _extra("postgres"):
                from feedloom.backends.postgres import open_postgres
            return open_postgres(settings.store_url, clock.now)
        case "cassandra":
            with _extra("cassandra"):
                from feedloom.backends.cassandra import open_cassandra
            return open_cassandra(settings.store_url, clock.now)
    raise Refused("must start with postgresql:// or cassandra://", "FEEDLOOM_STORE_URL")


def open_cache(settings: Settings, clock: Clock, installation: str) -> AbstractAsyncContextManager[Cache]:
    inactive_seconds = settings.inactive_days * 86_400
    match _scheme(settings.cache_url):
        case "":
            return nullcontext(
                MemoryCache(clock.now, settings.timeline_size, inactive_seconds, settings.memory_mb << 20)
            )
        case "redis" | "rediss" | "redis+cluster" | "rediss+cluster":
            with _extra("valkey"):
                from feedloom.backends.valkey import open_valkey
            return open_valkey(settings.cache_url, installation, settings.timeline_size, inactive_seconds)
    raise Refused("must start with redis://, rediss://, redis+cluster:// or rediss+cluster://", "FEEDLOOM_CACHE_URL")


def open_log(
    settings: Settings, store: Store, subscriptions: Subscriptions, installation: str, serving: bool
) -> AbstractAsyncContextManager[EventLog]:
    match _scheme(settings.events_url):
        case "":
            return nullcontext(OutboxLog(store, subscriptions))
        case "kafka":
            with _extra("kafka"):
                from feedloom.backends.kafka import open_kafka
            return open_kafka(settings.events_url, store, subscriptions, installation, relaying=serving)
    raise Refused("must start with kafka://", "FEEDLOOM_EVENTS_URL")


def open_files(settings: Settings) -> Files:
    match _scheme(settings.media_url):
        case "":
            return FolderFiles(settings.data_dir / "files")
        case "s3":
            with _extra("s3"):
                from feedloom.backends.s3 import S3Files
            return S3Files(settings.media_url)
    raise Refused("must start with s3://", "FEEDLOOM_MEDIA_URL")


def open_search(settings: Settings, clock: Clock, installation: str) -> SearchIndex:
    match _scheme(settings.search_url):
        case "":
            return TantivyIndex(settings.data_dir / "search" / installation)
        case "opensearch+http" | "opensearch+https":
            with _extra("opensearch"):
                from feedloom.backends.opensearch import OpenSearchIndex
            return OpenSearchIndex(settings.search_url, installation, clock.now)
    raise Refused("must start with opensearch+http:// or opensearch+https://", "FEEDLOOM_SEARCH_URL")


def _scheme(url: str) -> str:
    return url and url.partition("://")[0]


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise Refused(f"{error.name} is missing: install Feedloom with its [{name}] extra") from None
