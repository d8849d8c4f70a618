import pytest
from playwright.sync_api import expect

from tests.browser.steps import button, card, choose, open_link, reaction, write
from tests.processes import eventually

pytestmark = pytest.mark.browser

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script><b>bold</b> &amp;'


def test_like_repost_and_undo(visit, user):
    ada, bo = user("Ada"), user("Bo")
    ada.follow(bo)
    post = bo.post("Worth a like")
    page = visit(ada)
    for name, mine in ("Like", "likedByMe"), ("Repost", "repostedByMe"):
        control = reaction(card(page, "Worth a like"), name)
        for pressed in True, False:
            control.click()
            expect(control).to_have_attribute("aria-pressed", str(pressed).lower())
            expect(control).to_have_accessible_name(f"{name}, {int(pressed)}")
            eventually(lambda: page.wait_for_timeout(1) or ada.get(f"posts/{post}")[mine] == pressed)  # noqa: B023


def test_a_like_that_fails_is_taken_back(visit, user):
    ada = user("Ada")
    post = ada.post("Soon gone")
    page = visit(ada)
    like = reaction(card(page, "Soon gone"), "Like")
    expect(like).to_be_visible()
    ada.ok("DELETE", f"posts/{post}")
    like.click()
    expect(page.get_by_text("No such post")).to_be_visible()
    expect(like).to_have_attribute("aria-pressed", "false")


def test_reply_edit_and_delete_in_a_conversation(visit, user):
    ada, bo = user("Ada"), user("Bo")
    question = bo.post("Tea or coffee?")
    bo.post("Wise.", replyTo=user("Cy").post("Water.", replyTo=question))
    page = visit(ada, f"#/post/{question}")
    expect(card(page, "Wise.")).to_be_visible()
    page.get_by_role("textbox", name="Write a reply").fill("Tee")
    button(page, "Reply").click()

    choose(page, button(card(page, "Tee"), "More"), "Edit")
    page.get_by_role("textbox", name="Edit your post").fill("Green tea")
    button(page, "Save").click()
    expect(card(page, "Green tea")).to_contain_text("edited")
    assert [each["text"] for each in bo.walk(f"posts/{question}/replies")] == ["Water.", "Green tea"]

    choose(page, button(card(page, "Green tea"), "More"), "Delete")
    button(page, "Delete").click()
    expect(card(page, "Green tea")).to_have_count(0)
    assert len(bo.walk(f"posts/{question}/replies")) == 1


def test_markup_stays_text_and_entities_become_links(visit, user):
    ada = user("Ada", bio=MARKUP)
    ada.ok("PATCH", "users/me", {"name": MARKUP})
    page = visit(ada)
    text = f"{MARKUP} 👩‍👩‍👧 #tag @{ada.handle} javascript:alert(1) https://example.com/a"
    write(page, text)
    words = card(page, "bold").locator(".text")
    expect(words).to_have_text(text.replace("https://", ""))
    links = words.locator("*").evaluate_all("all => all.map(each => [each.textContent, each.getAttribute('href')])")
    assert links == [
        ["#tag", "#/search?q=%23tag"],
        [f"@{ada.handle}", f"#/@{ada.handle}"],
        ["example.com/a", "https://example.com/a"],
    ]

    open_link(page.get_by_role("link", name="Profile"))
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(page.locator(".profile .text")).to_have_text(MARKUP)
    assert page.evaluate("[window.ran, document.querySelector('img[src=x]')]") == [None, None]
    refusal = page.evaluate("() => { try { document.body.innerHTML = 'x' } catch (error) { return error.message } }")
    assert "TrustedHTML" in refusal


def test_the_counter_agrees_with_the_server(visit, user):
    page = visit(user("Ada"))
    longest = "🇵🇹" * 255 + "é https://example.com/" + "a" * 60
    page.get_by_role("textbox", name="What's new?").fill("x" + longest)
    expect(page.get_by_role("meter")).to_have_text("-1")
    expect(button(page, "Post")).to_be_disabled()
    write(page, longest)
    expect(card(page, "🇵🇹")).to_be_visible()


def test_a_post_sent_again_after_a_lost_answer_is_made_once(visit, user):
    ada = user("Ada")
    page = visit(ada)
    page.route("**/api/v1/posts", lambda route: (route.fetch(), route.abort()), times=1)
    write(page, "Only once")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    button(page, "Post").click()
    expect(card(page, "Only once")).to_be_visible()
    assert len(ada.feed()) == 1


def test_scrolling_reaches_the_first_post_and_back_keeps_the_place(visit, user):
    ada = user("Ada")
    for number in range(45):
        ada.post(f"Number {number}.")
    page = visit(ada)
    for last in 25, 5, 0:
        card(page, f"Number {last}.").scroll_into_view_if_needed()
    expect(page.get_by_role("article")).to_have_count(45)
    card(page, "Number 0.").locator(".text").click()
    reaction(page.locator(".featured"), "Like").click()
    page.go_back()
    expect(card(page, "Number 0.")).to_be_in_viewport()
    expect(reaction(card(page, "Number 0."), "Like")).to_have_attribute("aria-pressed", "true")


def test_a_feed_that_fails_to_load_can_be_tried_again(visit, user):
    ada = user("Ada")
    ada.post("Worth the wait")
    page = visit(ada, "#/settings")
    page.route("**/api/v1/feed?*", lambda route: route.abort(), times=1)
    open_link(page.get_by_role("link", name="Home"))
    button(page.get_by_role("main"), "Try again").click()
    expect(card(page, "Worth the wait")).to_be_visible()


def test_the_keyboard_alone_moves_likes_and_posts(visit, user):
    ada = user("Ada")
    ada.post("Older"), ada.post("Newer")
    page = visit(ada)
    expect(card(page, "Older")).to_be_visible()
    page.keyboard.type("jjlnJust")
    page.keyboard.press("Escape")
    page.keyboard.type("n keys")
    page.keyboard.press("Control+Enter")
    expect(card(page, "Just keys")).to_be_visible()
    expect(reaction(card(page, "Older"), "Like")).to_have_attribute("aria-pressed", "true")
    expect(card(page, "Older")).to_be_focused()


def test_long_and_right_to_left_text_fit_a_phone(visit, user):
    ada = user("W" * 60, bio="W" * 400)
    ada.post("مرحبا بالعالم", replyTo=ada.post("W" * 280))
    page = visit(ada, viewport={"width": 320, "height": 640})
    for place in "Home", "Profile":
        open_link(page.get_by_role("link", name=place))
        expect(card(page, "مرحبا").locator(".text")).to_have_css("direction", "rtl")
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
