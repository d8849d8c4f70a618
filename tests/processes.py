"""Feedloom as users run it: commands and servers in processes of their own."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

import feedloom
from tests.site import ADMIN_KEY, Client, Site


def environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FEEDLOOM_")}
    settings = {"admin_key": ADMIN_KEY, "rate_limits": "off"} | settings
    source = {"PYTHONPATH": str(Path(feedloom.__file__).parents[1])}
    return inherited | source | {f"FEEDLOOM_{name.upper()}": str(value) for name, value in settings.items()}


def command(*arguments, **settings):
    line = [sys.executable, "-m", "feedloom", *map(str, arguments)]
    return subprocess.run(line, env=environment(**settings), capture_output=True, text=True, timeout=240)


def eventually(check, seconds=60):
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.03)
    return value


class Process:
    """`serve`, `demo` or `worker`, ready when this returns, with the calls of a `Site`."""

    user, users = Site.user, Site.users

    def __init__(self, *arguments, **settings):
        self.arguments, self.settings = [*map(str, arguments)], settings
        self.admin, self.anonymous = Client(self, ADMIN_KEY), Client(self)
        self.start()

    def start(self):
        self._log = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        line = [sys.executable, "-m", "feedloom", *self.arguments]
        self.process = subprocess.Popen(line, env=environment(**self.settings), stdout=self._log, stderr=self._log)
        ready = r"running\." if self.arguments[0] == "worker" else r"http://127\.0\.0\.1:\d+"
        try:
            found = eventually(lambda: re.search(ready, self.output) or self.process.poll() is not None)
            assert self.process.poll() is None, self.output
        except BaseException:
            self.kill()
            raise
        self.url = found[0]
        if self.url.startswith("http"):
            self.http = httpx.AsyncClient(base_url=self.url, trust_env=False, timeout=60)

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def settle(self):
        eventually(lambda: self.admin.get("admin/status")["backlog"] == 0, 120)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()
