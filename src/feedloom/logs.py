"""Logs: one JSON object a line, on standard error. Libraries' warnings come the same way."""

import logging
import sys
from contextlib import suppress
from contextvars import ContextVar

import structlog
from structlog.typing import EventDict, Processor

REQUEST_ID = ContextVar[bytes]("request_id", default=b"")


class _Stderr:
    """Drops what it cannot write: a full disk must not end the task that was reporting it."""

    def _write(self, line: str) -> None:
        with suppress(OSError):
            print(line + "\n", end="", file=sys.stderr, flush=True)

    debug = info = warning = error = exception = critical = _write


def configure_logs() -> None:
    processors: list[Processor] = [
        _add_request_id,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    as_json = structlog.processors.JSONRenderer()
    structlog.configure([*processors, as_json], logger_factory=lambda *_: _Stderr())
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(as_json, foreign_pre_chain=processors))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)


def _add_request_id(_: object, __: str, event: EventDict) -> EventDict:
    if request_id := REQUEST_ID.get():
        event["request_id"] = request_id.decode()
    return event
