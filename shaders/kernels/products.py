"""Tiled matrix products. A tile is computed from broadcast scalars and loaded vectors.

On the GPU, a workgroup computes a square block, two tiles per invocation, from operands that it first copies
to workgroup memory.
"""

import math
from typing import Any, NamedTuple

from shaders.language import (
    WORKGROUP_SIZE,
    Array,
    Vec,
    f32,
    in_browser,
    lanes,
    on_gpu,
    parallel,
    private,
    shared,
    vec,
    workgroups,
)

# A tile's eight sums and their operands fit the sixteen vector registers of x86-64.
TILE_ROWS = 4
TILE_COLUMNS = 8
INVOCATION_ROWS = 2 * TILE_ROWS
BLOCK_SIDE = math.isqrt(WORKGROUP_SIZE * INVOCATION_ROWS * TILE_COLUMNS)
BLOCK_DEPTH = 32  # both operands then fill the 16 KiB of workgroup memory
MIN_SPLIT_DEPTH = 128
MAX_SPLIT_BLOCKS = 1024  # more workgroups than this make no GPU busier


class Matrix(NamedTuple):
    """A view of a row-major matrix whose rows are `stride` apart, or of its transpose."""

    values: Array[f32]
    stride: int
    is_transposed: bool = False

    @property
    def row_stride(self) -> int:
        return 1 if self.is_transposed else self.stride

    @property
    def column_stride(self) -> int:
        return self.stride if self.is_transposed else 1

    def slice_from(self, row: int, column: int) -> Matrix:
        start = row * self.row_stride + column * self.column_stride
        return Matrix(self.values[start:], self.stride, self.is_transposed)


def divide_up(count: int, divisor: int) -> int:
    return (count + divisor - 1) // divisor


def list_tile_offsets(rows: int = TILE_ROWS) -> list[tuple[int, int]]:
    return [(row, column) for row in range(rows) for column in range(0, TILE_COLUMNS, lanes())]


def load_tile(tile: Matrix, rows: int = TILE_ROWS) -> list[Vec]:
    return [tile.values.load(row * tile.stride + column) for row, column in list_tile_offsets(rows)]


def count_rows(vectors: list[Vec]) -> int:
    return len(vectors) * lanes() // TILE_COLUMNS


def store_tile(tile: Matrix, vectors: list[Vec]) -> None:
    for vector, (row, column) in zip(vectors, list_tile_offsets(count_rows(vectors)), strict=True):
        tile.values.store(row * tile.stride + column, vector)


def load_square(matrix: Matrix) -> list[Vec]:
    """The first `TILE_ROWS` × `TILE_ROWS` elements, as vectors in storage order."""
    return [matrix.values.load(line * matrix.stride) for line in range(TILE_ROWS)]


