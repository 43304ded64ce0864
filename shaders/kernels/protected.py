"""Integer layers that run once per channel, and the steps that combine the channels between layers.

Lanes are rows: an activation array holds `BLOCK` rows of the first unit, the same rows of the next unit,
and so on, block after block. Signed numbers are in two's complement. A weight word packs the weights of two
adjacent inputs, because WebAssembly multiplies 16-bit pairs in one instruction.
"""

from typing import NamedTuple

from shaders.kernel import kernel
from shaders.kernels.code import REFUSED, ROUNDING_CONSTANT
from shaders.language import (
    Array,
    Vec,
    across,
    clamp,
    convert,
    f32,
    i32,
    in_browser,
    lanes,
    maximum,
    on_gpu,
    paired_dot,
    parallel,
    reinterpret,
    shared,
    u32,
    vec,
    where,
    workgroups,
)

BLOCK = 8
TILE = 4  # units that share each load of their inputs
MAX_ACTIVATION = 2**14  # the maximum magnitude of an input or an activation
SEGMENT_PAIRS = 256  # a sum of this many pairs of inputs times bytes is within ±(2^31 - 2^23)
TABLE_RANGE = 2**15  # a lookup table covers -TABLE_RANGE to TABLE_RANGE
KNOT_BITS = 4  # a lookup table has one knot per 2^KNOT_BITS steps


def dot_pairs(a: Vec, b: Vec) -> Vec:
    if not on_gpu():
        return paired_dot(a, b)
    x, y = convert(a, i32), convert(b, i32)
    return convert((x << 16 >> 16) * (y << 16 >> 16) + (x >> 16) * (y >> 16), u32)


@kernel(numbers=("u32",))
def pack_inputs(inputs: Array[u32], packed: Array[u32], block_count: int, fan_in: int) -> None:
    """Pack adjacent inputs into one word, as their weights are."""
    pairs = (fan_in + 1) // 2
    for block, pair in parallel(block_count, pairs):
        source, destination = (
            inputs[(block * fan_in + 2 * pair) * BLOCK :],
            packed[(block * pairs + pair) * BLOCK :],
        )
        second = BLOCK if 2 * pair + 1 < fan_in else 0  # an unpaired input has a weight of 0
        for row in range(0, BLOCK, lanes()):
            destination.store(row, source.load(row) & 0xFFFF | source.load(row + second) << 16)


