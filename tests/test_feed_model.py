"""Random acts and mishaps. Whatever the caches hold, every walked feed equals a plain model of what a feed is."""

import os
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from feedloom.consumers import CONSUMERS
from tests.processes import Process
from tests.servers import fresh, on
from tests.site import Site, run

SIZES = {"timeline_size": 6, "celebrity_threshold": 4}
USERS = 7
users = st.integers(0, USERS - 1)
picks = st.integers(0, 40)


@dataclass(eq=False)
class Item:
    author: int
    id: str | None = None
    reply_to: "Item | None" = None
    repost_of: "Item | None" = None
    text: str = ""


class World:
    """The definition of a feed, with no caches and none of the product's code."""

    def __init__(self):
        self.items, self.likes = [], set()
        self.follows, self.requests, self.blocks, self.mutes = set(), set(), set(), set()
        self.private, self.suspended = set(), set()

    def at_odds(self, one, other):
        return (one, other) in self.blocks or (other, one) in self.blocks

    def open_to(self, viewer, author):
        allowed = author not in self.private or author == viewer or (viewer, author) in self.follows
        return allowed and author not in self.suspended and not self.at_odds(viewer, author)

    def feed(self, viewer):
        circle = {viewer} | {other for one, other in self.follows if one == viewer}
        shown = []
        for item in reversed(self.items):
            post = item.repost_of or item
            if (
                item.author in circle
                and all(
                    self.open_to(viewer, who) and (viewer, who) not in self.mutes for who in (item.author, post.author)
                )
                and (not item.reply_to or item.author == viewer or item.reply_to.author in circle)
                and all(post is not (earlier.repost_of or earlier) for earlier in shown)
            ):
                shown.append(item)
        return shown

    def remove(self, doomed):
        self.items = [
            item for item in self.items if not doomed(item) and not (item.repost_of and doomed(item.repost_of))
        ]

    def part(self, one, other):
        self.follows.discard((one, other))
        self.requests.discard((one, other))


