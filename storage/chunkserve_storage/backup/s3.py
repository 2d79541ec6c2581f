"""Backups in an S3 bucket, set up as for AWS's own tools: by AWS_* variables and ~/.aws."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from urllib.parse import unquote

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from chunkserve_storage.disk import MIB
from chunkserve_storage.reading import TooLarge
from chunkserve_storage.store import StoreError

_CLIENT_CONFIG = Config(
    connect_timeout=5,
    retries={"mode": "standard", "max_attempts": 5},
    # Some compatible services refuse AWS's newer checksums, and a backup has its own.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class Bucket:
    """A prefix in an S3 bucket, for a backup."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._bucket, _, path = url.removeprefix("s3://").partition("/")
        self._prefix = "".join(f"{part}/" for part in unquote(path).split("/") if part)
        with self._as_store_errors():
            session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
            self._client = session.client("s3", config=_CLIENT_CONFIG)
        may_lack_tls = os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("true", "1", "yes", "y", "on")
        if not self._client.meta.endpoint_url.startswith("https://") and not may_lack_tls:
            raise StoreError(f"{self} needs an https:// endpoint, or http:// with AWS_ALLOW_HTTP=true")

    def __str__(self) -> str:
        return self._url

    def read(self, name: str, max_bytes: int) -> bytes | None:
        with self._as_store_errors(), contextlib.suppress(self._client.exceptions.NoSuchKey):
            answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            with contextlib.closing(answer["Body"]) as body:
                if answer["ContentLength"] > max_bytes:
                    raise TooLarge(f"{name} in {self}", max_bytes)
                return bytes(body.read())
        return None

    def sha256(self, name: str) -> str:
        with self._as_store_errors():
            hashed = hashlib.sha256()
            body = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"]
            for piece in body.iter_chunks(MIB):
                hashed.update(piece)
            return hashed.hexdigest()

    def write(self, name: str, data: bytes) -> None:
        with self._as_store_errors():
            # Not in parts: an interrupted multipart upload would stay in the bucket, unseen and billed.
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=data)

    def names(self) -> list[str]:
        with self._as_store_errors():
            listing = self._client.get_paginator("list_objects_v2")
            pages = listing.paginate(Bucket=self._bucket, Prefix=self._prefix, Delimiter="/")
            paths = list(pages.search("[CommonPrefixes[].Prefix, Contents[].Key][]"))
        # A console's "new folder" is an object named as the prefix itself.
        return [name for path in paths if (name := path.removeprefix(self._prefix).rstrip("/"))]

    @contextlib.contextmanager
    def _as_store_errors(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            raise StoreError(f"cannot use {self}: {' '.join(str(error).split())}") from None
