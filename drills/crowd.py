"""Users who write and read throughout a drill, the record of what they were told, and the audit against it."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from drills.client import Client, for_each
from drills.rig import until

CELEBRITY, STEADY, RESTLESS = "u0", [f"u{n}" for n in range(1, 40)], [f"u{n}" for n in range(40, 60)]
"""Only the restless change whom they follow, since that rebuilds a timeline and would mend a hole in it."""
USERS = [CELEBRITY, *STEADY, *RESTLESS]
POLLERS = STEADY[:4]
THRESHOLD = 45
WRITERS = 4


class Crowd:
    def __init__(self, client: Client) -> None:
        self.client, self._random = client, random.Random(1)
        self.follows = {(user, other) for user in USERS for other in [CELEBRITY, *self._random.sample(USERS, 15)]}
        self.follows -= {(user, user) for user in USERS}
        self.posts: dict[str, str] = {}  # id → author
        self.likes: set[tuple[str, str]] = set()
        self._recent: list[str] = []
        self._since: dict[str, str] = {}
        self._polled = {user: set[str]() for user in POLLERS}
        self._tasks: list[asyncio.Task] = []
        self._going = True

    async def start(self, pause: float = 0.03) -> None:
        await self.client.settle()
        await for_each(USERS, self._poll)  # every reader has a timeline from here on
        self.client.met.clear()
        self.client.slowest = 0
        self._began = time.monotonic()
        # A user belongs to one writer, so their acts have an order.
        lanes = [(self._write, USERS[n::WRITERS], pause) for n in range(WRITERS)]
        lanes += [(self._read, USERS, pause / 2)] * 4 + [(self._poll, POLLERS, pause * 4)]
        self._tasks = [asyncio.create_task(self._keep(*lane)) for lane in lanes]

    async def stop(self) -> str:
        """Lets the requests under way be answered, and describes the load."""
        self._going = False
        await asyncio.gather(*self._tasks)
        met, seconds = self.client.met, time.monotonic() - self._began
        return f"{(met['POST'] + met['DELETE']) / seconds:,.0f} writes/s, {met['GET'] / seconds:,.0f} reads/s"

    def abandon(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def run_for(self, seconds: float) -> None:
        """At least this long, and for at least 20 more answers or refusals however slow the machine."""
        goal = self.client.met.total() + 20

        async def enough() -> bool:
            return self.client.met.total() >= goal

        await asyncio.sleep(seconds)
        await until(enough, "the load to go on")

    async def recovery(self, since: float | None = None) -> float:
        """Seconds until a new post is taken, and it and everything before it have been applied."""
        since = since or time.monotonic()
        await self.post(STEADY[0])
        posted = time.monotonic()

        async def caught_up() -> bool:
            elapsed = time.monotonic() - posted
            return (await self.client.status())["lagSeconds"] <= elapsed

        await until(caught_up, "the consumers to catch up")
        return time.monotonic() - since

    async def post(self, user: str, text: str = "") -> str:
        """One with a text of its own is never liked or deleted."""
        recent = not text
        words = " ".join(f"word{self._random.randrange(10**6)}" for _ in range(15))
        text = text or f"news of #topic{self._random.randrange(50)} and {words}"
        post = (await self.client.call("POST", "posts", user, {"text": text}))["postId"]
        if post in self.posts:
            self.client.wrong.append(f"the id {post} was given out twice")
        self.posts[post] = user
        if recent:
            self._recent = [*self._recent[-50:], post]
        return post

    async def _keep(self, act: Callable[[str], Awaitable[object]], users: list[str], pause: float) -> None:
        while self._going:
            await act(self._random.choice(users))
            await asyncio.sleep(pause)

    async def _write(self, user: str) -> None:
        roll, other = self._random.random(), self._random.choice(USERS[1:])
        post = self._random.choice(self._recent or [None])
        if roll < 0.3 and post:
            await self._toggle(self.likes, user, post, f"posts/{post}/like")
        elif roll < 0.5 and user in RESTLESS and user != other:
            await self._toggle(self.follows, user, other, f"users/@{other}/follow")
        elif roll > 0.9 and (own := [each for each in self._recent if self.posts.get(each) == user]):
            await self.client.call("DELETE", f"posts/{own[0]}", user)
            del self.posts[own[0]]
        else:
            await self.post(user)

    async def _toggle(self, ties: set[tuple[str, str]], user: str, target: str, path: str) -> None:
        if await self.client.call("DELETE" if (user, target) in ties else "POST", path, user) is not None:
            ties ^= {(user, target)}

    async def _read(self, user: str) -> None:
        ids = [int(item["postId"]) for item in (await self.client.call("GET", "feed", user))["items"]]
        if ids != sorted(set(ids), reverse=True):
            self.client.wrong.append(f"{user} got a page that repeats a post or is out of order: {ids}")

    async def _poll(self, user: str) -> None:
        since = {"since": self._since[user]} if user in self._since else {}
        items, self._since[user] = await self.client.walk(user, **since)
        self._polled.get(user, set()).update(item["postId"] for item in items)

    async def audit(self) -> list[str]:
        """Every difference between what is served and the record of acknowledged writes."""
        await self.client.settle()
        found, likes = self.client.wrong, Counter(post for _, post in self.likes)

        async def check(user: str) -> None:
            following = {other for one, other in self.follows if one == user}
            due = {post for post, author in self.posts.items() if author == user or author in following}
            items, _ = await self.client.walk(user)
            served = Counter(item["postId"] for item in items)
            found.extend(f"{user}'s feed lacks {post}" for post in due - served.keys())
            found.extend(f"{user}'s feed has {post} once too often" for post in served - Counter(due))
            if user in POLLERS:
                await self._poll(user)
                found.extend(f"{user}'s polling skipped {post}" for post in due - self._polled[user])
            for item in items:
                post = item["postId"]
                if (item["likeCount"], item["likedByMe"]) != (likes[post], (user, post) in self.likes):
                    found.append(f"{user} sees the wrong likes on {post}")
            profile = await self.client.call("GET", "users/me", user)
            counts = sum(other == user for _, other in self.follows), len(following), [*self.posts.values()].count(user)
            if counts != (shown := (profile["followerCount"], profile["followingCount"], profile["postCount"])):
                found.append(f"{user} has the counts {shown}, not {counts}")

        await for_each(USERS, check, 4)
        return found
