import json
import logging
import sys

import pytest

from chunkserve.cli import logs
from tests.support.cluster import TOKEN


def record(message, *arguments, error=None):
    return logging.LogRecord("chunkserve", logging.ERROR, "", 0, message, arguments, error)


@pytest.mark.parametrize("log_format", ["text", "json"])
@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:hunter2@db/world",
        "postgres://me:a@hunter2@db",
        "host=db password=hunter2",
        f"?t={TOKEN}",
    ],
)
def test_passwords_and_tokens_are_hidden_even_in_tracebacks(log_format, text):
    try:
        raise ValueError(text)
    except ValueError:
        line = logs.Lines(log_format).format(record("cannot use %s", text, error=sys.exc_info()))
    assert "hunter2" not in line
    assert not any(part in line for part in TOKEN.split("."))
    assert line.count("[hidden]") == 2


def test_a_json_line_is_one_object_whatever_the_message():
    line = logs.Lines("json").format(record('two\n"lines" \ud800 http://127.0.0.1:8000/'))
    assert "\n" not in line
    assert json.loads(line)["message"] == 'two\n"lines" \\ud800 http://127.0.0.1:8000/'


def test_a_repeated_fault_is_told_once_and_then_counted(monkeypatch):
    now, repeats = 0, logs.WithoutRepeats()
    monkeypatch.setattr(logs.time, "monotonic", lambda: now)
    assert [repeats.filter(record("chunk %d", key)) for key in (1, 1, 2, 1)] == [True, False, True, False]
    now, later = logs.REPEAT_SECONDS, record("chunk %d", 1)
    assert repeats.filter(later)
    assert "chunk 1 (and 2 more" in logs.Lines("text").format(later)
