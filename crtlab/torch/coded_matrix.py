"""A coded vocabulary matrix as PyTorch modules. The full matrix is never built."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from crtlab.torch.table_lookup import TableLookup
from shaders.kernels.tree_code import ENTRY_COUNT, GROUP_AXES, WINDOW_AXES
from wasm_core.compression import tree_code
from wasm_core.compression.coded_layer import CodedLayer, Tier
from wasm_core.compression.numerics import Floats, split_rows
from wasm_core.compression.scanner import Scanner

TILE_ELEMENTS = 2**20
MAX_LOOKUP_ROWS = 16  # on a GPU. The lookup tables take about 2 MB per row
MAX_SCAN_THREADS = 4  # each holds a copy of the codes
MIN_THREAD_ROWS = 16
# PyTorch first decodes every row, and then multiplies on all its threads.
MAX_SCAN_ROWS_TIMES_IDLE_THREADS = 8192
# Floats are held as integers of the same size, so that `model.to(dtype)` leaves them unchanged.
INTEGER_VIEWS = {torch.float16: torch.int16, torch.float32: torch.int32}


class TierTensors(NamedTuple):
    row_indices: Tensor
    packed_codes: Tensor
    entry_offsets: Tensor  # the offset of each channel's codebook in the table of all entries
    group_starts: Tensor  # each group's first channel


class Decoder:
    """A `CodedLayer` on one device, evaluated with plain PyTorch operations."""

    def __init__(self, layer: CodedLayer, device: torch.device) -> None:
        def upload(values: Any, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.as_tensor(values, dtype=dtype, device=device)

        def upload_tier(tier: Tier) -> TierTensors:
            return TierTensors(
                upload(tier.row_indices, torch.long),
                upload(tier.packed_codes, torch.uint8),
                upload(tree_code.get_codebook_indices(tier.channel_counts) * ENTRY_COUNT, torch.int32),
                upload(tier.channel_counts.cumsum(dtype=np.int32) - tier.channel_counts, torch.int32),
            )

        self.table_lookup = None if device.type == "cpu" else TableLookup(layer, device)
        self.tiers = [upload_tier(tier) for tier in layer.iterate_tiers()]
        self.dense_rows = upload(layer.dense_rows, torch.int8)
        self.row_indices = [tier.row_indices for tier in self.tiers] + [
            upload(layer.dense_row_indices, torch.long)
        ]
        self.row_tiers = upload(layer.row_tiers, torch.long)
        self.row_positions = torch.empty_like(self.row_tiers)  # within the row's tier
        for indices in self.row_indices:
            self.row_positions[indices] = torch.arange(len(indices), device=device)
        self.row_order = torch.cat(self.row_indices).argsort()  # among the rows of all tiers
        self.entries = upload(tree_code.load_codebooks()).flatten(0, 1)
        self.gains = upload(layer.gains.repeat(GROUP_AXES, axis=1) * layer.basis_scales)
        self.is_rotated = layer.basis.is_rotated
        self.axes = upload(layer.basis_axes, torch.float32 if self.is_rotated else torch.long)
        self.mean_row, self.activation_mean = upload(layer.mean_row), upload(layer.activation_mean)
        self.row_scales, self.row_biases = (
            upload(layer.row_scales),
            upload(layer.row_biases + layer.bias_offset),
        )

    def decode_coordinates(self, tier_index: int, positions: Tensor | slice) -> Tensor:
        """The coordinates of some of a tier's rows, before gains and scales."""
        if tier_index == len(self.tiers):
            return self.dense_rows[positions].float()
        tier = self.tiers[tier_index]
        packed, channel_count = tier.packed_codes[positions], len(tier.entry_offsets)
        indices = (
            torch.stack([packed & 15, packed >> 4], dim=2).flatten(1)[:, :channel_count] + tier.entry_offsets
        )
        row_starts = torch.arange(len(packed), dtype=torch.int32, device=packed.device) * channel_count
        starts = (row_starts[:, None] + tier.group_starts).flatten()
        windows = nn.functional.embedding_bag(indices.flatten(), self.entries, starts, mode="sum")
        own, overlap = windows.view(len(packed), -1, WINDOW_AXES).split(GROUP_AXES, dim=2)
        coordinates = own.clone(memory_format=torch.contiguous_format)
        coordinates[:, 1:] += overlap[:, :-1]
        return coordinates.flatten(1)

    def decode_rows(self, indices: Tensor) -> Tensor:
        tiers, positions = self.row_tiers.index_select(0, indices), self.row_positions[indices]
        coordinates = self.gains[tiers] * self.row_scales[indices, None]
        for tier_index in tiers.unique().tolist():
            selected = (tiers == tier_index).nonzero()[:, 0]
            coordinates[selected] *= self.decode_coordinates(tier_index, positions[selected])
        if self.is_rotated:
            return torch.addmm(self.mean_row, coordinates, self.axes)
        return self.mean_row.expand(len(indices), -1).index_add(1, self.axes, coordinates)

    def compute_logits(self, activations: Tensor) -> Tensor:
        centred = activations - self.activation_mean
        projections = centred @ self.axes.T if self.is_rotated else centred[:, self.axes]
        if self.table_lookup and 0 < len(activations) <= MAX_LOOKUP_ROWS:
            logits = self.look_up_logits(projections, self.table_lookup)
        else:
            logits = self.decode_and_multiply(projections)
        return logits.add_((activations @ self.mean_row)[:, None])

    def look_up_logits(self, projections: Tensor, table_lookup: TableLookup) -> Tensor:
        scaled = self.gains[:, :, None] * projections.T
        products = table_lookup.multiply(scaled[:-1], [tier.packed_codes for tier in self.tiers])
        products.append(self.dense_rows.float() @ scaled[-1])
        return torch.addcmul(self.row_biases, torch.cat(products).T[:, self.row_order], self.row_scales)

    def decode_and_multiply(self, projections: Tensor) -> Tensor:
        logits = projections.new_empty(len(projections), len(self.row_tiers))
        for tier_index, indices in enumerate(self.row_indices):
            scaled = projections * self.gains[tier_index]
            for tile in split_rows(len(indices), scaled.shape[1], TILE_ELEMENTS):
                coordinates = self.decode_coordinates(tier_index, tile) * self.row_scales[indices[tile], None]
                logits.index_copy_(
                    1, indices[tile], torch.addmm(self.row_biases[indices[tile]], scaled, coordinates.T)
                )
        return logits


