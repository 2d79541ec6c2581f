import numpy as np
import pytest

from chunkserve.errors import Problem
from chunkserve.voxels.color_matching import Swatch, match_colors
from chunkserve.voxels.palette import DEFAULT_MATERIALS, Material, Palette
from chunkserve.voxels.stock import Stock


def greys(count):
    return Palette(
        Material(id=id, name=f"grey{id}", color="#" + f"{id:02x}" * 3) for id in range(1, count + 1)
    )


def test_an_equal_colour_is_reused_and_another_is_added():
    brick, teal, teal_glass = (
        Swatch("#a9503e", "opaque"),
        Swatch("#008080", "opaque"),
        Swatch("#008080", "translucent"),
    )
    ids, added, approximated = match_colors({brick: 1, teal: 1, teal_glass: 1}, Palette())
    assert ids == {brick: Stock.BRICK, teal: added[0].id, teal_glass: added[1].id}
    assert [(material.color, material.group) for material in added] == [teal, teal_glass]
    assert approximated == []
    assert match_colors(ids, Palette([*DEFAULT_MATERIALS, *added])) == (ids, [], [])


@pytest.mark.parametrize("may_add", [True, False])
def test_the_colour_of_sand_does_not_make_a_model_fall(may_add):
    sand = Swatch("#dcbd6e", "opaque")
    assert match_colors({sand: 1}, Palette(), may_add=may_add).ids[sand] != Stock.SAND


def test_the_nearest_to_blue_is_not_the_sea():
    blue = Swatch("#2a7cc3", "opaque")
    assert Palette().hides[match_colors({blue: 1}, Palette(), may_add=False).ids[blue]]


def test_the_last_free_entry_goes_to_the_colour_that_needs_it_most():
    nearly_grey, red, nearly_red = (Swatch(color, "opaque") for color in ("#404041", "#ff0000", "#f00808"))
    ids, added, approximated = match_colors({nearly_grey: 500, nearly_red: 5, red: 50}, greys(254))
    assert ids == {nearly_grey: 0x40, nearly_red: 255, red: 255}
    assert [material.color for material in added] == ["#ff0000"]
    assert approximated == [nearly_grey, nearly_red]


def test_a_new_entry_avoids_a_name_that_was_kept_after_recolouring():
    palette = Palette([Material(id=1, name="VOX_008080", color="#ffffff")])
    [added] = match_colors({Swatch("#008080", "opaque"): 1}, palette).added
    assert Palette([*palette.materials, added]).id_of(added.name) == 2


@pytest.mark.parametrize("present", [0, 100, 255])
def test_a_full_set_of_colours_always_fits_the_palette(present):
    random = np.random.default_rng(present)
    counts = {Swatch("#" + random.bytes(3).hex(), "opaque"): int(random.integers(1, 99)) for _ in range(255)}
    ids, added, approximated = match_colors(counts, greys(present))
    palette = Palette([*greys(present).materials, *added])
    assert len(palette.materials) == 255
    assert {swatch for swatch, id in ids.items() if bytes(palette.srgb[id]).hex() != swatch.color[1:]} == {
        *approximated
    }
    assert len(approximated) == present


def test_a_palette_with_nothing_to_choose_from_is_refused():
    with pytest.raises(Problem, match="no solid material"):
        match_colors({Swatch("#008080", "opaque"): 1}, Palette([]), may_add=False)
