"""Snapshots to read the world, transactions to change it."""
