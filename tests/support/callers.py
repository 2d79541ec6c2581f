"""Work for a named caller, without a request."""

from chunkserve.runtime.callers import CALLER


async def as_caller(name, work):
    """Run it as a task of its own."""
    CALLER.set(lambda: name)
    return await work
