"""A real PostgreSQL on loopback."""

import contextlib
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import psycopg

from tests.support.daemons import eventually, free_port, unprivileged, unprivileged_folder
from tests.support.programs import missing

PASSWORD = "pg-hunter2"


def programs_folder():
    # Debian keeps the server's programs off the PATH.
    on_debian = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(shutil.which("initdb") or on_debian or missing("PostgreSQL")).resolve().parent


class Postgres:
    def __init__(self, folder, *, fsync, primary=None):
        self.folder = folder
        self.port = free_port()
        self.fsync = fsync
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        if primary:
            program, options = "pg_basebackup", ["-d", primary.url(), "-R", "-c", "fast"]
        else:
            options = ["-U", "chunkserve", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8"]
            program, options = "initdb", [*options, "--no-locale"]
        subprocess.run(
            [programs_folder() / program, *options, "--no-sync", "-D", "data"],
            cwd=folder,
            check=True,
            capture_output=True,
            **unprivileged(),
        )

    def url(self, database="postgres"):
        return f"postgresql://chunkserve:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, template="template1"):
        name = f"world_{uuid.uuid4().hex}"
        execute(self.url(), f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [programs_folder() / "postgres", *options, f"--fsync={self.fsync}"],
                cwd=self.folder,
                stdout=log,
                stderr=log,
                **unprivileged(),
            )
        eventually(self.is_up, 60)

    def is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(psycopg.OperationalError):
            return execute(self.url(), "SELECT 1")
        return False

    def crash(self):
        """Stops with no checkpoint, so the next start recovers from the write-ahead log."""
        self.stop(signal.SIGQUIT)

    def stop(self, how):
        self.process.send_signal(how)
        self.process.wait(30)


def execute(url, statement, parameters=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


@contextlib.contextmanager
def running_postgres(*, fsync=False, primary=None):
    """With a `primary`, its standby. Only a power cut tells `fsync` off from on, so tests leave it off."""
    with unprivileged_folder() as folder:
        postgres = Postgres(folder, fsync=fsync, primary=primary)
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.crash()
