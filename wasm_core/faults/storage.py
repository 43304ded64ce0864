"""Store a quantised network's weights as residues or as plain copies, and inject faults into them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wasm_core import backends
from wasm_core.coroutines import finish
from wasm_core.faults.code import Code
from wasm_core.faults.decoder import Decoder
from wasm_core.faults.engine import RESIDUE_BITS, Engine
from wasm_core.faults.float_network import FloatNetwork
from wasm_core.faults.quantise import QuantisedNetworkSpec, quantise
from wasm_core.ring import Ring
from wasm_core.ring.cheapest import PRIMES

DATA_CHANNELS = 4
CHECKS = 3  # for distance 4
MAX_CHECKS = 4  # with more check channels, the largest prime might not fit a byte
NOISE_STD = 0.1  # as a fraction of a stored word's range

Words = NDArray[np.int64]


def choose_code(bound: int, checks: int = CHECKS) -> Code:
    """The first consecutive primes whose four smallest span ±`bound`. Any four then do."""
    size = 2 * bound + 1
    first = next(i for i in range(len(PRIMES)) if math.prod(PRIMES[i : i + DATA_CHANNELS]) >= size)
    return Code(Ring(tuple(PRIMES[first : first + DATA_CHANNELS + checks])), size)


class Repair(NamedTuple):
    residues: Words
    lost: NDArray[np.bool_]  # true for the weights that could not be repaired, which are unchanged


def decode_weights(code: Code, residues: NDArray[Any]) -> tuple[Words, NDArray[np.bool_]]:
    """Decode `residues` to signed weights, and flag those that the decoder refuses."""
    bound, moduli = code.size // 2, np.array(code.ring.moduli, np.uint16)[:, None]
    with backends.cpu() as workspace:
        offset_residues = (residues + code.ring.split([bound]).astype(np.uint16)) % moduli
        values, _, lost = finish(Decoder(workspace, code).decode(offset_residues))
    return values - bound, lost


def repair(code: Code, residues: NDArray[Any]) -> Repair:
    """Decode each stored weight, and rewrite its residue in every channel."""
    weights, lost = decode_weights(code, residues)
    return Repair(np.where(lost, residues, code.ring.split(weights)), lost)


def flip_one_bit(words: Words, spans: Words, rng: np.random.Generator) -> Words:
    shift_limits = np.log2(spans).astype(np.int64) + 1
    return words ^ (spans >> rng.integers(1, shift_limits, dtype=np.int64))


def add_noise(words: Words, spans: Words, rng: np.random.Generator) -> Words:
    noise = rng.normal(0, NOISE_STD * spans)
    return words + np.rint(noise).astype(np.int64)


def randomise_words(words: Words, spans: Words, rng: np.random.Generator) -> Words:
    return words + rng.integers(1, spans, dtype=np.int64)


# `spans` is the number of values that each stored word can hold.
FAULT_MODELS = {"flips": flip_one_bit, "noise": add_noise, "garbage": randomise_words}


@dataclass(frozen=True)
class Storage:
    """`redundancy` is a residue code or a copy count. `widths` holds each weight's bits, 0 if not stored."""

    spec: QuantisedNetworkSpec
    weights: Words
    widths: Words
    redundancy: Code | int = 1

    @staticmethod
    def from_network(network: FloatNetwork, bits: int) -> Storage:
        spec, weights = quantise(network, bits)
        widths = np.full(len(weights), bits, np.int64)
        tensors = spec.layers.view_tensors(widths)
        for layer in spec.layers:
            tensors[layer.bias_name][:] = (2 * spec.bound).bit_length()
        for name, is_stored in network.storage_masks.items():
            tensors[name] *= is_stored
        return Storage(spec, weights, widths)

    def triplicate(self) -> Storage:
        return replace(self, redundancy=3)

    def protect(self, checks: int = CHECKS) -> Storage:
        widths = np.full_like(self.widths, RESIDUE_BITS)
        return replace(self, widths=widths, redundancy=choose_code(self.spec.bound, checks))

    @property
    def code(self) -> Code:
        assert isinstance(self.redundancy, Code)
        return self.redundancy

    @cached_property
    def words(self) -> Words:
        """The fault-free stored words, with a row per channel or copy."""
        if isinstance(self.redundancy, Code):
            return self.redundancy.ring.split(self.weights)
        return np.tile(self.weights, (self.redundancy, 1))

    @property
    def bits(self) -> int:
        return len(self.words) * int(self.widths.sum())

    def create_engine(self, workspace: backends.Workspace, rows: int, replica_count: int = 1) -> Engine:
        """An engine loaded with the fault-free weights."""
        engine = Engine(workspace, self.spec, self.redundancy, rows, replica_count)
        engine.load(self.replicate(replica_count))
        return engine

    def replicate(self, count: int) -> Words:
        return np.tile(self.words, (count, 1, 1))

    def wrap_words(self, words: Words, spans: Words) -> Words:
        """Wrap `words` to their width: a residue is an unsigned byte, and a plain weight is signed."""
        lowest = 0 if isinstance(self.redundancy, Code) else -(spans >> 1)
        return ((words - lowest) & (spans - 1)) + lowest

    def damage(self, replicas: Words, is_hit: NDArray[np.bool_], kind: str, rng: np.random.Generator) -> None:
        """Apply the fault `kind` in place where `is_hit`. The last axis of `replicas` is the weight."""
        flat_indices = np.flatnonzero(is_hit & (self.widths > 0))  # faster than `nonzero`
        indices = np.unravel_index(flat_indices, is_hit.shape)
        spans = 1 << self.widths[indices[-1]]
        replicas[indices] = self.wrap_words(FAULT_MODELS[kind](replicas[indices], spans, rng), spans)

    def scrub(self, replicas: Words) -> Words:
        """Repair each replica by decoding or, for plain copies, by majority vote."""
        if isinstance(self.redundancy, Code):
            repaired, _ = repair(self.redundancy, np.concatenate(replicas, axis=1))
            return np.array(np.split(repaired, len(replicas), axis=1))
        before, after = np.roll(replicas, 1, axis=1), np.roll(replicas, -1, axis=1)
        return np.where(before == after, before, replicas)

    def flip_random_bits(self, count: int, rate: float, rng: np.random.Generator) -> Words:
        """Return `count` replicas in which each bit has flipped with probability `rate`."""
        replicas, ends = self.replicate(count), np.cumsum(self.widths)
        flipped = rng.choice(count * self.bits, rng.binomial(count * self.bits, rate), False, shuffle=False)
        rows, bits = np.divmod(flipped.astype(np.int64), ends[-1])
        weights = np.searchsorted(ends, bits, side="right")
        words = replicas.reshape(-1, len(ends))
        np.bitwise_xor.at(words, (rows, weights), 1 << (ends[weights] - 1 - bits))
        words[rows, weights] = self.wrap_words(words[rows, weights], 1 << self.widths[weights])
        return replicas
