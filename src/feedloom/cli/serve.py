import multiprocessing
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Annotated

import uvloop
from cyclopts import Parameter, validators

from feedloom import folder
from feedloom.logs import configure_logs
from feedloom.model.errors import Problem, Refused
from feedloom.runtime.context import Context
from feedloom.server import run_process, url_of
from feedloom.settings import Settings

Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65_535))]


def serve(
    *,
    host: str = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    consumers: bool = True,
) -> None:
    """Run the API, the web client and the consumers.

    Parameters
    ----------
    host
        The address to listen on.
    port
        The port to listen on; 0 takes a free one.
    workers
        How many processes serve. More than one needs a shared store and a shared cache.
    consumers
        Whether to run the consumers here, or leave them to `feedloom worker`.
    """
    settings = Settings.from_environment()
    if workers > 1:
        _require_cluster(settings, "several processes")
    address = claim_address(settings, host, port)
    if workers == 1:
        return _serve_one(settings, address, consumers, True)

    spawning = multiprocessing.get_context("spawn")
    children = [spawning.Process(target=_child, args=(settings, address, consumers, n == 0)) for n in range(workers)]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        for child in children:
            child.start()
        wait([child.sentinel for child in children])
    started = [child for child in children if child.pid]
    for child in started:
        child.terminate()
    for child in started:
        child.join()
    sys.exit(any(child.exitcode for child in started))


def worker() -> None:
    """Run the consumers alone."""
    settings = Settings.from_environment()
    _require_cluster(settings, "a worker beside a server")

    async def announce(_: Context) -> None:
        print("Feedloom's worker is running.", flush=True)

    uvloop.run(run_process(settings, None, True, announce))


def claim_address(settings: Settings, host: str, port: int) -> tuple[str, int]:
    """Granian shares a port with whoever has it already, so this checks that no one does."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.create_server(address[:2], family=family) as probe:
            return probe.getsockname()[0], probe.getsockname()[1]
    except OSError as error:
        folder.prepare(settings.data_dir)
        with folder.serving_from(settings.data_dir, not settings.clustered, ""):  # the likelier reason comes first
            raise Refused(f"cannot listen on {host} port {port}: {error.strerror}") from None


def _require_cluster(settings: Settings, wanted: str) -> None:
    if not settings.clustered:
        raise Refused(
            f"{wanted} would serve wrong feeds from SQLite or the in-process cache, which belong to one process. "
            "Set both FEEDLOOM_STORE_URL and FEEDLOOM_CACHE_URL"
        )


def _child(settings: Settings, address: tuple[str, int], consumers: bool, first: bool) -> None:
    configure_logs()
    try:
        _serve_one(settings, address, consumers, first)
    except Problem as problem:
        sys.exit(f"feedloom: {problem}")


def _serve_one(settings: Settings, address: tuple[str, int], consumers: bool, first: bool) -> None:
    url = url_of(*address)
    key = "$FEEDLOOM_ADMIN_KEY" if settings.admin_key else f"$(cat '{folder.key_path(settings.data_dir)}')"

    async def announce(_: Context) -> None:
        if first:
            print(_WELCOME.format(url=url, key=key, store=settings.store_name), flush=True)

    uvloop.run(run_process(settings, address, consumers, announce))


_WELCOME = """\
Feedloom is serving at {url} from {store}. The API is described at {url}/docs

Make a user, post for them and read their feed, with the admin key:

  AUTH="Authorization: Bearer {key}"
  curl {url}/api/v1/users -H "$AUTH" -d '{{"handle": "ada"}}'
  curl {url}/api/v1/posts -H "$AUTH" -H 'Act-As: @ada' -d '{{"text": "Hello"}}'
  curl {url}/api/v1/feed -H "$AUTH" -H 'Act-As: @ada'

`feedloom import` loads your own history, and `feedloom demo` shows a lively community."""
