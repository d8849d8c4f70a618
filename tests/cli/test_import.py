import gzip
import io
import json

import pytest

from feedloom.importing import run as running
from feedloom.importing.job import ImportJob
from feedloom.model.errors import Refused
from tests.processes import command
from tests.servers import on
from tests.site import run


def load(site, kind, content, **options):
    """Import beside the site, and return how many rows were added and skipped, and the bad ones."""
    bad = []
    job = ImportJob(site.ctx, lambda line, error: bad.append(f"{line}: {error}"), **options)
    raw = content if isinstance(content, bytes) else content.encode()
    run(running.run_import(job, kind, io.BytesIO(raw), raw.startswith(b"\x1f\x8b")))
    site.settle()
    return job.added, job.skipped, bad


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def feed_of(site, handle, limit=20):
    return site.admin.walk(limit=limit, headers={"Act-As": f"@{handle}"})


CLEAN = 'author,text,createdAt\nann,"one, ""two""; é",2024-03-25T09:30:00Z\n'
AS_SAVED = {
    "clean": CLEAN,
    "gzipped": gzip.compress(CLEAN.encode()),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": 'author;text;createdAt\nann;"one, ""two""; é";25.03.2024 09:30\n',
    "tabs": 'author\ttext\tcreatedAt\nann\tone, "two"; é\t2024-03-25 09:30:00\n',
    "other headings": 'Created At,TEXT,Notes,Author\n3/25/2024 9:30 AM,"one, ""two""; é",x,@ann\n',
    "a title and empty rows": "Posts of March,,\n,,\n" + CLEAN.replace("\nann", "\n\n,,\nann") + ",,\n",
    "a column named timestamp": CLEAN.replace("createdAt", "timestamp"),
    "a time with a dot": CLEAN.replace("T09:30:00Z", " 09.30"),
    "Unix time": CLEAN.replace("2024-03-25T09:30:00Z", "1711359000"),
    "an offset": CLEAN.replace("2024-03-25T09:30:00Z", "Mon Mar 25 11:30:00 +0200 2024"),
    "GMT+2": CLEAN.replace("2024-03-25T09:30:00Z", "25 March 2024 11:30 GMT+2"),
    "UTC +2": CLEAN.replace("2024-03-25T09:30:00Z", "2024-03-25 11:30 UTC +2"),
    "JSON Lines": "\n" + lines({"Author": "ann", "text": 'one, "two"; é', "created_at": 1711359000000, "ref": None}),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(site, name):
    assert load(site, "posts", AS_SAVED[name]) == (1, 0, [])
    (post,) = feed_of(site, "ann")
    assert (post["text"], post["createdAt"]) == ('one, "two"; é', "2024-03-25T09:30:00Z")


@pytest.mark.parametrize(
    "content", ["# a graph\nann bob\nbob  cat # why\n", "ann\tbob\nbob\tcat", "Target;Source\nbob;ann\ncat;bob\n"]
)
def test_follows_come_with_or_without_a_header(site, content):
    assert load(site, "follows", content) == (2, 0, [])
    assert [user["handle"] for user in site.admin.walk("users/@bob/followers")] == ["ann"]


def test_a_header_is_never_taken_for_a_follow(site):
    with pytest.raises(Refused, match="line 1 looks like a header"):
        load(site, "follows", "user_id,follower_id\nbob,ann\n")
    assert load(site, "follows", "followee follower\nbob ann\n") == (1, 0, [])
    assert load(site, "follows", "Source,Target\ncat,bob\nSource,Target\ndan,bob\n") == (2, 0, [])
    assert [user["handle"] for user in site.admin.walk("users/@bob/followers")] == ["dan", "cat", "ann"]


def test_self_follows_repeats_and_blocked_follows_are_skipped_and_counted(site):
    ann, cat = site.users("ann", "cat")
    cat.act("block", ann)
    content = "ann,bob\nANN,Bob\nann,ann\nann,cat\n"
    assert [load(site, "follows", content) for _ in range(2)] == [(1, 3, []), (0, 4, [])]


def test_an_import_makes_celebrities_of_those_whom_it_takes_past_the_threshold(make_site):
    site = make_site(celebrity_threshold=2)
    load(site, "follows", "a,star\nb,star\na,b")
    load(site, "follows", "c,star\nc,b")
    assert run(site.ctx.memo.celebrities()).pulled == {int(site.admin.get("users/@star")["userId"])}


def test_bad_rows_are_named_and_the_rest_is_kept(site):
    content = (
        "author,text,createdAt,replyTo\nann,good,,\nno one,x,,\nann,,,\nann,x,01/02/2024,\nann,x,March 2024,\n"
        "ann,x,1999-01-01,\nann,a, b,,,c\nann,x,,nothing\nann,x,2024-01-01 10:00 XYZT,\n"
    )
    added, _, bad = load(site, "posts", content)
    causes = ["3: author: a handle", "4: text: is missing", "5: createdAt: '01/02/2024' could", "6: createdAt"]
    causes += ["7: createdAt", "8: 6 cells", "10: createdAt", "9: replyTo: no imported post"]
    assert (added, [line[: len(cause)] for line, cause in zip(bad, causes, strict=True)]) == (1, causes)
    _, _, bad = load(site, "posts", "author,text,createdAt\nbob,x,01/02/2024\nbob,y,03/25/2024", date_order="dmy")
    assert "does not fit" in bad[0]
    assert feed_of(site, "bob")[0]["createdAt"].startswith("2024-02-01")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("who,what\nann,x", "author and text"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN + "x" * 200_000, "line 3"),
        ("[\n{}]", "JSON array"),
    ],
    ids=["no header", "UTF-16", "an endless line", "an array"],
)
def test_a_file_that_cannot_be_read_says_why(site, content, cause):
    with pytest.raises(Refused, match=cause):
        load(site, "posts", content)


