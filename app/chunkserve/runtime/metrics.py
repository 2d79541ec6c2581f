"""What `/metrics` reports. Workers write to files in a shared folder, and any of them adds those up."""

import os
from collections.abc import Iterator

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

# The library reads this as it is imported, so it must be set before a worker starts.
FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)

_OWN = CollectorRegistry()


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(name, meaning, labels, "chunkserve", registry=_OWN)


def _histogram(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(name, meaning, labels, "chunkserve", registry=_OWN, buckets=_SECONDS)


def _gauge(name: str, meaning: str) -> Gauge:
    return Gauge(name, meaning, (), "chunkserve", registry=_OWN, multiprocess_mode="livesum")


REQUEST_SECONDS = _histogram(
    "request_seconds",
    "From a request to its last byte. Status 499: the client left first.",
    "route",
    "status",
)
ANSWER_CACHE = _counter("answer_cache", "Answers by their outcome: hit, miss or not_modified.", "outcome")
CACHE_BYTES = _gauge("cache_bytes", "What the caches hold in memory.")
BUILD_SECONDS = _histogram("build_seconds", "Building an answer, its wait included.", "resource")
BUILD_BUSY_SECONDS = _counter(
    "build_busy_seconds", "Time that build threads have worked. Its rate is how many are busy."
)
BUILDS_CANCELLED = _counter("builds_cancelled", "Builds dropped because nobody waited for them any more.")
QUEUED_JOBS = _gauge("queued_jobs", "Jobs that wait for a build thread.")
HEAVY_BUILDS = _gauge("heavy_builds", "Heavy builds, waiting or under way.")
COMMIT_SECONDS = _histogram(
    "commit_seconds", "A commit, ok or failed, its wait for the write lock included.", "outcome"
)
STREAMS = _gauge("streams", "Open WebSocket streams.")
MOVING_CELLS = _gauge("moving_cells", "Cells that moved in the simulator's last step.")


class _WithoutCreationTimes(Collector):
    """Several workers cannot report those, and one worker should report the same as several."""

    def collect(self) -> Iterator[Metric]:
        for metric in _OWN.collect():
            metric.samples = [sample for sample in metric.samples if not sample.name.endswith("_created")]
            yield metric


class _Revision(Collector):
    """It is a world's, where all else is the server's."""

    def __init__(self, revision: int) -> None:
        self._revision = revision

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("chunkserve_revision", "The newest revision heard of.", self._revision)


def render(revision: int | None) -> bytes:
    registry = CollectorRegistry()
    if FOLDER_VARIABLE in os.environ:
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_WithoutCreationTimes())
    if revision is not None:
        registry.register(_Revision(revision))
    return prometheus_client.generate_latest(registry)


def forget_worker(pid: int) -> None:
    """Its gauges stop counting. Its counters stay, so that totals never fall."""
    multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
