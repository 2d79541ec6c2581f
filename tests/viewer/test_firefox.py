"""The other tests use Chromium. This one needs Debian's firefox-esr, xvfb, xauth and libgl1-mesa-dri."""

import os

import pytest

from tests.support.daemons import eventually
from tests.support.editing import edit, fill, read_cell
from tests.support.firefox import firefox_tab
from tests.support.stream_client import token_for


@pytest.mark.skipif(not os.environ.get("LONG_TESTS"), reason="set LONG_TESTS=1")
def test_firefox_draws_textured_ground_and_digs(meadow, tmp_path):
    edit(meadow, fill((1496, 99, 1496), (1504, 99, 1504), "brick"))
    with firefox_tab(tmp_path) as tab:
        url = f"{meadow.url}/?radius=1#1500.5,103,1500.5,0,-90"
        tab.call("browsingContext.navigate", url=url, wait="complete")
        eventually(lambda: tab.evaluate("document.body.dataset.state") in ("ready", "failed"), 120)
        assert tab.evaluate("message.textContent") == ""
        red, green, _ = tab.pixels()[130:230, 190:290].T
        assert 0.5 < (red > green + 50).mean() < 0.9, "bricks, with mortar between them"

        tab.evaluate(f"token.value = '{token_for(meadow)}'; token.form.requestSubmit()")
        eventually(lambda: tab.evaluate("!tools.hidden"))
        tab.click(240, 180)
        eventually(lambda: read_cell(meadow, (1500, 99, 1500))["side_a"] == 0)
        assert tab.errors == []
