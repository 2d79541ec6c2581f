"""Where a query is at a time, from its definition."""

import math

import numpy as np


def points_at(query, times):
    times = np.asarray(times, float)[:, None]
    if query["kind"] in ("ray", "sweep"):
        return query["origin"] + times * query["direction"] / np.linalg.norm(query["direction"])
    if query["kind"] == "arc":
        return query["origin"] + times * query["velocity"] + times**2 * query["gravity"] / 2
    degree = len(query["points"]) - 1
    weights = [math.comb(degree, k) * times**k * (1 - times) ** (degree - k) for k in range(degree + 1)]
    return query["points"][0] + sum(
        w * (p - query["points"][0]) for w, p in zip(weights, query["points"], strict=True)
    )
