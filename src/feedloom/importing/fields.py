"""A row's fields as values."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from dateutil import parser
from msgspec import DecodeError, json

from feedloom.model import limits
from feedloom.model.errors import Invalid
from feedloom.rules.validation import check_handle, check_length

Fields = dict[str, object]
DateOrder = Literal["dmy", "mdy"]

_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0", ""], False)


def text(row: Fields, name: str, required: bool = False) -> str:
    value = row.get(name, "")
    if type(value) not in (str, int):
        raise Invalid(f"expected text, not {json.encode(value)[:40].decode(errors='ignore')}", name)
    if required and value == "":
        raise Invalid("is missing", name)
    return str(value)


def handle(row: Fields, name: str) -> str:
    value = text(row, name, required=True).strip().removeprefix("@")
    check_handle(value, name)
    return value


def ref(row: Fields, name: str, required: bool = False) -> str:
    """Spreadsheets and data frames take ids for numbers: they write 12 as 12.0, and round long ones."""
    value = row.get(name)
    written = (repr(value) if isinstance(value, float) else text(row, name, required)).strip()
    if _ROUNDED.fullmatch(written):
        raise Invalid(f"{written} is an id that was rounded as a number; export the column as text", name)
    check_length(written, limits.KEY_LENGTH, name)
    return written[:-2] if written.endswith(".0") and written[:-2].isdigit() else written


def flag(row: Fields, name: str) -> bool:
    if (value := _FLAGS.get(str(row.get(name, "")).strip().lower())) is None:
        raise Invalid(f"expected true or false, not {str(row[name])[:40]!r}", name)
    return value


def data(row: Fields, name: str) -> object:
    """In a table the application's JSON comes as text."""
    value = row.get(name)
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return json.decode(value)
        except (DecodeError, RecursionError) as error:
            raise Invalid(f"not JSON ({error})", name) from None
    return value


def moment(row: Fields, name: str, order: DateOrder | None = None) -> int | None:
    """Unix milliseconds. A time without a zone is UTC."""
    if not (value := str(row.get(name, "")).strip()):
        return None
    whole = value.partition(".")[0]
    if value.isascii() and value.replace(".", "", 1).isdigit() and len(whole) in (9, 10, 12, 13):
        return round(float(value) * (1000 if len(whole) <= 10 else 1))
    value = re.sub(
        r"(?<=[ T])(\d\d?)\.(\d\d)(?:\.(\d\d))?$", lambda t: f"{t[1]}:{t[2]}:{t[3] or 0:0>2}", value
    )  # 09.30
    try:
        found = datetime.fromisoformat(value)
    except ValueError:
        found = _spelt_date(value[:80], name, order)
    return round(found.replace(tzinfo=found.tzinfo or UTC).timestamp() * 1000)


def _spelt_date(value: str, name: str, order: DateOrder | None) -> datetime:
    """Reads the date in every way that it could be meant, and takes it only if those agree."""
    day_firsts = [False] if value[:4].isdigit() else [order == "dmy"] if order else [True, False]
    readings: list[set[datetime]] = []
    with suppress(ValueError, OverflowError, Warning), warnings.catch_warnings(action="error"):
        # dateutil reads GMT+2 as POSIX does, two hours behind, and takes what is left out from `default`.
        plain = re.sub(r"(GMT|UTC) *(?=[+-])", "", value)
        defaults = datetime(2000, 1, 1), datetime(2004, 3, 2)
        readings = [{parser.parse(plain, dayfirst=first, default=each) for each in defaults} for first in day_firsts]
    if not readings or len(readings[0]) > 1:
        raise Invalid(f"{value!r} is not a whole date with a known zone; write it like 2024-03-01T09:30:00Z", name)
    if readings[0] != readings[-1]:
        raise Invalid(f"{value!r} could have the day or the month first; pass --date-order dmy or mdy", name)
    found = readings[0].pop()
    if (
        order
        and (first := re.match(r"(\d\d?)[./-]\d", value))
        and int(first[1]) != (found.day if order == "dmy" else found.month)
    ):
        raise Invalid(f"{value!r} does not fit --date-order {order}", name)
    return found
