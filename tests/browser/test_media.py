import pytest
from playwright.sync_api import expect

from tests.browser.steps import button, card, write
from tests.servers import fresh, on
from tests.uploads import picture

pytestmark = pytest.mark.browser


def pick(page, control, name, content, content_type="image/png"):
    with page.expect_file_chooser() as chooser:
        button(page, control).click()
    chooser.value.set_files({"name": name, "mimeType": content_type, "buffer": content})


@pytest.mark.parametrize("storage", on("embedded", "s3"))
def test_a_post_with_a_picture_reaches_a_follower_who_is_watching(visit, launch, cleanup, storage):
    server = launch("serve", "--port", 0, **cleanup.enter_context(fresh(storage)))
    ada, bo = server.users("ada", "bo")
    bo.follow(ada)
    author, reader = visit(ada), visit(bo)
    expect(reader.get_by_role("heading", name="Your feed starts here")).to_be_visible()

    pick(author, "Add pictures or video", "flag.png", picture(size=(300, 200)))
    author.get_by_label("Description of flag.png").fill("Red beside blue")
    write(author, "My new flag")
    expect(card(author, "My new flag")).to_be_visible()

    button(reader, "1 new post").click()
    shown = card(reader, "My new flag").get_by_role("img", name="Red beside blue")
    expect(shown).to_have_js_property("naturalWidth", 300)
    expect(button(reader, "1 new post")).to_have_count(0)
    shown.click()
    expect(reader.get_by_role("dialog").get_by_role("img")).to_have_js_property("naturalWidth", 300)


def test_a_file_that_is_no_picture_is_refused_and_the_draft_is_kept(visit, user):
    ada = user("Ada")
    page = visit(ada)
    pick(page, "Add pictures or video", "notes.png", b"only words")
    write(page, "Careful words")
    expect(page.get_by_role("alert")).to_contain_text("notes.png")
    assert ada.feed() == []
    button(page, "Remove notes.png").click()
    button(page, "Post").click()
    expect(card(page, "Careful words")).to_be_visible()


def test_a_new_avatar_shows_at_once(visit, user):
    page = visit(user("Ada"), "#/settings")
    pick(page, "Change picture", "me.png", picture(size=(64, 64)))
    expect(page.locator(".account img")).to_have_js_property("naturalWidth", 64)
