import asyncio
import socket
from urllib.parse import urlsplit

import httpx
import pytest

from feedloom.app import open_files
from feedloom.model.errors import Invalid, NotFound, Refused, Unavailable
from feedloom.ports.files import in_one_chunk
from feedloom.settings import Settings
from tests.processes import eventually
from tests.servers import fresh, on
from tests.site import run

CONTENT = bytes(range(251)) * 3_000


@pytest.fixture(params=on("embedded", "s3"))
def files(request, tmp_path, cleanup):
    return open_files(Settings(data_dir=tmp_path, **cleanup.enter_context(fresh(request.param))))


def listed(items):
    async def gather():
        return [item async for item in items]

    return run(gather())


def write(files, name, content=b"x"):
    run(files.write(name, in_one_chunk(content)))


def test_a_file_is_read_whole_or_in_part(files):
    write(files, "media/1/a.png", b"replaced")
    write(files, "media/1/a.png", CONTENT)
    assert run(files.size("media/1/a.png")) == len(CONTENT)
    assert b"".join(listed(files.read("media/1/a.png"))) == CONTENT
    assert b"".join(listed(files.read("media/1/a.png", range(7, 600_000)))) == CONTENT[7:600_000]


def test_a_failed_write_leaves_what_was_there(files, tmp_path):
    async def broken():
        yield CONTENT
        raise Invalid("cut off")

    write(files, "media/1/old.png")
    for name in "media/1/old.png", "media/1/new.png":
        with pytest.raises(Invalid):
            run(files.write(name, broken()))
    assert (listed(files.names("media")), run(files.size("media/1/old.png"))) == (["media/1/old.png"], 1)
    assert not list(tmp_path.glob("files/drafts/*"))


def test_listing_goes_by_whole_folder_names_and_deleting_bears_repeats(files):
    names = ["media/1/a.png", "media/1/b.png", "media/12/a.png"]
    for name in [*names, "uploads/1/a"]:
        write(files, name)
    assert [sorted(listed(files.names(each))) for each in ("media", "media/1", "media/2")] == [names, names[:2], []]
    for doomed in names[1:], names[1:], []:
        run(files.delete(doomed))
    assert (listed(files.names("media")), run(files.size(names[1]))) == (names[:1], None)
    with pytest.raises(NotFound):
        listed(files.read(names[1]))


def test_a_folder_keeps_names_inside_and_reports_a_disk_that_fails(tmp_path):
    files = open_files(Settings(data_dir=tmp_path))
    for name in "media/../../outside", str(tmp_path / "outside"):
        with pytest.raises(Invalid):
            write(files, name)
    (tmp_path / "files").touch()
    with pytest.raises(Unavailable, match="media folder"):
        write(files, "media/1/a.png")
    with pytest.raises(Unavailable, match="media folder"):
        listed(files.names("media"))


@pytest.fixture(params=on("s3"))
def bucket_url(request, cleanup):
    return cleanup.enter_context(fresh(request.param))["media_url"]


def test_a_signed_url_expires(bucket_url):
    files = open_files(Settings(media_url=bucket_url))

    def put(url):
        return httpx.put(url, content=b"x", headers={"Content-Type": "image/png"}, trust_env=False).status_code

    lasting, brief = (files.upload_url("uploads/1/a", "image/png", 1, seconds) for seconds in (600, 1))
    assert eventually(lambda: put(brief) == 403, 10)
    assert (put(lasting), lasting.startswith(files.upload_origin)) == (200, True)


def test_the_empty_objects_that_stand_for_folders_are_not_files(bucket_url):
    write(files := open_files(Settings(media_url=bucket_url)), "media/1/a.png")
    for name in "media/", "media/2/":
        url = files.upload_url(name, "application/x-directory", 0, 600)
        httpx.put(url, headers={"Content-Type": "application/x-directory"}, trust_env=False).raise_for_status()
    assert listed(files.names("media")) == ["media/1/a.png"]


def test_a_large_file_gets_longer_to_cross_a_slow_link(bucket_url, monkeypatch):
    monkeypatch.setattr("feedloom.backends.s3.SILENCE_SECONDS", 1)
    direct = open_files(Settings(media_url=bucket_url))
    storage = urlsplit(direct.upload_origin)

    async def pipe(source, sink):
        while data := await source.read(1 << 16):
            sink.write(data)
        sink.close()

    async def relay(reader, writer):
        await asyncio.sleep(1.5)
        answers, requests = await asyncio.open_connection(storage.hostname, storage.port)
        await asyncio.gather(pipe(reader, requests), pipe(answers, writer), return_exceptions=True)

    async def write_slowly():
        link = await asyncio.start_server(relay, "127.0.0.1", 0)
        url = bucket_url.replace(storage.netloc, f"127.0.0.1:{link.sockets[0].getsockname()[1]}")
        try:
            await open_files(Settings(media_url=url)).write("media/1/a.mp4", in_one_chunk(bytes(8_000_000)))
        finally:
            link.close()

    run(write_slowly())
    assert run(direct.size("media/1/a.mp4")) == 8_000_000


def test_the_url_outranks_the_environment(bucket_url, monkeypatch, cleanup):
    (unused := cleanup.enter_context(socket.socket())).bind(("127.0.0.1", 0))
    for name in "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3":
        monkeypatch.setenv(name, f"http://127.0.0.1:{unused.getsockname()[1]}")
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN":
        monkeypatch.setenv(name, "another")
    write(files := open_files(Settings(media_url=bucket_url)), "media/1/a.png")
    assert run(files.size("media/1/a.png")) == 1


def test_a_bucket_that_refuses_or_is_down_is_unavailable(bucket_url, cleanup):
    (unused := cleanup.enter_context(socket.socket())).bind(("127.0.0.1", 0))
    down = f"s3://key:secret@bucket?endpoint=http://127.0.0.1:{unused.getsockname()[1]}"
    for url in bucket_url.replace(urlsplit(bucket_url).password, "wrong"), down:
        with pytest.raises(Unavailable):
            write(open_files(Settings(media_url=url)), "media/1/a.png")


@pytest.mark.parametrize(
    "rest",
    [
        "bucket?",
        "key:hush@bucket?regoin=x&",
        "key:hush@bucket?public_endpoint=nowhere&",
        "key:hush@bucket?public_endpoint=http://127.0.0.1:port&",
        "key:hush@bucket/a//b?",
    ],
)
def test_a_faulty_url_is_refused_without_showing_its_secret(rest):
    with pytest.raises(Refused, match="FEEDLOOM_MEDIA_URL") as refused:
        open_files(Settings(media_url=f"s3://{rest}endpoint=http://127.0.0.1:1"))
    assert "hush" not in str(refused.value)
