"""The ways into a world. Each opens it anew, so nothing is cached, and gives what a feature asks with."""

import importlib
import itertools
import json
import keyword
import resource
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import jwt
import typer
from typer.testing import CliRunner
from websockets.sync.client import connect

import chunkserve
from tests.support.server import chunkserve as run_process
from tests.support.stream_client import move

_NAMES = map("case{}".format, itertools.count())


def own_cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


@contextmanager
def http(server, folder):
    """`ask(path, body=None, **query)`. A server of many worlds takes each new link for another world."""
    link = Path(server.location) / next(_NAMES)
    link.symlink_to(folder)
    token = jwt.encode({"role": "admin", "aud": link.name}, (folder / "secret").read_text().strip())
    headers = {"Authorization": f"Bearer {token}", "Accept-Encoding": "identity"}
    url = f"{server.url}/worlds/{link.name}/v1/"

    def ask(path, body=None, **query):
        response = client.request("POST" if body else "GET", path, json=body, params=query)
        assert response.status_code == 200, response.text

    with httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False, verify=False) as client:
        ask("token")
        ask.url = url
        yield ask
    link.unlink()
    server.http.get(f"/worlds/{link.name}/healthz")  # which closes it


@contextmanager
def stream(server, folder):
    """`follow(positions, **query)` waits for the whole view at each."""

    def follow(positions, **query):
        url = f"ws{ask.url.removeprefix('http')}stream?{httpx.QueryParams(query)}"
        with connect(url, max_size=None, proxy=None, compression=None, max_queue=None) as socket:
            for number, position in enumerate(positions):
                socket.send(move(position))
                socket.send(json.dumps({"type": "sync", "id": number, "revision": 0}))
                while type(message := socket.recv(300)) is bytes or "synced" not in json.loads(message):
                    pass

    with http(server, folder) as ask:
        yield follow


@contextmanager
def library(_, folder):
    with chunkserve.open(folder) as world:
        yield world


@contextmanager
def verb(_, folder):
    """`run(line)` in this process, so without the start that every command has."""

    def run(line):
        name, *arguments = _words(line, folder)
        module = importlib.import_module(f"chunkserve.cli.verbs.{name}{'_' * keyword.iskeyword(name)}")
        (command := typer.Typer()).command()(module.run)
        result = CliRunner().invoke(command, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output

    yield run


@contextmanager
def process(_, folder):
    def run(line):
        finished = run_process(*_words(line, folder))
        assert finished.returncode == 0, finished.stderr

    yield run


def _words(line, folder):
    """NEW stands for a path that is not taken, HERE for the folder of inputs, and SAVED for a backup."""
    line = line if "--world" in line else f"{line} --world {folder}"
    line = line.replace("SAVED", f"{folder}.backup")
    return line.replace("NEW", f"HERE/{next(_NAMES)}").replace("HERE", str(folder.parent)).split()
