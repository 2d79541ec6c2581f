"""A chunk's data is a record of any length, which the stores treat like the chunk's cells."""

import random
from contextlib import closing

import pytest

from chunkserve_storage.backup.archive import Backup, back_up
from chunkserve_storage.backup.places import open_place
from chunkserve_storage.chunk_files import chunk_path, encode
from chunkserve_storage.keys import DATA, pack_key
from chunkserve_storage.opening import open_store
from chunkserve_storage.store import MAX_DATA_BYTES, Commit, Damaged
from tests.support.raws import DOCUMENTS, raw

FAR = pack_key(65535, 255, 65535)
RAWS = {7: raw(1), 7 | DATA: b"x", FAR | DATA: random.Random(1).randbytes(MAX_DATA_BYTES)}


def test_data_is_committed_listed_and_backed_up(store_location, tmp_path):
    with closing(open_store(store_location, lambda: DOCUMENTS)) as store:
        store.commit(lambda: Commit(dict(RAWS)))
    with closing(open_store(store_location)) as store:
        assert {key: store.get(key) for key in RAWS} == RAWS
        assert store.index().of_cells()[0].tolist() == list(store.changes_since(0).of_cells()) == [7]
        assert set(store.index().of_data()[0].tolist()) == set(store.changes_since(0).of_data()) == {7, FAR}
        back_up(store, place := open_place(str(tmp_path / "backup")))
        assert dict(Backup(place).raws()) == RAWS
        store.commit(lambda: Commit(reverted={7 | DATA}))
        assert (store.get(7), store.get(7 | DATA)) == (raw(1), None)


@pytest.mark.parametrize("lost", ["journal.sqlite*", "[ji]*"])
def test_a_folder_finds_its_data_again_and_notices_damage(tmp_path, lost):
    folder = tmp_path / "world"
    with closing(open_store(str(folder), lambda: DOCUMENTS)) as store:
        store.commit(lambda: Commit(dict(RAWS)))
    for path in folder.glob(lost):
        path.unlink()
    with closing(open_store(str(folder))) as store:
        assert {key: store.get(key) for key in RAWS} == RAWS
        path = chunk_path(folder / "edited", 7 | DATA)
        for content in (b"", path.read_bytes()[:-1], path.read_bytes() + b"0", encode(b"y", DATA)):
            path.write_bytes(content)
            with pytest.raises(Damaged, match="the data of chunk 000-000-007"):
                store.get(7 | DATA)
