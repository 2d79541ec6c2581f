"""Who changed which cells: an entry for each change, committed with it."""
