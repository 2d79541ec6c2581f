"""Whether a server could start on a world's documents."""

from chunkserve.world.config import ReadDocument, fingerprint, load_config, load_generator, load_palette


def check_documents(read: ReadDocument) -> None:
    """Reads all that a start reads, and raises what it would raise."""
    config = load_config(read)
    load_palette(config, load_generator(config, read))
    fingerprint(config, read)
