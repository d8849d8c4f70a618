"""What every benchmark shares. The server under test has one core; wrk and the back ends share another."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import httpx

HERE = Path(__file__).parent
SERVER_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
ADMIN_KEY = "key-for-benchmarks"
CONNECTIONS = 32


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def on_core(core: int) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def services(folder: Path, *names: str) -> Iterator[dict[str, str]]:
    """Fresh real servers, as the variables that point Feedloom at them."""
    script = [sys.executable, HERE.parent / "scripts" / "services"]
    env = os.environ | {"FEEDLOOM_SERVICES_DIR": f"/var/tmp/feedloom-bench-{os.getpid()}-{folder.name}"}
    try:
        with on_core(LOAD_CORE):
            lines = subprocess.check_output([*script, "up", *names], env=env, text=True).split() if names else []
        yield dict(line.split("=", 1) for line in lines)
    finally:
        subprocess.run([*script, "down"], env=env, check=True)


@contextmanager
def serving(command: list[str], env: dict[str, str]) -> Iterator[tuple[str, int]]:
    """Run a command that takes --port on the server's core, and give its address and process id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with on_core(SERVER_CORE):
        process = subprocess.Popen([*command, "--port", str(port)], env=env, stdout=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.terminate()
        process.wait()


@contextmanager
def baseline(module: str, **env: str) -> Iterator[str]:
    command = [sys.executable, "-m", "uvicorn", f"{module}:app", "--app-dir", str(HERE), "--no-access-log"]
    with serving([*command, "--log-level", "error"], os.environ | env) as (url, _):
        yield url


def _peak_mb(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0  # one that has just ended has none


def _route(path: str) -> str:
    return path if path.startswith("/") else f"/api/v1/{path}"


class Feedloom:
    """An installation with every feature on. Only rate limits are off."""

    def __init__(self, folder: Path, urls: dict[str, str], **settings: object) -> None:
        settings |= {"data_dir": folder, "admin_key": ADMIN_KEY, "rate_limits": "off"}
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("FEEDLOOM_")}
        self.env |= urls | {f"FEEDLOOM_{name.upper()}": str(value) for name, value in settings.items()}

    def run(self, *arguments: object) -> tuple[float, float]:
        """Run a command, and give its seconds and its peak memory in MB."""
        began = time.perf_counter()
        command = [sys.executable, "-m", "feedloom", *map(str, arguments)]
        process = subprocess.Popen(command, env=self.env, stdout=sys.stderr)
        peak = 0.0
        while process.poll() is None:  # the usage that `wait4` gives starts from this process's own
            peak = max(peak, _peak_mb(process.pid))
            time.sleep(0.05)
        assert process.returncode == 0, f"{arguments} failed"
        return time.perf_counter() - began, peak

    @contextmanager
    def serve(self) -> Iterator[None]:
        with (
            serving([sys.executable, "-m", "feedloom", "serve"], self.env) as (self.url, self.pid),
            httpx.Client(base_url=self.url, trust_env=False, timeout=600) as self.http,
        ):
            yield

    def call(self, method: str, path: str, user: str | None = None, body: object = None) -> dict:
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"} | ({"Act-As": f"@{user}"} if user else {})
        response = self.http.request(method, _route(path), headers=headers, json=body)
        return response.raise_for_status().json() if response.content else {}

    def status(self) -> dict:
        return self.call("GET", "admin/status")

    def settle(self) -> None:
        while self.status()["backlog"]:
            time.sleep(0.1)

    def peak_mb(self) -> float:
        return _peak_mb(self.pid)

    def each(self, calls: Iterable[tuple]) -> list[bytes]:
        """Make many calls with the admin key, each `(method, path, user)` and perhaps a body, faster than httpx can."""
        calls = list(calls)
        todo, bodies = enumerate(calls), {}

        async def connection() -> None:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.http.base_url.port)
            for number, (method, path, user, *body) in todo:
                content = json.dumps(*body) if body else ""
                act_as = f"Act-As: @{user}\r\n" if user else ""
                head = f"{method} {_route(path)} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\n{act_as}"
                writer.write(f"{head}Content-Length: {len(content)}\r\n\r\n{content}".encode())
                reply = await reader.readuntil(b"\r\n\r\n")
                assert reply[9:10] == b"2", reply
                length = re.search(rb"content-length: (\d+)", reply)
                bodies[number] = await reader.readexactly(int(length[1]) if length else 0)
            writer.close()

        async def connections() -> None:
            await asyncio.gather(*(connection() for _ in range(min(CONNECTIONS, len(calls)))))

        asyncio.run(connections())
        return [bodies[number] for number in range(len(bodies))]

    def tokens(self, handles: list[str]) -> list[str]:
        return [json.loads(body)["token"] for body in self.each(("POST", f"users/@{h}/tokens", None) for h in handles)]


@dataclass
class Load:
    rate: float
    p99_ms: float
    requests: int = 0


def wrk(url: str, script: str, argument: Path, seconds: int) -> Load:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "20s", "--latency", "-s", HERE / script]
    with on_core(LOAD_CORE):
        output = subprocess.check_output([*command, url, "--", argument], text=True)
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    number, unit = re.search(r"99%\s+([\d.]+)(\w+)", output).groups()
    return Load(
        float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1]),
        float(number) * {"us": 0.001, "ms": 1, "s": 1000}[unit],
        int(re.search(r"(\d+) requests in", output)[1]),
    )


def write_requests(path: Path, requests: Iterable[tuple[str, str, str, str | None, object]]) -> Path:
    """For requests.lua: each is `(method, path, token, user to act as, body)`."""
    with path.open("w") as file:
        for method, route, token, user, body in requests:
            cells = method, f"/api/v1/{route}", token, f"@{user}" if user else "-", json.dumps(body) if body else "-"
            print(*cells, sep="\t", file=file)
    return path


def middle(loads: list[Load]) -> Load:
    return Load(median(load.rate for load in loads), median(load.p99_ms for load in loads))


def timed_ms(work, *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - began) * 1000
