"""The package as users get it: packed and installed outside the checkout, or imported from a server."""

import io
import json
import shutil
import subprocess
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image, ImageColor

from tests.support.editing import edit, fill
from tests.support.programs import ROOT, require, require_npm
from tests.support.server import Server
from tests.support.static_host import static_host
from tests.support.stream_client import token_for

CONSUMER = """
import { connect, type Region } from "chunkserve";
import { TerrainGroup } from "chunkserve/three";

const terrain = await connect("http://127.0.0.1:8000", { radius: 8, token: async () => "…" });
terrain.addEventListener("update", ({ put, remove }) => [put satisfies Region[], remove satisfies string[]]);
new TerrainGroup(terrain).position.set(1, 2, 3);
for (const region of terrain.regions.values()) region.geometry().positions satisfies Float32Array;
// @ts-expect-error
await terrain.edit([{ op: "set", cell: "air" }]);
"""


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text('{"type": "module"}')
    archive = run(require("npm"), "pack", "--silent", ROOT / "clients/js", cwd=folder).strip()
    run("npm", "install", "--offline", "--no-audit", "--no-fund", f"./{archive}", cwd=folder)
    assert [path.name for path in (folder / "node_modules").glob("[a-z]*")] == ["chunkserve"]
    for package in ("ws", "three", "@types"):
        (folder / "node_modules" / package).symlink_to(require_npm(package))
    shutil.copy(Path(__file__).with_name("follow.js"), folder)
    return folder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("installed") / "world", "--generator", "classic") as server:
        yield server


@pytest.fixture(scope="module")
def open_page(project):
    """`open_page(open_tab, folder)` gives a tab on another origin, with the package in `folder`."""
    with static_host(project) as url:

        def open_one(open_tab, folder, three="three.module.js"):
            imports = {
                "chunkserve": f"{folder}/index.js",
                "chunkserve/three": f"{folder}/three.js",
                "three": f"./node_modules/three/build/{three}",
            }
            page = project / f"{len(list(project.iterdir()))}.html"
            script = json.dumps({"imports": imports})
            page.write_text(f'<link rel="icon" href="data:,"><script type="importmap">{script}</script>')
            return open_tab(f"{url}/{page.name}")

        yield open_one


def listed(server, x, y, z):
    regions = server.get(f"/v1/lod/{(x + 96) // 16}/{y // 16}/{z // 16}", radius=4).json()["regions"]
    assert len(regions) > 20
    return {region["id"]: [region["etag"], region["triangles"]] for region in regions}


def followed(tab, server, start):
    script = "async (given) => (await import('./follow.js')).follow(...given)"
    return tab.page.evaluate(script, [server.url, {"token": token_for(server)}, start])


@pytest.mark.slow
def test_in_node_it_holds_exactly_the_listings_meshes(project, server):
    start = [4008, 8, 8]
    script = f"""
        import WebSocket from "ws";
        import {{ follow }} from "./follow.js";
        const options = {{ WebSocket, token: "{token_for(server)}" }};
        console.log(JSON.stringify(await follow("{server.url}", options, {start})));
    """
    held = json.loads(run("node", "--input-type=module", "--eval", script, cwd=project))
    assert held == listed(server, *start)


@pytest.mark.parametrize(("source", "z"), [("installed", 1000), ("served", 2008)])
@pytest.mark.slow
def test_in_chromium_a_worker_decodes_exactly_the_listings_meshes(source, z, open_page, open_tab, server):
    tab = open_page(
        open_tab, f"{server.url}/client" if source == "served" else "./node_modules/chunkserve/src"
    )
    with tab.page.expect_worker():
        held = followed(tab, server, [-56, 8, z])
    assert held == listed(server, -56, 8, z)


def test_a_page_whose_bundler_lost_the_worker_decodes_all_the_same(project, open_page, open_tab, server):
    shutil.copytree(project / "node_modules/chunkserve/src", project / "bundle")
    (project / "bundle/worker.js").unlink()
    tab = open_page(open_tab, "./bundle")
    assert followed(tab, server, [-56, 8, 3000]) == listed(server, -56, 8, 3000)
    assert any("decoded on the main thread" in error for error in tab.errors)
    tab.errors.clear()


@pytest.mark.slow
def test_its_types_hold_in_a_strict_project(project):
    (project / "consumer.ts").write_text(CONSUMER)
    flags = "--strict --noEmit --skipLibCheck --module nodenext --target es2022 --types three"
    run(require_npm("typescript") / "bin/tsc", *flags.split(), "consumer.ts", cwd=project)


DRAW = """async ([url, options, daylight]) => {
  const [{ connect }, { TerrainGroup }, THREE] = await Promise.all(
    ["chunkserve", "chunkserve/three", "three"].map((name) => import(name)));
  const terrain = await connect(url, { radius: 1, position: [4, 310, 4], ...options });
  const camera = new THREE.OrthographicCamera(0, 8, 0, -8);
  camera.position.set(0, 310, 0);
  camera.rotation.x = -Math.PI / 2;
  const group = Object.assign(new TerrainGroup(terrain, camera), { daylight });
  const scene = new THREE.Scene().add(group, new THREE.AmbientLight("white", Math.PI));
  const renderer = THREE.WebGLRenderer ? new THREE.WebGLRenderer() : await new THREE.WebGPURenderer().init();
  renderer.setSize(128, 128);
  await Promise.all([terrain.settled(), group.painted]);
  renderer.render(scene, camera);
  terrain.close();
  return renderer.domElement.toDataURL();
}"""


def test_three_draws_the_palettes_colours_textures_and_light(open_page, open_tab, server):
    edit(server, fill((0, 300, 0), (7, 300, 7), "brick"), fill((0, 300, 0), (0, 300, 0), "lamp"))
    tab = open_page(open_tab, f"{server.url}/client")

    def drawn(daylight=1, **options):
        with urlopen(tab.page.evaluate(DRAW, [server.url, options, daylight])) as picture:
            return np.asarray(Image.open(picture).convert("RGB"), int)

    brick = next(entry for entry in server.get("/v1/world").json()["palette"] if entry["name"] == "brick")
    assert abs(drawn()[16:, 16:] - ImageColor.getrgb(brick["color"])).max() <= 1

    strip = np.asarray(Image.open(io.BytesIO(server.get("/v1/textures.png").content)).convert("RGB"), int)
    day, night = drawn(textures=True, light=True), drawn(0, textures=True, light=True)
    assert abs(day[16:32, 48:64] - strip.reshape(-1, 16, 16, 3)[brick["layers"]["top"]]).max() <= 1
    assert (night[:16, :16] == day[:16, :16]).all()
    assert day[-16:, -16:].mean() > night[16:32, 16:32].mean() > 2 * night[-16:, -16:].mean()


@pytest.mark.slow
def test_under_webgpu_renderer_three_says_once_which_renderer_it_needs(open_page, open_tab, server):
    edit(server, fill((-8, 299, -8), (7, 299, 7), "stone"), fill((4, 301, 4), (4, 301, 4), "glass"))
    tab = open_page(open_tab, f"{server.url}/client", three="three.webgpu.js")
    tab.page.evaluate(DRAW, [server.url, {}, 1])
    edit(server, fill((-8, 299, -8), (7, 299, 7), "air"), fill((4, 301, 4), (4, 301, 4), "air"))
    errors, tab.errors[:] = list(tab.errors), []
    assert sum("needs THREE.WebGLRenderer" in error for error in errors) == 1, errors
