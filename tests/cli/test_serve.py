import socket
import sqlite3
from contextlib import closing

import pytest

from feedloom.model.errors import Refused
from feedloom.settings import Settings
from tests.processes import command, eventually
from tests.servers import fresh, on
from tests.site import Client, together


def change_store(folder, statement):
    with closing(sqlite3.connect(folder / "feedloom.db")) as database, database:
        database.execute(statement)


def test_serve_needs_no_settings_and_a_second_server_is_refused(launch, tmp_path):
    server, key = launch("serve", "--port", 0, admin_key=""), tmp_path / "data" / "admin.key"
    assert key.stat().st_mode & 0o777 == 0o600
    assert Client(server, key.read_text().strip()).ok("POST", "users", {"handle": "ann"})["handle"] == "ann"
    assert [server.anonymous.get(path) for path in ("/healthz", "/readyz")] == [{"status": "ok"}] * 2
    second = command("serve", "--port", 0, data_dir=tmp_path / "data")
    assert (second.returncode, "another server is already running" in second.stderr) == (1, True)
    assert server.stop() == 0
    assert ("curl" in server.output, key.read_text().strip() in server.output) == (True, False)


def test_acknowledged_writes_survive_kill_9(launch):
    server = launch("serve", "--port", 0, "--no-consumers")
    ann, viv = server.users("ann", "viv")
    viv.follow(ann)
    made = together(*(ann.send("POST", "posts", {"text": "kept"}) for _ in range(50)))
    server.kill()
    viv.site = launch("serve", "--port", 0)
    viv.site.settle()
    assert viv.feed() == sorted((response.json()["postId"] for response in made), reverse=True)


def test_verify_finds_what_a_running_server_gets_wrong_and_rebuild_mends_it(launch, tmp_path):
    server, folder = launch("serve", "--port", 0), tmp_path / "data"
    ann, viv = server.users("ann", "viv")
    viv.follow(ann)
    viv.get("feed")
    post = ann.post()
    server.settle()
    assert command("verify", data_dir=folder).returncode == 0
    change_store(folder, f"DELETE FROM edges WHERE at = {post}")
    change_store(folder, f"INSERT INTO edges VALUES (1, 5, {ann.id}, 5)")
    result = command("verify", data_dir=folder)
    assert (result.returncode, "followerCount is 1, not 2" in result.stdout) == (1, True)
    assert command("rebuild", data_dir=folder).returncode == 0
    server.settle()
    assert (command("verify", data_dir=folder).returncode, viv.feed()) == (0, [])


def test_verify_finds_a_hole_in_a_timeline(site):
    ann, viv = site.users("ann", "viv")
    viv.follow(ann)
    post = ann.post()
    site.settle()
    viv.get("feed")
    together(site.ctx.cache.withdraw([(int(post), [int(viv.id)])]))
    assert site.admin.get("admin/verify/@viv") == {"differences": [f"the feed lacks {post}"]}


def test_a_store_from_a_newer_version_is_refused(site):
    site.stop()
    change_store(site.settings.data_dir, "UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(Refused, match="newer Feedloom"):
        site.start()


def test_a_port_in_use_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        assert "cannot listen" in command("serve", "--port", taken.getsockname()[1], data_dir=tmp_path).stderr


@pytest.mark.parametrize("line", ["serve --workers 2", "worker"])
def test_several_processes_on_the_in_process_cache_are_refused(tmp_path, line):
    result = command(*line.split(), data_dir=tmp_path)
    assert (result.returncode, "FEEDLOOM_CACHE_URL" in result.stderr) == (1, True)


@pytest.mark.parametrize(("name", "value"), [("TIMELINE_SIZE", "4"), ("SIGN_UP", "yes"), ("TRUSTED_PROXIES", "x")])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(Refused, match=f"FEEDLOOM_{name}"):
        Settings.from_environment({f"FEEDLOOM_{name}": value})


@pytest.mark.parametrize("servers", on("postgres"))
def test_two_servers_on_one_store_without_a_shared_cache_are_refused(make_site, servers, tmp_path):
    first = make_site(servers)
    with pytest.raises(Refused, match="in-process cache"):
        make_site(store_url=first.settings.store_url, data_dir=tmp_path / "other")


@pytest.mark.parametrize("servers", on("postgres+valkey"))
def test_workers_start_together_on_an_empty_store_and_end_with_their_parent(launch, cleanup, servers):
    server = launch("serve", "--port", 0, "--workers", 2, **cleanup.enter_context(fresh(servers)))
    ann = server.user("ann")
    made = together(*(ann.send("POST", "posts", {"text": "x"}) for _ in range(40)))
    assert ann.feed() == sorted({response.json()["postId"] for response in made}, reverse=True)
    server.kill()

    def closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.http.base_url.port))

    eventually(closed)
