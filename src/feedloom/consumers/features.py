"""Keeps the features of the ranked feed ahead of its readers."""

from feedloom.model.events import Act, Event, FeaturesStaled, Imported, Liked, PostDeleted, PostPublished, Unliked
from feedloom.reads.features import HISTORIES, PACES, void_features
from feedloom.runtime.context import Consumer, Context

# What one batch may work out. These cap the consumer's share of a core, however many people read the ranked feed.
MOST_HISTORIES = 8
MOST_PACES = 200


async def refresh_features(ctx: Context, events: list[Event]) -> None:
    acts = [event for event in events if isinstance(event, Act)]
    if len(acts) < len(events):
        return await void_features(ctx)
    engaging = {act.user for act in acts if not isinstance(act, PostPublished) or act.reply_to or act.repost_of}
    posting = {act.user for act in acts if isinstance(act, PostPublished | PostDeleted)}
    await HISTORIES.refresh(ctx, list(engaging), MOST_HISTORIES)
    return await PACES.refresh(ctx, list(posting), MOST_PACES)


async def rebuild_features(ctx: Context) -> None:
    """Drops them all, here and in every server. Each is worked out again when a ranked page next needs it."""
    await ctx.publish(FeaturesStaled())
    await void_features(ctx)


FEATURES = Consumer(
    "features",
    (PostPublished, PostDeleted, Liked, Unliked, Imported, FeaturesStaled),
    refresh_features,
    batch=1_000,
    pause=0.4,
)
