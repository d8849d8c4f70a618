"""What commands share."""

import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import uvloop

from feedloom import folder
from feedloom.app import open_context
from feedloom.model.errors import Refused
from feedloom.runtime.context import Context
from feedloom.settings import Settings

T = TypeVar("T")


def with_context(work: Callable[[Context], Awaitable[T]], needs_data: bool = False) -> T:
    """Run beside any server, on the back ends that the environment names. A shell can easily lack those."""
    settings = Settings.from_environment()
    if not settings.store_url and folder.serves_a_cluster(settings.data_dir):
        raise Refused(
            f"a cluster is running from {settings.data_dir}; give this command the same FEEDLOOM_*_URL settings"
        )
    is_new = not settings.store_url and not settings.store_file.exists()
    if is_new and needs_data:
        raise Refused(f"there is no store at {settings.store_name}; set FEEDLOOM_DATA_DIR or FEEDLOOM_STORE_URL")
    print(f"{'Making' if is_new else 'Using'} the store at {settings.store_name}", file=sys.stderr)

    async def run() -> T:
        async with open_context(settings) as ctx:
            return await work(ctx)

    return uvloop.run(run())
