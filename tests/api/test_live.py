"""The stream, driven in this process so that a test decides when its client reads. Real sockets come last."""

import asyncio
import json
import random
from contextlib import ExitStack

import httpx
import pytest

from feedloom.api.gateway import gateway
from feedloom.model import limits
from feedloom.reads import live
from feedloom.reads.live import relay_news
from feedloom.runtime.listeners import HEARTBEAT_MS, STALLED_MS
from tests.processes import eventually
from tests.servers import fresh, on
from tests.site import ids, run, together

PATH = "/api/v1/feed/stream"


class Stream:
    def __init__(self, client, since=None, **headers):
        self.site, self.posts, self.cursors, self.beats = client.site, [], [], 0
        self.reading, self.gone = asyncio.Event(), asyncio.Event()
        self.reading.set()
        headers = {"authorization": f"Bearer {client.secret}"} | headers
        scope = {
            "type": "http",
            "method": "GET",
            "path": PATH,
            "query_string": f"since={since}".encode() if since else b"",
            "headers": [(name.replace("_", "-").encode(), text.encode()) for name, text in headers.items()],
        }

        async def start():
            return asyncio.create_task(gateway(self.site.ctx, self.site.routes())(scope, self._receive, self._send))

        self.task = run(start())
        self.until(lambda: self.cursors or self.task.done())

    async def _receive(self):
        await self.gone.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message):
        await self.reading.wait()
        if message["type"] == "http.response.start":
            self.status = message["status"]
        elif self.status == 200:
            for block in message["body"].decode().split("\n\n")[:-1]:
                fields = dict(line.split(": ", 1) for line in block.split("\n"))
                self.cursors.append(fields["id"])
                if fields.get("event") == "post":
                    self.posts.append(json.loads(fields["data"]))
                else:
                    self.beats += 1

    def until(self, check):
        eventually(lambda: run(relay_news(self.site.ctx)) or check(), 30)

    def upto(self, post):
        """The ids of all that has come, once this has."""
        self.until(lambda: post in ids(self.posts))
        return ids(self.posts)

    def pause(self):
        self.reading.clear()

    def resume(self):
        self.task.get_loop().call_soon_threadsafe(self.reading.set)

    def close(self):
        self.task.get_loop().call_soon_threadsafe(self.gone.set)
        self.resume()
        eventually(self.task.done)
        self.task.result()


@pytest.fixture
def listen():
    with ExitStack() as stack:

        def start(*args, **kwargs):
            stack.callback((stream := Stream(*args, **kwargs)).close)
            return stream

        yield start


@pytest.fixture
def people(site):
    vic, ada, bob, cyd = site.users("vic", "ada", "bob", "cyd")
    vic.follow(ada, bob, cyd)
    return vic, ada, bob, cyd


def many_posts(author, count):
    replies = together(*(author.send("POST", "posts", {"text": "more"}) for _ in range(count)))
    return sorted((reply.json()["postId"] for reply in replies), key=int)


def test_the_stream_shows_the_same_posts_as_a_fresh_read(site, people, listen):
    vic, ada, bob, cyd = people
    stream = listen(vic)
    mine, post = vic.post(), ada.post()
    bob.act("repost", post)
    cyd.act("repost", post)
    reply = ada.post(replyTo=mine)

    assert stream.upto(reply) == [mine, post, reply]
    site.settle()
    assert sorted(vic.feed()) == sorted(ids(stream.posts))
    assert stream.posts[-1] == vic.get("feed")["items"][0]


def test_what_the_feed_hides_is_not_sent(site, people, listen):
    vic, ada, bob, cyd = people
    stranger, enemy = site.users("stranger", "enemy")
    ada.post("from before the stream")
    stream = listen(vic)
    vic.act("mute", bob)
    vic.act("follow", cyd, undo=True)
    enemy.act("block", vic)
    outside = stranger.post()
    ada.act("repost", bob.post(), enemy.post())
    cyd.post()
    ada.post(replyTo=outside)
    ada.act("repost", outside)

    assert stream.upto(outside) == [outside]
    assert stream.posts[0]["repostedBy"]["handle"] == "ada"


