"""Posts joined with their authors, kept for as long as both are cached, so that a page takes one look-up an entry."""

from collections.abc import Sequence

from feedloom.model.views import Card, Entry, Profile
from feedloom.rules.visibility import plain_sender
from feedloom.runtime.table import Table

REPOST_BYTES = 1_500  # the longest JSON kept for a repost, since each is one more copy of its original's


class Entries:
    def __init__(self, cards: Table[int, Card | None], profiles: Table[int, Profile | None]) -> None:
        self._cards, self._profiles = cards, profiles
        self._kept: dict[int, Entry] = {}
        self._resting_on: dict[int, set[int]] = {}  # the entries of each user, and the reposts of each post
        cards.dropped = profiles.dropped = self._drop

    async def many(self, ids: Sequence[int]) -> list[Entry]:
        """The entries, in order, without those whose post or author is gone."""
        found = list(map(self._kept.get, ids))
        self._cards.lookups += len(ids)
        if all(found):
            return found  # type: ignore[return-value]
        missing = [key for key, entry in zip(ids, found, strict=True) if entry is None]
        self._cards.lookups -= len(missing)
        made = await self._join(missing)
        return [entry for key, kept in zip(ids, found, strict=True) if (entry := kept or made.get(key))]

    async def _join(self, ids: Sequence[int]) -> dict[int, Entry]:
        cards = [card for card in await self._cards.many(ids) if card]
        senders = await self._profiles.many([card.author for card in cards])
        reposted = [card.repost_of for card in cards if card.repost_of]
        originals = {entry.id: entry for entry in await self.many(reposted)} if reposted else {}
        made = {}
        for card, sender in zip(cards, senders, strict=True):
            original = originals.get(card.repost_of)
            if not sender or (card.repost_of and not original):
                continue
            entry = made[card.id] = (
                Entry(card.id, original.post, original.author, sender, original)
                if original
                else Entry(card.id, card, sender)
            )
            entry.plainly_by = plain_sender(entry)
            current = self._cards.held(card.id) is card and self._profiles.held(sender.id) is sender
            if current and self._kept.get(card.repost_of) is original and card.id not in self._kept:
                self._keep(entry)
        return made

    def _keep(self, entry: Entry) -> None:
        self._kept[entry.id] = entry
        for base in _bases(entry):
            self._resting_on.setdefault(base, set()).add(entry.id)

    def _drop(self, post_or_user: int) -> None:
        if entry := self._kept.pop(post_or_user, None):
            for base in _bases(entry):
                self._resting_on.get(base, set()).discard(entry.id)
        for post in self._resting_on.pop(post_or_user, ()):
            self._drop(post)


def _bases(entry: Entry) -> list[int]:
    return [entry.sender, entry.original.id] if entry.original else [entry.sender]
