from io import BytesIO

import pytest
from PIL import Image

from feedloom.actions import media as actions
from feedloom.consumers.media import MEDIA, sweep_uploads
from feedloom.model import limits
from tests.servers import on
from tests.site import Client, Site, run, together
from tests.uploads import PLACE, begin, camera_tags, complete, picture, send, stored, try_upload, upload, video


@pytest.fixture(params=on("embedded", "s3"))
def anywhere(request, make_site):
    return make_site(request.param)


def fetch(site, url, method="GET", **headers):
    return site.anonymous.request(method, url, headers={name.replace("_", "-"): text for name, text in headers.items()})


def refusal(response):
    return response.status_code, response.json().get("field")


def test_a_picture_reaches_a_followers_feed(anywhere):
    ada, vic = anywhere.users("ada", "vic")
    vic.follow(ada)
    media = upload(ada, picture("JPEG", (2000, 1000), exif=camera_tags(6)), "image/jpeg", alt="A flag")
    ada.post("", mediaIds=[media["mediaId"]])
    anywhere.settle()

    assert vic.get("feed")["items"][0]["media"] == [media]
    assert (media["contentType"], media["alt"], media["width"], media["height"]) == ("image/jpeg", "A flag", 1000, 2000)
    for url, size, content_type in (
        (media["url"], (1000, 2000), "image/jpeg"),
        (media["thumbnailUrl"], (360, 720), "image/webp"),
    ):
        served = fetch(anywhere, url)
        assert (served.headers["content-type"], Image.open(BytesIO(served.content)).size) == (content_type, size)
        assert PLACE not in served.content
    assert stored(anywhere, "uploads") == []


def test_links_start_with_the_cdn_on_every_surface(make_site):
    ada = make_site(cdn_url="https://cdn.example/feed/").user("ada")
    media, face = upload(ada), upload(ada)
    ada.ok("PATCH", "users/me", {"avatarMediaId": face["mediaId"]})
    tweet = ada.ok("POST", "/v1/tweets", {"content": "look", "media_ids": [media["mediaId"]]})

    assert media["url"].startswith(f"https://cdn.example/feed/media/{media['mediaId']}/")
    assert tweet["media"] == [{"id": media["mediaId"], "url": media["url"]}]
    assert ada.get("/v1/timeline/home")["tweets"][0]["media"] == tweet["media"]
    assert ada.get("feed")["items"][0]["author"]["avatarUrl"] == face["thumbnailUrl"]


def test_files_are_served_in_ranges_and_for_keeps(anywhere):
    media = upload(anywhere.user("ada"), video(frames=bytes(range(256)) * 3000), "video/mp4")
    url, whole = media["url"], fetch(anywhere, media["url"])
    size = len(whole.content)
    assert (media["width"], media["height"], media["thumbnailUrl"]) == (640, 360, None)
    assert "immutable" in whole.headers["cache-control"]

    for asked, first, last in ("0-0", 0, 0), ("5-600000", 5, 600_000), ("9-", 9, size - 1), ("-4", size - 4, size - 1):
        part = fetch(anywhere, url, range=f"bytes={asked}")
        assert (part.status_code, part.headers["content-range"]) == (206, f"bytes {first}-{last}/{size}")
        assert part.content == whole.content[first : last + 1]
    beyond = fetch(anywhere, url, range=f"bytes={size}-")
    assert (beyond.status_code, beyond.headers["content-range"]) == (416, f"bytes */{size}")
    assert fetch(anywhere, url, range="lines=1-2").content == whole.content
    assert fetch(anywhere, url, if_none_match=whole.headers["etag"]).status_code == 304
    assert fetch(anywhere, url, "HEAD").headers["content-length"] == str(size)


def test_only_the_exact_link_of_a_completed_file_is_served(anywhere):
    ada = anywhere.user("ada")
    folder = upload(ada)["url"].rpartition("/")[0]
    send(ada, begin(ada, picture()), picture())
    (raw,) = stored(anywhere, "uploads")
    for url in (
        folder,
        f"{folder}/{'0' * 32}.png",
        f"/{raw}",
        f"/media/%2e%2e/{raw}",
        "/media/%2e%2e/%2e%2e/feedloom.db",
    ):
        assert fetch(anywhere, url).status_code == 404


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"contentType": "image/svg+xml"}, "contentType"),
        ({"size": 0}, "size"),
        ({"size": limits.PICTURE_BYTES + 1}, "size"),
        ({"contentType": "video/mp4", "size": limits.VIDEO_BYTES + 1}, "size"),
        ({"alt": "a" * (limits.ALT_LENGTH + 1)}, "alt"),
    ],
)
def test_what_is_declared_is_checked(site, fields, field):
    asked = {"contentType": "image/png", "size": 10} | fields
    assert refusal(site.user("ada").request("POST", "media", asked)) == (422, field)


