"""Questions about the ground: cells, collisions, maps and where to spawn."""
