"""Kafka, Cassandra and OpenSearch. Each function starts a fresh server in an empty folder and returns its setting."""

import json
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .install import certificate, conda, jars, java, run
from .node import LOOPBACK, Node, free_port, wait_until

# A quick start and few threads matter more here than peak speed.
_SMALL = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]

# The JDK internals that Cassandra reaches into.
_CASSANDRA_OPENS = {
    "java.base": "java.io java.lang java.lang.module java.lang.reflect java.math java.net java.nio java.util"
    " java.util.concurrent java.util.concurrent.atomic jdk.internal.loader jdk.internal.math jdk.internal.misc"
    " jdk.internal.module jdk.internal.ref jdk.internal.reflect jdk.internal.util.jar sun.nio.ch",
    "java.management": "com.sun.jmx.remote.security",
    "java.rmi": "sun.rmi.registry sun.rmi.server",
    "java.sql": "java.sql",
    "jdk.management": "com.sun.management.internal",
}
_CASSANDRA_LOGGING = """<configuration>
<appender name="out" class="ch.qos.logback.core.ConsoleAppender">
<encoder><pattern>%date %level %msg%n</pattern></encoder></appender>
<root level="INFO"><appender-ref ref="out"/></root></configuration>"""


def kafka(folder: Path, *, sasl: bool = False) -> str:
    libraries = jars("org.apache.kafka:kafka_2.13:4.1.1", "org.slf4j:slf4j-simple:1.7.36")
    ports = {name: free_port() for name in ("CLIENT", "BROKER", "CONTROLLER")}
    security = "SASL_SSL" if sasl else "PLAINTEXT"
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "log.dirs": folder / "data",
        "listeners": ",".join(f"{name}://{LOOPBACK}:{port}" for name, port in ports.items()),
        "listener.security.protocol.map": f"CLIENT:{security},BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "BROKER",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{LOOPBACK}:{ports['CONTROLLER']}",
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
        "offsets.topic.num.partitions": 2,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 2,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "log.cleaner.dedupe.buffer.size": 8 << 20,
        "num.network.threads": 2,
        "num.io.threads": 4,
    }
    address, accounts = f"{LOOPBACK}:{ports['CLIENT']}", []
    if sasl:
        password, (ca, identity) = secrets.token_hex(12), certificate(folder)
        login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_feedloom="{password}";'
        scrams = ["SCRAM-SHA-256", "SCRAM-SHA-512"]
        scram_login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        accounts = [f"--add-scram={each}=[name=feedloom,password={password}]" for each in scrams]
        settings |= {
            "auto.create.topics.enable": "false",  # as on most managed clusters; the other broker keeps the default
            "sasl.enabled.mechanisms": ",".join(["PLAIN", *scrams]),
            "listener.name.client.plain.sasl.jaas.config": login,
            **{f"listener.name.client.{each.lower()}.sasl.jaas.config": scram_login for each in scrams},
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": identity,
        }
        address = f"feedloom:{password}@{address}?tls=true&sasl=PLAIN&ca={ca}"
    (folder / "kafka.properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    jvm = [java(), *_SMALL, "-Xms128m", "-Xmx768m", "-cp", libraries / "*"]
    run(*jvm, "kafka.tools.StorageTool", "format", "-t", "feedloom", "-c", "kafka.properties", *accounts, cwd=folder)
    Node(folder, ports["CLIENT"], [*jvm, "kafka.Kafka", "kafka.properties"], "Kafka Server started").start()
    return f"FEEDLOOM_EVENTS_URL=kafka://{address}"


def _cassandra_node(folder: Path, host: str, port: int, settings: dict[str, object]) -> Node:
    libraries = jars("org.apache.cassandra:cassandra-all:5.0.6")
    (folder / "triggers").mkdir(parents=True)
    common = {
        "cluster_name": "feedloom",
        "listen_address": host,
        "rpc_address": host,
        "native_transport_port": port,
        "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
        "endpoint_snitch": "SimpleSnitch",
        "authenticator": "PasswordAuthenticator",
        "commitlog_sync": "periodic",
        "commitlog_sync_period": "10s",
        "auto_snapshot": False,
        # Tests share the processors with the server, and a pause must not pass for a fault.
        **{f"{kind}_timeout": "5s" for kind in ("write_request", "cas_contention")},
    }
    (folder / "cassandra.yaml").write_text(json.dumps(common | settings))
    (folder / "logback.xml").write_text(_CASSANDRA_LOGGING)
    properties = {
        "-foreground": "yes",
        ".config": (folder / "cassandra.yaml").as_uri(),
        ".storagedir": folder / "data",
        ".triggers_dir": folder / "triggers",
        ".skip_wait_for_gossip_to_settle": 0,
        ".ring_delay_ms": 1000,
        ".superuser_setup_delay_ms": 500,
    }
    command = [java(), *_SMALL, "-Xms512m", "-Xmx1g", f"-javaagent:{next(libraries.glob('jamm-*.jar'))}"]
    for module, packages in _CASSANDRA_OPENS.items():
        command += [f"--add-opens={module}/{package}=ALL-UNNAMED" for package in packages.split()]
    command += [f"-Dcassandra{name}={value}" for name, value in properties.items()]
    command += ["-Dlogback.configurationFile=logback.xml", "-Djava.net.preferIPv4Stack=true", "-cp", libraries / "*"]
    return Node(folder, port, [*command, "org.apache.cassandra.service.CassandraDaemon"], "Startup complete", host)


def cassandra(folder: Path, *, size: int = 1, tls: bool = False) -> str:
    hosts, port, query = [f"127.0.0.{number + 1}" for number in range(size)], free_port(), f"replication={size}"
    seeds = {"class_name": "org.apache.cassandra.locator.SimpleSeedProvider", "parameters": [{"seeds": hosts[0]}]}
    settings = {"storage_port": free_port(), "seed_provider": [seeds], "auto_bootstrap": False, "num_tokens": 1}
    settings["default_keyspace_rf"] = size  # or losing one node could lose the passwords
    if tls:
        ca, identity = certificate(folder)
        pem = {"class_name": "org.apache.cassandra.security.PEMBasedSslContextFactory"}
        files = {"keystore": str(identity), "truststore": str(ca)}
        settings["client_encryption_options"] = {"enabled": True, "ssl_context_factory": pem, **files}
        query += f"&tls=true&ca={ca}"
    nodes = [
        _cassandra_node(folder / host, host, port, settings | {"initial_token": str(n * 2**64 // size - 2**62)})
        for n, host in enumerate(hosts)
    ]
    nodes[0].start()
    with ThreadPoolExecutor() as pool:
        list(pool.map(Node.start, nodes[1:]))
    wait_until(lambda: all(node.log.read_text().count("is now UP") >= size - 1 for node in nodes), "the ring to form")
    wait_until(lambda: any("Created default superuser" in node.log.read_text() for node in nodes), "the first role")
    return f"FEEDLOOM_STORE_URL=cassandra://cassandra:cassandra@{','.join(hosts)}:{port}/feedloom?{query}"


def opensearch(folder: Path) -> str:
    prefix, port = conda("opensearch=3"), free_port()
    home = prefix / "libexec/opensearch"
    (home / "plugins").mkdir(exist_ok=True)
    config = shutil.copytree(home / "config", folder / "config")
    settings = {
        "network.host": LOOPBACK,
        "http.port": port,
        "transport.port": free_port(),
        "discovery.type": "single-node",
        "path.data": str(folder / "data"),
        "path.logs": str(folder / "logs"),
        "cluster.routing.allocation.disk.threshold_enabled": False,
    }
    (config / "opensearch.yml").write_text(json.dumps(settings))
    # The stock options log into the installation, which is shared and not the server's to write.
    options = [*_SMALL, "-Xms512m", "-Xmx512m", f"-javaagent:{home}/agent/opensearch-agent.jar"]
    (config / "jvm.options").write_text("\n".join([*options, f"-Djava.io.tmpdir={folder}"]))
    env = {"OPENSEARCH_JAVA_HOME": prefix / "lib/jvm", "OPENSEARCH_PATH_CONF": config, "OPENSEARCH_TMPDIR": folder}
    Node(folder, port, [home / "bin/opensearch"], "indices into cluster_state", env=env, refuses_root=True).start()
    return f"FEEDLOOM_SEARCH_URL=opensearch+http://{LOOPBACK}:{port}"
