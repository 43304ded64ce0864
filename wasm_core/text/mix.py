"""`mix`: an online context-mixing model, which learns a weight for each context's prediction."""

from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaders.kernels import contexts, experts, history_table, mixing
from wasm_core import backends
from wasm_core.progress import Task
from wasm_core.text.byte_tree import build_byte_tree
from wasm_core.text.events import cluster_bytes
from wasm_core.text.scoring import Bytes, Prediction, SplitText

BYTES_PER_BUCKET = 2
MIN_BUCKETS, MAX_BUCKETS = 2**18, 2**22
MAX_RUN_LENGTH = 48
MAX_MIXED_COUNT = 38
PRIOR_TOTAL = 8
INITIAL_WEIGHT = 0.12
RATE, EARLY_RATE = 0.0006, 0.0015
MIN_SLICE_BYTES = 1024


class History(NamedTuple):
    """The bit history of one context: recency-weighted counts of each value, and the latest bit."""

    zeros: int
    ones: int
    latest: int

    def append_bit(self, bit: int) -> History:
        agreeing, other = (self.ones, self.zeros) if bit else (self.zeros, self.ones)
        other = other if other <= 2 else min(other // 2 + 2, other - 1, 7)
        agreeing = min(agreeing + 1, MAX_RUN_LENGTH if other == 0 else MAX_MIXED_COUNT // (other + 1) + 2)
        return History(other, agreeing, 1) if bit else History(agreeing, other, 0)


@cache
def list_histories() -> list[History]:
    """Return every reachable history, shortest first."""
    reached = {History(0, 0, 0)}
    while frontier := {history.append_bit(bit) for history in reached for bit in (0, 1)} - reached:
        reached |= frontier
    return sorted(reached, key=lambda history: (history.zeros + history.ones, history))


def build_transitions() -> Bytes:
    """Return the index of the next history, as `transitions[bit, history]`."""
    indices = {history: index for index, history in enumerate(list_histories())}
    transitions = np.zeros((2, experts.HISTORY_COUNT), np.uint8)
    transitions[:, : len(indices)] = [
        [indices[history.append_bit(bit)] for history in indices] for bit in (0, 1)
    ]
    return transitions


def build_initial_counts() -> NDArray[np.float32]:
    """Return `counts[bit, context, history]`: `PRIOR_TOTAL` bits, divided as the history's own are."""
    counts = np.full((2, contexts.CONTEXT_COUNT, experts.HISTORY_COUNT), 0.4, np.float32)
    for index, history in enumerate(list_histories()):
        counts[:, :, index] += [[history.zeros], [history.ones]]
    counts *= PRIOR_TOTAL / counts.sum(axis=0)
    return counts


@dataclass(frozen=True)
class MixedPrediction(Prediction):
    """`weights[expert]` is the final weight of log-odds within ±1, averaged over the held-out decisions."""

    weights: NDArray[np.float64]


def predict_mixed(
    text: SplitText, distribution_count: int = 0, fixed_weight: float | None = None
) -> Task[MixedPrediction]:
    """A `fixed_weight` freezes every expert's weight at that value. Naive Bayes has weight 1."""
    length, distribution_count = len(text.values), min(distribution_count, len(text.held_out))
    bucket_count = min(max(2 ** (length // BYTES_PER_BUCKET).bit_length(), MIN_BUCKETS), MAX_BUCKETS)
    paths, depths = build_byte_tree(text.training)
    history_counts = build_initial_counts()
    initial_weights = np.zeros((mixing.WEIGHT_SET_COUNT, 2, experts.EXPERT_COUNT), np.float32)
    initial_weights[:, 0] = (fixed_weight or INITIAL_WEIGHT) / experts.SELECTOR_COUNT
    with backends.cpu() as workspace:
        probabilities, distributions = (
            workspace.zeros(size, np.float64) for size in (len(text.held_out), distribution_count * 256)
        )
        weights, gain = workspace.array(initial_weights), workspace.array(np.ones(1, np.float32))
        selection_counts = workspace.zeros(mixing.WEIGHT_SET_COUNT, np.int32)
        process = partial(
            mixing.predict_mixed,
            text=workspace.array(text.values),
            split=text.split,
            registers=workspace.zeros(contexts.REGISTER_COUNT, np.uint64),
            successors=workspace.zeros(256, np.uint16),
            event_table=workspace.array(cluster_bytes(text.training, 1, 16)),
            paths=workspace.array(paths),
            depths=workspace.array(depths),
            buckets=workspace.zeros((bucket_count + 1) * history_table.BUCKET_BYTES, np.uint8),
            bucket_count=bucket_count,
            history_transitions=workspace.array(build_transitions()),
            history_counts=workspace.array(history_counts),
            history_log_odds=workspace.array(
                np.log(history_counts[1] / history_counts[0], dtype=np.float64).astype(np.float32)
            ),
            cells=workspace.zeros(experts.CELL_COUNT, np.int32),
            last_seen=workspace.zeros(bucket_count, np.int32),
            match_state=workspace.zeros(2, np.int32),
            weights=weights,
            gain=gain,
            selection_counts=selection_counts,
            rate=0 if fixed_weight else RATE,
            early_rate=0 if fixed_weight else EARLY_RATE,
            probabilities=probabilities,
            distributions=distributions,
            distribution_count=distribution_count,
        )
        for part in backends.slices(length, MIN_SLICE_BYTES):
            workspace.run(process(start=part.start, end=part.stop))
            yield part.stop / length
        set_weights = workspace.copy(gain) * workspace.copy(weights).reshape(initial_weights.shape).sum(
            axis=1
        )
        return MixedPrediction(
            workspace.copy(probabilities),
            workspace.copy(distributions).reshape(distribution_count, 256),
            experts.SELECTOR_COUNT
            * np.average(set_weights, axis=0, weights=workspace.copy(selection_counts)),
        )
