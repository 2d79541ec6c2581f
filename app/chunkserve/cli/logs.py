"""A server's log: one line for each thing that an operator should know, and none for ordinary requests."""

import asyncio
import logging
import re
import time
from datetime import UTC, datetime
from typing import Any

import orjson

REPEAT_SECONDS = 10

# No message is meant to hold these, but a traceback may quote anything: URL passwords, and JWTs.
_SECRETS = re.compile(r"(?<=://)[^\s/@]*:\S*(?=@)|(?<=password=)[^\s&]+|\beyJ[\w-]*\.[\w.-]+")


class Lines(logging.Formatter):
    """Formats log records as lines of text or of JSON."""

    def __init__(self, log_format: str) -> None:
        super().__init__()
        self._as_json = log_format == "json"

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields: dict[str, Any] = {
            "time": moment.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "message": _cleaned(record.getMessage().strip()),
        }
        if repeats := getattr(record, "repeats", 0):
            fields["repeats"] = repeats
        if record.exc_info:
            fields["traceback"] = _cleaned(self.formatException(record.exc_info))
        if self._as_json:
            return orjson.dumps(fields).decode()
        line = "{time} {level} [{pid}] {message}".format_map(fields)
        line += f" (and {repeats:,} more since the last such line)" if repeats else ""
        return f"{line}\n{fields['traceback']}" if record.exc_info else line


def _cleaned(text: str) -> str:
    return _SECRETS.sub("[hidden]", text).encode(errors="backslashreplace").decode()


class WithoutRepeats(logging.Filter):
    """A fault that every request meets is told once in REPEAT_SECONDS, with a count."""

    _MAX_REMEMBERED = 1000

    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[object, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        key, now = (record.getMessage(), record.exc_info and repr(record.exc_info[1])), time.monotonic()
        quiet_until, repeats = self._seen.get(key, (now, 0))
        if now < quiet_until:
            self._seen[key] = quiet_until, repeats + 1
            return False
        if len(self._seen) >= self._MAX_REMEMBERED:
            self._seen.clear()
        self._seen[key] = now + REPEAT_SECONDS, 0
        record.repeats = repeats
        return True


def _is_worth_telling(record: logging.LogRecord) -> bool:
    """uvicorn says how many requests a stop has cut off, and then adds a traceback for each."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def log_config(log_format: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`, which uvicorn calls again in each worker."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"lines": {"()": Lines, "log_format": log_format}},
        "filters": {"repeats": {"()": WithoutRepeats}},
        "handlers": {
            "stderr": {
                "class": "logging.StreamHandler",
                "formatter": "lines",
                "filters": [_is_worth_telling, "repeats"],
            }
        },
        "root": {"level": "WARNING", "handlers": ["stderr"]},
        "loggers": {"chunkserve": {"level": "INFO"}},
    }
