"""Files in an S3 bucket: `s3://KEY:SECRET@BUCKET/PREFIX?region=…&endpoint=…&public_endpoint=…`."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import structlog
from botocore.auth import S3SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from obstore.exceptions import BaseError
from obstore.store import S3Store

from feedloom.model.errors import NotFound, Refused, Unavailable
from feedloom.model.media import CACHE_CONTROL, type_of

if TYPE_CHECKING:
    from obstore.store import ClientConfig, S3Credential

CHUNK_BYTES = 256 << 10
SILENCE_SECONDS = 30
SLOWEST_BYTES_A_SECOND = 250_000
SETTING = "FEEDLOOM_MEDIA_URL"
_ENDPOINT = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?(/\S*)?", re.ASCII)  # obstore panics at others

log = structlog.get_logger()


class S3Files:
    """Keys and addresses come from the URL alone, never from the environment or the machine."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query))
        if not (parts.username and parts.password and parts.hostname):
            raise Refused("must read s3://KEY:SECRET@BUCKET, with the key and the secret percent-encoded", SETTING)
        key, secret, bucket = unquote(parts.username), unquote(parts.password), parts.hostname
        self._region = options.pop("region", "us-east-1")
        endpoint = options.pop("endpoint", f"https://s3.{self._region}.amazonaws.com").rstrip("/")
        self.upload_origin = options.pop("public_endpoint", endpoint).rstrip("/")
        if options:
            raise Refused(f"takes region, endpoint and public_endpoint, not {', '.join(options)}", SETTING)
        if not all(map(_ENDPOINT.fullmatch, (endpoint, self.upload_origin))):
            raise Refused("an endpoint reads http://HOST or https://HOST, with an optional :PORT", SETTING)
        prefix = unquote(parts.path).strip("/")
        if prefix and {"", ".", ".."} & set(prefix.split("/")):
            raise Refused("no part of the prefix may be empty, . or ..", SETTING)
        self._base = f"{self.upload_origin}/{bucket}/{quote(prefix)}".rstrip("/")
        self._credentials = Credentials(key, secret)
        credential: S3Credential = {"access_key_id": key, "secret_access_key": secret, "expires_at": None}
        store = partial(
            S3Store,
            bucket,
            prefix=prefix or None,
            endpoint=endpoint,
            aws_endpoint_url_s3=endpoint,  # or the variable of this name would win
            region=self._region,
            virtual_hosted_style_request=False,
            credential_provider=lambda: credential,
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )
        client: ClientConfig = {"allow_http": True, "connect_timeout": "3s", "timeout": "1h"}
        self._store = store(client_options={**client, "read_timeout": f"{SILENCE_SECONDS}s"})
        self._writer = store(client_options=client)  # a read time-out also runs while a body is being sent

    def upload_url(self, name: str, content_type: str, size: int, seconds: int) -> str | None:
        """Signed by botocore, which unlike obstore can bind the length: S3 itself then refuses any other."""
        headers = {"Content-Type": content_type, "Content-Length": str(size)}
        request = AWSRequest("PUT", f"{self._base}/{name}", headers)
        S3SigV4QueryAuth(self._credentials, "s3", self._region, max(1, seconds)).add_auth(request)
        return request.url

    async def write(self, name: str, chunks: AsyncIterable[bytes]) -> None:
        """One PUT: files are bounded, and an upload in parts that a crash cut off would be billed for ever."""
        content = b"".join([chunk async for chunk in chunks])
        attributes = {"Content-Type": type_of(name), "Cache-Control": CACHE_CONTROL}
        with _reaching():
            async with asyncio.timeout(SILENCE_SECONDS + len(content) / SLOWEST_BYTES_A_SECOND):
                await self._writer.put_async(name, content, attributes=attributes, use_multipart=False)

    async def size(self, name: str) -> int | None:
        with _reaching(), suppress(FileNotFoundError):
            return (await self._store.head_async(name))["size"]
        return None

    async def read(self, name: str, span: range | None = None) -> AsyncGenerator[bytes]:
        with _reaching():
            try:
                found = await self._store.get_async(name, options={"range": (span.start, span.stop)} if span else {})
            except FileNotFoundError:
                raise NotFound("no such file") from None
            async for chunk in found.stream(CHUNK_BYTES):
                yield bytes(chunk)

    async def names(self, folder: str) -> AsyncIterator[str]:
        with _reaching():
            async for batch in self._store.list(folder, chunk_size=1_000):
                for found in batch:
                    if found["size"]:  # consoles mark a folder by an empty object, which is listed without its slash
                        yield found["path"]

    async def delete(self, names: Sequence[str]) -> None:
        if names:
            with _reaching():
                await self._store.delete_async(list(names))


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        # The whole message can hold an access key and the secret name of an upload.
        code = re.search(r"<Code>(\w+)</Code>", str(error))
        log.warning("media storage failed", error=code[1] if code else type(error).__name__)
        raise Unavailable("the media storage did not answer, or refused") from None
