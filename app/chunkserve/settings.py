"""How a server runs. Each setting is a flag of `chunkserve serve` and a `CHUNKSERVE_*` variable."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from chunkserve.errors import Problem, describe_invalid
from chunkserve.locations import check_location, check_path

# Safe in a path and in a URL.
WORLD_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}"
_PLACES = ("world", "store", "worlds")


class Settings(BaseSettings):
    """A server's settings, from its flags and its environment."""

    model_config = SettingsConfigDict(env_prefix="CHUNKSERVE_", env_ignore_empty=True, frozen=True)

    world: Path = Path("world")
    store: SecretStr | None = None  # its URL may hold a password
    worlds: Path | None = None
    generator: str | None = None
    seed: int | None = None
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    workers: Annotated[int, Field(ge=1, le=256)] = 1
    threads: Annotated[int, Field(ge=1, le=256)] | None = None
    private: bool = False
    secret: SecretStr | None = None
    cors_origin: Annotated[tuple[str, ...], NoDecode] = ()
    check: str | None = None
    tick_rate: Annotated[float, Field(ge=0, le=60)] = 10
    log_format: Literal["text", "json"] = "text"

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, value: object) -> object:
        """Kubernetes sets CHUNKSERVE_PORT to the URL of a Service named chunkserve, in every pod."""
        is_link = isinstance(value, str) and value.startswith(("tcp://", "udp://", "sctp://"))
        return cls.model_fields["port"].default if is_link else value

    @field_validator("cors_origin", mode="before")
    @classmethod
    def _split_origins(cls, value: str | list[str]) -> list[str]:
        """Browsers send an origin in lower case and with no slash at the end."""
        listed = value if isinstance(value, str) else ",".join(value)
        origins = [origin.rstrip("/").lower() for origin in listed.replace(",", " ").split()]
        if not all(re.fullmatch(r"\*|null|[a-z][a-z0-9+.-]*://[^/*]+", origin) for origin in origins):
            raise ValueError("an origin is a scheme and a host with no path, such as https://my.game")
        return origins

    @property
    def location(self) -> str:
        return self.store.get_secret_value() if self.store else str(self.world)


def load_settings(**flags: Any) -> Settings:
    """Flags that are not None, then the environment, then the defaults."""
    given = {name: value for name, value in flags.items() if value is not None}
    places = [name for name in _PLACES if name in given]
    if len(places) > 1:
        raise Problem(f"give --{places[0]} or --{places[1]}, not both")
    if places:
        given = {"store": None, "worlds": None} | given  # a flag outranks the others' variables too
    try:
        settings = Settings(**given)
    except ValidationError as error:
        raise Problem(describe_invalid(error.errors())) from None
    if settings.store is None:
        check_path("the world's folder", str(settings.world))
    else:
        check_location("the store", settings.store.get_secret_value())
    return settings
