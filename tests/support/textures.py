"""Small PNG files."""

import io

import numpy as np
from PIL import Image


def png(color=(200, 30, 30, 255), size=16):
    return saved(Image.new("RGBA", (size, size), color))


def saved(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def pixels_of(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"))
