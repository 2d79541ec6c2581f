"""Chunk summaries: small copies of the edited chunks, which are quick to read in bulk."""