class ByteModulus(NamedTuple):
    """An odd modulus below 256. `fold_factors` packs 1 and the residue of 2^16 that is nearest to 0."""

    value: u32
    fold_factors: u32
    reciprocal: f32

    def compute_offset(self, offset: u32) -> u32:
        """The number to add to x, so that `reduce` returns (x + `offset`) mod `value`."""
        return offset % self.value + 2**15 - self.value // 2

    def reduce(self, x: Vec) -> Vec:
        """(x - 2^15 + `value` // 2) mod `value`, for any signed x."""
        folded = dot_pairs(x ^ 2**15, vec(self.fold_factors))  # the XOR makes the low half signed
        if on_gpu():
            return (folded + (self.value << 15) + self.value // 2) % self.value
        # As |folded| < 2^22, the nearest quotient is exact in f32. It fits the low half of the float's bits.
        rounded = convert(convert(folded, i32), f32) * self.reciprocal + ROUNDING_CONSTANT
        return folded + self.value // 2 - paired_dot(reinterpret(rounded, u32), vec(self.value))


def make_byte_modulus(value: u32) -> ByteModulus:
    carry = (2**16 + value // 2) % value - value // 2
    return ByteModulus(value, carry << 16 | 1, 1 / f32(value))


def has_fast_broadcast() -> bool:
    """Wasmtime takes three instructions to load a word into every lane, and one to load a vector."""
    return on_gpu() or in_browser()


def broadcast_weights(column: Array[u32], vectors: Array[u32], pairs: int, units: int) -> None:
    for _ in range(pairs):
        for unit in range(TILE):
            vectors.store(unit * lanes(), vec(column[unit]))
        column, vectors = column[units:], vectors[TILE * lanes() :]


def accumulate(
    totals: list[list[Vec]], inputs: Array[u32], weights: Array[u32], pairs: int, units: int
) -> None:
    """Add a block's products to the `totals` of `TILE` units. `weights` starts at the first unit."""
    for _ in range(pairs):
        loaded = [inputs.load(row) for row in range(0, BLOCK, lanes())]
        for unit in range(TILE):
            weight = vec(weights[unit]) if has_fast_broadcast() else weights.load(unit * lanes())
            for part in range(BLOCK // lanes()):
                totals[unit][part] += dot_pairs(loaded[part], weight)
        inputs, weights = inputs[BLOCK:], weights[units if has_fast_broadcast() else TILE * lanes() :]


@kernel(numbers=("u32",), is_modular=(True, False), is_first_segment=(True, False))
def multiply(
    inputs: Array[u32],
    weights: Array[u32],
    moduli: Array[u32],
    sums: Array[u32],
    channels: int,
    replica_count: int,
    batch_count: int,
    block_count: int,
    pairs: int,
    units: int,
    start: int,
    parameter_count: int,
    first_pair: int,
    offset: u32,
    is_modular: bool,
    is_first_segment: bool,
) -> None:
    """One segment of a layer, with a workgroup per channel and batch. Channels share only `inputs`.

    Each of `replica_count` weight sets runs `batch_count` batches of `block_count` blocks. A segment is up to
    `SEGMENT_PAIRS` pairs of inputs from `first_pair` on. The first adds its products to the biases, and a
    later one to `sums`. Adding `offset` makes every sum positive. Unless `is_modular`, each channel is a
    plain copy of the network.
    """
    for job in workgroups(channels * replica_count * batch_count):
        channel, batch = job // (replica_count * batch_count), job % (replica_count * batch_count)
        matrix = weights[(batch // batch_count * channels + channel) * parameter_count + start :]
        modulus, pair_count = make_byte_modulus(moduli[channel]), min(pairs - first_pair, SEGMENT_PAIRS)
        channel_offset = modulus.compute_offset(offset) if is_modular else offset
        if not has_fast_broadcast():
            vectors = shared(u32, SEGMENT_PAIRS * TILE * lanes())
        step = 1 if has_fast_broadcast() else block_count
        for first_block, first in parallel(range(0, block_count, step), range(0, units, TILE)):
            column, biases = matrix[first_pair * units + first :], matrix[pairs * units + first :]
            if not has_fast_broadcast():
                broadcast_weights(column, vectors, pair_count, units)
            for block in range(first_block, first_block + step):
                results = sums[((job * block_count + block) * units + first) * BLOCK :]
                totals = [
                    [
                        vec(biases[unit] + channel_offset)
                        if is_first_segment
                        else results.load(unit * BLOCK + row) + channel_offset
                        for row in range(0, BLOCK, lanes())
                    ]
                    for unit in range(TILE)
                ]
                block_inputs = inputs[((batch * block_count + block) * pairs + first_pair) * BLOCK :]
                accumulate(
                    totals, block_inputs, column if has_fast_broadcast() else vectors, pair_count, units
                )
                for unit in range(TILE):
                    if first + unit < units:
                        for part in range(BLOCK // lanes()):
                            total = totals[unit][part]
                            results.store(
                                unit * BLOCK + part * lanes(), modulus.reduce(total) if is_modular else total
                            )


def hash_word[Lanes: (int, Vec)](x: Lanes) -> Lanes:
    """A hash in which every bit depends on every other."""
    y = (x ^ (x >> 16)) * 0x7FEB352D
    z = (y ^ (y >> 15)) * 0x846CA68B
    return z ^ (z >> 16)


@kernel(numbers=("u32",))
def inject_upsets(
    sums: Array[u32],
    thresholds: Array[u32],
    part_count: int,
    length: int,
    first_index: u32,
    bits: u32,
    seed: u32,
) -> None:
    """Flip one of the low `bits` of each sum with probability `thresholds[part]` / 2^31.

    Each part has `length` sums. They follow `first_index` others, which were in earlier chunks.
    """
    for part in workgroups(part_count):
        key = hash_word(seed + u32(part)) + first_index
        for i in parallel(range(0, length if thresholds[part] > 0 else 0, lanes())):
            draws = hash_word(vec(*range(lanes())) + (key + u32(i)))
            if across(where(draws >> 1 < thresholds[part], 1, 0)) > 0:
                for lane in range(lanes()):
                    is_hit = draws[lane] >> 1 < thresholds[part]
                    sums[part * length + i + lane] ^= u32(is_hit) << (hash_word(draws[lane]) % bits)


@kernel(numbers=("u32",))
def vote(sums: Array[u32], values: Array[u32], statuses: Array[u32], count: int) -> None:
    """Triple redundancy's decoder: two copies that agree outvote the third."""
    for i in parallel(range(0, count, lanes())):
        a, b, c = (sums.load(copy * count + i) for copy in range(3))
        value = where(a == b, a, c)
        blamed = where(a != value, vec(1), 0) | where(b != value, vec(2), 0) | where(c != value, vec(4), 0)
        values.store(i, value)
        statuses.store(i, where(a == value, blamed, where(b == value, blamed, REFUSED)))


@kernel(numbers=("u32",))
def merge_statuses(statuses: Array[u32], row_statuses: Array[u32], block_count: int, units: int) -> None:
    """OR the statuses of each row's sums into `row_statuses`."""
    for block, row in parallel(block_count, range(0, BLOCK, lanes())):
        flags = row_statuses.load(block * BLOCK + row)
        for unit in range(units):
            flags |= statuses.load((block * units + unit) * BLOCK + row)
        row_statuses.store(block * BLOCK + row, flags)


def shift_rounded(value: Vec, offset: u32, shift: int) -> Vec:
    return (convert(value - offset, i32) + (1 << shift >> 1)) >> shift


def interpolate(table: Array[int], z: Vec) -> Vec:
    """Interpolate linearly between the two nearest knots of `table`."""
    position = clamp(z, -TABLE_RANGE, TABLE_RANGE - 1) + TABLE_RANGE
    knot = position >> KNOT_BITS
    left, right = (vec(*[table[knot[lane] + side] for lane in range(lanes())]) for side in range(2))
    return left + ((right - left) * (position - (knot << KNOT_BITS)) + 2 ** (KNOT_BITS - 1) >> KNOT_BITS)


@kernel(numbers=("u32",))
def activate(
    values: Array[u32], table: Array[int], outputs: Array[u32], count: int, offset: u32, shift: int
) -> None:
    """Turn decoded sums into the next layer's inputs."""
    for i in parallel(range(0, count, lanes())):
        outputs.store(i, convert(interpolate(table, shift_rounded(values.load(i), offset, shift)), u32))


@kernel(numbers=("u32",))
def flag_out_of_range(
    values: Array[u32], row_flags: Array[u32], block_count: int, units: int, lowest: u32, highest: u32
) -> None:
    """Flag each row that has a decoded sum below `lowest` or above `highest`."""
    for block, row in parallel(block_count, range(0, BLOCK, lanes())):
        flags = row_flags.load(block * BLOCK + row)
        for unit in range(units):
            value = values.load((block * units + unit) * BLOCK + row)
            flags |= value ^ clamp(value, lowest, highest)
        row_flags.store(block * BLOCK + row, flags)


@kernel(numbers=("u32",))
def softmax(
    values: Array[u32],
    table: Array[int],
    outputs: Array[u32],
    block_count: int,
    units: int,
    first: int,
    last: int,
    offset: u32,
    shift: int,
) -> None:
    """Softmax over units `first` to `last`, scaled to `MAX_ACTIVATION`. `table` holds the exponential."""
    for block, row in parallel(block_count, range(0, BLOCK, lanes())):
        group = range((block * units + first) * BLOCK + row, (block * units + last) * BLOCK, BLOCK)
        group_maximum = vec(i32(-(2**31)))
        for i in group:
            group_maximum = maximum(group_maximum, shift_rounded(values.load(i), offset, shift))
        total = vec(0)
        for i in group:
            outputs.store(
                i,
                convert(
                    interpolate(table, shift_rounded(values.load(i), offset, shift) - group_maximum), u32
                ),
            )
            total += outputs.load(i)
        for i in group:
            outputs.store(i, outputs.load(i) * MAX_ACTIVATION // total)