def add_product(sums: list[Vec], left: Matrix, right: Matrix, depth: int) -> None:
    """Add a tile of `left @ right` to `sums`, which are in the order of `list_tile_offsets`.

    `depth` is a multiple of `TILE_ROWS`.
    """
    factors, vectors = left.values, right.values
    steps = TILE_ROWS if in_browser() or on_gpu() else 1  # wasmtime would hoist every load, and spill
    for _ in range(0, depth, steps):
        # A GPU loads a vector as fast as a scalar. A CPU broadcasts a scalar as it loads it.
        squares = [
            load_square(Matrix(factors[row * left.row_stride :], left.stride))
            for row in range(0, INVOCATION_ROWS if on_gpu() else 0, TILE_ROWS)
        ]
        for step in range(steps):
            loaded = [vectors.load(column) for column in range(0, TILE_COLUMNS, lanes())]
            for row in range(INVOCATION_ROWS if on_gpu() else TILE_ROWS):
                if on_gpu():
                    square, line = squares[row // TILE_ROWS], row % TILE_ROWS
                    factor = vec(square[step][line] if left.is_transposed else square[line][step])
                else:
                    factor = vec(factors[row * left.row_stride :][step * left.column_stride])
                for column, vector in enumerate(loaded):
                    sums[row * len(loaded) + column] += factor * vector
            vectors = vectors[right.stride :]
        factors = factors[steps * left.column_stride :]


def copy_block(source: Matrix, rows: int, columns: int, target: Matrix, invocation: int) -> None:
    """Copy one invocation's vectors of an operand. Adjacent invocations read adjacent addresses.

    `target` has the orientation of `source`. Past `rows` and `columns`, the last line and vector repeat.
    """
    line_count, line_length = (columns, rows) if source.is_transposed else (rows, columns)
    first_line, offset = invocation * lanes() // target.stride, invocation * lanes() % target.stride
    source_values = source.values[min(offset, line_length - lanes()) :]
    lines = range(0, BLOCK_SIDE * BLOCK_DEPTH // target.stride, WORKGROUP_SIZE * lanes() // target.stride)
    vectors = [source_values.load(min(first_line + line, line_count - 1) * source.stride) for line in lines]
    for line, vector in zip(lines, vectors, strict=True):
        target.values.store((first_line + line) * target.stride + offset, vector)


def locate_tile(invocation: int) -> tuple[int, int]:
    """The first row and column of an invocation's tile in its block."""
    tiles_per_row = BLOCK_SIDE // TILE_COLUMNS
    return invocation // tiles_per_row * INVOCATION_ROWS, invocation % tiles_per_row * TILE_COLUMNS


class Product(NamedTuple):
    """`left` is `rows` × `depth`, and `right` is `depth` × `columns`."""

    left: Matrix
    right: Matrix
    rows: int
    columns: int
    depth: int

    def compute(self, output: Any, split_count: int = 1) -> None:
        """Pass each tile's sums to `output.store_sums`, starting from `output.get_initial_sums`.

        The GPU divides the depth into `split_count` splits, and passes on the sums of each separately.
        """
        if on_gpu():
            self.compute_blocks(output, split_count)
        else:
            for row, column in parallel(range(0, self.rows, TILE_ROWS), range(0, self.columns, TILE_COLUMNS)):
                sums = output.get_initial_sums(row, column)
                add_product(sums, self.left.slice_from(row, 0), self.right.slice_from(0, column), self.depth)
                output.store_sums(sums, row, column, 0)

    def compute_blocks(self, output: Any, split_count: int) -> None:
        tile = private(f32, INVOCATION_ROWS * TILE_COLUMNS)
        column_blocks = divide_up(self.columns, BLOCK_SIDE)
        block_count = divide_up(self.rows, BLOCK_SIDE) * column_blocks
        split_depth = divide_up(self.depth, split_count * BLOCK_DEPTH) * BLOCK_DEPTH
        for job in workgroups(block_count * split_count):
            split, block = job // block_count, job % block_count
            first_row = block // column_blocks * BLOCK_SIDE
            first_column = block % column_blocks * BLOCK_SIDE
            for _ in parallel(WORKGROUP_SIZE):
                store_tile(Matrix(tile, TILE_COLUMNS), [vec(0) for _ in list_tile_offsets(INVOCATION_ROWS)])
            for start in range(split * split_depth, min((split + 1) * split_depth, self.depth), BLOCK_DEPTH):
                self.slice_from(first_row, first_column, start).add_block(Matrix(tile, TILE_COLUMNS))
            for invocation in parallel(WORKGROUP_SIZE):
                tile_row, tile_column = locate_tile(invocation)
                for offset in range(0, INVOCATION_ROWS, TILE_ROWS):
                    row, column = first_row + tile_row + offset, first_column + tile_column
                    if row < self.rows and column < self.columns:
                        sums = output.get_initial_sums(row, column)
                        for index, vector in enumerate(
                            load_tile(Matrix(tile, TILE_COLUMNS).slice_from(offset, 0))
                        ):
                            sums[index] += vector
                        output.store_sums(sums, row, column, split)

    def slice_from(self, row: int, column: int, start: int) -> Product:
        left, right = self.left.slice_from(row, start), self.right.slice_from(start, column)
        return Product(left, right, self.rows - row, self.columns - column, self.depth - start)

    def add_block(self, tile: Matrix) -> None:
        """Add the first block's product, to a depth of `BLOCK_DEPTH`, to each invocation's `tile`."""
        left_block = shared(f32, BLOCK_SIDE * BLOCK_DEPTH)
        right_block = shared(f32, BLOCK_SIDE * BLOCK_DEPTH)
        left, right = (
            Matrix(
                left_block, BLOCK_SIDE if self.left.is_transposed else BLOCK_DEPTH, self.left.is_transposed
            ),
            Matrix(right_block, BLOCK_SIDE),
        )
        for invocation in parallel(WORKGROUP_SIZE):
            copy_block(self.left, self.rows, self.depth, left, invocation)
            copy_block(self.right, self.depth, self.columns, right, invocation)
        for invocation in parallel(WORKGROUP_SIZE):
            row, column = locate_tile(invocation)
            sums = load_tile(tile, INVOCATION_ROWS)
            add_product(
                sums, left.slice_from(row, 0), right.slice_from(0, column), min(self.depth, BLOCK_DEPTH)
            )
            store_tile(tile, sums)


def count_splits(rows: int, columns: int, depth: int) -> int:
    """The number of splits of `depth` that gives a product enough workgroups to occupy a GPU."""
    block_count = divide_up(rows, BLOCK_SIDE) * divide_up(columns, BLOCK_SIDE)
    return max(1, min(depth // MIN_SPLIT_DEPTH, MAX_SPLIT_BLOCKS // block_count))
