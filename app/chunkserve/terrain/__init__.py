"""Generators: terrain as a pure function of settings, seed and wrapped position."""