def test_storage_takes_only_the_declared_size_under_the_right_signature(anywhere):
    ada, content = anywhere.user("ada"), picture()
    ticket = begin(ada, content)
    mistyped = {"upload": ticket["upload"] | {"url": ticket["upload"]["url"][:-4] + "zzzz"}}
    for each, sent in (ticket, content + b"x"), (ticket, content[:-1]), (mistyped, content):
        assert send(ada, each, sent).is_client_error
    assert stored(anywhere, "uploads") == []
    assert refusal(complete(ada, ticket)) == (409, "mediaId")
    assert send(ada, ticket, content).is_success
    assert complete(ada, ticket).is_success


def test_type_and_pixels_are_checked_from_the_bytes(anywhere):
    ada = anywhere.user("ada")
    Image.new("1", (8000, 8000)).save(huge := BytesIO(), "PNG")
    for content, cause in (
        (b"<html>", "not a whole PNG"),
        (picture("GIF"), "not a whole PNG"),
        (huge.getvalue(), "pixels"),
    ):
        response = try_upload(ada, content)
        assert refusal(response) == (422, "file")
        assert cause in response.json()["detail"]
    assert stored(anywhere, "media") == []


def test_an_upload_url_expires(site):
    ada = site.user("ada")
    ticket = begin(ada, picture())
    site.wait(limits.UPLOAD_SECONDS + 1)
    assert refusal(send(ada, ticket, picture())) == (403, "signature")


def test_an_upload_url_leads_back_through_a_proxy(site):
    headers = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "feed.example, inner"}
    ticket = site.user("ada").ok("POST", "media", {"contentType": "image/png", "size": 9}, headers=headers)
    assert ticket["upload"]["url"].startswith("https://feed.example/uploads/")


def test_a_completed_file_cannot_be_replaced(anywhere):
    ada, content = anywhere.user("ada"), video(frames=b"first")
    ticket = begin(ada, content, "video/mp4")
    send(ada, ticket, content)
    media = complete(ada, ticket).json()
    ada.post(mediaIds=[media["mediaId"]])

    send(ada, ticket, video(frames=b"other"))
    assert complete(ada, ticket).json() == media
    anywhere.wait(limits.UNUSED_MEDIA_SECONDS + 1)
    run(sweep_uploads(anywhere.ctx))
    assert fetch(anywhere, media["url"]).content.endswith(b"first")
    assert stored(anywhere, "uploads") == []


def test_every_step_is_safe_to_repeat(anywhere):
    ada, content = anywhere.user("ada"), picture()

    def repeated(path, body=None, key=None):
        def once():
            return ada.send("POST", path, body, headers={"Idempotency-Key": key} if key else None)

        return [each.raise_for_status().json() for each in [*together(*(once() for _ in range(6))), run(once())]]

    tickets = repeated("media", {"contentType": "image/png", "size": len(content)}, "begin")
    (media_id,) = {ticket["mediaId"] for ticket in tickets}
    send(ada, tickets[0], content)
    completed = repeated(f"media/{media_id}/complete")
    posts = repeated("posts", {"mediaIds": [media_id]}, "post")
    assert completed == [completed[0]] * 7
    assert posts == [ada.get("feed")["items"][0] | {"media": completed[:1]}] * 7
    assert len(stored(anywhere, "media")) == 2


def test_a_post_takes_up_to_four_completed_unused_files_of_its_author(site):
    ada, bob = site.users("ada", "bob")
    mine = [upload(ada)["mediaId"] for _ in range(5)]
    pending = begin(ada, picture())

    def posting(client, *media):
        return client.request("POST", "posts", {"text": "look", "mediaIds": media})

    assert refusal(complete(bob, pending)) == (404, "mediaId")
    assert refusal(posting(bob, mine[0])) == refusal(posting(ada, "nonsense")) == (404, "mediaIds")
    for wrong in mine, [mine[0], mine[0]], [mine[0], pending["mediaId"]]:
        assert refusal(posting(ada, *wrong)) == (422, "mediaIds")
    assert [each["mediaId"] for each in posting(ada, *mine[:0:-1]).json()["media"]] == mine[:0:-1]
    assert refusal(posting(ada, mine[0], mine[1])) == (409, "mediaIds")
    racing = together(*(ada.send("POST", "posts", {"mediaIds": mine[:1]}) for _ in range(4)))
    assert sorted(each.status_code for each in racing) == [201, 409, 409, 409]


