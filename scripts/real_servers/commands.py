"""Real servers on loopback, for tests and benchmarks.

  up NAME...       install what is missing, start fresh servers and print their settings
  down [NAME...]   end the servers and delete their data
  kill NAME...     SIGKILL them, keeping the data
  start NAME...    start killed servers again, on the same ports
  status           list each node with its address and pid

For kill and start, NAME:PORT or NAME:HOST is one node of a cluster.

Programs are kept in $FEEDLOOM_SERVICES_CACHE (default: /var/tmp/feedloom-services-UID). Data and logs are kept in
$FEEDLOOM_SERVICES_DIR (default: a folder in the cache for each checkout).
"""

import argparse
import hashlib
import os
import shutil
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from . import jvm, native
from .install import ServiceError, cache_folder
from .node import Node

SERVICES: dict[str, Callable[[Path], str]] = {
    "postgres": native.postgres,
    "valkey": native.valkey,
    "valkey-tls": native.valkey_tls,
    "valkey-cluster": native.valkey_cluster,
    "kafka": jvm.kafka,
    "kafka-sasl": partial(jvm.kafka, sasl=True),
    "cassandra": jvm.cassandra,
    "cassandra-tls": partial(jvm.cassandra, tls=True),
    "cassandra-cluster": partial(jvm.cassandra, size=3),
    "opensearch": jvm.opensearch,
    "s3": native.s3,
}


def _folder(name: str) -> Path:
    if name not in SERVICES:
        raise ServiceError(f"no service is called {name!r}; choose from {', '.join(SERVICES)}")
    checkout = hashlib.sha256(bytes(Path(__file__).resolve().parent)).hexdigest()[:12]
    return Path(os.environ.get("FEEDLOOM_SERVICES_DIR") or cache_folder() / "run" / checkout).absolute() / name


def _nodes(targets: list[str]) -> list[Node]:
    found = []
    for target in targets:
        name, _, which = target.partition(":")
        nodes = [node for node in Node.under(_folder(name)) if which in ("", node.host, str(node.port))]
        if not nodes:
            raise ServiceError(f"{target} is not up; see `scripts/services status`")
        found += nodes
    return found


def _stop(folders: list[Path]) -> None:
    for folder in folders:
        for node in Node.under(folder):
            node.end(node.stop_signal)


def up(names: list[str]) -> None:
    down(names)
    folders = [_folder(name) for name in names]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / ".services").touch()
    try:
        with ThreadPoolExecutor(len(names)) as pool:
            print(*pool.map(lambda folder: SERVICES[folder.name](folder), folders), sep="\n")
    except BaseException:
        _stop(folders)
        raise


def down(names: list[str]) -> None:
    # The marker keeps us from deleting a folder that merely shares a service's name.
    folders = [folder for folder in map(_folder, names or SERVICES) if (folder / ".services").exists()]
    _stop(folders)
    for folder in folders:
        shutil.rmtree(folder)


def kill(targets: list[str]) -> None:
    for node in _nodes(targets):
        node.end(signal.SIGKILL)


def start(targets: list[str]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(Node.start, _nodes(targets)))


def status(names: list[str]) -> None:
    for name in names or SERVICES:
        for node in Node.under(_folder(name)):
            print(name, f"{node.host}:{node.port}", node.pid() or "killed", node.log)


def main() -> None:
    commands = {command.__name__: command for command in (up, down, kill, start, status)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SERVICES))
    arguments = parser.parse_args()
    if not arguments.names and arguments.command not in ("down", "status"):
        parser.error(f"{arguments.command} needs a NAME: {', '.join(SERVICES)}")
    os.umask(0o022)  # `nobody` must be able to read what root installs
    try:
        commands[arguments.command](list(dict.fromkeys(arguments.names)))
    except (ServiceError, OSError) as error:
        sys.exit(f"services: {error}")
