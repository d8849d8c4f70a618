"""What PostgreSQL must do beyond the store's contract."""

import pytest

from tests.processes import eventually
from tests.servers import on
from tests.site import run

WAITING = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'edges'::regclass"


@pytest.mark.parametrize("servers", on("postgres"))
def test_a_write_that_was_given_up_does_not_go_on_waiting_in_the_server(make_site, servers, cleanup):
    import asyncpg

    site = make_site(servers)
    ann, other = site.user("ann"), run(asyncpg.connect(site.settings.store_url))
    cleanup.callback(lambda: run(other.close()))
    run(other.execute("BEGIN; LOCK edges IN SHARE MODE"))
    assert ann.request("POST", "posts", {"text": "x"}).status_code == 503
    eventually(lambda: not run(other.fetchval(WAITING)), 10)
