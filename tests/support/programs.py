"""What tests need from outside the project."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(what):
    """Skips the test, or fails it in CI, where everything is installed."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def require(program):
    return shutil.which(program) or missing(program)


def require_npm(package):
    require("node")
    folder = ROOT / "node_modules" / package
    return folder if folder.is_dir() else missing(f"the npm package {package}")


def reference_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"no reference data at {path}")
    return path
