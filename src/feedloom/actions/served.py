"""Writing the log of served pages, which requests only add to in memory."""

import secrets

from feedloom.model.changes import Put
from feedloom.model.records import Kind
from feedloom.runtime.context import Context

STEP = 200


async def write_served(ctx: Context) -> None:
    """The log is a sample anyway, so pages that the store refuses are not tried again."""
    unwritten, retention = ctx.ranker.unwritten, int(ctx.settings.rank_log_days * 86_400_000)
    while pages := [unwritten.popleft() for _ in range(min(len(unwritten), STEP))]:
        await ctx.store.commit(
            [Put.of(Kind.SERVED, f"{page.at}:{secrets.token_hex(6)}", page, page.at + retention) for page in pages]
        )
        ctx.stats.pages_logged += len(pages)
