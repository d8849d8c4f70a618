"""Export and restore, and moving between stores."""

import json
import shutil

import pytest

from feedloom.exporting import format as export_format
from feedloom.exporting.export import export_to
from feedloom.exporting.restore import restore_from
from feedloom.folder import serving_from
from feedloom.model.edges import Relation
from feedloom.model.errors import Refused, Unavailable
from feedloom.model.records import Kind
from tests.community import PASSWORD, populate, portrait
from tests.processes import command
from tests.servers import on
from tests.site import Client, run
from tests.uploads import stored


def quietly(*_):
    pass


def export(site, folder):
    run(export_to(site.ctx, folder, quietly))
    return folder


def restore(site, folder):
    _, left_out = run(restore_from(site.ctx, folder, quietly))
    site.settle()
    return left_out


def rows(site):
    """All of record that a store holds."""

    async def scan():
        kinds = [*export_format.RECORD_FILES, Kind.HANDLE, Kind.REPOST]
        scans = site.ctx.store.scan_records(*kinds), site.ctx.store.scan_edges(*Relation)
        return {row for each in scans async for batch in each for row in batch}

    return run(scan())


@pytest.fixture
def empty(make_site, tmp_path):
    return make_site(data_dir=tmp_path / "empty")


@pytest.mark.parametrize("stores", on("embedded", "postgres+cassandra", "s3"))
def test_feeds_and_counts_are_the_same_after_every_move(stores, site, make_site, tmp_path):
    tokens = populate(site)
    expected, expected_rows = portrait(site, tokens), rows(site)
    assert expected["bob"]["files"][0].startswith(b"\x89PNG".hex())
    assert expected["bob"]["found"]
    for store in dict.fromkeys([*stores.split("+"), "embedded"]):
        folder = export(site, tmp_path / f"for-{store}")
        site = make_site(store, data_dir=tmp_path / store)
        assert restore(site, folder) == 0
        assert rows(site) == expected_rows
        assert portrait(site, tokens) == expected
    assert folder.stat().st_mode & 0o077 == 0
    site.anonymous.ok("POST", "sessions", {"handle": "ada", "password": PASSWORD})


