"""Killing a process at each step of a change to a store."""

import os
import signal
import sqlite3
import sys
import traceback

import psycopg

_DISK_CALLS = ("write", "replace", "rename", "mkdir", "unlink", "executemany", "commit")


def dies(step, action):
    """Runs `action` in a child, which is killed at its nth step. False if it had fewer steps."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    try:
        _die_at(step)
        action()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _die_at(steps_left):
    connect, execute = sqlite3.connect, psycopg.Cursor.execute

    def count():
        nonlocal steps_left
        steps_left -= 1
        if steps_left < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced_connect(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(lambda sql: ("ALTER" in sql or "COMMIT;" in sql) and count())
        return database

    def counted_execute(*arguments, **options):
        count()
        return execute(*arguments, **options)

    sqlite3.connect, psycopg.Cursor.execute = traced_connect, counted_execute
    sys.setprofile(lambda _, event, call: event == "c_return" and call.__name__ in _DISK_CALLS and count())
