"""Real Chromium, from the PATH, against a real server process."""

import os
import shutil
from itertools import count

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.processes import Process

DESKTOP = {"width": 1280, "height": 860}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("TEST_EVERY_SERVICE") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    process = Process("serve", "--port", 0, data_dir=tmp_path_factory.mktemp("web"), sign_up="open")
    yield process
    process.kill()


@pytest.fixture(scope="package")
def user(server):
    """Tests share the server, so each call makes an account with a handle of its own."""
    numbers = count()
    return lambda name, **fields: server.user(f"{name.lower()}{next(numbers)}", name=name, **fields)


@pytest.fixture
def visit(browser, server, cleanup):
    """A page with storage of its own, signed in as `who`. A script error or a policy violation fails the test."""
    faults = []

    def open_page(who=None, path="", url=None, viewport=DESKTOP, **options):
        page = cleanup.enter_context(browser.new_context(viewport=viewport, **options)).new_page()
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        site = who.site if who else server
        page.goto(url or (f"{site.url}/#token={who.secret}" if who else f"{site.url}/{path}"))
        if who:
            expect(page.get_by_role("heading", name="Home")).to_be_visible()
            if path:
                page.goto(f"{site.url}/{path}")
        return page

    yield open_page
    assert not faults
