"""Files of heights: each reader gives `Samples`, which `height_image.py` turns into levels."""
