"""Run an integer network as residues, as three copies or as one, with faults in its stored weights."""

from collections.abc import Collection
from functools import cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaders.kernel import Call
from shaders.kernels import protected as kernels
from shaders.kernels.code import REFUSED
from shaders.kernels.protected import BLOCK, SEGMENT_PAIRS, TILE
from wasm_core.backends import Workspace
from wasm_core.faults.code import Code
from wasm_core.faults.decoder import Decoder
from wasm_core.faults.quantise import QuantisedLayer, QuantisedNetworkSpec

RESIDUE_BITS = 8
MAX_BLOCKS = 8  # in one workgroup's batch
CPU_CHUNK_SUMS = 2**15  # sums per channel in one chunk; on the CPU, as many as fit the cache
GPU_CHUNK_SUMS = 2**20


class InferenceResult(NamedTuple):
    """Per replica and row: the last layer's sums, the OR of the decoder's statuses, and a clipping flag."""

    outputs: NDArray[np.int32]
    row_statuses: NDArray[np.uint32]
    clipped: NDArray[np.bool_]

    @property
    def refused(self) -> NDArray[np.bool_]:
        return self.row_statuses >= REFUSED


class Upsets(NamedTuple):
    """`rates` holds, per replica and channel, the probability that a sum has one bit flipped.

    One `seed` flips the same bits on every device, whatever the chunk size.
    """

    rates: NDArray[np.float64]
    seed: int


def pack_weight_pairs(matrix: NDArray[Any]) -> NDArray[Any]:
    """The kernel's layout of a layer: one row per pair of inputs, then the biases."""
    words, odd = matrix[..., :-1:2, :] & 0xFFFF, matrix[..., 1:-1:2, :]
    words[..., : odd.shape[-2], :] |= odd << 16
    return np.concatenate([words, matrix[..., -1:, :]], axis=-2).reshape(*matrix.shape[:-2], -1)


