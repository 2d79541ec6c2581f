"""The `chunkserve` command."""
