"""`feedloom rebuild search`."""

import asyncio

from feedloom.actions.search import settle_index
from feedloom.consumers.search import SEARCH
from feedloom.runtime.context import Context
from feedloom.worker import work


async def rebuild_search(ctx: Context) -> None:
    """The search consumer does the work: in a server if one holds the embedded index, otherwise here."""
    await settle_index(ctx, rebuild=True)
    asked = ctx.clock.now()
    while (backlog := await ctx.log.backlog([SEARCH.group])).count and (backlog.oldest or 0) <= asked:
        if SEARCH.runs_here(ctx):
            await work(ctx, SEARCH)
        else:
            await asyncio.sleep(0.2)
