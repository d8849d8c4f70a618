"""An application that talks to a site: it repeats a request until it is answered, and notes what it meets."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from uuid import uuid4

import aiohttp

from drills.rig import ADMIN_KEY, PATIENCE, Site, until


class Client:
    def __init__(self, site: Site, http: aiohttp.ClientSession) -> None:
        self._site, self._http = site, http
        self.met = Counter[str]()  # answers by method, and "refused", "unreachable" and "partial"
        self.wrong: list[str] = []
        self.slowest = 0.0

    async def call(self, method: str, path: str, user: str = "", body: object = None, **query: object) -> dict | None:
        """The answer, or None for 404. Every attempt carries the same Idempotency-Key."""
        headers = {"Authorization": f"Bearer {ADMIN_KEY}", "Idempotency-Key": uuid4().hex}
        headers |= {"Act-As": f"@{user}"} if user else {}
        deadline = time.monotonic() + PATIENCE
        while (began := time.monotonic()) < deadline:
            url = f"{random.choice([each.url for each in self._site.processes if each.url])}/api/v1/{path}"
            try:
                async with self._http.request(method, url, headers=headers, json=body, params=query) as response:
                    answer = await response.json(content_type=None) or {}
            except aiohttp.ClientError:
                self.met["unreachable"] += 1
            else:
                self.slowest = max(self.slowest, time.monotonic() - began)
                if response.ok or response.status == 404:
                    self.met.update([method] + ["partial"] * answer.get("partial", False))
                    return answer if response.ok else None
                self.met["refused"] += 1
                if response.status != 503 or "Retry-After" not in response.headers:
                    self.wrong.append(f"{method} {path} gave {response.status}: {answer}")
            await asyncio.sleep(0.1)
        raise AssertionError(f"{method} {path} had no answer for {PATIENCE} s")

    async def walk(self, user: str, **query: object) -> tuple[list[dict], str]:
        """Every entry to the end of the feed, and the last `sinceCursor`."""
        items = []
        while True:
            page = await self.call("GET", "feed", user, limit=100, **query)
            items += page["items"]
            if not page["nextCursor"]:
                return items, page["sinceCursor"]
            query = {"cursor": page["nextCursor"]}

    async def shows(self, user: str, post: str) -> bool:
        return any(item["postId"] == post for item in (await self.walk(user))[0])

    async def status(self) -> dict:
        return await self.call("GET", "admin/status")

    async def settle(self) -> None:
        async def idle() -> bool:
            return not (await self.status())["backlog"]

        await until(idle, "the backlog to clear")


async def for_each(items: Iterable, work: Callable[..., Awaitable[object]], at_once: int = 16) -> None:
    todo = iter(items)

    async def lane() -> None:
        for item in todo:
            await work(item)

    await asyncio.gather(*(lane() for _ in range(at_once)))
