import pytest

from feedloom import worker
from feedloom.consumers import fanout
from feedloom.consumers.fanout import AUDIENCES, FANOUT, PAGES
from feedloom.model.errors import Unavailable
from feedloom.upkeep import shed_fan_out
from tests.site import run


@pytest.fixture
def viv(site):
    """An active reader who follows `site.ann`."""
    site.ann, viv = site.users("ann", "viv")
    viv.follow(site.ann)
    viv.get("feed")
    site.settle()
    return viv


def deliveries(site):
    return site.admin.get("admin/status")["deliveries"]


def test_a_large_audience_is_cut_into_pages_and_holds_up_no_small_one(site, viv, monkeypatch):
    monkeypatch.setattr(fanout, "PAGE", 2)
    large, fans = site.user("large"), site.users("a", "b", "c", "d", "e")
    for fan in fans:
        fan.follow(large)
        fan.get("feed")
    first, second = large.post(), site.ann.post()
    run(worker.work(site.ctx, FANOUT))
    assert (viv.feed(), deliveries(site)) == ([second], 1)
    assert (run(worker.work(site.ctx, AUDIENCES)), run(worker.work(site.ctx, PAGES))) == (1, 3)
    assert [fan.feed() for fan in fans] == [[first]] * 5


@pytest.mark.parametrize("page", [1, 1_000])
def test_posts_of_one_author_that_wait_together_all_arrive_and_leave(site, viv, monkeypatch, page):
    monkeypatch.setattr(fanout, "PAGE", page)
    site.user("away").follow(site.ann)
    posts = [site.ann.post() for _ in range(40)]
    site.settle()
    for post in posts[:3]:
        site.ann.ok("DELETE", f"posts/{post}")
    posts.append(site.ann.post())
    site.settle()
    assert list(map(str, run(site.ctx.cache.timeline(int(viv.id))).ids)) == posts[3:]
    assert deliveries(site) == len(posts)


def test_an_outage_is_waited_out_and_buries_nothing(site, viv, monkeypatch):
    deliver, failures = site.ctx.cache.deliver, [Unavailable("down")] * (worker.ATTEMPTS + 1)

    async def flaky(deliveries):
        if failures:
            raise failures.pop()
        return await deliver(deliveries)

    monkeypatch.setattr(site.ctx.cache, "deliver", flaky)
    site.ann.post()
    site.settle()
    assert (deliveries(site), run(site.ctx.log.dead_letters())) == (1, [])


def test_an_event_that_always_fails_is_set_aside_alone_and_leaves_no_hole(site, viv, monkeypatch):
    posts, deliver = [site.ann.post() for _ in range(3)], site.ctx.cache.deliver

    async def poisoned(deliveries):
        assert int(posts[1]) not in dict(deliveries)
        return await deliver(deliveries)

    monkeypatch.setattr(site.ctx.cache, "deliver", poisoned)
    site.settle()
    (letter,) = run(site.ctx.log.dead_letters())
    assert (letter.group, letter.event.post, viv.feed()) == ("fanout", int(posts[1]), posts[::-1])
    monkeypatch.undo()
    assert run(site.ctx.log.replay()) == 1
    site.settle()
    assert (viv.feed(), run(site.ctx.log.dead_letters())) == (posts[::-1], [])


def test_deep_lag_sheds_idle_readers_who_still_get_a_whole_feed(site, viv):
    post, present = site.ann.post(), site.user("present")
    present.follow(site.ann)
    site.wait(600)
    present.get("feed")
    run(shed_fan_out(site.ctx))
    site.settle()
    assert (site.admin.get("admin/status")["timelinesShed"], deliveries(site)) == (1, 1)
    assert viv.feed() == present.feed() == [post]
