"""Runs the independent readers of Minecraft's files. They are large, so `npm install` leaves them out."""

import json
import shutil
import subprocess

from tests.support.programs import ROOT

FOLDER = ROOT / "benchmarks" / "peers" / "minecraft"
HOW_TO_INSTALL = "run `npm install --ignore-scripts --no-package-lock` in benchmarks/peers/minecraft"


def are_installed():
    return bool(shutil.which("node")) and (FOLDER / "node_modules").is_dir()


def ask(task, *arguments):
    done = subprocess.run(
        ["node", FOLDER / "peers.cjs", task, *arguments], stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])
