"""kafka://[user:password@]host:port[,host:port]/prefix?partitions=64&replication=3&tls=true&sasl=PLAIN&ca=FILE"""

import re
import ssl
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec import Meta, Struct, convert

from feedloom.model.errors import Refused

_HOST = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?")


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    partitions: Annotated[int, Meta(ge=1, le=4_096)] = 64
    replication: Annotated[int, Meta(ge=1, le=15)] | None = None
    tls: bool | None = None
    sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    ca: str | None = None


class Address(Struct, frozen=True):
    prefix: str
    options: Options
    connection: dict[str, Any]  # what every client of the driver is given


def parse_url(url: str) -> Address:
    try:
        return _parse(url)
    except ValueError as error:
        raise Refused(str(error), "FEEDLOOM_EVENTS_URL") from None
    except OSError as error:
        raise Refused(f"cannot read the ca file: {error.strerror}", "FEEDLOOM_EVENTS_URL") from None


def _parse(url: str) -> Address:
    # Split by hand, as `urlsplit` knows only one host and quotes the password when it complains.
    authority, tail = re.findall(r"([^/?#]*)(.*)", url.partition("://")[2], re.DOTALL)[0]
    login, _, hosts = authority.rpartition("@")
    if "@" in tail.partition("ca=")[0] or not all(map(_HOST.fullmatch, hosts.split(","))):
        raise ValueError("expected [user:password@]host:port[,host:port], with the password percent-encoded")
    rest = urlsplit(f"//host{tail}")
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", prefix := rest.path.strip("/") or "feedloom"):
        raise ValueError("the topic prefix takes up to 200 letters, digits, dots, dashes and underscores")
    options = convert(dict(parse_qsl(rest.query, keep_blank_values=True)), Options, strict=False)
    user, _, password = login.partition(":")
    if (login or options.sasl) and not (user and password):
        raise ValueError("SASL needs user:password@ before the hosts")
    tls = bool(login or options.ca) if options.tls is None else options.tls
    if options.ca and not tls:
        raise ValueError("ca has no use with tls=false")
    connection = {
        "bootstrap_servers": hosts,
        "client_id": "feedloom",
        "security_protocol": ("SASL_" if login else "") + ("SSL" if tls else "PLAINTEXT"),
        "ssl_context": ssl.create_default_context(cafile=options.ca) if tls else None,
        "sasl_mechanism": options.sasl or "PLAIN",
        "sasl_plain_username": unquote(user),
        "sasl_plain_password": unquote(password),
    }
    return Address(prefix, options, connection)
