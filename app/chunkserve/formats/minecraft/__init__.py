"""Readers of the files of Minecraft Java Edition, and the rules that turn its blocks into cells."""
