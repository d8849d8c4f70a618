"""Push or pull."""

from feedloom.model.views import Celebrities, Sources, Viewer

PAGE = 1_000


def should_pull(followers: int, threshold: int, pulled: bool) -> bool:
    """The way back lies a tenth lower, because taking it makes every follower rebuild."""
    return followers > (threshold * 0.9 if pulled else threshold)


def stamp_of(*times: int) -> int:
    return hash(times) & (1 << 62) - 1


def sources_of(viewer: Viewer, celebrities: Celebrities) -> Sources:
    """A timeline serves only while its stamp matches: a new follow or a demotion brings posts that were never pushed.

    The viewer is pulled like a celebrity, which is how authors see their own posts at once.
    """
    if viewer.sources is None or viewer.sources.version != celebrities.version:
        demoted = celebrities.demoted
        demotions = sorted(demoted[user] for user in viewer.following if user in demoted)
        pulled = [viewer.id, *viewer.following & celebrities.pulled]
        viewer.sources = Sources(celebrities.version, stamp_of(viewer.stamp, *demotions), pulled)
    return viewer.sources


def idle_limit(lag: float, inactive: float) -> float | None:
    """Under this lag, how long a reader may have been away and still get fan-out; all in seconds.

    Shedding starts at half a minute of lag, and every further ten seconds halve the limit, down to five minutes.
    """
    return max(300, inactive * 0.5 ** ((lag - 20) / 10)) if lag >= 30 else None
