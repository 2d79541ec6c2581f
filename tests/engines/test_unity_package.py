import json
import re

import pytest

from tests.engines.conftest import SETTINGS
from tests.support.daemons import eventually
from tests.support.programs import ROOT


def test_each_file_has_a_meta_file_without_which_unity_would_ignore_it():
    paths = set((ROOT / "clients/unity").rglob("*"))
    metas = {path for path in paths if path.suffix == ".meta"}
    assert {meta.with_suffix("") for meta in metas} == paths - metas
    assert len({re.search(r"guid: ([0-9a-f]{32})\n", meta.read_text())[1] for meta in metas}) == len(metas)


def test_it_asks_for_a_gltfast_that_players_can_be_built_with():
    """6.12.0 refers to NUnit, which only the editor has."""
    package = json.loads((ROOT / "clients/unity/package.json").read_text())
    assert tuple(map(int, package["dependencies"]["com.unity.cloud.gltfast"].split("."))) >= (6, 12, 1)


@pytest.mark.slow
def test_a_load_that_keeps_failing_ends_with_its_cause_and_one_that_recovers_does_not(unity, server, token):
    unity.start(server.url, SETTINGS | {"token": token})
    for x in (-3000, -3200):
        unity.fail_loads(2)
        unity.move(x, 8, 900)
        assert unity.settled()
    assert (unity.report()["state"], unity.report()["failed_loads"]) == ("ready", 4)

    unity.fail_loads(1000)
    unity.move(-3400, 8, 900)
    eventually(lambda: unity.report()["state"] == "failed" or unity.report()["failed_loads"] > 7, 60)
    report = unity.report()
    assert (report["state"], report["failed_loads"]) == ("failed", 7)
    assert "no shader" in report["detail"]
