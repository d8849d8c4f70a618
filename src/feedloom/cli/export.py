from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TimeElapsedColumn
from rich.progress import Progress as Bars

from feedloom.cli.running import with_context
from feedloom.exporting.export import export_to
from feedloom.exporting.format import EDGE_FILES, FILE_LIST, RECORD_FILES, Manifest, Progress
from feedloom.exporting.restore import restore_from
from feedloom.model.edges import Relation
from feedloom.model.errors import Refused
from feedloom.model.records import Kind


def export(folder: Path, /) -> None:
    """Write everything of record to a folder, as a backup or to move to another store. Servers can keep running.

    Parameters
    ----------
    folder
        A new or empty folder.
    """
    with _working_in(folder) as progress:
        manifest = with_context(lambda ctx: export_to(ctx, folder, progress), needs_data=True)
    print(f"Exported {_summary(manifest)} to {folder}")


def restore(folder: Path, /) -> None:
    """Load an export into an empty store. If it is cut short, run it again.

    Parameters
    ----------
    folder
        What `feedloom export` wrote.
    """
    with _working_in(folder) as progress:
        manifest, left_out = with_context(lambda ctx: restore_from(ctx, folder, progress))
    print(f"Restored {_summary(manifest)}, exported at {manifest.started}")
    print("An export has no admin key: to keep yours, copy admin.key or set FEEDLOOM_ADMIN_KEY")
    if left_out:
        print(f"{left_out:,} rows were left out, as the users or posts that they belong to were not in the export")


@contextmanager
def _working_in(folder: Path) -> Iterator[Progress]:
    steps: dict[str, TaskID] = {}
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Bars(*columns, console=Console(stderr=True), transient=True) as bars:

        def progress(step: str, done: int, size: int | None) -> None:
            if step not in steps:
                steps[step] = bars.add_task(step, total=size)
            bars.update(steps[step], advance=done, total=size)

        try:
            yield progress
        except OSError as error:
            raise Refused(f"{error.filename or folder}: {error.strerror or error}") from None


def _summary(manifest: Manifest) -> str:
    files = {
        "users": RECORD_FILES[Kind.USER],
        "posts": RECORD_FILES[Kind.POST],
        "follows": EDGE_FILES[Relation.FOLLOW],
        "likes": EDGE_FILES[Relation.LIKE],
        "files": FILE_LIST,
    }
    return ", ".join(
        f"{part.rows if (part := manifest.parts.get(name)) else 0:,} {what}" for what, name in files.items()
    )
