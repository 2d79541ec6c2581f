import io
import sys

import pytest

from chunkserve.cli import progress
from tests.support.server import chunkserve


def test_without_a_terminal_long_work_prints_plain_lines_and_quick_work_nothing(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 3600)
    assert list(progress.track("ab", "Reading", 2)) == ["a", "b"]
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    with progress.progress("Reading", 4000) as advance:
        advance(1000)
    assert capsys.readouterr() == ("", "Reading: 1,000 of 4,000 chunks (25%)\n")


def test_a_terminal_gets_a_bar(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    with progress.progress("Reading [red]", 4000) as advance:
        advance(1000)
    assert all(part in terminal.getvalue() for part in ("Reading [red]", "━", "1,000 of 4,000 chunks"))


@pytest.mark.parametrize("verb", ["init", "pregen", "import", "export"])
def test_help_shows_an_example(verb):
    assert f"Example: chunkserve {verb} " in chunkserve(verb, "--help").stdout
