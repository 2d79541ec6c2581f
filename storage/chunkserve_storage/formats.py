"""The number of the stored format, which a folder, a database and a backup share.

1   keys of 24 bits
2   keys of 40 bits, and the tables that `files/schema.py` and `postgres/schema.py` add
3   cells that are shaped or have data
"""

import re

FORMAT = 3
CONFIG = "world.toml"
# The last `world.toml` that passed its checks.
ACCEPTED = f"{CONFIG}.accepted"
DOCUMENT_NAME = re.compile(r"\w[\w.() -]*", re.ASCII)

EARLIER_SERVER_RUNS = "a server of an earlier release is running on this world; stop it, and try again"
NEVER_OVERWRITES = "a restore or a clone never overwrites one"

# TOML puts top-level keys before all tables, so the first such line is the world's own.
_FORMAT_LINE = re.compile(
    rb"""(?:^|\r)(?:\xef\xbb\xbf)?[ \t]*["']?format["']?[ \t]*=[ \t]*(\d{1,9})""", re.MULTILINE
)


def is_of_later_format(world_document: bytes) -> bool:
    line = _FORMAT_LINE.search(world_document)
    return line is not None and int(line[1]) > FORMAT


def upgraded(world_document: bytes) -> bytes | None:
    """Returns the document with its format raised and no other byte changed, or None if it is not older."""
    line = _FORMAT_LINE.search(world_document)
    if not line or not 1 <= int(line[1]) < FORMAT:
        return None
    return b"%b%d%b" % (world_document[: line.start(1)], FORMAT, world_document[line.end(1) :])
