"""Backups in an S3 bucket, set up by the usual AWS_* variables."""

import contextlib
from collections.abc import Iterator
from datetime import timedelta
from pathlib import PurePosixPath

from obstore.exceptions import BaseError
from obstore.store import S3Store

from chunkserve_storage.store import StoreError


class Bucket:
    def __init__(self, url: str) -> None:
        self._url = url
        with self._as_store_errors():
            self._objects = S3Store.from_url(
                url, retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=60)}
            )

    def __str__(self) -> str:
        return self._url

    def read(self, name: str) -> bytes | None:
        with self._as_store_errors(), contextlib.suppress(FileNotFoundError):
            return bytes(self._objects.get(name).bytes())
        return None

    def write(self, name: str, data: bytes) -> None:
        with self._as_store_errors():
            # An interrupted multipart upload would stay in the bucket, unseen and billed.
            self._objects.put(name, data, use_multipart=False)

    def names(self) -> list[str]:
        with self._as_store_errors():
            listing = self._objects.list_with_delimiter()
        paths = [*listing["common_prefixes"], *(entry["path"] for entry in listing["objects"])]
        return [PurePosixPath(path).name for path in paths if path]

    @contextlib.contextmanager
    def _as_store_errors(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            cause = str(error).partition("\n\nDebug source")[0]
            # All that the library says of an endpoint that it will not use.
            if cause.endswith("builder error"):
                cause = "AWS_ENDPOINT_URL must be an https:// URL, or http:// with AWS_ALLOW_HTTP=true"
            raise StoreError(f"cannot use {self}: {' '.join(cause.split())}") from None
