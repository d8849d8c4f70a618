"""PostgreSQL, Valkey and S3. Each function starts a fresh server in an empty folder and returns its setting."""

import json
import os
import secrets
import signal
from functools import partial
from pathlib import Path

from .install import certificate, conda, run
from .node import LOOPBACK, Node, free_port, unprivileged, wait_until


def postgres(folder: Path) -> str:
    programs, port, password = conda("postgresql=18") / "bin", free_port(), secrets.token_hex(12)
    (folder / "password").touch(mode=0o600)
    (folder / "password").write_text(password)
    setup = "-D data -U feedloom --pwfile password -A scram-sha-256 -E UTF8 --locale C.UTF-8 --no-sync"
    run(programs / "initdb", *setup.split(), cwd=folder, **unprivileged(folder))
    command = [programs / "postgres", "-D", "data", "-h", LOOPBACK, "-p", port, "-k", "", "-N", 300]
    Node(
        folder,
        port,
        command,
        "ready to accept connections",
        refuses_root=True,
        stop_signal=signal.SIGQUIT,  # as quick as SIGKILL, and gives the shared memory back
        lock_file="data/postmaster.pid",
    ).start()
    login = ["-h", LOOPBACK, "-p", port, "-U", "feedloom"]
    run(programs / "createdb", *login, "feedloom", env={"PGPASSWORD": password})
    return f"FEEDLOOM_STORE_URL=postgresql://feedloom:{password}@{LOOPBACK}:{port}/feedloom"


def _valkey_program(name: str) -> Path:
    return conda("valkey-server=9") / "bin" / name


def _start_valkey(folder: Path, port: int, password: str, settings: dict[str, object]) -> None:
    folder.mkdir(exist_ok=True)
    common = {"bind": LOOPBACK, "port": port, "requirepass": password, "primaryauth": password, "save": ""}
    (folder / "valkey.conf").touch(mode=0o600)
    (folder / "valkey.conf").write_text("".join(f'{name} "{value}"\n' for name, value in (common | settings).items()))
    Node(folder, port, [_valkey_program("valkey-server"), "valkey.conf"], "Ready to accept connections").start()


def valkey(folder: Path) -> str:
    port, password = free_port(), secrets.token_hex(12)
    _start_valkey(folder, port, password, {})
    return f"FEEDLOOM_CACHE_URL=redis://:{password}@{LOOPBACK}:{port}"


def valkey_tls(folder: Path) -> str:
    port, password = free_port(), secrets.token_hex(12)
    ca, identity = certificate(folder)
    tls = {"port": 0, "tls-port": port, "tls-cert-file": identity, "tls-key-file": identity, "tls-auth-clients": "no"}
    _start_valkey(folder, port, password, tls)
    return f"FEEDLOOM_CACHE_URL=rediss://:{password}@{LOOPBACK}:{port}?ssl_ca_certs={ca}"


def valkey_cluster(folder: Path) -> str:
    ports, password = [free_port() for _ in range(6)], secrets.token_hex(12)
    cluster = {"cluster-enabled": "yes", "cluster-node-timeout": 2000, "repl-diskless-sync-delay": 0}
    for port in ports:
        _start_valkey(folder / str(port), port, password, cluster | {"cluster-port": free_port()})
    cli = partial(run, _valkey_program("valkey-cli"), env=os.environ | {"REDISCLI_AUTH": password})
    cli("--cluster", "create", *(f"{LOOPBACK}:{port}" for port in ports), "--cluster-replicas", 1, "--cluster-yes")

    def settled(port: int) -> bool:
        ask = partial(cli, "-h", LOOPBACK, "-p", port)
        synced = "master_link_status:down" not in ask("info", "replication")
        return synced and "cluster_state:ok" in ask("cluster", "info") and ask("cluster", "nodes").count("slave") == 3

    wait_until(lambda: all(map(settled, ports)), "the cluster to form")
    return f"FEEDLOOM_CACHE_URL=redis+cluster://:{password}@{LOOPBACK}:{ports[0]}"


def s3(folder: Path) -> str:
    weed, key, secret = conda("seaweedfs=4") / "bin/weed", secrets.token_hex(8), secrets.token_hex(16)
    account = {"name": "feedloom", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [account]}))
    (folder / "data").mkdir()
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    options = (
        f"server -dir=data -ip={LOOPBACK} -ip.bind={LOOPBACK} -s3 -s3.config=s3.json -s3.port.iceberg=0"
        " -filer.localSocket=filer.sock -s3.localSocket=s3.sock -master.telemetry=false"
        " -master.volumeSizeLimitMB=256 -volume.max=200 -volume.minFreeSpace=100MiB"
    )
    command = [weed, *options.split(), *(f"-{name}={port}" for name, port in ports.items())]
    Node(folder, ports["s3.port"], command, "Start Seaweed S3 API Server").start()
    peers = [f"-{part}={LOOPBACK}:{ports[f'{part}.port']}.{ports[f'{part}.port.grpc']}" for part in ("master", "filer")]
    run(weed, "shell", *peers, input="s3.bucket.create -name feedloom\n", cwd=folder)
    endpoint = f"http://{LOOPBACK}:{ports['s3.port']}"
    return f"FEEDLOOM_MEDIA_URL=s3://{key}:{secret}@feedloom?endpoint={endpoint}&region=us-east-1"
