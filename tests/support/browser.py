"""Headless Chromium with software WebGL, and pages that fail a test if they log an error."""

import io
from contextlib import contextmanager

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require

PATIENCE_MS = 90_000
# This list replaces Playwright's own. The first two are hidden pages that each new window would load.
_UNWANTED_FEATURES = [
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "SpareRendererForSitePerProcess",
    "DialMediaRouteProvider",
    "MediaRouter",
    "OptimizationHints",
    "Translate",
    "HttpsUpgrades",
    "PaintHolding",
]
_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    # Only WebGL needs the emulated GPU. The rest of a page is much cheaper to draw without it.
    "--disable-gpu-compositing",
    "--disable-gpu-rasterization",
    f"--disable-features={','.join(_UNWANTED_FEATURES)}",
]

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    executable = require("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=_FLAGS) as browser,
    ):
        yield browser


class Tab:
    """It asks for reduced motion, so the viewer draws only when something changes."""

    def __init__(self, browser, url, size=(320, 240), **context):
        viewport = {"width": size[0], "height": size[1]}
        self.page = browser.new_page(viewport=viewport, reduced_motion="reduce", **context)
        self.page.set_default_timeout(PATIENCE_MS)
        self.errors = []
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.goto(url)

    def _note(self, message):
        # WebGL reports a wrong call as a warning. Taking a screenshot draws a remark on speed.
        if message.type in ("error", "warning") and "GPU stall due to ReadPixels" not in message.text:
            self.errors.append(message.text)

    def expect(self, selector):
        return expect(self.page.locator(selector))

    def await_frames(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def await_state(self, state="ready"):
        self.await_frames()
        # This looks at every frame, while `expect` soon looks only once a second.
        self.page.wait_for_function("(state) => document.body.dataset.state === state", arg=state)

    def jump(self, *camera):
        """Moves the viewer's camera, and waits for the view from there."""
        self.page.evaluate("(camera) => { location.hash = camera }", camera)
        self.await_state()

    def sign_in(self, token):
        self.page.fill("#token", token)
        self.page.keyboard.press("Enter")
        self.expect("#sign-in").to_be_hidden()

    def pixels(self):
        """[row, column, red/green/blue]"""
        self.await_frames()
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"), int)
