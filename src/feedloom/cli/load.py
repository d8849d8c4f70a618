import sys
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from feedloom.cli.running import with_context
from feedloom.importing.fields import DateOrder
from feedloom.importing.job import ImportJob
from feedloom.importing.run import FileKind, run_import
from feedloom.model.errors import Invalid, Refused
from feedloom.runtime.context import Context

BAD_ROWS_SHOWN = 1_000


def import_file(kind: FileKind, file: Path, /, *, date_order: DateOrder | None = None) -> None:
    """Load users, follows, posts or likes from a file. Running it again skips what is there already.

    Parameters
    ----------
    kind
        What the file holds.
    file
        CSV, TSV or JSON Lines in UTF-8, gzipped if its name ends in .gz.
    date_order
        How to read a date such as 01/02/2024.
    """
    console = Console(stderr=True)

    async def load(ctx: Context) -> ImportJob:
        def report(line: int, error: Invalid) -> None:
            if job.failed <= BAD_ROWS_SHOWN:
                console.out(f"{file}:{line}: {error}", highlight=False)

        job = ImportJob(ctx, report, date_order)
        try:
            with Progress(console=console, transient=True) as progress, file.open("rb") as raw:
                watched = progress.wrap_file(raw, file.stat().st_size, description=f"Importing {kind}")
                await run_import(job, kind, watched if file.is_file() else raw, file.suffix.lower() == ".gz")
        except (OSError, Refused) as error:
            cause = getattr(error, "strerror", None) or error
            raise Refused(f"{file}: {cause}. {job.added:,} {kind} were added before that") from None
        return job

    job = with_context(load)
    print(f"{job.added:,} {kind} added, {job.skipped:,} skipped, {job.failed:,} bad rows")
    if job.ignored:
        console.out(f"These columns were ignored: {', '.join(sorted(job.ignored))}", highlight=False)
    if job.failed:
        sys.exit(1)
