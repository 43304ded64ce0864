"""The path that a GPU takes for a few activations, run on the CPU for degenerate layers."""

import numpy as np
import pytest
import torch

from crtlab.torch.coded_matrix import Decoder
from crtlab.torch.table_lookup import TableLookup
from shaders.kernels.tree_code import GROUP_AXES
from wasm_core.compression.coded_layer import CodedLayer

WIDTH, GROUP_COUNT = 19, 2
# Each tier's channel counts, and each row's tier. The number of tiers marks a dense row.
LAYOUTS = {
    "odd channel counts": ([[3, 2], [0, 1]], [2, 0, 1, 0, 2, 1]),
    "no dense rows": ([[12, 12], [1, 0]], [1, 0, 1]),
    "only dense rows": ([[2, 1]], [1, 1]),
    "a tier without channels": ([[0, 0], [2, 1]], [0, 1, 2, 0]),
    "a tier without rows": ([[2, 1], [4, 4]], [1, 2, 1]),
    "no channels": ([[0, 0]], [0, 1, 0]),
}


def make_layer(channel_counts, row_tiers, is_rotated):
    rng, axis_count, tier_count = np.random.default_rng(0), GROUP_COUNT * GROUP_AXES, len(channel_counts)
    counts, tier_sizes = np.array(channel_counts), np.bincount(row_tiers, minlength=tier_count + 1)
    tensors = {
        "mean_row": rng.standard_normal(WIDTH, np.float32),
        "activation_mean": rng.standard_normal(WIDTH, np.float32),
        "basis_axes": rng.integers(-3, 4, (axis_count, WIDTH), np.int8)
        if is_rotated
        else rng.permutation(WIDTH)[:axis_count].astype(np.int32),
        "basis_scales": rng.random(axis_count, np.float32),
        "channel_counts": counts.astype(np.uint8),
        "gains": rng.random((tier_count + 1, GROUP_COUNT)).astype(np.float16),
        "row_tiers": np.array(row_tiers, np.uint8),
        "row_scales": rng.random(len(row_tiers)).astype(np.float16),
        "row_biases": rng.random(len(row_tiers)).astype(np.float16),
        "bias_offset": np.ones(1, np.float32),
        "codes": rng.integers(256, size=tier_sizes[:-1] @ ((counts.sum(axis=1) + 1) // 2), dtype=np.uint8),
        "dense_rows": rng.integers(-9, 9, (tier_sizes[-1], axis_count), np.int8),
    }
    return CodedLayer.from_tensors(tensors)


@pytest.mark.parametrize("is_rotated", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_lookup_agrees_with_the_decoded_matrix(layout, is_rotated):
    layer, device = make_layer(*LAYOUTS[layout], is_rotated), torch.device("cpu")
    decoder, dense = Decoder(layer, device), layer.to_dense()
    decoder.table_lookup = TableLookup(layer, device)
    for row_count in (0, 1, 16, 17):
        activations = np.random.default_rng(1).standard_normal((row_count, WIDTH), np.float32)
        actual = decoder.compute_logits(torch.from_numpy(activations))
        np.testing.assert_allclose(actual, activations @ dense.weight.T + dense.bias, atol=1e-4)
