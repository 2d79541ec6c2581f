"""A game's own application under a stock uvicorn, on a thread of the test's process."""

import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from tests.support.daemons import eventually


@contextmanager
def hosted(application, **options):
    """Gives its URL."""
    server = uvicorn.Server(uvicorn.Config(application, log_config=None, **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


class Site:
    """One world under a prefix. It stands in for a `Server` in the other helpers."""

    def __init__(self, url, location):
        self.url, self.location = url, str(location)
        self.http = httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False)

    def get(self, path, **parameters):
        response = self.http.get(path, params=parameters or None)
        assert response.status_code == 200, response.text
        return response

    def close(self):
        self.http.close()
