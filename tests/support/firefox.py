"""Debian's Firefox, driven over WebDriver BiDi. It has WebGL only on a display, so it gets a virtual one."""

import base64
import io
import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
from PIL import Image
from websockets.sync.client import connect

from tests.support.daemons import eventually
from tests.support.programs import require

_PREFERENCES = {
    # It then reaches nothing but the addresses that a test gives as numbers.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "ui.prefersReducedMotion": 1,
    "webgl.force-enabled": True,
}


class FirefoxTab:
    def __init__(self, socket):
        self.errors = []
        self._socket = socket
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.getTree")["contexts"][0]["context"]
        self.call("browsingContext.setViewport", viewport={"width": 480, "height": 360})

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(120)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def call(self, method, **params):
        return self._call(method, context=self._context, **params)

    def evaluate(self, expression):
        target = {"context": self._context}
        answer = self._call("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer
        return answer["result"].get("value")

    def click(self, x, y):
        steps = [{"type": "pointerMove", "x": x, "y": y}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.call("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def pixels(self):
        png = base64.b64decode(self.call("browsingContext.captureScreenshot")["data"])
        return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int)


@contextmanager
def firefox_tab(profile):
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items()]
    (profile / "user.js").write_text("".join(lines))
    log = profile / "firefox.log"
    command = [require("xvfb-run"), "--auto-servernum", require("firefox-esr"), "--no-remote"]
    command += ["--profile", profile, "--remote-debugging-port", "0"]
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | {"HOME": str(profile), "TMPDIR": str(profile)},
            start_new_session=True,
        )
    try:
        url = eventually(lambda: re.search(r"ws://127\.0\.0\.1:\d+", log.read_text()), 120)[0]
        with connect(f"{url}/session", proxy=None, max_size=None, ping_interval=None) as socket:
            yield FirefoxTab(socket)
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()
