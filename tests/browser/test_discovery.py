import re

import pytest
from playwright.sync_api import expect

from tests.browser.steps import button, card, open_link, search

pytestmark = pytest.mark.browser


def test_search_finds_posts_and_people_to_follow(visit, user, server):
    ada, keeper = user("Ada"), user("Lighthousekeeper")
    keeper.post("The lighthouse needs paint"), keeper.post("Soup again")
    server.settle()
    page = visit(ada)
    search(page, "lighthouse")
    expect(page.get_by_role("article").locator(".text")).to_have_text(["The lighthouse needs paint"])

    open_link(page.get_by_role("navigation", name="Results").get_by_role("link", name="People"))
    button(page.get_by_role("main"), "Follow").click()
    expect(button(page, "Following")).to_be_visible()
    search(page, "zzyzx")
    expect(page.get_by_role("heading", name="No results")).to_be_visible()

    open_link(page.get_by_role("link", name="Home"))
    expect(page.get_by_role("heading", name="Home")).to_be_visible()
    open_link(page.get_by_role("link", name="Top"))
    expect(page.get_by_role("link", name="Top")).to_have_attribute("aria-current", "page")
    expect(card(page, "Soup again")).to_be_visible()


def test_the_stream_resumes_with_what_was_missed(visit, launch):
    server = launch("serve", "--port", 0)
    ada, bo = server.users("ada", "bo")
    bo.follow(ada)
    page = visit(bo)
    expect(page.get_by_role("heading", name="Your feed starts here")).to_be_visible()
    ada.post("Before")
    expect(button(page, "1 new post")).to_be_visible()

    page.route("**/feed/stream*", lambda route: route.abort())
    server.kill()
    server.arguments[-1] = server.url.rpartition(":")[2]
    server.start()
    ada.post("Meanwhile")
    server.settle()
    page.unroute("**/feed/stream*")
    button(page, "2 new posts").click()
    expect(page.get_by_role("article").locator(".text")).to_have_text(["Meanwhile", "Before"])


def test_the_demo_s_link_lands_on_a_living_community(visit, launch, cleanup):
    demo = launch("demo", "--port", 0)
    cleanup.callback(demo.stop)
    page = visit(url=re.search(r"http\S+#token=\S+", demo.output)[0])
    expect(page.get_by_role("img", name="A green aurora").first).to_have_js_property("naturalWidth", 720)
    expect(page.get_by_role("button", name=re.compile(r"\d new post"))).to_be_visible()

    trends = page.get_by_role("region", name="Trends")
    expect(trends.get_by_role("link", name="#MeteorShower")).to_be_visible()
    expect(trends.get_by_role("link").first).not_to_contain_text("#NightMarket")
    trends.get_by_label("Place").select_option(label="Portugal")
    expect(trends.get_by_role("link").first).to_contain_text("#NightMarket")
    open_link(trends.get_by_role("link").first)
    expect(page.get_by_role("heading", name="Search")).to_be_visible()
    expect(page.get_by_role("article").first).to_contain_text("#NightMarket")
