"""History that was stored earlier must stay readable, and its filters must go on matching."""

import base64

import chunkserve
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.terrain_documents import new_documents
from chunkserve.world.history.upkeep import Upkeep
from chunkserve_storage.backup.history import segments_in
from chunkserve_storage.opening import restore_store

# A backup's pack of one merged segment, in format 2: a lamp by zoë, and then a fill by ada.
PACK = """
AAAAAAAAAAABAAAAAAAAAAIAAAAAAAAA3Wj31aIBAAACAAAAAAAAAM0AAAAAAAAABAAAABAAAAABAEAB4ygTACAYQ0QAQAgMkAIg
gJkAAAAEIk0YbECyAAAAAAAAAHJ+AAAAVwIAAAABBAAAAgAAEAAAAgBTy2j31aINAAAHAID8////hAMAADQACAwAABAAAAIABAgA
E904AAA0ABASGQAwAAAAOAAAAgAAJAAThUQAACAAAAIAgP//OAAAACQMEABAAQAYGCQAAgIAABgA8AESADAAAAD/em/Dq/9hZGH/
AAAAANFJhP8otS/9ZJABFQEASAwADAAMAAEBFgoAAAlYAcgA5gvKADKA+TqBGh1KAjYoAlg45/Q=
"""


def test_a_segment_of_format_2_is_searched_and_read(tmp_path, monkeypatch):
    monkeypatch.setattr(Upkeep, "trim", lambda _: None)  # it is long past its days
    documents = new_documents(WorldOptions(generator="classic"))
    restore_store(str(tmp_path), documents, [], 2, segments_in(base64.b64decode(PACK)))
    with chunkserve.open(tmp_path) as world:
        [lamp] = world.history(author="zoë", min=(-4, 900, 2), max=(-4, 900, 2))["entries"]
        [wall] = world.history(author="ada", min=(2, 901, 2), max=(2, 901, 2))["entries"]
        assert world.history(min=(-9, 890, -9), max=(9, 910, 9))["entries"] == [lamp, wall]
    assert [(cell["at"], cell["after"]["side_a"]) for cell in lamp["cells"]] == [([-4, 900, 2], 24)]
    assert (wall["id"], wall["changed"], wall["cells"][-1]["at"]) == (2, 18, [2, 901, 2])
    assert {(cell["before"]["side_b"], cell["after"]["side_b"]) for cell in wall["cells"]} == {(0, 22)}
