from tests.support.scene_fixtures import floor, ramp, reads, world  # noqa: F401
