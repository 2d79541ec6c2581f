"""An S3-compatible server on loopback: moto's."""

import contextlib
import os
import subprocess
import sys
import uuid

import httpx

from tests.support.daemons import free_port, wait_for_port


class S3:
    def __init__(self, port):
        self.endpoint = f"http://127.0.0.1:{port}"
        # Without an endpoint and keys, a client would go looking for them on the network.
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "dummy-id",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def new_bucket(self):
        name = f"backups-{uuid.uuid4().hex}"
        httpx.put(f"{self.endpoint}/{name}", timeout=60, trust_env=False).raise_for_status()
        return f"s3://{name}"


def inherited_settings():
    """Variables that could send an S3 client somewhere else."""
    return [name for name in os.environ if name.startswith("AWS_") or name.upper().endswith("_PROXY")]


@contextlib.contextmanager
def running_s3():
    port = free_port()
    s3 = S3(port)
    kept = {name: value for name, value in os.environ.items() if name not in inherited_settings()}
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, env=kept | s3.environment, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for_port(port, process)
            yield s3
        finally:
            process.kill()
