"""Sky light and lamp light: where they reach, and how they shade a region's faces."""
