"""The data on cells: who may see which members, and how it is listed."""
