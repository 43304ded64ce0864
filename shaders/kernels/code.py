"""Decode a redundant residue code in SIMD lanes. `wasm_core.faults.code` explains the method."""

from typing import NamedTuple

from shaders.kernel import kernel
from shaders.language import (
    Array,
    Vec,
    across,
    convert,
    f32,
    i32,
    lanes,
    maximum,
    minimum,
    on_gpu,
    parallel,
    reinterpret,
    u32,
    vec,
    where,
)

MAX_MODULUS = 2**15
MAX_CHANNELS = 31
REFUSED = 1 << MAX_CHANNELS  # a status is this value, or a bit mask of the faulty channels
ENTRY_SIZE = 4  # in a plan: the channel, its modulus, 2^16 modulo that, and Garner's inverse
# The fast plan's header: the basis's product, the estimated quotient's offset, and the limit of a quotient.
FAST_HEADER_SIZE = 3
# Its entries: the channel, its largest residue, the modulus's inverse, the CRT coefficient, and that divided
# by the basis's product with `FRACTION_BITS`.
FAST_ENTRY_SIZE = 5
FRACTION_BITS = 20
MAX_U32 = 2**32 - 1
VECTORS_PER_GROUP = 4  # decoded together, so that their dependency chains overlap
# Adding 1.5 × 2^23 rounds a float to an integer in its low bits, faster than a saturating conversion.
ROUNDING_CONSTANT, ROUNDING_CONSTANT_BITS = 1.5 * 2**23, 0x4B400000


class Modulus(NamedTuple):
    value: u32
    carry: u32  # 2^16 modulo the value
    reciprocal: f32

    def reduce(self, x: Vec) -> Vec:
        """x mod `value`, for any u32. The high half is folded first, which bounds the quotient."""
        return x % self.value if on_gpu() else self.reduce_small((x >> 16) * self.carry + (x & 0xFFFF))

    def reduce_small(self, x: Vec) -> Vec:
        """x mod `value`, for x below 2^31 and below 2^20 × `value`. WebAssembly has no vector division."""
        if on_gpu():
            return x % self.value
        rounded = convert(convert(x, i32), f32) * self.reciprocal + ROUNDING_CONSTANT
        remainder = x - (reinterpret(rounded, u32) - ROUNDING_CONSTANT_BITS) * self.value
        return minimum(remainder, remainder + self.value)  # a negative remainder wraps to the larger one


def make_modulus(value: u32, carry: u32) -> Modulus:
    return Modulus(value, carry, 1 / f32(value))


def reconstruct(
    words: Array[u32], starts: list[int], count: int, plan: Array[u32], basis_size: int
) -> list[Vec]:
    """Garner's algorithm on the plan's first `basis_size` channels. Only an invalid word can overflow."""
    candidates = [words.load(i32(plan[0]) * count + start) for start in starts]
    radix = plan[1]
    for position in range(1, basis_size):
        entry = plan[ENTRY_SIZE * position :]
        modulus, residues, inverse = (
            make_modulus(entry[1], entry[2]),
            words[i32(entry[0]) * count :],
            entry[3],
        )
        for k, start in enumerate(starts):
            difference = residues.load(start) + modulus.value - modulus.reduce(candidates[k])
            candidates[k] += modulus.reduce_small(difference * inverse) * radix
        radix *= modulus.value
    return candidates


def estimate_values(
    words: Array[u32], starts: list[int], count: int, fast_plan: Array[u32], basis_size: int
) -> list[Vec]:
    """The CRT sum of the first `basis_size` channels, modulo 2^32. It may be wrong, even for a codeword.

    The multiple of the basis's product to subtract is estimated in fixed point.
    """
    totals = [vec(0) for _ in starts]
    quotients = [vec(fast_plan[1]) for _ in starts]
    for position in range(basis_size):
        entry = fast_plan[FAST_HEADER_SIZE + FAST_ENTRY_SIZE * position :]
        residues, coefficient, fraction = words[i32(entry[0]) * count :], entry[3], entry[4]
        for k, start in enumerate(starts):
            residue = residues.load(start)
            totals[k] += residue * coefficient
            quotients[k] += residue * fraction
    return [totals[k] - (quotients[k] >> FRACTION_BITS) * fast_plan[0] for k in range(len(starts))]


