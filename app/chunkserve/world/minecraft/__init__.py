"""Brings Minecraft's builds and saves into worlds."""
