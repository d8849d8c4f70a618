"""What a user or a post may hold, whether it comes by request or by import."""

import re

from msgspec.json import encode

from feedloom.model import limits
from feedloom.model.errors import Invalid
from feedloom.model.records import User
from feedloom.rules.text import post_length

HANDLE = re.compile(r"[A-Za-z0-9_]{1,64}")


def check_handle(handle: str, field: str = "handle") -> None:
    if not HANDLE.fullmatch(handle):
        raise Invalid(f"a handle is 1 to 64 of A-Z, a-z, 0-9 and _, not {handle[:80]!r}", field)


def check_length(text: str, most: int, field: str) -> None:
    if len(text) > most:
        raise Invalid(f"{len(text)} characters is over the limit of {most}", field)


def check_user(user: User) -> None:
    check_handle(user.handle)
    check_length(user.name, limits.NAME_LENGTH, "name")
    check_length(user.bio, limits.BIO_LENGTH, "bio")
    check_length(user.location, limits.LOCATION_LENGTH, "location")


def check_password(password: str) -> None:
    if len(password) not in (lengths := limits.PASSWORD_LENGTHS):
        raise Invalid(f"a password is {lengths[0]} to {lengths[-1]} characters", "password")


def check_text(text: str, most: int, may_be_empty: bool = False) -> None:
    if not may_be_empty and not text.strip():
        raise Invalid("a post cannot be empty", "text")
    check_length(text, max(most * limits.TEXT_CODE_POINTS_PER_CHARACTER, 4_096), "text")
    if (length := post_length(text)) > most:
        raise Invalid(f"{length} characters is over the limit of {most}", "text")


def data_as_text(data: object) -> str:
    """The application's own JSON, as it is stored."""
    if data is None:
        return ""
    level = [data]
    for _ in range(limits.DATA_DEPTH):
        nested = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [inner for each in nested for inner in each]
    if any(isinstance(each, dict | list) for each in level):
        raise Invalid(f"nested more than {limits.DATA_DEPTH} deep", "data")
    if len(text := encode(data)) > limits.DATA_BYTES:
        raise Invalid(f"{len(text)} bytes is over the limit of {limits.DATA_BYTES}", "data")
    return text.decode()
