import re
from urllib.parse import urljoin

from feedloom.api.web import CLIENT


def policy_of(site):
    header = site.anonymous.request("GET", "/").headers["content-security-policy"]
    return {name: sources for name, *sources in map(str.split, header.split(";"))}


def test_everything_that_the_pages_load_is_served_and_nothing_is_left_over(site):
    waiting, served = ["/", "/docs"], set()
    while waiting:
        if (path := waiting.pop()) not in served:
            served.add(path)
            response = site.anonymous.request("GET", path)
            assert response.status_code == 200, path
            assert "default-src 'none'" in response.headers["content-security-policy"]
            if "swagger" not in path:
                waiting += [urljoin(path, name) for name in re.findall(r'(?:src=|href=|from )"(.+?)"', response.text)]
    assert served >= {f"/web/{file.relative_to(CLIENT)}" for file in CLIENT.rglob("*.*") if file.suffix != ".html"}


def test_a_file_that_the_browser_holds_is_not_sent_again(site):
    first = site.anonymous.request("GET", "/web/main.js")
    assert first.headers["content-type"].startswith("text/javascript")
    again = site.anonymous.request("GET", "/web/main.js", headers={"If-None-Match": first.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")


def test_only_the_client_s_files_are_served(site):
    for path in "/web/missing.js", "/web/index.html", "/web/%2e%2e/settings.py":
        assert site.anonymous.request("GET", path).status_code == 404


def test_the_policy_admits_the_cdn_for_media_only(make_site):
    policy = policy_of(make_site(cdn_url="https://cdn.example.com/files"))
    assert policy["img-src"] == policy["media-src"] == ["'self'", "blob:", "https://cdn.example.com"]
    assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == ["'self'"]