def test_a_new_follow_is_heard_at_once(site, listen):
    vic, ada = site.users("vic", "ada")
    stream = listen(vic)
    vic.follow(ada)
    post = ada.post()
    assert stream.upto(post) == [post]


def test_it_carries_on_from_a_page_before_fan_out_has(site, people, listen):
    vic, ada, bob, _ = people
    ada.post("on the page")
    site.settle()
    since = vic.get("feed")["sinceCursor"]
    undelivered = ada.post()
    stream = listen(vic, since)
    last = bob.post()
    assert stream.upto(last) == [undelivered, last]


def test_it_resumes_after_any_event_of_a_long_absence(site, people, listen):
    vic, ada, bob, _ = people
    first = listen(vic)
    first.close()
    deleted = ada.post()
    posts = [*many_posts(ada, 2 * live.STEP), *many_posts(bob, 5)]
    ada.ok("DELETE", f"posts/{deleted}")
    site.settle()
    site.wait(3_600)

    second = listen(vic, last_event_id=first.cursors[-1])
    assert second.upto(posts[-1]) == posts
    for taken in 1, live.STEP, len(posts) - 1:
        third = listen(vic, first.cursors[-1], last_event_id=second.cursors[taken])
        assert third.upto(posts[-1]) == posts[taken:]


def test_a_post_that_commits_after_a_newer_one_is_not_skipped(people, listen, site, monkeypatch):
    vic, ada, bob, _ = people
    connected, resumed = listen(vic), listen(vic)
    early = site.ctx.node.next_id()
    newer = bob.post()
    connected.upto(newer)
    resumed.upto(newer)
    resumed.close()
    monkeypatch.setattr(site.ctx.node, "next_id", lambda: early)
    late = ada.post()

    assert connected.upto(late) == [newer, late]
    assert listen(vic, last_event_id=resumed.cursors[-1]).upto(late) == [late]


def test_lost_news_is_made_up_from_the_store(site, people, listen, monkeypatch):
    vic, ada, bob, _ = people
    stream = listen(vic)
    heard = bob.post()
    stream.upto(heard)
    with monkeypatch.context() as deaf:
        deaf.setattr(site.ctx.cache, "invalidate", lambda keys: asyncio.sleep(0))
        unheard = ada.post()
    site.wipe_caches()
    assert stream.upto(unheard) == [heard, unheard]


@pytest.mark.parametrize("seed", range(3))
def test_no_mix_of_breaks_and_delays_loses_a_post(make_site, listen, monkeypatch, seed):
    monkeypatch.setattr(live, "MOST_SEEN", 8)
    site, chance = make_site(timeline_size=5, celebrity_threshold=seed % 2), random.Random(seed)
    vic, *authors = site.users("vic", "ada", "bob", "cyd")
    vic.follow(*authors)
    streams, posts = [listen(vic)], []
    for _ in range(80):
        match chance.randrange(10):
            case 0:
                streams[-1].close()
                posts.append(chance.choice(authors).post())
                cursors = [cursor for stream in streams for cursor in stream.cursors]
                streams.append(listen(vic, last_event_id=cursors[-1]))
            case 1:
                site.wait(chance.choice([1, 11]))
            case 2:
                site.settle()
            case 3:
                run(relay_news(site.ctx))
            case 4:
                posts += many_posts(chance.choice(authors), 7)
            case _:
                posts.append(chance.choice([vic, *authors]).post())
        if streams[-1].task.done():  # the clock jumped further than a client may stall
            streams.append(listen(vic, last_event_id=streams[-1].cursors[-1]))
    streams[-1].until(lambda: {each for stream in streams for each in ids(stream.posts)} == set(posts))
    assert all(len(stream.posts) == len(set(ids(stream.posts))) for stream in streams)


