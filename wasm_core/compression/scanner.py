"""Evaluates a `CodedLayer` on the CPU straight from its codes, with the `vocabulary.scan` kernel."""

import threading
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaders.kernels.tree_code import GROUP_AXES, HALF_ENTRY_COUNT, LANES, WINDOW_AXES
from shaders.kernels.vocabulary import BLOCK_ROWS, DIRECTION_SCALE, MAX_RUN_QUADS, QUAD_CHANNELS, scan
from wasm_core import backends
from wasm_core.compression import tree_code
from wasm_core.compression.coded_layer import CodedLayer, Tier
from wasm_core.compression.numerics import Floats
from wasm_core.nn.padding import pad_to_shape, round_up

MAX_BATCH_SIZE = 16
MAX_RUN_GAIN_RATIO = 2.5  # a run's tables share one step, so its channels must be of similar size


def pad_by_repetition(values: NDArray[Any], multiple: int) -> NDArray[Any]:
    """Repeat the last row up to a multiple of `multiple` rows. A repeated row writes the same logit again."""
    return values[np.minimum(np.arange(round_up(len(values), multiple)), len(values) - 1)]


def pack_axis_pairs(rows: NDArray[Any]) -> NDArray[np.int32]:
    """The last dimension as int16, with axes i and i + 4 of each group in one word."""
    groups = rows.astype(np.int16).reshape(-1, 2, LANES).transpose(0, 2, 1)
    return np.ascontiguousarray(groups).view(np.int32).reshape(*rows.shape[:-1], rows.shape[-1] // 2)


def interleave_rows(rows: NDArray[np.int8]) -> NDArray[np.int32]:
    """The layout of `vocabulary.multiply_four_rows`."""
    words = pack_axis_pairs(pad_by_repetition(rows, LANES))
    return words.reshape(-1, LANES, words.shape[1] // LANES, LANES).transpose(0, 2, 1, 3).ravel()


def interleave_codes(packed_codes: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Order `packed_codes` by block, then by channel pair. Byte 4i + j of a vector is row 4j + i."""
    rows = np.pad(pad_by_repetition(packed_codes, BLOCK_ROWS), ((0, 0), (0, packed_codes.shape[1] % 2)))
    blocks = rows.reshape(len(rows) // BLOCK_ROWS, BLOCK_ROWS // 16, LANES, LANES, rows.shape[1])
    return blocks.transpose(0, 4, 1, 3, 2).ravel().view(np.int32)


def split_into_runs(quad_gains: Floats) -> list[int]:
    """The number of quads in each run."""
    quad_counts: list[int] = []
    limit = 0.0
    for gain in quad_gains.tolist():
        if not quad_counts or gain > limit or quad_counts[-1] == MAX_RUN_QUADS:
            quad_counts.append(0)
            limit = max(limit, MAX_RUN_GAIN_RATIO * gain)
        quad_counts[-1] += 1
    return quad_counts


def make_schedule(tier: Tier) -> list[int]:
    """One tier's part of the kernel's `schedule`."""
    group_count = len(tier.channel_counts)
    groups = np.repeat(np.arange(group_count), tier.channel_counts)
    channels = (
        np.stack([groups, tree_code.get_codebook_indices(tier.channel_counts)], axis=1).ravel().tolist()
    )
    padding = [group_count, 0] * (-len(groups) % QUAD_CHANNELS)  # channels on the zeros after the last group
    quad_counts = split_into_runs(
        np.maximum.reduceat(tier.gains[groups], np.arange(0, len(groups), QUAD_CHANNELS))
    )
    return [-(-len(tier.row_indices) // BLOCK_ROWS), len(quad_counts), *quad_counts, *channels, *padding]


class Scanner:
    """Holds a copy of the layer's codes in a workspace. Safe to share between threads."""

    def __init__(self, layer: CodedLayer) -> None:
        self.lock = threading.Lock()
        self.workspace = workspace = backends.cpu()
        weakref.finalize(self, workspace.close)
        self.logit_count, self.width = layer.shape
        self.padded_width = round_up(self.width, GROUP_AXES)
        tiers, basis = list(layer.iterate_tiers()), layer.basis
        axis_count, dense_indices = len(basis.scales), pad_by_repetition(layer.dense_row_indices, LANES)
        max_channel_count = int(layer.channel_counts.sum(axis=1).max()) + QUAD_CHANNELS
        order = np.concatenate(
            [*(pad_by_repetition(tier.row_indices, BLOCK_ROWS) for tier in tiers), dense_indices]
        )
        schedule = [
            self.padded_width,
            axis_count,
            basis.is_rotated,
            len(tiers),
            len(dense_indices),
            self.logit_count,
        ]
        schedule += [max_channel_count, *(value for tier in tiers for value in make_schedule(tier))]
        vectors = np.stack([layer.activation_mean, layer.mean_row, np.ones_like(layer.mean_row)])
        padding = ((0, 0), (0, self.padded_width - self.width))
        directions = pack_axis_pairs(
            np.rint(tree_code.load_codebooks()[:, :HALF_ENTRY_COUNT] * DIRECTION_SCALE)
        )
        codes = [*(interleave_codes(tier.packed_codes) for tier in tiers), interleave_rows(layer.dense_rows)]
        self.activations = workspace.zeros(MAX_BATCH_SIZE * self.padded_width, np.float32)
        self.logits = workspace.zeros(MAX_BATCH_SIZE * self.logit_count, np.float32)
        arrays = (
            self.activations,
            self.logits,
            workspace.array(np.array(schedule, np.int32)),
            workspace.array(np.pad(vectors, padding)),
            workspace.array(interleave_rows(np.pad(basis.axes, padding)) if basis.is_rotated else basis.axes),
            workspace.array(layer.gains.repeat(GROUP_AXES, axis=1) * basis.scales),
            workspace.array(directions.transpose(0, 2, 1)),
            workspace.array(np.concatenate(codes)),
            workspace.array(layer.row_scales[order].astype(np.float32)),
            workspace.array(layer.row_biases[order] + layer.bias_offset),
            workspace.array(order.astype(np.int32)),
            workspace.zeros(self.padded_width + axis_count, np.float32),
            workspace.zeros(
                (LANES + HALF_ENTRY_COUNT) * max_channel_count + self.padded_width + WINDOW_AXES, np.int32
            ),
        )
        self.calls = {size: scan(*arrays, size) for size in range(1, MAX_BATCH_SIZE + 1)}

    def write_logits(self, activations: Floats, logits: Floats) -> None:
        """Fill `logits`, which is contiguous, with one row for each row of `activations`."""
        if activations.shape[1:] != (self.width,):
            raise ValueError(f"activations must have rows of {self.width}, not shape {activations.shape}")
        for start in range(0, len(activations), MAX_BATCH_SIZE):
            batch = activations[start : start + MAX_BATCH_SIZE]
            if self.width != self.padded_width:
                batch = pad_to_shape(batch, (len(batch), self.padded_width))
            with self.lock:
                self.workspace.write(self.activations, batch)
                self.workspace.run(self.calls[len(batch)])
                self.workspace.copy_into(self.logits, logits[start : start + len(batch)])

    def compute_logits(self, activations: Floats) -> Floats:
        logits = np.empty((len(activations), self.logit_count), np.float32)
        self.write_logits(activations, logits)
        return logits
