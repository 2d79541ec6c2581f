"""What the real services of the tests have in common."""

import contextlib
import os
import pwd
import shutil
import socket
import tempfile
import time
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.02)
    return value


def wait_for_port(port, process):
    def is_listening():
        assert process.poll() is None, f"{process.args[0]} ended with status {process.returncode}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(is_listening, 60)


def unprivileged():
    """Options for `subprocess` that drop root, which PostgreSQL refuses to run as."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextlib.contextmanager
def unprivileged_folder():
    """Outside pytest's folders, which only their owner may enter."""
    with tempfile.TemporaryDirectory(prefix="chunkserve-") as name:
        if account := unprivileged():
            shutil.chown(name, account["user"], account["group"])
        yield Path(name)
