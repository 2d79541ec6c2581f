"""What `import chunkserve` offers."""
