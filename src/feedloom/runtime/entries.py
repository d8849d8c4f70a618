"""Posts joined with their authors, kept for as long as both are cached, so that a page takes one look-up an entry."""

from collections.abc import Sequence

from feedloom.model.views import Card, Entry, Profile
from feedloom.rules.visibility import plain_author
from feedloom.runtime.table import Table


class Entries:
    def __init__(self, cards: Table[int, Card | None], profiles: Table[int, Profile | None]) -> None:
        self._cards, self._profiles = cards, profiles
        self._kept: dict[int, Entry] = {}
        self._by_author: dict[int, set[int]] = {}
        cards.dropped, profiles.dropped = self._drop_post, self._drop_author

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
        """A repost stands on two posts and two users, and is joined anew each time."""
        cards = [card for card in await self._cards.many(ids) if card]
        authors = await self._profiles.many([card.author for card in cards])
        reposted = [card.repost_of for card in cards if card.repost_of]
        originals = {entry.id: entry for entry in await self.many(reposted)} if reposted else {}
        made = {}
        for card, author in zip(cards, authors, strict=True):
            if author and not card.repost_of:
                entry = made[card.id] = Entry(card.id, card, author, plainly_by=plain_author(card, author))
                if self._cards.held(card.id) is card and self._profiles.held(author.id) is author:
                    self._kept[card.id] = entry
                    self._by_author.setdefault(author.id, set()).add(card.id)
            elif author and (original := originals.get(card.repost_of)):
                made[card.id] = Entry(card.id, original.post, original.author, author, original)
        return made

    def _drop_post(self, post: int) -> None:
        if entry := self._kept.pop(post, None):
            self._by_author[entry.author.id].discard(post)

    def _drop_author(self, author: int) -> None:
        for post in self._by_author.pop(author, ()):
            del self._kept[post]
