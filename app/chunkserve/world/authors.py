"""The names that history gives to those who change cells."""

from typing import Annotated

from pydantic import AfterValidator, Field, StrictStr

DEFAULT_AUTHOR = "admin"
IMPORT = "import"
VERIFY = "verify"
FALLING = ":falling"
MAX_AUTHOR_CHARACTERS = 256

# Any name that an entry may have.
AuthorName = Annotated[StrictStr, Field(min_length=1, max_length=MAX_AUTHOR_CHARACTERS)]


def _refuse_falling(name: str) -> str:
    if name == FALLING:
        raise ValueError("history keeps this name for falling cells, so choose any other")
    return name


# A name that a token or a caller may take.
Author = Annotated[AuthorName, AfterValidator(_refuse_falling)]
