"""Who sees what. Every surface asks here; a post whose author or original is missing never becomes an `Entry`."""

from feedloom.model.records import User
from feedloom.model.views import Entry, Viewer


def sees_profile(viewer: Viewer, user: User) -> bool:
    return not user.suspended and user.id not in viewer.blocked_by


def sees_posts_of(viewer: Viewer, user: User) -> bool:
    """Muting is left out: it keeps posts away, but does not forbid a look."""
    return (
        sees_profile(viewer, user)
        and user.id not in viewer.blocking
        and (not user.private or user.id == viewer.id or user.id in viewer.following)
    )


def sees(viewer: Viewer, entry: Entry) -> bool:
    """For a post that the viewer asks for: by id, on a profile, or in a conversation."""
    return sees_posts_of(viewer, entry.author) and (entry.reposter is None or sees_posts_of(viewer, entry.reposter))


def welcomes(viewer: Viewer, entry: Entry) -> bool:
    """For a post that is brought to the viewer: in a feed, a search or a list of replies."""
    author, reposter = entry.author, entry.reposter
    muted = author.id in viewer.muting or (reposter is not None and reposter.id in viewer.muting)
    return not muted and sees(viewer, entry)


def belongs_in_feed(viewer: Viewer, entry: Entry) -> bool:
    if (sender := entry.sender) != viewer.id:
        if sender not in viewer.following:
            return False
        answered = entry.post.reply_to_author
        if answered and entry.reposter is None and answered != viewer.id and answered not in viewer.following:
            return False
    return welcomes(viewer, entry)


def plain_sender(entry: Entry) -> int:
    """The sender, if the entry belongs in the feed of all who follow them and shun no one in it; otherwise 0."""
    author, reposter = entry.author, entry.reposter
    if reposter:
        return 0 if author.suspended or author.private or reposter.suspended else reposter.id
    return 0 if author.suspended or entry.post.reply_to_author not in (0, author.id) else author.id


def in_feed(viewer: Viewer, entries: list[Entry]) -> list[Entry]:
    """Those that belong in the feed. Most are plain, and need no closer look."""
    following, shunned = viewer.following, viewer.shunned
    return [
        entry
        for entry in entries
        if (
            entry.plainly_by in following
            and not (shunned and (entry.plainly_by in shunned or entry.author.id in shunned))
        )
        or belongs_in_feed(viewer, entry)
    ]
