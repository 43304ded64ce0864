"""Dense layers: three tiled matrix products, and the transposes between them.

Activations and their gradients are unit-major, `batch` samples per unit, so a vector holds adjacent samples.
Weights are unit-major too, `fan_in` per unit. Every product therefore broadcasts scalars from its left
matrix and loads vectors from its right matrix, with no sum across lanes.
"""

from typing import NamedTuple

from shaders.kernel import kernel
from shaders.kernels.products import TILE_ROWS, Matrix, Product, list_tile_offsets, load_tile, store_tile
from shaders.language import (
    Array,
    Vec,
    convert,
    f32,
    lane_sums,
    lanes,
    maximum,
    on_gpu,
    parallel,
    u32,
    vec,
    where,
)

CACHED_UNITS = 48  # this many rows of weights and of gradients fit the L1 cache


class Activations(NamedTuple):
    outputs: Matrix
    biases: Array[f32]
    relu: bool

    def get_initial_sums(self, unit: int, _sample: int) -> list[Vec]:
        return [vec(self.biases[unit + row]) for row, _ in list_tile_offsets()]

    def store_sums(self, sums: list[Vec], unit: int, sample: int, _split: int) -> None:
        activations = [maximum(total, 0) if self.relu else total for total in sums]
        store_tile(self.outputs.slice_from(unit, sample), activations)


@kernel(aligned=True, relu=(False, True))
def forward(
    weights: Array[f32],
    biases: Array[f32],
    inputs: Array[f32],
    outputs: Array[f32],
    units: int,
    fan_in: int,
    batch: int,
    relu: bool,
) -> None:
    """outputs = weights @ inputs + biases."""
    product = Product(Matrix(weights, fan_in), Matrix(inputs, batch), units, batch, fan_in)
    product.compute(Activations(Matrix(outputs, batch), biases, relu))


class InputGradients(NamedTuple):
    """`gradients` has `fan_in` rows for each split. Unless `is_first`, the sums add to its values."""

    gradients: Matrix
    fan_in: int
    is_first: bool

    def get_initial_sums(self, row: int, sample: int) -> list[Vec]:
        if self.is_first:
            return [vec(0) for _ in list_tile_offsets()]
        return load_tile(self.gradients.slice_from(row, sample))

    def store_sums(self, sums: list[Vec], row: int, sample: int, split: int) -> None:
        store_tile(self.gradients.slice_from(split * self.fan_in + row, sample), sums)


@kernel(aligned=True)
def backward(
    weights: Array[f32],
    output_gradients: Array[f32],
    inputs: Array[f32],
    input_gradients: Array[f32],
    units: int,
    fan_in: int,
    batch: int,
    split_count: int,
    scale: f32,
) -> None:
    """input_gradients = scale × weightsᵀ @ output_gradients, or 0 where ReLU or dropout zeroed the input.

    On the GPU, `input_gradients` has the capacity for `split_count` partial results.
    """
    left, right = Matrix(weights, fan_in, is_transposed=True), Matrix(output_gradients, batch)
    gradients = Matrix(input_gradients, batch)
    first_product = Product(left, right, fan_in, batch, units if on_gpu() else min(units, CACHED_UNITS))
    first_product.compute(InputGradients(gradients, fan_in, is_first=True), split_count)
    if not on_gpu():
        for unit in range(CACHED_UNITS, units, CACHED_UNITS):
            depth = min(units - unit, CACHED_UNITS)
            product = Product(left.slice_from(0, unit), right.slice_from(unit, 0), fan_in, batch, depth)
            product.compute(InputGradients(gradients, fan_in, is_first=False))
    for i in parallel(range(0, fan_in * batch, lanes())):
        total = input_gradients.load(i)
        for split in range(1, split_count if on_gpu() else 1):
            total += input_gradients.load(split * fan_in * batch + i)
        input_gradients.store(i, where(abs(inputs.load(i)) > 0, total * scale, 0))


class ParameterGradients(NamedTuple):
    """The first tile of each row also sums its units' bias gradients."""

    output_gradients: Matrix
    weight_gradients: Matrix
    bias_gradients: Array[f32]

    def get_initial_sums(self, _unit: int, _column: int) -> list[Vec]:
        return [vec(0) for _ in list_tile_offsets()]

    def store_sums(self, sums: list[Vec], unit: int, column: int, _split: int) -> None:
        store_tile(self.weight_gradients.slice_from(unit, column), sums)
        if column == 0:
            batch = self.output_gradients.stride
            totals = [vec(0) for _ in range(TILE_ROWS)]
            for sample in range(0, batch, lanes()):
                for row in range(TILE_ROWS):
                    totals[row] += self.output_gradients.values.load((unit + row) * batch + sample)
            self.bias_gradients.store(unit, lane_sums(totals))


@kernel(aligned=True)
def compute_parameter_gradients(
    output_gradients: Array[f32],
    samples: Array[f32],
    weight_gradients: Array[f32],
    bias_gradients: Array[f32],
    units: int,
    fan_in: int,
    batch: int,
) -> None:
    """weight_gradients = output_gradients @ samples, where `samples` is the sample-major input."""
    left = Matrix(output_gradients, batch)
    product = Product(left, Matrix(samples, fan_in), units, fan_in, batch)
    product.compute(ParameterGradients(left, Matrix(weight_gradients, fan_in), bias_gradients))


def transpose_into(values: Array[f32], transposed: Array[f32], rows: int, columns: int) -> None:
    for row, column in parallel(range(0, rows, lanes()), range(0, columns, lanes())):
        tile, target = values[row * columns + column :], transposed[column * rows + row :]
        for j in range(lanes()):
            target.store(j * rows, vec(*[tile[i * columns + j] for i in range(lanes())]))


@kernel(aligned=True)
def transpose(values: Array[f32], transposed: Array[f32], rows: int, columns: int) -> None:
    """Convert a matrix between unit-major and sample-major order."""
    transpose_into(values, transposed, rows, columns)


@kernel(aligned=True)
def collect(
    values: Array[f32], step_counter: Array[int], collected: Array[f32], units: int, batch: int
) -> None:
    """Append this batch's `values` to `collected`, in sample-major order."""
    transpose_into(values, collected[(step_counter[0] - 1) * units * batch :], units, batch)


def hash_counters(counters: Vec) -> Vec:
    """24 pseudorandom bits per counter, from MurmurHash3's finaliser."""
    mixed = (counters ^ (counters >> 16)) * 0x85EBCA6B
    return ((mixed ^ (mixed >> 13)) * 0xC2B2AE35) >> 8


@kernel(aligned=True)
def dropout(values: Array[f32], step_counter: Array[int], count: int, seed: u32, rate: f32) -> None:
    """Zero each value with probability `rate`, and scale the rest to preserve the mean."""
    for i in parallel(range(0, count, lanes())):
        counters = convert(vec(*range(lanes())), u32) + (seed + u32(step_counter[0] * count + i))
        values.store(
            i, where(hash_counters(counters) < u32(rate * 2**24), 0, values.load(i) * (1 / (1 - rate)))
        )
