"""The JavaScript client in Chromium, beside GLTFLoader, and how soon it notices a frozen server."""

import json
import os
import signal
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.timing import new_server
from tests.support.browser import chromium
from tests.support.programs import ROOT
from tests.support.static_host import static_host

REPEATS = 3
IMPORT = """async () => Object.assign(globalThis, ...await Promise.all(
  ["chunkserve", "chunkserve/three", "three/addons/loaders/GLTFLoader.js"].map((name) => import(name))))"""
# Each gives its milliseconds, and the meshes that it made.
PACKAGE = """async ([url, { cell }, options]) => {
  const start = performance.now();
  globalThis.terrain = await connect(url, { position: cell, ...options });
  const group = new TerrainGroup(terrain);
  await terrain.settled();
  return [performance.now() - start, group.children.length];
}"""
LOADER = """async ([url, { chunk }]) => {
  const start = performance.now();
  const { regions } = await (await fetch(`${url}/v1/lod/${chunk.join("/")}`)).json();
  const loader = new GLTFLoader();
  const scenes = await Promise.all(regions.map((region) => loader.loadAsync(url + region.url)));
  return [performance.now() - start, scenes.length];
}"""


def run(report):
    if not (ROOT / "node_modules/three").is_dir():
        report.skip("it needs `npm install`")
        return
    with new_server("--seed", 0) as server, pages(server) as (browser, new_page):
        spawn = server.get("/v1/world").json()["spawn"]

        def load(script, **options):
            with new_page() as page:
                return page.evaluate(script, [server.url, spawn, options])

        # The first round fills the server's caches.
        _, *rounds = ([load(PACKAGE), load(LOADER)] for _ in range(1 + REPEATS))
        (count,) = {count for pair in rounds for _, count in pair}
        ours, theirs = (median(ms for ms, _ in side) for side in zip(*rounds, strict=True))
        report.figure(f"a default view's {count} regions as three.js geometry, GLTFLoader", theirs, "ms")
        report.figure("the same with the package, from connecting", ours, "ms")
        report.target("the package over GLTFLoader", theirs / ours, at_least=3)

        for name, options in ("plain", {}), ("lit", {"ao": True, "light": True, "textures": True}):
            with new_page() as page:
                browser.start_tracing(page=page, categories=["toplevel"])
                page.evaluate(PACKAGE, [server.url, spawn, options])
                tasks = main_thread_tasks(json.loads(browser.stop_tracing())["traceEvents"])
            report.target(f"longest task on the main thread, {name}", longest(tasks, "dur"), "ms", at_most=16)
            report.figure("the same, in CPU time", longest(tasks, "tdur"), "ms")

        with new_page() as page:
            page.evaluate(PACKAGE, [server.url, spawn, {"radius": 1}])
            report.target(
                "from freezing the server to offline", offline_seconds(page, server), "s", at_most=15
            )


@contextmanager
def pages(server):
    """Each page has an empty cache and has run none of the code yet."""
    imports = {
        "chunkserve": f"{server.url}/client/index.js",
        "chunkserve/three": f"{server.url}/client/three.js",
        "three": "./three/build/three.module.js",
        "three/addons/": "./three/examples/jsm/",
    }
    with tempfile.TemporaryDirectory() as folder, static_host(folder) as url, chromium() as browser:
        Path(folder, "three").symlink_to(ROOT / "node_modules/three")
        Path(folder, "index.html").write_text(
            f'<script type="importmap">{json.dumps({"imports": imports})}</script>'
        )

        @contextmanager
        def new_page():
            with browser.new_context() as context:
                page = context.new_page()
                page.goto(url)
                page.evaluate(f"({IMPORT})().then(() => {{}})")
                yield page

        yield browser, new_page


def main_thread_tasks(events):
    threads = {(each["pid"], each["tid"]) for each in events if each["args"].get("name") == "CrRendererMain"}
    return [each for each in events if (each["pid"], each["tid"]) in threads and "RunTask" in each["name"]]


def longest(tasks, clock):
    return max(task.get(clock, 0) for task in tasks) / 1e3


def offline_seconds(page, server):
    os.kill(server.process.pid, signal.SIGSTOP)
    start = time.perf_counter()
    page.wait_for_function("terrain.state === 'offline'", polling=50)
    return time.perf_counter() - start
