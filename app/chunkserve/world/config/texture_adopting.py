"""Takes in the textures that some materials bring with them, and leaves those of the others as they are."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress

from chunkserve.errors import Problem
from chunkserve.formats.texture_images import read_texture
from chunkserve.voxels.palette import Material
from chunkserve.voxels.textures import renamed
from chunkserve.world.config.schema import ReadDocument
from chunkserve.world.config.textures import texture_names


def adopt_textures(
    materials: Iterable[Material], brought: Mapping[str, bytes], read_taken: ReadDocument
) -> tuple[list[Material], dict[str, bytes]]:
    """Returns the materials and the files to add. A file is renamed if another picture has taken its name."""
    files: dict[str, bytes] = {}

    def adopt(name: str) -> str:
        if name not in brought:
            return name
        taken = read_taken(name)
        if taken and is_same_picture(taken, brought[name]):
            files[name] = taken  # which the world may have only in another letter case
            return name
        free_name = name if taken is None else name_by_content(name, brought[name])
        files[free_name] = brought[name]
        return free_name

    return [each.model_copy(update={"texture": renamed(each.texture, adopt)}) for each in materials], files


def reader_of_used(materials: Iterable[Material], read: ReadDocument) -> ReadDocument:
    """Reads only the textures of these materials, and in any letter case, as some file systems do."""
    used = {name.casefold(): name for name in texture_names(materials)}
    return lambda name: (read(name) or read(used[name.casefold()])) if name.casefold() in used else None


def is_same_picture(first: bytes, second: bytes) -> bool:
    """A damaged file is the same as no other."""
    with suppress(Problem):
        return read_texture("", first).digest == read_texture("", second).digest
    return False


def name_by_content(name: str, content: bytes) -> str:
    """A name like `name` that no file with other content has."""
    stem, _, suffix = name.rpartition(".")
    return f"{stem[:80]}-{hashlib.sha256(content).hexdigest()[:12]}.{suffix}"
