"""A Feedloom of a drill's own: its real servers, its processes, and the means to hurt them."""

import asyncio
import json
import os
import re
import signal
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

from redis import Redis

ROOT = Path(__file__).parents[1]
ADMIN_KEY = "key-for-drills"
PATIENCE = 90


async def until(check: Callable[[], Awaitable[object]], what: str, pause: float = 0.1) -> None:
    deadline = time.monotonic() + PATIENCE
    while not await check():
        assert time.monotonic() < deadline, f"waited {PATIENCE} s for {what}"
        await asyncio.sleep(pause)


async def _output(*line: object, env: dict[str, str]) -> str:
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(sys.executable, *map(str, line), env=env, **pipes)
    output, errors = await process.communicate()
    assert process.returncode == 0, (output + errors).decode()
    return output.decode()


class Process:
    """A server or a worker. It keeps its port when it is started again."""

    def __init__(self, site: "Site", line: str) -> None:
        self._site, self._line = site, line.split()
        self.name, self.log = self._line[0], site.folder / f"{self._line[0]}-{len(site.processes)}.log"
        self.url = self.running = None
        if self.name == "serve":
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self._line += ["--host", "127.0.0.1", "--port", str(port := probe.getsockname()[1])]
            self.url = f"http://127.0.0.1:{port}"

    async def start(self) -> None:
        with self.log.open("a") as log:
            offset = log.tell()
            self.running = await asyncio.create_subprocess_exec(
                sys.executable, ROOT / "drills/tampered.py", *self._line, env=self._site.env, stdout=log, stderr=log
            )

        async def ready() -> object:
            said = self.log.read_bytes()[offset:].decode()
            assert self.running.returncode is None, said
            return re.search("is serving at|is running", said)

        await until(ready, f"{self.name} to start")

    async def kill(self) -> None:
        if self.running and self.running.returncode is None:
            self.running.kill()
            await self.running.wait()


class Site:
    def __init__(self, folder: Path, settings: dict[str, object]) -> None:
        self.folder, self.processes = folder, list[Process]()
        settings = {"data_dir": folder / "data", "admin_key": ADMIN_KEY, "rate_limits": "off"} | settings
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("FEEDLOOM_")}
        self.env |= {f"FEEDLOOM_{name.upper()}": str(value) for name, value in settings.items()}
        self.env |= {"PYTHONPATH": str(ROOT / "src"), "DRILL_TAMPERING": str(folder / "tampering.json")}
        self.tamper()

    async def services(self, *words: str) -> str:
        env = os.environ | {"FEEDLOOM_SERVICES_DIR": str(self.folder / "services")}
        return await _output(ROOT / "scripts/services", *words, env=env)

    async def command(self, *words: object) -> str:
        return await _output("-m", "feedloom", *words, env=self.env)

    async def launch(self, *lines: str) -> None:
        for line in lines:
            self.processes.append(Process(self, line))
        await asyncio.gather(*(process.start() for process in self.processes[-len(lines) :]))

    def tamper(self, **faults: object) -> None:
        """Replace the faults that `tampered.py` injects. Processes notice within 50 ms."""
        (draft := self.folder / "draft.json").write_text(json.dumps(faults))
        draft.replace(self.env["DRILL_TAMPERING"])

    def valkey(self, port: int | None = None) -> Redis:
        url = urlsplit(self.env["FEEDLOOM_CACHE_URL"])
        return Redis(url.hostname, port or url.port, password=url.password, decode_responses=True, protocol=2)

    @asynccontextmanager
    async def without(self, service: str) -> AsyncIterator[None]:
        await self.services("kill", service)
        yield
        await self.services("start", service)

    @asynccontextmanager
    async def frozen(self, service: str) -> AsyncIterator[None]:
        """The service keeps its connections and answers none, as behind a broken network."""
        parent = int((await self.services("status", service)).split()[2])
        family = [parent, *map(int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split())]
        try:
            for pid in family:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in family:
                os.kill(pid, signal.SIGCONT)


@asynccontextmanager
async def open_site(services: str, **settings: object) -> AsyncIterator[Site]:
    with tempfile.TemporaryDirectory(prefix="feedloom-drill-") as name:
        (folder := Path(name)).chmod(0o755)  # PostgreSQL may run as another user
        site = Site(folder, settings)
        try:
            if services:
                site.env |= dict(line.split("=", 1) for line in (await site.services("up", *services.split())).split())
            yield site
        except Exception as error:
            for process in site.processes:
                error.add_note(f"--- the end of {process.log.name}\n{process.log.read_text()[-3_000:]}")
            raise
        finally:
            for process in site.processes:
                await process.kill()
            await site.services("down")
