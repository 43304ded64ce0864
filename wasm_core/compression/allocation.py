"""Rate-distortion bit allocation: more bits for common rows, and for axes of high variance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaders.kernels.tree_code import GROUP_AXES
from wasm_core.compression.tree_code import DISTORTIONS

MAX_TIER_COUNT = 6  # the scan builds one set of tables per tier
TABLE_DISTORTION = 6e-4  # from the scan's 7-bit tables, relative to the variance
DENSE_DISTORTION = 6e-5  # the distortion of a row stored in 8 bits


@dataclass(frozen=True)
class Allocation:
    """Rows in order of importance: `dense_count` 8-bit rows, then tiers of `tier_sizes` rows each."""

    dense_count: int
    tier_sizes: NDArray[np.intp]
    channel_counts: NDArray[np.uint8]  # tiers x groups
    predicted_distortion: float


def allocate_steps(
    weights: NDArray[Any], step_costs: NDArray[Any], distortions: NDArray[Any], budget: float
) -> NDArray[np.intp]:
    """Return each item's step count on the convex curve `distortions`, allocated greedily by gain per cost.

    Item i at step k has distortion `weights[i] * distortions[k]` and costs `step_costs[i] * k`.
    """
    gains = np.outer(weights / step_costs, -np.diff(distortions))
    items = np.argsort(-gains, axis=None, kind="stable") // gains.shape[1]
    steps = np.zeros(len(weights), np.intp)
    while len(items := items[step_costs[items] <= budget]):  # cheaper steps fill what a costly one leaves
        taken_count = np.searchsorted(np.cumsum(step_costs[items], dtype=np.float64), budget, side="right")
        steps += np.bincount(items[:taken_count], minlength=len(weights))
        budget -= step_costs[items[:taken_count]].sum(dtype=np.float64)
        items = items[taken_count:]
    return steps


def split_into_tiers(importances: NDArray[Any]) -> NDArray[np.intp]:
    """The boundaries of k-means clusters of the logarithms of `importances`, which descend."""
    values = -np.log(importances)
    totals = np.concatenate([[0], np.cumsum(values)])
    boundaries = np.unique(np.linspace(0, len(values), MAX_TIER_COUNT + 1).astype(np.intp))
    for _ in range(50):
        centres = np.diff(totals[boundaries]) / np.diff(boundaries)
        inner = np.searchsorted(values, (centres[1:] + centres[:-1]) / 2)
        if np.array_equal(inner, boundaries[1:-1]):
            break
        boundaries = np.unique(np.concatenate([[0], inner, [len(values)]]))
    return boundaries


def allocate_tiers(
    importances: NDArray[Any], group_variances: NDArray[Any], dense_count: int, code_bytes: float
) -> Allocation:
    coded = importances[dense_count:]
    boundaries = split_into_tiers(coded)
    sizes, group_count = np.diff(boundaries), len(group_variances)
    weights = np.outer(np.add.reduceat(coded, boundaries[:-1]), group_variances).ravel()
    budget = code_bytes - dense_count * group_count * GROUP_AXES - len(coded) / 2  # a row is padded to a byte
    counts = allocate_steps(weights, np.repeat(sizes / 2, group_count), DISTORTIONS, budget)
    distortion = weights @ (DISTORTIONS[counts] + TABLE_DISTORTION)
    distortion += DENSE_DISTORTION * importances[:dense_count].sum() * group_variances.sum()
    return Allocation(dense_count, sizes, counts.reshape(-1, group_count).astype(np.uint8), float(distortion))


def plan_allocation(
    importances: NDArray[Any], group_variances: NDArray[Any], code_bytes: float
) -> Allocation:
    """The allocation of `code_bytes` with the least predicted distortion. `importances` descend."""
    max_dense_count = min(len(importances) - 1, int(code_bytes / (len(group_variances) * GROUP_AXES + 1)))
    dense_counts = np.unique(np.geomspace(1, max_dense_count + 1, 24).astype(np.intp) - 1)
    candidates = [
        allocate_tiers(importances, group_variances, int(count), code_bytes) for count in dense_counts
    ]
    return min(candidates, key=lambda candidate: candidate.predicted_distortion)