def test_a_damaged_export_is_refused_before_anything_is_written(site, empty, tmp_path):
    populate(site)
    good = export(site, tmp_path / "good")
    harms = {
        "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
        "flipped": lambda path: path.write_bytes(bytes(b ^ (n == 25) for n, b in enumerate(path.read_bytes()))),
        "gone": lambda path: path.unlink(),
    }
    for number, name in enumerate(path.relative_to(good) for path in good.rglob("*") if path.is_file()):
        for label, harm in harms.items():
            copy = shutil.copytree(good, tmp_path / f"{label}-{number}")
            harm(copy / name)
            with pytest.raises(Refused, match=name.name):
                restore(empty, copy)
    assert rows(empty) == set()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2, "parts": []}, "newer release"),
        ({"parts": {}}, "does not list"),
        ({"parts": {"../data/feedloom.db": {"rows": 1, "sha256": ""}}}, "damaged"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(site, empty, tmp_path, change, cause):
    site.user("ada")
    manifest = export(site, tmp_path / "export") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(Refused, match=cause):
        restore(empty, manifest.parent)


def test_neither_command_writes_over_anything(site, tmp_path):
    site.user("ada")
    folder, before = tmp_path / "export", rows(site)
    assert "Exported 1 users, 0 posts" in command("export", folder, data_dir=tmp_path / "data").stdout
    for act in (export, restore):
        with pytest.raises(Refused, match="is not empty"):
            act(site, folder)
    assert rows(site) == before


@pytest.mark.parametrize("line", [["export", "backup"], ["verify"]])
def test_a_command_in_the_wrong_folder_says_that_there_is_no_store(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    result = command(*line)
    assert (result.returncode, "there is no store at" in result.stderr, list(tmp_path.iterdir())) == (1, True, [])


def test_a_command_without_the_urls_of_the_cluster_on_its_folder_is_refused(site, tmp_path):
    site.stop()
    with serving_from(tmp_path / "data", alone=False, url=""):
        result = command("export", tmp_path / "backup", data_dir=tmp_path / "data")
    site.start()
    assert (result.returncode, "a cluster is running" in result.stderr) == (1, True)


def test_an_export_that_cannot_reach_the_uploaded_files_is_refused(site, tmp_path):
    populate(site)
    shutil.rmtree(tmp_path / "data" / "files")
    with pytest.raises(Refused, match="files are not here"):
        export(site, tmp_path / "backup")
    assert not (tmp_path / "backup" / export_format.MANIFEST).exists()


def test_a_restore_that_was_cut_short_blocks_the_store_until_it_is_run_again(site, empty, tmp_path):
    other = export(site, tmp_path / "other")
    populate(site)
    folder = export(site, tmp_path / "export")

    def fail(step, *_):
        if step == "Replies and reposts":
            raise Unavailable("cut short")

    with pytest.raises(Unavailable):
        run(restore_from(empty.ctx, folder, fail))
    with pytest.raises(Refused, match="has not finished"):
        export(empty, tmp_path / "half")
    with pytest.raises(Refused, match="not empty"):
        restore(empty, other)
    empty.stop()
    with pytest.raises(Refused, match="has not finished"):
        empty.start()
    assert command("restore", folder, data_dir=tmp_path / "empty").returncode == 0
    empty.start()
    assert rows(empty) == rows(site)


def test_an_erasure_that_was_under_way_is_complete_after_a_restore(site, empty, tmp_path):
    tokens = populate(site)
    site.admin.ok("DELETE", "users/@bob")
    del tokens["bob"]
    assert restore(empty, export(site, tmp_path / "export")) > 0
    site.settle()
    assert portrait(empty, tokens) == portrait(site, tokens)
    assert rows(empty) <= rows(site)
    assert stored(empty, "media") == stored(site, "media") == []


def test_changes_during_an_export_leave_nothing_half_there(site, empty, tmp_path, monkeypatch):
    ada, bob = site.users("ada", "bob")
    early, doomed = ada.post("early"), ada.post("doomed")
    bob.act("repost", early)
    scan = site.ctx.store.scan_records

    async def scan_twice(*kinds):
        """As if each record that is made meanwhile had a key that the scan had yet to reach."""
        seen = set()
        async for batch in scan(*kinds):
            seen |= {(put.kind, put.key) for put in batch}
            yield batch
        await ada.send("DELETE", f"posts/{doomed}")
        await ada.send("PATCH", "users/me", {"handle": "lovelace"})
        await site.admin.send("POST", "users", {"handle": "ada"})
        await bob.send("DELETE", f"posts/{early}/repost")
        await bob.send("POST", f"posts/{early}/repost")
        async for batch in scan(*kinds):
            yield [put for put in batch if (put.kind, put.key) not in seen]
        late = (await ada.send("POST", "posts", {"text": "late"})).json()["postId"]
        await bob.send("POST", f"posts/{late}/like")

    monkeypatch.setattr(site.ctx.store, "scan_records", scan_twice)
    assert restore(empty, export(site, tmp_path / "export")) == 2  # the second repost, and the like
    ada, bob, newcomer = Client(empty, ada.secret), Client(empty, bob.secret), site.admin.get("users/@ada")["userId"]
    assert (ada.feed(), ada.get("users/@ada")["postCount"]) == ([doomed, early], 2)
    assert ada.get(f"users/@ada_{newcomer}")["userId"] == newcomer
    assert (bob.feed(), bob.walk("users/me/likes"), bob.get(f"posts/{early}")["repostCount"]) == ([early], [], 1)


@pytest.mark.parametrize("store", on("cassandra"))
def test_erasing_an_account_leaves_the_same_rows_as_never_having_had_it(store, make_site):
    site = make_site(store)
    ada, cy = site.users("ada", "cy")
    post = ada.post()
    cy.follow(ada)
    before, counts = rows(site), (ada.get("users/me"), ada.get(f"posts/{post}"))
    bob = site.user("bob", password=PASSWORD)
    bob.follow(ada, cy)
    ada.follow(bob)
    for verb in ("like", "repost"):
        bob.act(verb, post)
        ada.act(verb, bob.post(replyTo=post))
    bob.act("mute", ada)
    cy.act("block", bob)
    bob.ok("DELETE", "users/me")
    site.settle()
    assert {row for row in rows(site) if getattr(row, "kind", None) is not Kind.STUMP} == before
    assert (ada.get("users/me"), ada.get(f"posts/{post}")) == counts
