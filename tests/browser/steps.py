"""What people do on a page, found by role and label as a screen reader would."""

import re


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def card(page, text):
    return page.get_by_role("article").filter(has=page.locator(".text", has_text=text))


def reaction(post, name):
    return post.get_by_role("button", name=re.compile(f"^{name}, "))


def choose(page, menu, entry):
    menu.click()
    page.get_by_role("menuitem", name=entry).click()


def write(page, text):
    page.get_by_role("textbox", name="What's new?").fill(text)
    button(page, "Post").click()


def sign_in(page, handle, password):
    page.get_by_label("Handle").fill(handle)
    page.get_by_label("Password").fill(password)
    button(page, "Sign in").click()


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")


def open_link(link):
    """A click returns while the old page is still shown, so this waits for the router's mark on the new one."""
    link.click()
    link.page.evaluate("async () => { while (!history.state?.visited) await new Promise((go) => setTimeout(go, 10)); }")
