"""Derived data, kept up to date from events."""

from feedloom.consumers.caches import CACHES
from feedloom.consumers.fanout import AUDIENCES, FANOUT, PAGES
from feedloom.consumers.features import FEATURES
from feedloom.consumers.media import MEDIA
from feedloom.consumers.search import SEARCH
from feedloom.consumers.tidying import TIDYING
from feedloom.consumers.trends import TRENDS

CONSUMERS = (
    TIDYING,
    FANOUT,
    AUDIENCES,
    PAGES,
    CACHES,
    MEDIA,
    SEARCH,
    TRENDS,
    FEATURES,
)
GROUPS = [consumer.group for consumer in CONSUMERS]
FEED_GROUPS = [consumer.group for consumer in CONSUMERS if consumer.feeds_depend_on_it]
