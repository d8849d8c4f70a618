"""Trends, and the operator's rules for them."""

from typing import Annotated

from litestar import Router, get, put
from litestar.params import JSONBody, QueryParameter
from msgspec import Struct

from feedloom.actions.trends import set_trend_rules
from feedloom.api.call import LIMIT, Call, Limit
from feedloom.api.shapes import Shape
from feedloom.reads.trends import trend_rules, trends_at
from feedloom.rules.trends import Trend, TrendRules

Location = Annotated[str, QueryParameter(description="brazil, or brazil/sao_paulo; the world when left out")]


class TrendList(Shape):
    items: list[Trend]
    next_cursor: None = None


class TweetTrend(Struct):
    name: str
    tweet_count: int
    context: str


class TweetTrendList(Struct):
    trends: list[TweetTrend]


@get("/api/v1/trends", tags=["trends"])
async def list_trends(request: Call, location: Location = "", limit: Limit = LIMIT) -> TrendList:
    """What is growing fastest, at most a minute old. A location's own trends count three times the world's."""
    return TrendList(items=await trends_at(request.ctx, location, limit))


@get("/v1/trends", tags=["tweet-style"])
async def list_tweet_trends(request: Call, location: Location = "", limit: Limit = LIMIT) -> TweetTrendList:
    trends = await trends_at(request.ctx, location, limit)
    return TweetTrendList([TweetTrend(trend.name, trend.post_count, trend.context) for trend in trends])


@get("/api/v1/admin/trends", tags=["trends"])
async def get_trend_rules(request: Call) -> TrendRules:
    """Admin key only."""
    request.caller.require_admin()
    return await trend_rules(request.ctx)


@put("/api/v1/admin/trends", tags=["trends"])
async def put_trend_rules(request: Call, data: JSONBody[TrendRules]) -> TrendRules:
    """Admin key only. Replaces the deny list and the categories, with effect at once."""
    request.caller.require_admin()
    await set_trend_rules(request.ctx, data)
    return data


router = Router("/", route_handlers=[list_trends, list_tweet_trends, get_trend_rules, put_trend_rules])
