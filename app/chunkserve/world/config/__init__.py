"""A world's documents: `world.toml`, its textures, and the files that fix its terrain."""
