"""The viewer of a world that is mounted in a game's own server."""

from contextlib import closing

from starlette.applications import Starlette
from starlette.routing import Mount

import chunkserve
from tests.support.daemons import eventually
from tests.support.editing import edit, fill, read_cell
from tests.support.host import Site, hosted
from tests.support.stream_client import token_for


def test_viewer_draws_and_digs_under_a_prefix(open_tab, tmp_path):
    with (
        closing(chunkserve.create_app(tmp_path, generator="classic")) as arena,
        hosted(Starlette(routes=[Mount("/games/arena", arena)])) as url,
        closing(Site(f"{url}/games/arena", tmp_path)) as site,
    ):
        edit(site, fill((-3, 40, -3), (3, 40, 3), "brick"))
        tab = open_tab(f"{site.url}?radius=1&quality=low#0.5,45,0.5,0,-90", size=(480, 420))
        tab.await_state()
        red, _, blue = tab.pixels()[210, 240]
        assert red > blue + 40
        tab.sign_in(token_for(site))
        tab.page.mouse.click(240, 210)
        eventually(lambda: read_cell(site, (0, 40, 0))["side_a"] == 0)
        tab.page.close()
