"""Following a moving player with the regions that they lack."""
