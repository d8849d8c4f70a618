"""The two ways in which a write survives a race: making a thing once, and revising a record."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.json import decode, encode

from feedloom.model.changes import Change, Outdated, Put
from feedloom.model.errors import Invalid, NotFound, Unavailable
from feedloom.model.events import Event
from feedloom.model.records import Kind, Receipt
from feedloom.runtime.context import Context
from feedloom.runtime.loading import load_records

R = TypeVar("R", bound=Struct)

RECEIPT_MS = 24 * 3_600_000
ATTEMPTS = 50

Commit = tuple[Sequence[Change], Sequence[Event]]


class Retry(Struct, frozen=True):
    """An `Idempotency-Key`, as digests."""

    key: str
    request: str


async def create(ctx: Context, retry: Retry | None, build: Callable[[int], Awaitable[Commit]]) -> int:
    """Commit what `build` makes of a new id, and return that id, or the one that an earlier try made."""
    if earlier := await _made_by(ctx, retry):
        return earlier
    made = ctx.node.next_id()
    changes, events = await build(made)
    if retry:
        changes = [
            Put.claim(Kind.RECEIPT, retry.key, Receipt(made, retry.request), ctx.clock.now() + RECEIPT_MS),
            *changes,
        ]
    try:
        await ctx.commit(changes, *events)
    except Outdated:
        if earlier := await _made_by(ctx, retry):
            return earlier
        raise
    return made


async def _made_by(ctx: Context, retry: Retry | None) -> int | None:
    if retry and (receipt := (await load_records(ctx.store, Kind.RECEIPT, Receipt, [retry.key]))[0]):
        if receipt.request != retry.request:
            raise Invalid("this key was used for a different request", "Idempotency-Key")
        return receipt.id
    return None


async def revise(
    ctx: Context, kind: Kind, shape: type[R], key: int, change: Callable[[R], tuple[R | None, Commit]]
) -> None:
    """Replace a record with what `change` makes of it, or delete it, starting over if someone else got in between."""
    for _ in range(ATTEMPTS):
        (stored,) = await ctx.store.records(kind, [key])
        if stored is None:
            raise NotFound(f"no such {kind.name.lower()}")
        revised, (changes, events) = change(decode(stored, type=shape))
        try:
            return await ctx.commit([Put(kind, key, encode(revised) if revised else None, stored), *changes], *events)
        except Outdated as outdated:
            if outdated.put.kind != kind:
                raise
    raise Unavailable(f"this {kind.name.lower()} is being changed by many requests at once")
