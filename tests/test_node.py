import time

import pytest

from feedloom.model.errors import Unavailable
from feedloom.runtime.node import LEASE_MS, Node
from tests.site import run, together


def test_nodes_that_start_together_make_different_ids(site, monkeypatch):
    nodes = [Node(site.ctx.store, site.clock, "here", "") for _ in range(100)]
    together(*(node.renew() for node in nodes))
    now = site.clock.now()
    monkeypatch.setattr(site.clock, "now", lambda: now)
    assert len({node.next_id() for node in nodes}) == len(nodes)


def test_ids_keep_rising_through_a_burst_and_a_clock_that_steps_back(site, monkeypatch):
    made = [site.ctx.node.next_id() for _ in range(20_000)]
    real = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() - 3_600 * 10**9)
    made += [site.ctx.node.next_id() for _ in range(10)]
    assert made == sorted(set(made))


def test_no_id_is_made_past_the_lease(site):
    node = Node(site.ctx.store, site.clock, "here", "")
    run(node.renew())
    site.clock.ahead += LEASE_MS + 1
    with pytest.raises(Unavailable):
        node.next_id()
    run(node.renew())
    assert node.next_id()