class CodedMatrix(nn.Module):
    """The tensors of a `CodedLayer`, as buffers. A tied embedding and output layer share one."""

    def __init__(self, layer: CodedLayer) -> None:
        super().__init__()
        self.shape, self.dtypes = layer.shape, {}
        for name, values in layer.to_tensors().items():
            tensor = torch.from_numpy(values.copy())
            self.dtypes[name] = tensor.dtype
            self.register_buffer(name, tensor.view(INTEGER_VIEWS.get(tensor.dtype, tensor.dtype)))
        self.clear_caches()

    def clear_caches(self) -> None:
        self.scanners: dict[int, Scanner] = {}
        self.decoders: dict[torch.device, Decoder] = {}

    def __getstate__(self) -> object:
        return super().__getstate__() | {"scanners": {}, "decoders": {}}

    def _load_from_state_dict(self, *arguments: Any) -> None:
        super()._load_from_state_dict(*arguments)
        self.clear_caches()

    def to_layer(self) -> CodedLayer:
        names = [field.name for field in fields(CodedLayer)]
        return CodedLayer.from_tensors(
            {name: getattr(self, name).cpu().view(self.dtypes[name]).numpy() for name in names}
        )

    def get_decoder(self, device: torch.device) -> Decoder:
        if device not in self.decoders:
            with torch.inference_mode(False):  # the tensors may be used with autograd later
                self.decoders = {device: Decoder(self.to_layer(), device)}
        return self.decoders[device]

    def embed(self, indices: Tensor) -> Tensor:
        return self.get_decoder(indices.device).decode_rows(indices)

    def get_scanner(self, thread_index: int) -> Scanner:
        if thread_index not in self.scanners:
            self.scanners[thread_index] = Scanner(self.to_layer())
        return self.scanners[thread_index]

    def scan_rows(self, rows: Floats) -> Floats:
        """The logits of `rows`. Many rows are divided among threads, each with its own scanner."""
        thread_count = min(len(rows) // MIN_THREAD_ROWS, torch.get_num_threads(), MAX_SCAN_THREADS)
        if thread_count < 2:
            return self.get_scanner(0).compute_logits(rows)
        logits = np.empty((len(rows), self.shape[0]), np.float32)
        scanners = map(self.get_scanner, range(thread_count))
        parts = np.array_split(rows, thread_count), np.array_split(logits, thread_count)
        with ThreadPoolExecutor(thread_count) as executor:
            list(executor.map(Scanner.write_logits, scanners, *parts))
        return logits

    def compute_logits(self, activations: Tensor) -> Tensor:
        """`activations` is float32, with any leading dimensions."""
        *leading_shape, width = activations.shape
        idle_thread_count = torch.get_num_threads() - MAX_SCAN_THREADS
        is_small = math.prod(leading_shape) * idle_thread_count <= MAX_SCAN_ROWS_TIMES_IDLE_THREADS
        if activations.is_cpu and is_small and not activations.requires_grad:
            logits = self.scan_rows(activations.numpy().reshape(-1, width))  # NumPy reshapes faster
            return torch.from_numpy(logits.reshape(*leading_shape, self.shape[0]))
        with torch.autocast(activations.device.type, enabled=False):
            rows = self.get_decoder(activations.device).compute_logits(activations.reshape(-1, width))
            return rows.view(*leading_shape, self.shape[0])

    def extra_repr(self) -> str:
        bits = 8 * sum(buffer.nbytes for buffer in self.buffers()) / (self.shape[0] * self.shape[1])
        return f"{self.shape[0]}, {self.shape[1]}, bits={bits:.2f}"


class MatrixUser(nn.Module):
    """Refers to a matrix without owning it, so that a shared matrix appears once in the `state_dict`."""

    def __init__(self, matrix: CodedMatrix, like: Tensor) -> None:
        super().__init__()
        self.__dict__["matrix"] = matrix
        self.register_buffer("placeholder", like.new_full((), torch.nan), persistent=False)

    @property
    def weight(self) -> Tensor:
        """The matrix's shape, type and device, which models read. Its values are one broadcast NaN."""
        return self.placeholder.expand(self.matrix.shape)


class CodedEmbedding(MatrixUser):
    """Replaces an `nn.Embedding`. `scale` multiplies its output, as in Gemma and BART."""

    def __init__(self, matrix: CodedMatrix, like: Tensor, scale: float) -> None:
        super().__init__(matrix, like)
        self.scale, (self.num_embeddings, self.embedding_dim) = scale, matrix.shape

    def forward(self, indices: Tensor) -> Tensor:
        rows = self.matrix.embed(indices.flatten().long()) * self.scale
        return rows.view(*indices.shape, self.embedding_dim).to(self.placeholder.dtype)


class CodedLinear(MatrixUser):
    """Replaces the `nn.Linear` that produces the logits, its bias included."""

    def forward(self, activations: Tensor) -> Tensor:
        if activations.dtype == torch.float32:  # even a cast that does nothing shows in one row's time
            return self.matrix.compute_logits(activations)
        return self.matrix.compute_logits(activations.float()).to(activations.dtype)
