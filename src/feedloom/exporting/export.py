import gzip
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from msgspec import Raw, json

from feedloom.exporting.files import copy_out, find_any
from feedloom.exporting.format import (
    EDGE_FILES,
    FILE_LIST,
    MANIFEST,
    RECORD_FILES,
    VERSION,
    EdgeRow,
    Manifest,
    Part,
    Progress,
    RecordRow,
    checksum,
)
from feedloom.exporting.restore import check_whole
from feedloom.folder import flush
from feedloom.model.errors import Refused
from feedloom.model.ids import time_at
from feedloom.runtime.context import Context


async def export_to(ctx: Context, folder: Path, progress: Progress) -> Manifest:
    await check_whole(ctx)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise Refused(f"{folder} is not empty; export to a new folder")
    folder.chmod(0o700)  # it will hold password hashes and private posts
    started, rows = time_at(ctx.clock.now()).isoformat(timespec="milliseconds"), Counter[str]()
    with ExitStack() as stack:
        files: dict[str, gzip.GzipFile] = {}

        def write(step: str, named: Iterable[tuple[str, object]]) -> None:
            lines = defaultdict[str, list[object]](list)
            for name, row in named:
                lines[name].append(row)
            for name, batch in lines.items():
                if name not in files:
                    files[name] = stack.enter_context(gzip.GzipFile(folder / name, "xb", compresslevel=1))
                files[name].write(json.Encoder().encode_lines(batch))
                rows[name] += len(batch)
                progress(step, len(batch), None)

        files_seen = False
        async for puts in ctx.store.scan_records(*RECORD_FILES):
            named = [(RECORD_FILES[p.kind], RecordRow(str(p.key), Raw(p.value), p.expires)) for p in puts if p.value]
            write("Records", named)
            files_seen = files_seen or await find_any(ctx, puts)
        async for links in ctx.store.scan_edges(*EDGE_FILES):
            write("Edges", [(EDGE_FILES[link.relation], EdgeRow(link.source, link.target, link.at)) for link in links])
        async for copies in copy_out(ctx.files, folder):
            write("Files", [(FILE_LIST, row) for row in copies])

    parts = {name: Part(count, checksum(folder / name)) for name, count in sorted(rows.items())}
    manifest = Manifest("feedloom-export", VERSION, started, parts)
    for name in parts:
        flush(folder / name)
    (folder / MANIFEST).write_bytes(json.format(json.encode(manifest)))
    flush(folder / MANIFEST)
    flush(folder)
    return manifest