class Acts(RuleBasedStateMachine):
    """What users do. `client` decides which server hears of it."""

    def __init__(self, servers):
        super().__init__()
        self.stack = ExitStack()
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.site = self.open(data_dir=folder, **SIZES, **self.stack.enter_context(fresh(servers)))
        self.world = World()
        self.users = self.site.users(*(f"u{n}" for n in range(USERS)))

    def teardown(self):
        with self.stack:
            for viewer in range(USERS):
                self.read(viewer, 4)

    def call(self, user, method, path, allowed=True, body=None):
        """Whether the act went through, which must be as the model says."""
        response = self.client(user).request(method, path, body)
        assert response.status_code < 500, response.text
        assert response.is_success == (allowed and user not in self.world.suspended), response.text
        return response if response.is_success else None

    def client(self, user):
        return self.users[user]

    def pick(self, n):
        posts = [item for item in self.world.items if not item.repost_of]
        return posts[-1 - n % len(posts)] if posts else None

    @initialize(pairs=st.sets(st.tuples(users, users), min_size=12, max_size=36))
    def begin(self, pairs):
        for pair in sorted(pairs):
            self.follow(*pair)
        for user in range(USERS):
            self.publish(user, 2)
            self.client(user).get("feed")

    @rule(user=users, count=st.integers(1, 8))
    def publish(self, user, count):
        for _ in range(count):
            if response := self.call(user, "POST", "posts", body={"text": "post"}):
                self.world.items.append(Item(user, response.json()["postId"], text="post"))

    @rule(user=users, n=picks)
    def reply(self, user, n):
        if parent := self.pick(n):
            body = {"text": "reply", "replyTo": parent.id}
            if response := self.call(user, "POST", "posts", self.world.open_to(user, parent.author), body):
                self.world.items.append(Item(user, response.json()["postId"], reply_to=parent, text="reply"))

    @rule(who=st.lists(users, min_size=1, max_size=3), n=picks, undo=st.booleans())
    def repost(self, who, n, undo):
        for user in who if (post := self.pick(n)) else ():
            mine = [item for item in self.world.items if item.repost_of is post and item.author == user]
            allowed = self.world.open_to(user, post.author) and post.author not in self.world.private
            if undo and mine:
                if self.call(user, "DELETE", f"posts/{post.id}/repost"):
                    self.world.items.remove(mine[0])
            elif self.call(user, "POST", f"posts/{post.id}/repost", allowed) and not mine:
                self.world.items.append(Item(user, repost_of=post))

    @rule(user=users, n=picks, undo=st.booleans())
    def like(self, user, n, undo):
        if post := self.pick(n):
            allowed = undo or self.world.open_to(user, post.author)
            if self.call(user, "DELETE" if undo else "POST", f"posts/{post.id}/like", allowed):
                (self.world.likes.discard if undo else self.world.likes.add)((user, post))

    @rule(n=picks)
    def edit(self, n):
        if (post := self.pick(n)) and self.call(post.author, "PATCH", f"posts/{post.id}", body={"text": f"edit {n}"}):
            post.text = f"edit {n}"

    @rule(n=picks)
    def delete(self, n):
        if (post := self.pick(n)) and self.call(post.author, "DELETE", f"posts/{post.id}"):
            self.world.remove(lambda item: item is post)

    @rule(user=users, other=users)
    def follow(self, user, other):
        world = self.world
        allowed = user != other and other not in world.suspended and not world.at_odds(user, other)
        if self.call(user, "POST", f"users/{self.users[other].id}/follow", allowed):
            asks = other in world.private and (user, other) not in world.follows
            world.part(user, other)
            (world.requests if asks else world.follows).add((user, other))

    @rule(other=users, leaving=st.booleans())
    def rise_or_fall(self, other, leaving):
        """Takes an account across the celebrity threshold, with posts on both sides of it."""
        for user in range(3) if leaving else range(USERS):
            self.unfollow(user, other, False) if leaving else self.follow(user, other)
        self.publish(other, 1)

    @rule(user=users, other=users, removed=st.booleans())
    def unfollow(self, user, other, removed):
        paths = f"users/{self.users[other].id}/follow", f"users/me/followers/{self.users[user].id}"
        if self.call(other if removed else user, "DELETE", paths[removed]):
            self.world.part(user, other)

    @rule(n=picks)
    def approve(self, n):
        if requests := sorted(self.world.requests):
            user, other = requests[n % len(requests)]
            if self.call(other, "POST", f"users/me/follow-requests/{self.users[user].id}"):
                self.world.part(user, other)
                self.world.follows.add((user, other))

    @rule(user=users, other=users, verb=st.sampled_from(["block", "mute"]), n=picks, undo=st.booleans())
    def shun(self, user, other, verb, n, undo):
        ties = self.world.blocks if verb == "block" else self.world.mutes
        if undo and ties:
            user, other = sorted(ties)[n % len(ties)]
            if self.call(user, "DELETE", f"users/{self.users[other].id}/{verb}"):
                ties.remove((user, other))
        elif self.call(user, "POST", f"users/{self.users[other].id}/{verb}", user != other):
            ties.add((user, other))
            if verb == "block":
                self.world.part(user, other)
                self.world.part(other, user)

    @rule(user=users)
    def toggle_privacy(self, user):
        if self.call(user, "PATCH", "users/me", body={"private": user not in self.world.private}):
            self.world.private ^= {user}

    @rule(user=users)
    def toggle_suspension(self, user):
        user = min(self.world.suspended, default=user)
        self.site.admin.ok("DELETE" if self.world.suspended else "POST", f"users/{self.users[user].id}/suspension")
        self.world.suspended ^= {user}

    @rule(user=users)
    def erase_and_replace(self, user):
        world = self.world
        self.site.admin.ok("DELETE", f"users/{self.users[user].id}")
        for item in world.items:
            if item.author == user:
                item.author = -1
        for parent in filter(None, (item.reply_to for item in world.items)):
            parent.author = -1 if parent.author == user else parent.author
        world.remove(lambda item: item.author == -1)
        for ties in (world.follows, world.requests, world.blocks, world.mutes, world.likes):
            ties -= {tie for tie in ties if user in tie}
        world.private.discard(user)
        world.suspended.discard(user)
        self.users[user] = self.site.user(f"u{user}")

    @rule(viewer=users, limit=st.integers(1, 9))
    def read(self, viewer, limit):
        world = self.world
        if viewer in world.suspended:
            return
        self.site.settle()
        served = [
            (
                *(item["postId"], item["text"], item.get("repostedBy", {}).get("handle")),
                *(item["likeCount"], item["repostCount"], item["replyCount"], item["likedByMe"], item["repostedByMe"]),
            )
            for item in self.client(viewer).walk(limit=limit)
        ]
        expected = []
        for item in world.feed(viewer):
            post = item.repost_of or item
            likers = [user for user, liked in world.likes if liked is post]
            reposters = [each.author for each in world.items if each.repost_of is post]
            replies = sum(each.reply_to is post for each in world.items)
            counts = len(likers), len(reposters), replies, viewer in likers, viewer in reposters
            expected.append((post.id, post.text, f"u{item.author}" if item.repost_of else None, *counts))
        assert served == expected
        me = self.client(viewer).get("users/me")
        assert me["followerCount"] == sum(other == viewer for _, other in world.follows)
        assert me["postCount"] == sum(item.author == viewer and not item.repost_of for item in world.items)

    @rule(viewer=users)
    def glance(self, viewer):
        """With deliveries outstanding a feed may lack others' newest posts, but shows nothing that it should not."""
        if viewer not in self.world.suspended:
            allowed = {(item.repost_of or item).id for item in self.world.feed(viewer)}
            assert set(self.client(viewer).feed(limit=20)) <= allowed


