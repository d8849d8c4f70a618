"""A token reads `ID_SECRET`. The secret is random, so a quick hash is enough to store."""

from hashlib import sha256

from feedloom.model.ids import parse_id


def token_id(token: str) -> int:
    return parse_id(token.partition("_")[0]) or 0


def digest_of(text: str) -> str:
    return sha256(text.encode()).hexdigest()