def test_an_edit_keeps_the_files(site):
    ada = site.user("ada")
    media = upload(ada)
    assert ada.ok("PATCH", f"posts/{ada.post(mediaIds=[media['mediaId']])}", {"text": ""})["media"] == [media]


def test_an_avatar_is_set_replaced_and_taken_away(site):
    ada, bob = site.users("ada", "bob")
    first, second = upload(ada), upload(ada)

    def choose(client, media):
        return client.request("PATCH", "users/me", {"avatarMediaId": media and media["mediaId"]})

    assert refusal(choose(bob, first)) == (404, "avatarMediaId")
    assert refusal(choose(ada, upload(ada, video(), "video/mp4"))) == (422, "avatarMediaId")
    for media in first, first, second:
        assert choose(ada, media).json()["avatarUrl"] == media["thumbnailUrl"]
    assert ada.ok("PATCH", "users/me", {"bio": "new"})["avatarUrl"] == second["thumbnailUrl"]
    site.settle()
    assert [fetch(site, media["url"]).status_code for media in (first, second)] == [404, 200]
    assert choose(ada, None).json()["avatarUrl"] is None
    site.settle()
    assert fetch(site, second["thumbnailUrl"]).status_code == 404


def test_files_go_with_their_post_and_their_account(anywhere):
    ada, bob = anywhere.users("ada", "bob")
    kept, deleted = upload(bob), upload(bob)
    post = bob.post(mediaIds=[kept["mediaId"]])
    bob.ok("DELETE", f"posts/{bob.post(mediaIds=[deleted['mediaId']])}")
    ada.act("repost", post)
    ada.post(mediaIds=[upload(ada)["mediaId"]])
    ada.ok("PATCH", "users/me", {"avatarMediaId": upload(ada)["mediaId"]})
    upload(ada)
    send(ada, begin(ada, picture()), picture())
    ada.ok("DELETE", "users/me")
    anywhere.settle()

    assert {f"/{name}" for name in stored(anywhere, "media")} == {kept["url"], kept["thumbnailUrl"]}
    assert stored(anywhere, "uploads") == []


def test_uploads_that_stay_unused_for_a_day_are_removed(anywhere):
    ada = anywhere.user("ada")
    posted, face, unused = upload(ada), upload(ada), upload(ada)
    ada.post(mediaIds=[posted["mediaId"]])
    ada.ok("PATCH", "users/me", {"avatarMediaId": face["mediaId"]})
    send(ada, begin(ada, picture()), picture())
    anywhere.wait(limits.UNUSED_MEDIA_SECONDS - 600)
    recent = upload(ada)
    anywhere.wait(601)
    run(sweep_uploads(anywhere.ctx))
    anywhere.settle()

    assert [fetch(anywhere, each["url"]).status_code for each in (posted, face, recent, unused)] == [200, 200, 200, 404]
    assert refusal(ada.request("POST", "posts", {"mediaIds": [unused["mediaId"]]})) == (404, "mediaIds")
    assert stored(anywhere, "uploads") == []


def test_a_decoder_that_runs_out_of_time_loses_nothing(site, monkeypatch):
    ada, content = site.user("ada"), picture()
    send(ada, ticket := begin(ada, content), content)
    with monkeypatch.context() as hurried:
        hurried.setattr(actions, "CLEANING_SECONDS", 0)
        assert complete(ada, ticket).status_code == 503
    assert complete(ada, ticket).status_code == 200


@pytest.mark.parametrize("servers", on("postgres+valkey"))
def test_a_server_on_another_folder_says_what_is_missing(make_site, cleanup, tmp_path, servers):
    home = make_site(servers)
    ada = home.user("ada")
    media = upload(ada)

    def beside(folder):
        site = Site(data_dir=folder, store_url=home.settings.store_url, cache_url=home.settings.cache_url)
        cleanup.callback(site.stop)
        return site

    sharing, apart = beside(home.settings.data_dir), beside(tmp_path / "apart")
    assert fetch(sharing, media["url"]).is_success
    assert fetch(home, upload(Client(sharing, ada.secret))["url"]).is_success
    asked = {"contentType": "image/png", "size": 9}
    for refused in fetch(apart, media["url"]), Client(apart, ada.secret).request("POST", "media", asked):
        assert (refused.status_code, "FEEDLOOM_MEDIA_URL" in refused.text) == (503, True)
    assert [MEDIA.runs_here(each.ctx) for each in (sharing, apart)] == [True, False]
