"""What three.js shows of a GLB that it has only loaded."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import chunkserve
from chunkserve.voxels.stock import Stock
from tests.support.browser import Tab
from tests.support.editing import edit, fill
from tests.support.house import INSIDE, OUTSIDE, check_inside, check_outside, export_house, patch
from tests.support.programs import require_npm
from tests.support.slopes import diagonal_slope
from tests.support.static_host import static_host


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The page and the files that it loads."""
    folder = tmp_path_factory.mktemp("gltf")
    (folder / "three").symlink_to(require_npm("three"))
    shutil.copy(Path(__file__).with_name("gltf_page.html"), folder / "index.html")
    return folder


@pytest.fixture(scope="module")
def shared_tab(browser, folder):
    with static_host(folder) as url:
        tab = Tab(browser, url, size=(640, 480))
        with closing(tab.page.context):
            yield tab


@pytest.fixture
def show(shared_tab, tmp_path):
    """`show(url, (eye, target), sun)` gives the picture. A relative URL is a file in `folder`."""

    def picture(url, view, sun=None):
        asked = {"url": url, "eye": view[0], "target": view[1], "sun": sun}
        shared_tab.page.evaluate("(asked) => show(asked)", asked)
        image = Image.fromarray(shared_tab.pixels().astype(np.uint8))
        image.save(tmp_path / f"{len(list(tmp_path.glob('*.png')))}.png")  # for whoever reads a failure
        return image

    yield picture
    assert shared_tab.errors == []


@pytest.mark.slow
def test_an_export_is_textured_and_lit(show, folder):
    name = export_house(folder).name
    check_outside(show(name, OUTSIDE, sun=(1, 2, 1.5)))
    check_inside(show(name, INSIDE))


@pytest.mark.parametrize(
    "options", [pytest.param("ao=true", marks=pytest.mark.slow), "ao=true&light=true&textures=true"]
)
def test_a_compact_view_looks_like_a_plain_one(show, shared_server, options):
    url, view = f"{shared_server.url}/v1/lod/0/0/0.glb?radius=5&detail=4&{options}", ((8, 60, 70), (8, 0, 8))
    plain, compact = (np.asarray(show(url + more, view, (1, 2, 1.5)), int) for more in ("", "&compact=true"))
    assert len(np.unique(plain.reshape(-1, 3), axis=0)) > 1000
    assert (abs(compact - plain).max(axis=2) > 3).mean() < 0.002


def test_a_region_fetches_its_textures_by_itself(show, meadow):
    edit(meadow, fill((800, 32, 800), (815, 47, 815), "brick"))
    wall = show(f"{meadow.url}/v1/meshes/0/50/2/50.glb?textures=true", ((8, 8, 19), (8, 8, 0)))
    pixels = patch(wall, 0, 0, 1, 1)
    assert 0.2 < (pixels[:, 1] > 120).mean() < 0.45  # mortar
    assert (pixels[:, 0] > 2 * pixels[:, 1]).mean() > 0.5


def test_a_diagonal_slope_of_ground_has_no_dark_teeth(show, folder, tmp_path):
    """Here only grass is the generator's ground, so moss shows what the teeth look like."""
    dark_shares = {}
    with chunkserve.open(tmp_path / "world", create=True, generator="classic") as world:
        for material in (Stock.GRASS, Stock.MOSS):
            world.write((-16, 32, -16), diagonal_slope(material, 48))
            (folder / f"{material}.glb").write_bytes(world.mesh(1, (0, 3, 0)))
            green = patch(
                show(f"{material}.glb", ((30, 22, 34), (22, 8, 22)), (1, 2, -1)), 0.3, 0.3, 0.7, 0.7
            )[:, 1]
            dark_shares[material] = (green < 0.8 * np.median(green)).mean()
    assert dark_shares[Stock.GRASS] == 0
    assert dark_shares[Stock.MOSS] > 0.05