def test_a_stray_quote_in_a_tsv_does_not_swallow_rows_unnoticed(site):
    added, _, bad = load(site, "posts", 'author\ttext\na\t"open\nb\tsecond\nc\ta 12"\nd\t"two\n""Yes"" lines"\n')
    assert (added, [line[:10] for line in bad]) == (1, ["2: a quote"])


def test_ids_that_a_spreadsheet_took_for_numbers_still_match_or_are_refused(site):
    added, _, bad = load(site, "posts", "author,text,ref,replyTo\nann,a,12,\nann,b,13,12.0\nann,c,1.23457E+18,")
    assert (added, len(bad), "4: ref: 1.23457E+18 is an id that was rounded" in bad[0]) == (2, 1, True)
    assert feed_of(site, "ann")[1]["replyCount"] == 1


def test_posts_with_one_timestamp_keep_a_stable_order_across_files(site):
    for part in ("abc", "de"):
        load(site, "posts", lines(*({"author": "ann", "text": text, "createdAt": "2020-01-01"} for text in part)))
    texts = [post["text"] for post in feed_of(site, "ann", limit=2)]
    assert (sorted(texts), [text for text in texts if text in "abc"]) == (list("abcde"), list("cba"))
    assert texts == [post["text"] for post in feed_of(site, "ann", limit=3)]


@pytest.mark.parametrize("servers", on("embedded", "postgres+valkey", "cassandra"))
def test_history_takes_its_place_once_even_when_it_runs_backwards(make_site, servers, monkeypatch):
    monkeypatch.setattr(running, "BATCH", 2)
    site = make_site(servers)
    ann = site.user("ann")
    live = ann.post()
    ann.get("feed")
    thread = [
        {"author": "ann", "text": "x", "ref": n, "replyTo": n - 1 or None, "createdAt": f"2020-01-0{n}"}
        for n in range(1, 7)
    ]
    history = lines({"author": "bob", "repostOf": "1", "createdAt": "2019-01-01"}, *reversed(thread))
    assert load(site, "posts", history) == (7, 0, [])
    assert load(site, "likes", "user,post\nbob,1\nbob,1\nbob,7") == (
        1,
        1,
        ["4: post: no imported post has the ref '7'"],
    )
    feed = ann.walk()
    assert [post.get("ref", post["postId"]) for post in feed] == [live, *"654321"]
    assert (feed[-1]["likeCount"], feed[-1]["repostCount"], feed[-2]["replyTo"]) == (1, 1, feed[-1]["postId"])
    ann.ok("DELETE", f"posts/{feed[1]['postId']}")
    assert (load(site, "posts", history), len(ann.feed())) == ((0, 7, []), 6)


def test_a_users_file_fills_in_placeholders_and_leaves_real_accounts_alone(site):
    site.user("ann", private=True)
    load(site, "follows", "ann,bob")
    content = "handle,name,private\nann,Other,no\nbob,Bob,YES\ncat,,\n"
    assert [load(site, "users", content) for _ in range(2)] == [(2, 1, []), (0, 3, [])]
    found = [site.admin.get(f"users/@{handle}") for handle in ("ann", "bob", "cat")]
    assert [(user["name"], user["private"]) for user in found] == [("ann", True), ("Bob", True), ("cat", False)]


def test_a_running_server_sees_an_import_and_a_bad_row_fails_the_command(launch, tmp_path):
    server = launch("serve", "--port", 0)
    ann = server.user("ann")
    assert ann.feed() == []
    (tmp_path / "posts.csv").write_text(CLEAN + "no one,x,\n")
    result = command("import", "posts", tmp_path / "posts.csv", data_dir=tmp_path / "data")
    assert (result.returncode, result.stdout) == (1, "1 posts added, 0 skipped, 1 bad rows\n")
    assert "posts.csv:3: author" in result.stderr
    server.settle()
    assert len(ann.feed()) == 1
