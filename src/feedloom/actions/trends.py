from feedloom.model.changes import Put
from feedloom.model.errors import Invalid
from feedloom.model.records import Kind
from feedloom.rules.topics import key
from feedloom.rules.trends import TrendRules
from feedloom.runtime.context import Context


async def set_trend_rules(ctx: Context, rules: TrendRules) -> None:
    for field, lists in {
        "deny": [rules.deny],
        "categories": [list(rules.categories), *rules.categories.values()],
    }.items():
        if not all(key(name) for names in lists for name in names):
            raise Invalid("holds an empty name", field)
    await ctx.commit([Put.of(Kind.TREND_RULES, 0, rules)])
