from tests.viewer.conftest import browser, open_tab

__all__ = ["browser", "open_tab"]
