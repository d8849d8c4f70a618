"""The data folder: its admin key, and the lock that says who serves from it."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from feedloom.model.errors import Refused

_LOCK = "server.lock"


def prepare(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(f"cannot use {folder}: {error.strerror}", "FEEDLOOM_DATA_DIR") from None


def flush(path: Path) -> None:
    """Put a file, or the names in a folder, on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def key_path(folder: Path) -> Path:
    return folder / "admin.key"


def admin_key(folder: Path) -> str:
    """Generated once. It appears whole or not at all, however many processes start together."""
    if not key_path(folder).exists():
        with NamedTemporaryFile("w", dir=folder) as file, suppress(FileExistsError):
            file.write(secrets.token_hex(32) + "\n")
            file.flush()
            os.fsync(file.fileno())
            os.link(file.name, key_path(folder))
    if not (key := key_path(folder).read_text().strip()):
        raise Refused(f"{key_path(folder)} is empty; delete it to get a new key")
    return key


@contextmanager
def serving_from(folder: Path, alone: bool, url: str) -> Iterator[None]:
    """Hold the folder's lock, which the system frees however this process ends."""
    with (folder / _LOCK).open("a+") as file:
        if not _try_lock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, keep=True):
            raise Refused(
                f"another server is already running on the data folder {folder}. Two would each cache feeds that "
                "miss the other's posts: stop it, choose another FEEDLOOM_DATA_DIR, or give both a "
                "FEEDLOOM_STORE_URL and a FEEDLOOM_CACHE_URL"
            )
        file.truncate(0)
        file.write(url)
        file.flush()
        yield


def lone_server(folder: Path) -> str | None:
    """The address of the server that has this folder to itself, if one is running."""
    return (folder / _LOCK).read_text() if _keeps_out(folder, fcntl.LOCK_SH) else None


def serves_a_cluster(folder: Path) -> bool:
    return _keeps_out(folder, fcntl.LOCK_EX) and not _keeps_out(folder, fcntl.LOCK_SH)


def _keeps_out(folder: Path, kind: int) -> bool:
    try:
        with (folder / _LOCK).open() as file:
            return not _try_lock(file, kind, keep=False)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _try_lock(file: IO[str], kind: int, keep: bool) -> bool:
    """Tries take turns, so that one that only looks is never taken for a server."""
    with Path(f"{file.name}-turn").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        if not keep:
            fcntl.flock(file, fcntl.LOCK_UN)
        return True
