"""The number of the stored format, which a folder, a database and a backup share.

1   keys of 24 bits
2   keys of 40 bits, and the tables that `files/schema.py` and `postgres/schema.py` add
"""

import re
from collections.abc import Mapping

FORMAT = 2
WORLD_DOCUMENT = "world.toml"
DOCUMENT_NAME = re.compile(r"\w[\w.() -]*", re.ASCII)

EARLIER_SERVER_RUNS = "a server of an earlier release is running on this world; stop it, and try again"

# TOML puts top-level keys before all tables, so the first such line is the world's own.
_FORMAT_LINE = re.compile(
    rb"""(?:^|\r)(?:\xef\xbb\xbf)?[ \t]*["']?format["']?[ \t]*=[ \t]*(\d{1,9})""", re.MULTILINE
)


def is_of_later_format(world_document: bytes) -> bool:
    line = _FORMAT_LINE.search(world_document)
    return line is not None and int(line[1]) > FORMAT


def upgraded(documents: Mapping[str, bytes]) -> dict[str, bytes]:
    """The documents, with an earlier format in `world.toml` raised, and no other byte changed.

    That number alone keeps an earlier release out of a folder that has lost its journal.
    """
    text = documents.get(WORLD_DOCUMENT, b"")
    line = _FORMAT_LINE.search(text)
    if not line or not 1 <= int(line[1]) < FORMAT:
        return dict(documents)
    return {**documents, WORLD_DOCUMENT: b"%b%d%b" % (text[: line.start(1)], FORMAT, text[line.end(1) :])}
