"""`feedloom rebuild search`."""

import asyncio

from feedloom.actions.search import settle_index
from feedloom.consumers.search import SEARCH, index, rebuild_steps
from feedloom.model.events import SearchDue
from feedloom.runtime.context import Context


async def rebuild_search(ctx: Context) -> None:
    """Done here, unless a server holds the embedded index. Then its consumer is asked, and waited for."""
    await settle_index(ctx, insist=True)
    if not ctx.search.can_write():
        await ctx.publish(asked := SearchDue(everything=True))
        while not ctx.search.can_write():
            backlog = await ctx.log.backlog([SEARCH.group])
            if not backlog.count or (backlog.oldest or 0) > asked.born:
                return
            await asyncio.sleep(0.2)
    async for step in rebuild_steps(ctx):
        await index(ctx, [step])
