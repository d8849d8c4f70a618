import asyncio
import heapq
import random
import sys
from typing import Annotated
from urllib.request import ProxyHandler, Request, build_opener

from cyclopts import Parameter, validators
from msgspec import json
from rich.console import Console
from rich.progress import track

from feedloom import folder
from feedloom.cli.running import with_context
from feedloom.consumers import FEED_GROUPS
from feedloom.model.errors import Refused
from feedloom.model.records import Kind
from feedloom.reads.verify import differences
from feedloom.runtime.context import Context


def verify(*, sample: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 200) -> None:
    """Compare served feeds and counts with the store. Exits with 1 on a difference.

    Parameters
    ----------
    sample
        How many users to check, chosen at random.
    """

    async def check(ctx: Context) -> int:
        users = await _draw_users(ctx, sample)
        # An embedded server's caches are in its own memory, so it has to do the comparing.
        server = folder.lone_server(ctx.settings.data_dir)
        count = 0
        for user in track(users, "Verifying", console=Console(stderr=True), transient=True):
            found = await (
                asyncio.to_thread(_ask, ctx, server, user) if server else differences(ctx, user, FEED_GROUPS)
            )
            for difference in found:
                print(f"user {user}: {difference}")
            count += len(found)
        print(f"{len(users):,} users checked{f' at {server}' if server else ''}, {count or 'no'} differences")
        return count

    if with_context(check, needs_data=True):
        sys.exit(1)


async def _draw_users(ctx: Context, count: int) -> list[int]:
    drawn: list[tuple[float, int]] = []
    async for batch in ctx.store.scan_records(Kind.USER):
        drawn = heapq.nsmallest(count, [*drawn, *((random.random(), int(put.key)) for put in batch)])
    return [user for _, user in drawn]


def _ask(ctx: Context, server: str, user: int) -> list[str]:
    request = Request(
        f"{server}/api/v1/admin/verify/{user}", headers={"Authorization": f"Bearer {ctx.settings.admin_key}"}
    )
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            return json.decode(response.read(), type=dict[str, list[str]])["differences"]
    except OSError as error:
        if getattr(error, "code", None) == 404:  # erased since the sample was drawn
            return []
        raise Refused(f"cannot ask the server at {server} ({error}); has it another FEEDLOOM_ADMIN_KEY?") from None
