"""Files as rows of named fields: JSON Lines, or a table with any common separator and perhaps a title above it."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

from msgspec import DecodeError, Struct, json

from feedloom.model import limits
from feedloom.model.errors import Invalid, Refused

HEADER_WITHIN = 30  # lines
MOST_IGNORED = 50
SEPARATORS = ",\t;|"

Row = tuple[int, dict[str, object] | Invalid]
"""A line number, and the fields that are filled in or why they cannot be read."""


class Columns(Struct, frozen=True):
    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: dict[str, list[str]] = {}
    headerless: bool = False  # a file may hold just the required columns, in order

    def names_of(self, headings: Iterable[str]) -> list[str | None]:
        """`Created at`, `created_at` and `CREATEDAT` are all `createdAt`. An alias stands in for what is absent."""
        plain = [re.sub(r"[\W_]", "", heading).lower() for heading in headings]
        own = {name.lower(): name for name in (*self.required, *self.optional)}
        aliases = {alias: name for name, known in self.aliases.items() if name.lower() not in plain for alias in known}
        return [own.get(each) or aliases.get(each) for each in plain]


def read_rows(file: IO[bytes], zipped: bool, columns: Columns, ignored: set[str]) -> Iterator[Row]:
    """Adds to `ignored` the headings that it does not know."""
    text = io.TextIOWrapper(gzip.GzipFile(fileobj=file) if zipped else file, encoding="utf-8-sig", newline="")
    lines = _bounded_lines(text)
    head = list(islice(lines, HEADER_WITHIN))
    while head and not any(map(_has_content, head)) and (line := next(lines, None)):
        head.append(line)
    first = next((line for line in head if line.strip()), "{").lstrip()
    if re.match(r"\[\s*(\{|$)", first):
        raise Refused("this is one JSON array; write an object on each line instead, as `jq -c .[]` does")
    if first.startswith("{"):
        yield from _json_rows(chain(head, lines), columns, ignored)
    elif header := _find_header(head, columns):
        index, separator, names, headings = header
        ignored.update(each for each, name in zip(headings, names, strict=True) if each and not name)
        yield from _table_rows(chain(head[index + 1 :], lines), index + 1, separator, names, headings)
    elif columns.headerless:
        yield from _bare_rows(chain(head, lines), columns)
    else:
        raise Refused(
            f"none of the first {HEADER_WITHIN} lines is a header that names {' and '.join(columns.required)}"
        )


def _has_content(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("#")


def _bounded_lines(text: IO[str]) -> Iterator[str]:
    number = 0
    try:
        while line := text.readline(limits.IMPORT_LINE_LENGTH + 1):
            number += 1
            if len(line) > limits.IMPORT_LINE_LENGTH:
                raise Refused(f"line {number} is over the limit of {limits.IMPORT_LINE_LENGTH:,} characters")
            yield line
    except UnicodeDecodeError:
        raise Refused(
            f"the text from line {number + 1} on is not all UTF-8; save it as such, in Excel as CSV UTF-8"
        ) from None
    except (EOFError, zlib.error) as error:
        raise Refused(str(error)) from None


def _json_rows(lines: Iterator[str], columns: Columns, ignored: set[str]) -> Iterator[Row]:
    decode = json.Decoder(dict[str, object]).decode
    names: dict[str, str | None] = {}
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                fields = decode(line)
            except (DecodeError, RecursionError) as error:
                yield number, Invalid(f"not one JSON object on a line ({error})")
                continue
            if fields.keys() != names.keys():
                names = dict(zip(fields, columns.names_of(fields), strict=True))
                ignored.update(key for key, name in names.items() if not name and len(ignored) < MOST_IGNORED)
            yield (
                number,
                {name: value for key, value in fields.items() if (name := names[key]) and value not in (None, "")},
            )


def _find_header(head: list[str], columns: Columns) -> tuple[int, str, list[str | None], list[str]] | None:
    """The line and the separator that name the most known columns, the required ones among them."""
    candidates = [
        (index, separator, names)
        for index, line in enumerate(head)
        for separator in SEPARATORS
        if set(columns.required) <= set(names := columns.names_of(line.split(separator)))
        and not (columns.headerless and line.startswith("#"))
    ]
    if not candidates:
        return None
    header = max(candidates, key=lambda candidate: sum(map(bool, candidate[2])))
    index, separator, _ = header
    headings = next(csv.reader([head[index]], delimiter=separator, skipinitialspace=True))
    names = columns.names_of(headings)
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise Refused(f"line {index + 1} names the column {min(twice)} twice")
    return index, separator, names, headings


def _table_rows(
    lines: Iterator[str], above: int, separator: str, names: list[str | None], headings: list[str]
) -> Iterator[Row]:
    if separator == "\t":
        lines = map(_literal_quotes, lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    while True:
        number = above + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield number, Invalid(f"the quoting is broken, up to line {above + reader.line_num} ({error})")
            continue
        if len(cells) > len(names) and any(cell.strip() for cell in cells[len(names) :]):
            yield (
                number,
                Invalid(f"{len(cells)} cells under {len(names)} headings; quote text that holds {separator!r}"),
            )
            continue
        if separator == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
            yield (
                number,
                Invalid(f"a quote opens here and closes on line {above + reader.line_num}, taking in other rows"),
            )
            continue
        fields = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell.strip()}
        if fields and cells != headings:  # joined files have the header again
            yield number, dict(fields)


def _literal_quotes(line: str) -> str:
    """Spreadsheets quote a TSV's cells as a CSV's, and scripts do not: `"Yes," she said` is text."""
    return re.sub(
        r'(?<![^\t])"(?!"[^"])(?:[^"\t]|"")*+"[^\t\r\n]+', lambda cell: '"{}"'.format(cell[0].replace('"', '""')), line
    )


def _bare_rows(lines: Iterator[str], columns: Columns) -> Iterator[Row]:
    """A first row that holds a heading is a header: to take it for users could turn every follow around."""
    names, first = list(columns.required), True
    cells_of = re.compile(rf'[^\s"{SEPARATORS}]+').findall
    for number, line in enumerate(lines, 1):
        if cells := cells_of(line.partition("#")[0]):
            if first and (headings := [name for name in columns.names_of(cells) if name]):
                if sorted(headings) != sorted(names) or len(cells) != len(names):
                    raise Refused(f"line {number} looks like a header, but does not name {' and '.join(names)}")
                names = headings
            elif len(cells) == len(names):
                yield number, dict(zip(names, cells, strict=True))
            else:
                yield number, Invalid(f"expected {' and '.join(names)}, but found {len(cells)} cells")
            first = False
