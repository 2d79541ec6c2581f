"""A region's faces: read, meshed, cached and named."""
