"""An export on disk: gzipped JSON Lines, and a manifest that is written last and vouches for them."""

import gzip
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from msgspec import DecodeError, Meta, Raw, Struct, json

from feedloom.model.edges import Relation
from feedloom.model.errors import Refused
from feedloom.model.ids import MAX_ID
from feedloom.model.media import COMPLETED
from feedloom.model.records import TRANSIENT_KINDS, Kind

T = TypeVar("T")

VERSION = 1
MANIFEST = "manifest.json"
FILES, FILE_LIST = "files", "files.jsonl.gz"
BATCH_ROWS, BATCH_BYTES = 1_000, 2_000_000

# Left out, because they follow from the user, post and token records. An export cannot then disagree with itself.
_IMPLIED_KINDS = {Kind.HANDLE, Kind.REPOST}
_IMPLIED_RELATIONS = {Relation.AUTHORED, Relation.REPLY, Relation.REPOST, Relation.TOKEN}

RECORD_FILES = {k: f"records-{k.name.lower()}.jsonl.gz" for k in Kind if k not in TRANSIENT_KINDS | _IMPLIED_KINDS}
EDGE_FILES = {r: f"edges-{r.name.lower()}.jsonl.gz" for r in Relation if r not in _IMPLIED_RELATIONS}

Number = Annotated[int, Meta(ge=0, le=MAX_ID)]
Progress = Callable[[str, int, int | None], None]
"""Told of a step's name, how much more of it is done, and its size if that is known."""


class RecordRow(Struct, frozen=True, omit_defaults=True, gc=False):
    key: Annotated[str, Meta(max_length=1_000)]
    value: Raw
    expires: Number = 0


class EdgeRow(Struct, frozen=True, array_like=True, gc=False):
    source: Number
    target: Number
    at: Number


class FileRow(Struct, frozen=True):
    name: Annotated[str, Meta(pattern=rf"\A{COMPLETED}(/[\w-][\w.-]*)+\Z")]  # cannot lead out of the folder
    sha256: str


class Part(Struct, frozen=True):
    rows: Number
    sha256: str


class Header(Struct, frozen=True):
    """All that every version's manifest has in common."""

    format: Literal["feedloom-export"]
    version: Annotated[int, Meta(ge=1)]


class Manifest(Header, frozen=True):
    started: str
    parts: dict[str, Part]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(folder: Path) -> Manifest:
    """The manifest, once every part has been checked against it."""
    if not (folder / MANIFEST).is_file():
        raise Refused(f"{folder} has no {MANIFEST}: it is not an export, or one that did not finish")
    try:
        text = (folder / MANIFEST).read_bytes()
        if (version := json.decode(text, type=Header).version) > VERSION:
            raise Refused(f"{folder} is in export format {version}, and needs a newer release of Feedloom")
        manifest = json.decode(text, type=Manifest)
    except (DecodeError, UnicodeError) as error:
        raise Refused(f"{folder / MANIFEST} is damaged: {error}") from None
    for name, part in manifest.parts.items():
        if name not in (*RECORD_FILES.values(), *EDGE_FILES.values(), FILE_LIST):
            raise Refused(f"{folder / MANIFEST} lists {name!r}: it is damaged, or needs a newer release of Feedloom")
        _check_file(folder / name, part.sha256)
    if strays := sorted({path.name for path in folder.glob("*.jsonl.gz")} - manifest.parts.keys()):
        raise Refused(f"{folder / MANIFEST} is damaged: it does not list {strays[0]}")
    for rows in read_rows(folder / FILE_LIST, FileRow):
        for row in rows:
            _check_file(folder / FILES / row.name, row.sha256)
    return manifest


def _check_file(path: Path, sha256: str) -> None:
    if not path.is_file():
        raise Refused(f"{path} is missing from the export")
    if checksum(path) != sha256:
        raise Refused(f"{path} is truncated or damaged: its checksum is wrong")


def read_rows(path: Path, shape: type[T], most: int = BATCH_ROWS) -> Iterator[list[T]]:
    """In batches that fit one commit. A part with no rows has no file."""
    if not path.exists():
        return
    decode, batch, size = json.Decoder(shape).decode, [], 0
    with gzip.open(path) as file:
        for number, line in enumerate(file, 1):
            try:
                batch.append(decode(line))
            except DecodeError as error:
                raise Refused(f"{path}:{number}: {error}") from None
            if (size := size + len(line)) >= BATCH_BYTES or len(batch) == most:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch
