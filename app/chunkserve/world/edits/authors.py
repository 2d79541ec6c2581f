"""The names that history gives to those who change cells."""

from typing import Annotated

from pydantic import AfterValidator, Field, StrictStr

DEFAULT_AUTHOR = "admin"
IMPORT = "import"
VERIFY = "verify"
FALLING = ":falling"
MAX_AUTHOR_CHARACTERS = 256

# The names that the server itself uses, and what for.
_RESERVED = {
    DEFAULT_AUTHOR: "an admin who gives no name",
    IMPORT: "imports",
    VERIFY: "`chunkserve verify`",
    FALLING: "falling cells",
}

# Any name that an entry may have.
AuthorName = Annotated[StrictStr, Field(min_length=1, max_length=MAX_AUTHOR_CHARACTERS)]


def _refuse_reserved(name: str) -> str:
    if name in _RESERVED:
        raise ValueError(f"history keeps this name for {_RESERVED[name]}, so choose any other")
    return name


PlayerName = Annotated[AuthorName, AfterValidator(_refuse_reserved)]
AdminName = Annotated[
    AuthorName, AfterValidator(lambda name: name if name == DEFAULT_AUTHOR else _refuse_reserved(name))
]
