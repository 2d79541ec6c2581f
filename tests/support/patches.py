"""Applies a patch as docs/stream.md describes it."""

import numpy as np


def apply_patch(old, content):
    """The new planes, and the bytes after the patch."""
    at = 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            byte, at = content[at], at + 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    splices = [(varint(), varint(), varint()) for _ in range(varint())]
    count = sum(add for _, _, add in splices)
    added = np.frombuffer(content, np.uint8, len(old) * count, at).reshape(len(old), count)
    rest, parts = content[at + added.size :], []
    for keep, drop, add in splices:
        assert keep + drop <= old.shape[1]
        parts += old[:, :keep], added[:, :add]
        old, added = old[:, keep + drop :], added[:, add:]
    return np.concatenate([*parts, old], axis=1), rest
