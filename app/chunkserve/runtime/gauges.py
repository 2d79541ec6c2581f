"""The gauges that are read off the pool and the caches."""

from chunkserve.runtime import budget, metrics
from chunkserve.runtime.builds import BUILDS


def sample_gauges() -> None:
    metrics.CACHE_BYTES.set(budget.used_bytes())
    metrics.QUEUED_JOBS.set(BUILDS.queued_jobs)
    metrics.HEAVY_BUILDS.set(BUILDS.heavy_builds)
