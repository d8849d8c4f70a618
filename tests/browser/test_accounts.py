import pytest
from playwright.sync_api import expect

from tests.browser.steps import button, card, choose, open_link, sign_in
from tests.site import ADMIN_KEY

pytestmark = pytest.mark.browser

PASSWORD = "correct horse"


def test_sign_in_refuses_a_wrong_password_and_sign_out_revokes_the_token(visit, user, server):
    ada = user("Ada", password=PASSWORD)
    ada.post("Still here")
    page = visit()
    sign_in(page, ada.handle, "wrong horse")
    expect(page.get_by_role("alert")).to_have_text("Wrong handle or password")
    sign_in(page, ada.handle, PASSWORD)
    expect(card(page, "Still here")).to_be_visible()

    held = {"Authorization": "Bearer " + page.evaluate("localStorage['feedloom.token']")}
    assert server.anonymous.request("GET", "users/me", headers=held).status_code == 200
    open_link(page.get_by_role("link", name="Settings"))
    button(page, "Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert server.anonymous.request("GET", "users/me", headers=held).status_code == 401


def test_sign_up_lands_on_an_empty_feed(visit, server):
    page = visit()
    open_link(page.get_by_role("link", name="Create an account"))
    page.get_by_label("Name").fill("Newcomer")
    page.get_by_role("textbox", name="Handle").fill("newcomer")
    page.get_by_role("textbox", name="Password").fill(PASSWORD)
    button(page, "Create account").click()
    expect(page.get_by_role("heading", name="Your feed starts here")).to_be_visible()
    assert server.admin.get("users/@newcomer")["name"] == "Newcomer"


def test_a_link_s_token_leaves_the_address_and_a_revoked_one_signs_out(visit, user):
    ada = user("Ada")
    page = visit(ada)
    assert page.url.endswith("/#/")
    ada.ok("DELETE", "users/me/tokens")
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_private_account_approves_a_request(visit, user):
    ada, bo = user("Ada"), user("Bo")
    ada.post("For friends")
    owner = visit(ada, "#/settings")
    owner.get_by_role("textbox", name="Place").fill("São Paulo, Brazil")
    owner.get_by_label("Private account").check()
    button(owner, "Save profile").click()
    expect(owner.get_by_text("Profile saved")).to_be_visible()
    assert ada.get("users/me")["location"] == "brazil/sao_paulo"

    asker = visit(bo, f"#/@{ada.handle}")
    expect(asker.get_by_text("This account is private")).to_be_visible()
    button(asker, "Follow").click()
    expect(button(asker, "Requested")).to_be_visible()
    open_link(owner.get_by_role("link", name="People"))
    button(owner, "Approve").click()
    expect(owner.get_by_text("No follow requests")).to_be_visible()
    asker.reload()
    expect(card(asker, "For friends")).to_be_visible()


@pytest.mark.parametrize(("verb", "tab"), [("Mute", "Muted"), ("Block", "Blocked")])
def test_muting_or_blocking_clears_the_feed_and_can_be_undone(visit, user, verb, tab):
    ada, bo = user("Ada"), user("Bo")
    ada.follow(bo)
    bo.post("Noise")
    page = visit(ada)
    choose(page, button(card(page, "Noise"), "More"), verb)
    if verb == "Block":
        button(page, "Block").click()
    expect(page.get_by_role("heading", name="Your feed starts here")).to_be_visible()

    open_link(page.get_by_role("link", name="People"))
    open_link(page.get_by_role("link", name=tab))
    button(page, f"Un{verb.lower()}").click()
    expect(page.get_by_text(f"Nobody is {tab.lower()}")).to_be_visible()
    assert ada.walk(f"users/me/{verb.lower()}s") == []


def test_the_operator_s_page_needs_the_key_and_charts_reads(visit, user):
    ada = user("Ada")
    page = visit(path="#/admin")
    page.get_by_label("Admin key").fill(ada.secret)
    button(page, "Unlock").click()
    expect(page.get_by_role("alert")).to_have_text("That is not the admin key.")
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    button(page, "Unlock").click()

    reads = page.get_by_role("region", name="Feed reads")
    expect(reads.locator("strong")).to_have_text("0/s")
    ada.get("feed")
    page.wait_for_function(
        "line => new Set([...line.points].map(point => point.y)).size > 1",
        arg=reads.locator("polyline").element_handle(),
    )
    assert ADMIN_KEY not in page.evaluate("JSON.stringify(localStorage)")


def test_the_api_s_page_loads_nothing_from_outside(visit, server):
    page = visit(path="docs")
    expect(page.get_by_text("/api/v1/feed", exact=True)).to_be_visible()
    loaded = page.evaluate("performance.getEntriesByType('resource').map(each => each.name)")
    assert loaded and all(name.startswith(server.url) for name in loaded)