def count_unverified_lanes(
    values: list[Vec],
    words: Array[u32],
    starts: list[int],
    count: int,
    fast_plan: Array[u32],
    alive_count: int,
    size: u32,
) -> u32:
    """0 only if every value is below `size`, and has exactly the residues in `words` in every live channel.

    A multiple of an odd modulus, times its inverse modulo 2^32, is the quotient. Any other number gives more
    than the largest quotient, and so does a difference that wraps.
    """
    largest, largest_value = vec(0), vec(0)
    for value in values:
        largest_value = maximum(largest_value, value)
    for position in range(alive_count):
        entry = fast_plan[FAST_HEADER_SIZE + FAST_ENTRY_SIZE * position :]
        residues, max_residue, inverse = words[i32(entry[0]) * count :], entry[1], entry[2]
        largest_residue = vec(0)
        for k, start in enumerate(starts):
            residue = residues.load(start)
            largest = maximum(largest, (values[k] - residue) * inverse)
            largest_residue = maximum(largest_residue, residue)
        largest = where(largest_residue <= max_residue, largest, MAX_U32)
    return across(where(where(largest_value < size, largest, MAX_U32) <= fast_plan[2], vec(0), 1))


@kernel(numbers=("u32",), has_fast_path=(True, False))
def decode(
    words: Array[u32],
    plans: Array[u32],
    fast_plan: Array[u32],
    values: Array[u32],
    statuses: Array[u32],
    count: int,
    basis_count: int,
    alive_count: int,
    basis_size: int,
    corrects: u32,
    size: u32,
    has_fast_path: bool,
) -> None:
    """Try each basis until its candidate is in range and at most `corrects` channels disagree with it.

    Each basis has a plan, which lists every live channel, starting with those of the basis. The fast path
    skips that search for a group of words that it verifies to be codewords.
    """
    for i in parallel(range(0, count, VECTORS_PER_GROUP * lanes())):
        # Past the end, a group repeats its first vector.
        starts = [i + k * lanes() if i + k * lanes() < count else i for k in range(VECTORS_PER_GROUP)]
        if has_fast_path:
            estimates = estimate_values(words, starts, count, fast_plan, basis_size)
            if count_unverified_lanes(estimates, words, starts, count, fast_plan, alive_count, size) == 0:
                for k, start in enumerate(starts):
                    values.store(start, estimates[k])
                    statuses.store(start, vec(0))
                continue
        decoded = [vec(0) for _ in starts]
        group_statuses = [vec(REFUSED) for _ in starts]
        for basis in range(basis_count):
            plan = plans[basis * alive_count * ENTRY_SIZE :]
            candidates = reconstruct(words, starts, count, plan, basis_size)
            blamed = [vec(0) for _ in starts]
            mismatch_counts = [vec(0) for _ in starts]
            for position in range(alive_count):
                entry = plan[ENTRY_SIZE * position :]
                modulus, residues = make_modulus(entry[1], entry[2]), words[i32(entry[0]) * count :]
                channel_bit = u32(1) << entry[0]
                for k, start in enumerate(starts):
                    mismatch = minimum(modulus.reduce(candidates[k]) ^ residues.load(start), 1)
                    blamed[k] += mismatch * channel_bit
                    mismatch_counts[k] += mismatch
            pending = vec(0)
            for k in range(VECTORS_PER_GROUP):
                is_accepted = where(candidates[k] < size, mismatch_counts[k], corrects + 1) <= corrects
                decoded[k] = where(is_accepted, candidates[k], decoded[k])
                group_statuses[k] = where(is_accepted, blamed[k], group_statuses[k])
                pending |= group_statuses[k]
            if across(pending >> MAX_CHANNELS) == 0:
                break
        for k, start in enumerate(starts):
            values.store(start, decoded[k])
            statuses.store(start, group_statuses[k])
