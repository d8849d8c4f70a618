"""One server process. Its folder holds its data, its log, its pid and how to start it again."""

import json
import os
import pwd
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .install import ServiceError

LOOPBACK = "127.0.0.1"

# Below the kernel's range for outgoing connections, which could take the port of a killed node.
_PORTS = iter(random.sample(range(15000, 32000), 1000))


def free_port() -> int:
    for port in _PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, port))
            return port
    raise ServiceError("no free port on loopback")


def wait_until(done: Callable[[], object], what: str, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise ServiceError(f"gave up after {seconds:.0f} s waiting for {what}")
        time.sleep(0.1)


def unprivileged(folder: Path) -> dict[str, Any]:
    """Options of `subprocess` for a program that refuses to be root. It is given the folder."""
    if os.getuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    if closed := [parent for parent in folder.parents if not parent.stat().st_mode & 0o001]:
        raise ServiceError(f"this server runs as nobody, who cannot enter {closed[-1]}; set FEEDLOOM_SERVICES_DIR")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _identity(pid: int) -> str | None:
    """A live process's pid, start time and boot: a pid alone may since have gone to a stranger."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        state, threads, started = fields[0], fields[17], fields[19]
        if state != "Z" or threads != "1":  # its ports stay open until the last thread has gone
            return f"{pid} {started} {Path('/proc/sys/kernel/random/boot_id').read_text()}"
    return None


def _family(pid: int) -> list[int]:
    found = [pid]
    with suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            found += _family(int(child))
    return found


@dataclass(frozen=True)
class Node:
    folder: Path
    port: int
    command: list[Any]
    ready: str  # what it logs once it serves
    host: str = LOOPBACK
    env: dict[str, Any] = field(default_factory=dict)
    refuses_root: bool = False
    stop_signal: int = signal.SIGKILL
    lock_file: str = ""  # cleared before a start, as the server takes a killed, unreaped process for a live one

    @classmethod
    def under(cls, folder: Path) -> list["Node"]:
        saved = sorted([*folder.glob("node.json"), *folder.glob("*/node.json")])
        return [cls(**json.loads(path.read_text()) | {"folder": path.parent}) for path in saved]

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    def pid(self) -> int | None:
        with suppress(FileNotFoundError):
            recorded = (self.folder / "pid").read_text()
            if recorded and _identity(pid := int(recorded.split()[0])) == recorded:
                return pid
        return None

    def start(self) -> None:
        if self.pid():
            return
        if self.lock_file:
            (self.folder / self.lock_file).unlink(missing_ok=True)
        (self.folder / "node.json").write_text(json.dumps(asdict(self), default=str))
        env = {"PATH": os.defpath, "HOME": self.folder, "LANG": "C.UTF-8"} | self.env
        with self.log.open("ab") as log:
            offset = log.tell()
            process = subprocess.Popen(
                [str(word) for word in self.command],
                cwd=self.folder,
                env={name: str(value) for name, value in env.items()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **(unprivileged(self.folder) if self.refuses_root else {}),
            )
        (self.folder / "pid").write_text(_identity(process.pid) or "")

        def serves() -> bool:
            ended = process.poll() is not None
            said = self.log.read_bytes()[offset:].decode(errors="replace")
            if ended:
                raise ServiceError(f"the server ended at start. From {self.log}:\n{said[-3000:]}")
            with socket.socket() as probe:
                probe.settimeout(1)
                return self.ready in said and probe.connect_ex((self.host, self.port)) == 0

        wait_until(serves, f"{self.ready!r} in {self.log}")

    def end(self, how: int) -> None:
        if not (pid := self.pid()):
            return
        family = _family(pid)
        for member in family:
            with suppress(ProcessLookupError):
                os.kill(member, how)
        wait_until(lambda: not any(map(_identity, family)), f"process {pid} to end", 60)
