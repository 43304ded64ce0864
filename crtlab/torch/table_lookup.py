"""A coded layer's dot products with a few activations, in a few dozen PyTorch operations.

Decoding the rows takes hundreds of operations, whose launches are most of a GPU's time. Here each byte of a
row's codes selects one of 256 dot products instead.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from shaders.kernels.tree_code import ENTRY_COUNT, GROUP_AXES, WINDOW_AXES
from wasm_core.compression import tree_code
from wasm_core.compression.coded_layer import CodedLayer


class TableLookup:
    """The channels of all tiers are in one list, with each tier padded to whole bytes."""

    def __init__(self, layer: CodedLayer, device: torch.device) -> None:
        window_count = layer.channel_counts.shape[1] + 1  # per tier; the last is all zeros
        windows, codebooks = [], []
        for tier_index, counts in enumerate(layer.channel_counts):
            padded_counts = np.append(counts, counts.sum() % 2).astype(np.intp)
            windows.append(np.repeat(tier_index * window_count + np.arange(window_count), padded_counts))
            codebooks.append(tree_code.get_codebook_indices(padded_counts))
        self.window_indices = torch.as_tensor(np.concatenate(windows), device=device)
        self.entries = torch.as_tensor(tree_code.load_codebooks()[np.concatenate(codebooks)], device=device)
        offsets = ENTRY_COUNT**2 * torch.arange(len(self.entries) // 2, dtype=torch.int32, device=device)
        self.table_offsets = offsets.split([len(indices) // 2 for indices in windows])

    def multiply(self, projections: Tensor, packed_codes: Sequence[Tensor]) -> list[Tensor]:
        """Each tier's products, rows × activations. `projections` is tiers × axes × activations."""
        windows = nn.functional.pad(projections, (0, 0, 0, WINDOW_AXES)).unfold(1, WINDOW_AXES, GROUP_AXES)
        products = self.entries @ windows.flatten(0, 1)[self.window_indices].mT
        tables = (products[1::2, :, None] + products[::2, None]).flatten(0, 2)
        return [
            nn.functional.embedding_bag(codes + offsets, tables, mode="sum")
            if len(offsets)
            else tables.new_zeros(len(codes), tables.shape[1])
            for codes, offsets in zip(packed_codes, self.table_offsets, strict=True)
        ]
