"""Encoders and decoders of the files that the server reads and writes."""
