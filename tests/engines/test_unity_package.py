import re

from tests.support.programs import ROOT


def test_each_file_has_a_meta_file_without_which_unity_would_ignore_it():
    paths = set((ROOT / "clients/unity").rglob("*"))
    metas = {path for path in paths if path.suffix == ".meta"}
    assert {meta.with_suffix("") for meta in metas} == paths - metas
    assert len({re.search(r"guid: ([0-9a-f]{32})\n", meta.read_text())[1] for meta in metas}) == len(metas)
