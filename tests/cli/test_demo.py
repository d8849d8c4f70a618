import re

import pytest

from feedloom.demo.community import Community
from feedloom.demo.script import THREADS
from tests.processes import eventually
from tests.site import Client, run


@pytest.mark.slow
def test_the_demo_serves_a_community_of_its_own_and_leaves_nothing_behind(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    demo = launch("demo", "--port", 0, store_url="not-for-the-demo://")
    visitor = Client(demo, re.search(r"#token=(\S+)", demo.output)[1])
    feed = visitor.walk()
    assert len(feed) > 60 and len({post["createdAt"][:10] for post in feed}) > 4
    assert all(any(post.get(part) for post in feed) for part in ("media", "replyTo", "repostedBy", "likeCount"))
    assert "#MeteorShower" in [trend["name"] for trend in visitor.get("trends")["items"]]
    demo.anonymous.ok("POST", "sessions", {"handle": "sam", "password": re.search(r"password (\S+)", demo.output)[1]})

    mine = visitor.post("Anyone here?")
    eventually(lambda: visitor.get(f"posts/{mine}/replies")["items"])
    assert len(list(tmp_path.glob("feedloom-demo-*"))) == 1
    assert demo.stop() == 0
    assert not list(tmp_path.glob("feedloom-demo-*")) and not (tmp_path / "data").exists()


def test_every_line_still_to_come_can_be_posted(site):
    community = Community()

    async def act():
        for person in community.locals:
            await community.join(site.ctx, person)
        await community.muse(site.ctx)
        return [post for thread in THREADS.upcoming async for post in community.converse(site.ctx, thread)]

    assert len(run(act())) == sum(len(thread.lines) for thread in THREADS.upcoming)