class Engine:
    """`redundancy` is a residue code, or a number of plain copies: 1, or 3 with majority voting.

    A replica is a complete set of weights, with a row per channel or copy. The engine runs every input row
    through each of `replica_count` replicas. `rows` is the expected row count.
    """

    def __init__(
        self,
        workspace: Workspace,
        spec: QuantisedNetworkSpec,
        redundancy: Code | int,
        rows: int,
        replica_count: int = 1,
    ):
        self.workspace, self.spec, self.replica_count = workspace, spec, replica_count
        self.get_decoder = cache(partial(Decoder, workspace))
        self.decoder = self.get_decoder(redundancy) if isinstance(redundancy, Code) else None
        moduli = redundancy.ring.moduli if isinstance(redundancy, Code) else (1,) * redundancy
        self.channels, self.moduli = len(moduli), workspace.array(np.array(moduli, np.uint32))
        max_width = max(max(layer.inputs, layer.outputs) for layer in spec.layers)
        max_chunk_rows = (GPU_CHUNK_SUMS if workspace.is_gpu else CPU_CHUNK_SUMS) // (
            max_width * replica_count
        )
        blocks = max(1, -(-min(rows, max_chunk_rows) // BLOCK))
        self.batches = -(-blocks // MAX_BLOCKS)
        self.blocks = -(-blocks // self.batches)
        self.rows = self.batches * self.blocks * BLOCK

        size = replica_count * self.rows * max_width
        self.inputs, self.packed_inputs, self.values, self.statuses = (
            workspace.zeros(size, np.uint32) for _ in range(4)
        )
        # The last tile of a layer may read the sums of `TILE` units, whether or not they exist.
        self.sums = workspace.zeros(self.channels * size + TILE * BLOCK, np.uint32)
        if redundancy == 1:
            self.values = self.sums
        self.row_statuses, self.clip_flags = (
            workspace.zeros(replica_count * self.rows, np.uint32) for _ in range(2)
        )
        self.upset_thresholds = workspace.zeros(replica_count * self.channels, np.uint32)
        lengths = (((layer.inputs + 1) // 2 + 1) * layer.outputs for layer in spec.layers)
        self.offsets = list(accumulate(lengths, initial=0))
        self.weights = workspace.zeros(replica_count * self.channels * self.offsets[-1], np.uint32)
        self.lookup_tables = [workspace.array(layer.lookup_table) for layer in list(spec.layers)[:-1]]
        self.product_calls = list(map(self.build_product_calls, range(len(self.offsets) - 1)))
        self.activation_calls = [*map(self.build_activation_calls, range(len(self.lookup_tables))), []]
        self.get_check_calls = cache(self.build_check_calls)

    def load(self, replicas: NDArray[Any], killed: Collection[int] = ()) -> None:
        """Upload `replicas`. The decoder is told the `killed` moduli, and about no other fault."""
        matrices = self.spec.layers.view_matrices(replicas.astype(np.uint32))
        self.workspace.write(self.weights, np.concatenate(list(map(pack_weight_pairs, matrices)), axis=-1))
        if self.decoder:
            self.decoder = self.get_decoder(self.decoder.code.without(killed))

    def build_product_calls(self, index: int) -> list[Call]:
        layer, is_modular = self.spec.layers[index], self.decoder is not None
        arrays, pairs = (self.packed_inputs, self.weights, self.moduli, self.sums), (layer.inputs + 1) // 2
        jobs = (self.channels, self.replica_count, self.batches, self.blocks)
        shape = (pairs, layer.outputs, self.offsets[index], self.offsets[-1])
        block_count = self.replica_count * self.rows // BLOCK
        return [
            kernels.pack_inputs(self.inputs, self.packed_inputs, block_count, layer.inputs),
            *(
                kernels.multiply(
                    *arrays, *jobs, *shape, first, 0 if first else self.spec.bound, is_modular, first == 0
                )
                for first in range(0, pairs, SEGMENT_PAIRS)
            ),
        ]

    def build_check_calls(self, index: int, decoder: Decoder | None) -> list[Call]:
        if self.channels == 1:
            return []
        layer, rows = self.spec.layers[index], self.replica_count * self.rows
        arguments = (self.sums, self.values, self.statuses, rows * layer.outputs)
        decode_call = decoder.build_call(*arguments) if decoder else kernels.vote(*arguments)
        return [
            decode_call,
            kernels.merge_statuses(self.statuses, self.row_statuses, rows // BLOCK, layer.outputs),
        ]

    def build_activation_calls(self, index: int) -> list[Call]:
        layer, rows = self.spec.layers[index], self.replica_count * self.rows
        arrays, shape = (self.values, self.lookup_tables[index], self.inputs), (rows // BLOCK, layer.outputs)
        bound, (lowest, highest) = self.spec.bound, layer.unclipped_range
        return [
            kernels.softmax(*arrays, *shape, *span, bound, layer.shift) for span in layer.group_spans
        ] or [
            kernels.activate(*arrays, rows * layer.outputs, bound, layer.shift),
            kernels.flag_out_of_range(
                self.values, self.clip_flags, *shape, max(0, bound + lowest), bound + highest
            ),
        ]

    def build_upset_call(self, layer: QuantisedLayer, seed: int, first_row: int) -> Call:
        bits = RESIDUE_BITS if self.decoder else (2 * self.spec.bound).bit_length()
        thresholds, span = (
            self.upset_thresholds,
            (self.rows * layer.outputs, first_row * layer.outputs % 2**32),
        )
        return kernels.inject_upsets(self.sums, thresholds, thresholds.length, *span, bits, seed)

    def build_calls(self, upset_seeds: list[int], first_row: int) -> list[Call]:
        """The calls for the chunk from `first_row` on. `upset_seeds` is empty, or has one per layer."""
        calls = []
        for index, layer in enumerate(self.spec.layers):
            calls += self.product_calls[index]
            if upset_seeds:
                calls.append(self.build_upset_call(layer, upset_seeds[index], first_row))
            calls += self.get_check_calls(index, self.decoder)
            calls += self.activation_calls[index]
        return calls

    async def run(self, rows: NDArray[Any], upsets: Upsets | None = None) -> InferenceResult:
        """Run any number of real-valued `rows`."""
        workspace, spec, units = self.workspace, self.spec, self.spec.layers[-1].outputs
        shape = (self.replica_count, len(rows))
        result = InferenceResult(
            np.empty((*shape, units), np.int32), np.empty(shape, np.uint32), np.empty(shape, bool)
        )
        upset_seeds = []
        if upsets:
            rng = np.random.default_rng(upsets.seed)
            upset_seeds = [int(rng.integers(2**32, dtype=np.uint32)) for _ in spec.layers]
            workspace.write(self.upset_thresholds, np.transpose(upsets.rates) * 2.0**31)
        chunk = np.zeros((self.replica_count, self.rows, rows.shape[1]), np.int32)
        for start in range(0, len(rows), self.rows):
            count = min(self.rows, len(rows) - start)
            chunk[:, :count] = spec.quantise_inputs(rows[start : start + count])
            blocks = chunk.view(np.uint32).reshape(-1, BLOCK, rows.shape[1])
            workspace.write(self.inputs, blocks.swapaxes(1, 2))
            for flags in (self.row_statuses, self.clip_flags):
                workspace.write(flags, np.zeros(flags.length, np.uint32))
            workspace.run(*self.build_calls(upset_seeds, start))
            sums = await workspace.read(self.values, self.row_statuses.length * units) - np.uint32(spec.bound)
            outputs = sums.view(np.int32).reshape(-1, units, BLOCK).swapaxes(1, 2)
            chunk_fields = (
                outputs,
                await workspace.read(self.row_statuses),
                await workspace.read(self.clip_flags),
            )
            for field, chunk_field in zip(result, chunk_fields, strict=True):
                field[:, start : start + count] = chunk_field.reshape(
                    self.replica_count, -1, *field.shape[2:]
                )[:, :count]
        result.outputs[result.refused] = result.clipped[result.refused] = 0
        return result
