"""Pictures and videos, and the names that their files go by. Both are part of the stored format."""

from msgspec import Struct

UPLOADS = "uploads"  # what clients sent, unchecked; never served
COMPLETED = "media"  # checked and cleaned; never changed
CACHE_CONTROL = "public, max-age=31536000, immutable"

MP4 = "video/mp4"
EXTENSIONS = {"image/jpeg": "jpg", "image/png": "png", "image/webp": "webp", "image/gif": "gif", MP4: "mp4"}
_TYPES = {extension: content_type for content_type, extension in EXTENSIONS.items()}


def type_of(name: str) -> str:
    return _TYPES.get(name.rpartition(".")[2], "application/octet-stream")


class Attachment(Struct, frozen=True, omit_defaults=True, gc=False):
    """A completed file. A post or a user holds all of this, so that a page needs no further look-up."""

    id: int
    token: str  # random, so that a link cannot be guessed
    content_type: str
    width: int
    height: int
    alt: str = ""

    @property
    def name(self) -> str:
        return f"{COMPLETED}/{self.id}/{self.token}.{EXTENSIONS[self.content_type]}"

    @property
    def thumbnail(self) -> str | None:
        return None if self.content_type == MP4 else f"{COMPLETED}/{self.id}/{self.token}-small.webp"


class Media(Struct, frozen=True, omit_defaults=True, gc=False):
    """An upload, from the request for its URL until it is removed."""

    id: int
    owner: int
    secret: str  # whoever knows it can send the bytes
    content_type: str
    size: int
    alt: str = ""
    file: Attachment | None = None  # once it is completed
    used: bool = False  # by one post or one avatar, and it goes when that does

    @property
    def upload(self) -> str:
        return f"{UPLOADS}/{self.id}/{self.secret}"
