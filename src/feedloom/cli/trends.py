import re
import signal
from collections.abc import Iterator
from pathlib import Path

import uvloop
from cyclopts import App
from msgspec import json

from feedloom.importing import fields
from feedloom.importing.fields import DateOrder
from feedloom.importing.rows import read_rows
from feedloom.importing.run import COLUMNS
from feedloom.model.errors import Invalid, Refused
from feedloom.model.ids import time_at
from feedloom.model.limits import DEFAULT_PAGE_SIZE
from feedloom.reads import replay as replaying
from feedloom.reads.replay import Said
from feedloom.rules.trends import DAY, HOUR, MINUTE

app = App(name="trends", help="Trends, away from a server.")

_UNITS = {"m": MINUTE, "h": HOUR, "d": DAY}


@app.command
def replay(file: Path, /, *, step: str = "15m", location: str = "", date_order: DateOrder | None = None) -> None:
    """Print the trends of a posts file on its own clock, as a line of JSON a step. Nothing is stored.

    Parameters
    ----------
    file
        As for `import posts`, with `createdAt` in every row.
    step
        Minutes, hours or days: 5m, 2h, 1d.
    location
        As in `GET /trends`.
    date_order
        How to read a date such as 01/02/2024.
    """
    if not (found := re.fullmatch(r"([1-9][0-9]{0,3})([mhd])", step)):
        raise Refused(f"expected minutes, hours or days, such as 15m, not {step!r}", "--step")
    try:
        posts = list(_posts(file, date_order))
    except (OSError, Refused) as error:
        raise Refused(f"{file}: {getattr(error, 'strerror', None) or error}") from None

    async def run() -> None:
        async for at, trends in replaying.replay(posts, int(found[1]) * _UNITS[found[2]], location):
            print(json.encode({"at": time_at(at), "trends": trends[:DEFAULT_PAGE_SIZE]}).decode())

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends it quietly
    uvloop.run(run())


def _posts(file: Path, date_order: DateOrder | None) -> Iterator[Said]:
    authors: dict[str, int] = {}
    with file.open("rb") as raw:
        for line, row in read_rows(raw, file.suffix.lower() == ".gz", COLUMNS["posts"], set()):
            try:
                if isinstance(row, Invalid):
                    raise row
                if (at := fields.moment(row, "createdAt", date_order)) is None:
                    raise Invalid("is missing", "createdAt")
                if "repostOf" not in row:
                    author = authors.setdefault(fields.handle(row, "author").lower(), len(authors))
                    yield Said(at, author, fields.text(row, "text", required=True), fields.text(row, "location"))
            except Invalid as error:
                raise Invalid(f"{file}:{line}: {error}") from None
