"""Byte histograms, and their projections onto residue channels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaders.kernels.histogram import GROUP_WORDS, PAIR_COUNT, TABLE_COUNT, count_byte_pairs, sum_pair_counts
from wasm_core.backends import WasmWorkspace
from wasm_core.ring import Ring

BYTE_VALUES = np.arange(256)
BLOCK_WORDS = 2**19  # copied to the kernel at a time, so that the block stays in cache


class ByteCounter:
    """A histogram of bytes that arrive in chunks."""

    def __init__(self, workspace: WasmWorkspace) -> None:
        self.workspace = workspace
        self.block = workspace.zeros(BLOCK_WORDS, np.uint32)
        self.tables = workspace.zeros(TABLE_COUNT * PAIR_COUNT, np.uint32)
        self.tail_counts = np.zeros(256, np.int64)

    def add_chunk(self, chunk: memoryview) -> None:
        words = np.frombuffer(chunk, np.uint32, len(chunk) // (4 * GROUP_WORDS) * GROUP_WORDS)
        for start in range(0, len(words), BLOCK_WORDS):
            block = words[start : start + BLOCK_WORDS]
            self.workspace.write(self.block, block)
            self.workspace.run(count_byte_pairs(self.block, len(block) // GROUP_WORDS, self.tables))
        for byte in chunk[words.nbytes :]:
            self.tail_counts[byte] += 1

    def compute_counts(self) -> NDArray[np.int64]:
        histograms = self.workspace.zeros(4 * 256, np.uint32)
        self.workspace.run(sum_pair_counts(self.tables, histograms))
        return self.tail_counts + self.workspace.copy(histograms).reshape(4, 256).sum(axis=0, dtype=np.int64)


def pool_counts(counts: NDArray[np.int64], groups: NDArray[Any], group_count: int = 0) -> NDArray[np.int64]:
    """Sum the byte `counts` by each byte's entry in `groups`."""
    return np.bincount(groups.astype(np.intp), counts, group_count).astype(np.int64)


def compute_channel_histograms(counts: NDArray[np.int64], ring: Ring) -> list[NDArray[np.int64]]:
    return [pool_counts(counts, BYTE_VALUES % modulus, modulus) for modulus in ring.moduli]
