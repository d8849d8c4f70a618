"""The log of served pages, joined with the engagement that followed."""

from collections import defaultdict
from heapq import nlargest

from msgspec.json import Decoder

from feedloom.model.ids import id_at
from feedloom.model.ranking import Served
from feedloom.model.records import Kind
from feedloom.reads.features import engagements_of
from feedloom.rules.learning import Outcome, credit
from feedloom.runtime.context import Context

MOST_PAGES = 100_000
MOST_ENGAGEMENTS = 20_000  # of each kind, for one user

_decode = Decoder(Served).decode


async def outcomes(ctx: Context, experiment: str | None = None, most: int = MOST_PAGES) -> list[Outcome]:
    """For the latest pages, or the latest in an experiment's arms. Those of erased accounts are left out."""
    pages: list[Served] = []
    async for batch in ctx.store.scan_records(Kind.SERVED):
        logged = (_decode(put.value) for put in batch if put.value)
        pages += [page for page in logged if experiment is None or (page.arm and page.experiment == experiment)]
        if len(pages) > most * 1.25:
            pages = _latest(pages, most)
    by_user = defaultdict[int, list[Served]](list)
    for page in _latest(pages, most):
        by_user[page.user].append(page)
    found: list[Outcome] = []
    for user, own in by_user.items():
        if await ctx.memo.profiles.one(user):
            found += credit(own, await engagements_of(ctx, user, MOST_ENGAGEMENTS, after=id_at(own[-1].at) - 1))
    return found


def _latest(pages: list[Served], most: int) -> list[Served]:
    return nlargest(most, pages, key=lambda page: page.at)
