"""A running Feedloom for tests, called through its HTTP API as named sample users."""

import asyncio
import threading
from contextlib import AsyncExitStack
from functools import cache

import httpx

from feedloom.api.gateway import build_routes, gateway
from feedloom.app import open_context
from feedloom.consumers import CONSUMERS, GROUPS
from feedloom.runtime.clock import Clock
from feedloom.settings import Settings
from feedloom.upkeep import advance_horizon
from feedloom.worker import work

ADMIN_KEY = "key-for-tests"


@cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def run(awaitable):
    """Wait for something on the loop that every site shares."""

    async def wait():
        return await awaitable

    return asyncio.run_coroutine_threadsafe(wait(), _loop()).result()


def together(*awaitables):
    async def gather():
        return await asyncio.gather(*awaitables)

    return run(gather())


def scanned(batches):
    async def collect():
        return [each async for batch in batches for each in batch]

    return run(collect())


class MovableClock(Clock):
    ahead = 0

    def now(self):
        return super().now() + self.ahead


class Client:
    """One caller. Paths without a leading slash are under /api/v1."""

    def __init__(self, site, secret=None, user=None):
        self.site, self.secret = site, secret
        self.id, self.handle = (user["userId"], user["handle"]) if user else (None, None)

    async def send(self, method, path, body=None, *, headers=None, content=None, **params):
        headers = ({"Authorization": f"Bearer {self.secret}"} if self.secret else {}) | (headers or {})
        params = {name: value for name, value in params.items() if value is not None}
        url = path if path.startswith(("/", "http")) else f"/api/v1/{path}"
        return await self.site.http.request(
            method, url, json=body, content=content, headers=headers, params=params or None
        )

    def request(self, *args, **kwargs):
        return run(self.send(*args, **kwargs))

    def ok(self, *args, **kwargs):
        response = self.request(*args, **kwargs)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def get(self, path, **params):
        return self.ok("GET", path, **params)

    def post(self, text="hello", **fields):
        return self.ok("POST", "posts", {"text": text, **fields})["postId"]

    def act(self, verb, *targets, undo=False):
        """Follow, block or mute users; like or repost posts."""
        for target in targets:
            path = f"users/{target.id}" if isinstance(target, Client) else f"posts/{target}"
            self.ok("DELETE" if undo else "POST", f"{path}/{verb}")

    def follow(self, *others):
        self.act("follow", *others)

    def walk(self, path="feed", **params):
        items = []
        while True:
            page = self.get(path, **params)
            items += page["items"]
            if page["nextCursor"] is None:
                return items
            params["cursor"] = page["nextCursor"]

    def feed(self, **params):
        return ids(self.walk(**params))


def ids(items):
    return [item.get("postId") or item["userId"] for item in items]


class Site:
    """Consumers run only when a test calls `settle`, so that it decides what has been delivered."""

    routes = staticmethod(cache(build_routes))

    def __init__(self, **settings):
        self.settings = Settings(**{"admin_key": ADMIN_KEY, "rate_limits": "off"} | settings)
        self.clock = MovableClock()
        self.admin, self.anonymous = Client(self, ADMIN_KEY), Client(self)
        self.start()

    def start(self):
        self._stack = AsyncExitStack()
        self.ctx = run(self._stack.enter_async_context(open_context(self.settings, "", self.clock)))
        transport = httpx.ASGITransport(gateway(self.ctx, self.routes()))
        self.http = httpx.AsyncClient(transport=transport, base_url="http://feedloom.test", trust_env=False)

    def stop(self):
        run(self._stack.aclose())

    def restart(self):
        self.stop()
        self.start()

    def user(self, handle, **fields):
        user = self.admin.ok("POST", "users", {"handle": handle, **fields})
        return Client(self, self.admin.ok("POST", f"users/{user['userId']}/tokens")["token"], user)

    def users(self, *handles):
        return [self.user(handle) for handle in handles]

    def settle(self):
        """Run the consumers until they have applied every event."""

        async def drain():
            while (await self.ctx.log.backlog(GROUPS)).count:
                for consumer in CONSUMERS:
                    if (await self.ctx.log.backlog([consumer.group])).count:
                        await work(self.ctx, consumer)
            await advance_horizon(self.ctx)

        run(drain())

    def wait(self, seconds):
        """Move the clock on."""
        self.clock.ahead += int(seconds * 1000)
        run(self.ctx.node.renew())
        run(advance_horizon(self.ctx))

    def wipe_caches(self):
        run(self.ctx.cache.clear())