@pytest.mark.parametrize("ending", ["DELETE users/{}/tokens", "POST users/{}/suspension", "DELETE users/{}"])
def test_it_ends_with_the_right_to_read(site, people, listen, ending):
    vic, ada, _, _ = people
    idle, busy = listen(ada), listen(vic)
    site.admin.ok(*ending.format(vic.id).split())
    post = ada.post()
    busy.until(busy.task.done)
    assert (busy.posts, idle.upto(post)) == ([], [post])
    site.admin.ok(*ending.format(ada.id).split())
    idle.until(idle.task.done)


def test_a_quiet_stream_gets_heartbeats_that_move_its_cursor(site, people, listen):
    stream = listen(site.admin, act_as="@vic")
    site.settle()
    site.wait(HEARTBEAT_MS / 1000 + 1)
    stream.until(lambda: stream.beats == 2)
    assert stream.cursors[0] < stream.cursors[1]


def test_a_slow_client_holds_up_no_one_and_a_stalled_one_is_dropped(site, people, listen):
    vic, ada, _, _ = people
    quick, slow, stalled = listen(vic), listen(vic), listen(vic)
    slow.pause()
    stalled.pause()
    posts = []
    for _ in range(3):
        posts += many_posts(ada, 5)
        quick.upto(posts[-1])
    slow.resume()
    assert slow.upto(posts[-1]) == posts

    for beats in 2, 3:
        site.wait(STALLED_MS / 2000 + 1)
        quick.until(lambda beats=beats: quick.beats == slow.beats == beats)
    quick.until(lambda: len(site.ctx.listeners) == 2)
    assert (stalled.posts, quick.task.done(), slow.task.done()) == ([], False, False)


def test_streams_are_limited_and_refusals_are_ordinary_errors(site, people, listen, monkeypatch):
    vic, ada, bob, _ = people
    monkeypatch.setattr(limits, "STREAMS_PER_USER", 2)
    site.ctx.listeners.most = 3
    first, _, _ = listen(vic), listen(vic), listen(ada)
    assert [each.request("GET", PATH).status_code for each in (vic, bob, site.anonymous)] == [429, 503, 401]
    assert ada.request("GET", PATH, headers={"Last-Event-ID": "soon"}).json()["field"] == "Last-Event-ID"
    first.close()
    assert listen(vic).status == 200


def connect(cleanup, server, client):
    headers = {"Authorization": f"Bearer {client.secret}"}
    return cleanup.enter_context(httpx.stream("GET", server.url + PATH, headers=headers, trust_env=False, timeout=30))


def next_post(lines):
    return json.loads(next(line for line in lines if line.startswith("data: ")).removeprefix("data: "))["postId"]


def test_a_server_frees_what_clients_leave_and_ends_the_rest_when_it_stops(launch, cleanup):
    server = launch("serve", "--port", 0)
    vic = server.user("vic")
    streams = [connect(cleanup, server, vic) for _ in range(limits.STREAMS_PER_USER + 1)]
    assert (streams[0].headers["content-type"], streams[-1].status_code) == ("text/event-stream", 429)
    streams[1].close()
    eventually(lambda: connect(cleanup, server, vic).status_code == 200, 10)
    lines = streams[0].iter_lines()
    assert vic.post() == next_post(lines)

    server.process.terminate()
    assert not any(line.startswith("data") for line in lines)  # one that was cut off, not ended, would raise
    assert server.process.wait(60) == 0
    assert "Traceback" not in server.output


@pytest.mark.parametrize("servers", on("postgres+valkey"))
def test_any_server_streams_what_another_took(launch, cleanup, servers):
    settings = cleanup.enter_context(fresh(servers))
    one, other = (launch("serve", "--port", 0, **settings) for _ in range(2))
    vic, ada = one.users("vic", "ada")
    lines = connect(cleanup, other, vic).iter_lines()
    vic.follow(ada)
    for _ in range(3):
        assert ada.post() == next_post(lines)
    vic.ok("DELETE", "sessions")
    ada.post()
    assert not any(line.startswith("data") for line in lines)
