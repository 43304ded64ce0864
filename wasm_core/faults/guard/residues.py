"""The residues of a segment's rows and columns, computed by the kernel one cache-sized block at a time."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from shaders.kernels.guard import GROUP_SIZE, MODULI, reduce_lines
from wasm_core.backends import WasmWorkspace
from wasm_core.backends.workspace import Bytes
from wasm_core.faults.guard.layout import TILE_MULTIPLE, Layout
from wasm_core.ring import Ring

RING = Ring(MODULI)
ROWS, COLUMNS = 0, 1
GROUP_COUNT = len(MODULI) // GROUP_SIZE
COLUMN_BLOCK_WIDTH = 4104  # words; not a power of two, so that a column is spread over the cache sets
BLOCK_BYTES = 2**22  # large enough to amortise a kernel call, and small enough to stay in the cache

type Words = NDArray[np.uint32]
# (offset, size) -> consecutive chunks of that range. They end early where the data does.
type ByteSource = Callable[[int, int], Iterable[Bytes]]


def make_buffer_source(data: bytes | bytearray | Bytes) -> ByteSource:
    values = np.frombuffer(data, np.uint8)
    return lambda offset, size: [values[offset : offset + size]]


@cache
def compute_kernel_tables(line_length: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The `weights` and `biases` of `reduce_lines`, with each value repeated for every lane."""
    moduli = np.array(MODULI, np.int64)
    powers = np.array([[pow(2**16, half, m) for m in MODULI] for half in range(2 * line_length)], np.int64)
    centred = (powers + moduli // 2) % moduli - moduli // 2
    weights = centred[1::2] << 16 | centred[0::2] & 0xFFFF
    biases = 2**15 * centred.sum(axis=0) % moduli + 2**30 // moduli * moduli
    return weights.astype(np.int32).repeat(TILE_MULTIPLE), biases.astype(np.int32).repeat(TILE_MULTIPLE)


class ResidueCalculator:
    """Computes residues for one layout, as bytes of shape (side, tile_count, modulus)."""

    def __init__(self, workspace: WasmWorkspace, layout: Layout) -> None:
        self.workspace, self.layout = workspace, layout
        self.line_count = layout.side * layout.tile_count
        self.block_stripes = min(layout.side, BLOCK_BYTES // layout.stripe_bytes)
        self.block = workspace.zeros(self.block_stripes * self.line_count, np.int32)
        self.weights, self.biases = map(workspace.array, compute_kernel_tables(layout.side))
        self.residues = workspace.zeros(GROUP_COUNT * self.line_count, np.int32)
        self.get_call = cache(reduce_lines)  # every segment repeats the same calls

    def reduce_block(self, first_line: int, block_count: int, stride: int, group_count: int) -> None:
        arrays, side = (self.block, self.weights, self.biases, self.residues), self.layout.side
        self.workspace.run(
            self.get_call(*arrays, self.line_count, first_line, block_count, side, stride, group_count)
        )

    def read_residues(self, group_count: int) -> Bytes:
        groups = self.workspace.copy(self.residues, group_count * self.line_count).reshape(group_count, -1)
        return np.stack(list(groups), axis=1).view(np.uint8).reshape(*self.layout.shape[1:], -1)

    def compute_rows(self, source: ByteSource, offset: int = 0, group_count: int = GROUP_COUNT) -> Bytes:
        """The rows of the segment at `offset`. Pieces go straight to the workspace, with no other copy."""
        layout = self.layout
        for row in range(0, layout.side, self.block_stripes):
            stripe_count = min(self.block_stripes, layout.side - row)
            size, position = stripe_count * layout.stripe_bytes, 0
            for chunk in source(offset + row * layout.stripe_bytes, size):
                self.workspace.upload(self.block.storage, position, chunk)
                position += chunk.size
            if position < size:
                self.workspace.upload(self.block.storage, position, np.zeros(size - position, np.uint8))
            self.reduce_block(row * layout.tile_count, stripe_count, layout.tile_count, group_count)
        return self.read_residues(group_count)

    def compute_columns(self, words: Words) -> Bytes:
        stripes = words.view(np.int32).reshape(self.layout.side, self.line_count)
        width = self.line_count if words.size <= self.block.length else COLUMN_BLOCK_WIDTH
        for first_line in range(0, self.line_count, width):
            block = stripes[:, first_line : first_line + width]
            self.workspace.write(self.block, block)
            self.reduce_block(first_line, 1, block.shape[1], GROUP_COUNT)
        return self.read_residues(GROUP_COUNT)

    def compute_segment(self, words: Words) -> Bytes:
        """The residues of a segment's ROWS and COLUMNS."""
        rows = self.compute_rows(make_buffer_source(words.reshape(-1).view(np.uint8)))
        return np.stack([rows, self.compute_columns(words)])