class WithMishaps(Acts):
    def open(self, **settings):
        self.site, self.seen = Site(**settings), []
        self.stack.callback(self.site.stop)
        return self.site

    @rule()
    def wipe_caches(self):
        self.site.wipe_caches()

    @rule()
    def restart(self):
        self.site.restart()

    @rule(consumer=st.sampled_from(CONSUMERS), random=st.randoms(use_true_random=False))
    def deliver_some_out_of_order(self, consumer, random):
        ctx = self.site.ctx
        if run(ctx.log.backlog([consumer.group])).count:
            batch = run(ctx.log.take(consumer.group, 50))
            run(ctx.cache.sync())
            for event in random.sample(batch.events, len(batch.events)):
                run(consumer.apply(ctx, [event]))
                self.seen.append((consumer, event))
            run(ctx.log.finish(consumer.group, batch))

    @rule(n=picks)
    def deliver_old_events_again(self, n):
        for consumer, event in self.seen[n % (len(self.seen) or 1) :][:10]:
            run(consumer.apply(self.site.ctx, [event]))


class OnACluster(Acts):
    """Two servers and two workers. Requests alternate between the servers."""

    def open(self, **settings):
        lines = [("serve", "--port", 0, "--no-consumers")] * 2 + [("worker",)] * 2
        self.processes = []
        for line in lines:
            self.processes.append(Process(*line, **settings))
            self.stack.callback(self.processes[-1].kill)
        self.turn = 0
        return self.processes[0]

    def client(self, user):
        self.turn += 1
        self.users[user].site = self.processes[self.turn % 2]
        return self.users[user]


def explore(machine, servers, examples, steps):
    """TEST_EFFORT multiplies the examples, and has a failure shrunk, which takes minutes."""
    effort = int(os.environ.get("TEST_EFFORT", "0"))
    phases = list(Phase) if effort else [Phase.generate]
    limits = settings(
        max_examples=examples * (effort or 1), report_multiple_bugs=False, stateful_step_count=steps, phases=phases
    )
    run_state_machine_as_test(lambda: machine(servers), settings=limits)


@pytest.mark.parametrize("servers", on("embedded", "postgres+valkey", "valkey-cluster", "cassandra", "postgres+kafka"))
def test_every_feed_equals_the_model(servers):
    explore(WithMishaps, servers, 30 if servers == "embedded" else 4, 50)


@pytest.mark.parametrize("servers", on("postgres+valkey", "postgres+valkey-cluster+kafka"))
def test_every_feed_equals_the_model_across_processes(servers):
    explore(OnACluster, servers, 2, 120)
