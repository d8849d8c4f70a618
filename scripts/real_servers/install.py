"""Programs from conda-forge and Maven Central, installed once for all of a user's checkouts."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


class ServiceError(Exception):
    """A failure that the user can act on, shown without a traceback."""


def cache_folder() -> Path:
    # Not under $HOME: when we are root, some servers run as `nobody`, who cannot read it.
    folder = Path(os.environ.get("FEEDLOOM_SERVICES_CACHE") or f"/var/tmp/feedloom-services-{os.getuid()}").absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise ServiceError(f"{folder} belongs to another user; set FEEDLOOM_SERVICES_CACHE to a folder of your own")
    return folder


def run(*command: object, timeout: float = 120, **options: Any) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=timeout, check=False, **options
        )
    except subprocess.TimeoutExpired:
        raise ServiceError(f"{words[0]} did not finish in {timeout:.0f} s") from None
    if done.returncode:
        raise ServiceError(f"{words[0]} failed:\n{done.stdout[-3000:]}")
    return str(done.stdout)


def _once(name: str, install: Callable[[Path], object]) -> Path:
    folder = cache_folder() / "installs" / re.sub(r"[^\w.]+", "-", name)
    folder.parent.mkdir(exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            print(f"installing {name}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / ".complete").touch()
    return folder


def conda(*packages: str) -> Path:
    """The prefix of an environment that holds these packages."""

    def install(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise ServiceError(f"micromamba is not on PATH; it is needed to install {packages[0]} from conda-forge")
        channel = ["--override-channels", "-c", "conda-forge"]
        run("micromamba", "create", "-q", "-y", "-p", folder, *channel, *packages, timeout=1800)

    return _once(" ".join(packages), install)


def java() -> Path:
    """Java 17, the one version that both Kafka 4 and Cassandra 5 support."""
    found = shutil.which("java")
    if found and 'version "17.' in run(found, "-version"):
        return Path(found).resolve()
    return (conda("openjdk=17") / "bin/java").resolve()


def jars(*artifacts: str) -> Path:
    """A folder that holds each `group:name:version` and all that it depends on."""

    def install(folder: Path) -> None:
        entry = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
        folder.mkdir()
        (folder / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion>"
            "<groupId>feedloom</groupId><artifactId>services</artifactId><version>1</version><dependencies>"
            + "".join(entry.format(*artifact.split(":")) for artifact in artifacts)
            + "</dependencies></project>"
        )
        mvn = shutil.which("mvn") or conda("maven", "openjdk=17") / "bin/mvn"
        env = os.environ | {"JAVA_HOME": str(java().parents[1])}
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
        run(mvn, "-B", "-q", *goal, cwd=folder, env=env, timeout=1800)

    return _once(artifacts[0], install)


def certificate(folder: Path) -> tuple[Path, Path]:
    """A throw-away authority, and a file with a key and its certificate for 127.0.0.1."""
    openssl = shutil.which("openssl") or conda("openssl=3") / "bin/openssl"
    request = [openssl, "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", 30]
    authority = "-subj /CN=feedloom-test-ca -keyout ca.key -out ca.pem -addext keyUsage=critical,keyCertSign"
    server = (
        "-subj /CN=127.0.0.1 -keyout server.key -out server.crt -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    for arguments in (authority, server):
        run(*request, *arguments.split(), cwd=folder)
    identity = folder / "server.pem"
    identity.touch(mode=0o600)
    identity.write_text((folder / "server.key").read_text() + (folder / "server.crt").read_text())
    return folder / "ca.pem", identity
