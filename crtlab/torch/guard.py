"""A guard for a PyTorch model's weights in memory."""

import bisect
import itertools
import threading
import weakref
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from crtlab.torch.coded_matrix import CodedMatrix
from wasm_core import backends
from wasm_core.backends.workspace import Bytes
from wasm_core.errors import InputError
from wasm_core.faults.guard import stream
from wasm_core.faults.guard.decoder import Indices
from wasm_core.faults.guard.layout import Layout
from wasm_core.faults.guard.regions import DamageTally
from wasm_core.faults.guard.residues import ResidueCalculator
from wasm_core.progress import run_to_completion

NUMPY_DTYPES = {torch.float16, torch.float32, torch.int64}


class UnrepairableError(RuntimeError):
    """The weights are past repair, and were left unchanged. `names` lists those that may be damaged."""

    def __init__(self, message: str, names: list[str] | None = None) -> None:
        super().__init__(message)
        self.names = names or []


class Patch(NamedTuple):
    """The original `values` of the bytes at the sorted `offsets`."""

    offsets: Indices
    values: Bytes


@lru_cache(maxsize=4)
def get_calculator(layout: Layout, thread_id: int) -> ResidueCalculator:
    """Cached per thread, because a new workspace's page faults would add a fifth to a check."""
    calculator = ResidueCalculator(backends.cpu(), layout)
    weakref.finalize(calculator, calculator.workspace.close)  # at exit, while wasmtime still works
    return calculator


def view_bytes(tensor: torch.Tensor) -> Bytes:
    """The tensor's bytes in row-major order. It is copied only if it is non-contiguous or not on the CPU."""
    if tensor.dtype in NUMPY_DTYPES and tensor.is_cpu and tensor.is_contiguous() and not tensor.is_neg():
        return tensor.detach().numpy().reshape(-1).view(np.uint8)  # NumPy makes views faster
    values = tensor.detach().resolve_conj().resolve_neg().cpu().contiguous()
    return values.as_strided((values.numel(),), (1,)).view(torch.uint8).numpy()


def check_coverage(model: torch.nn.Module) -> None:
    """Raise `InputError` if `model` has weights that are neither parameters nor buffers."""
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"model must be a torch.nn.Module, not {type(model).__name__}.")
    for name, module in model.named_modules():
        if any(isinstance(value, torch.ScriptObject) for value in vars(module).values()):
            raise InputError(
                f"{name or type(module).__name__} cannot be guarded: its weights are packed, "
                "and are neither parameters nor buffers."
            )


class ModelBytes:
    """A model's distinct parameters and buffers, concatenated, as a `ByteSource`."""

    def __init__(self, model: torch.nn.Module) -> None:
        self.tensors: list[torch.Tensor] = []
        self.tensor_indices: dict[str, int] = {}
        indices_by_view: dict[object, int] = {}
        parameters = model.named_parameters(remove_duplicate=False)
        for name, tensor in itertools.chain(parameters, model.named_buffers(remove_duplicate=False)):
            is_dense = tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_nested)
            is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
            if not is_dense or is_wrapper or tensor.is_meta or torch.nn.parameter.is_lazy(tensor):
                raise InputError(f"{name} cannot be guarded: it is not a dense tensor that holds its values.")
            if tensor.numel():
                view = tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
                self.tensor_indices[name] = indices_by_view.setdefault(view, len(self.tensors))
                if self.tensor_indices[name] == len(self.tensors):
                    self.tensors.append(tensor)
        self.offsets = [0, *itertools.accumulate(tensor.nbytes for tensor in self.tensors)]
        self.signature = {
            name: (index, self.tensors[index].dtype, self.tensors[index].shape)
            for name, index in self.tensor_indices.items()
        }
        self.cached_index, self.cached_bytes = -1, np.zeros(0, np.uint8)  # a tensor may span many reads

    @property
    def regions(self) -> dict[str, tuple[int, int]]:
        return {name: (self.offsets[i], self.offsets[i + 1]) for name, i in self.tensor_indices.items()}

    def __call__(self, offset: int, size: int) -> Iterator[Bytes]:
        end = min(offset + size, self.offsets[-1])
        for index in range(bisect.bisect(self.offsets, offset) - 1, bisect.bisect_left(self.offsets, end)):
            if index != self.cached_index:
                self.cached_index, self.cached_bytes = index, view_bytes(self.tensors[index])
            yield self.cached_bytes[max(0, offset - self.offsets[index]) : end - self.offsets[index]]

    def apply_patch(self, patch: Patch) -> None:
        bounds = np.searchsorted(patch.offsets, self.offsets)
        for index in np.flatnonzero(np.diff(bounds)):
            tensor, selection = self.tensors[index], slice(bounds[index], bounds[index + 1])
            data = view_bytes(tensor)
            data[patch.offsets[selection] - self.offsets[index]] = patch.values[selection]
            if data.ctypes.data != tensor.data_ptr():
                # An expanded dimension repeats one element, which `copy_` may write only once.
                distinct = tuple(slice(None if stride else 1) for stride in tensor.stride())
                values = torch.from_numpy(data).view(tensor.dtype).view(tensor.shape)
                with torch.inference_mode():
                    tensor.data[distinct].copy_(values[distinct])


class Guard:
    """Spare residues of a model's parameters and buffers, which detect and repair changes to them.

    The guard takes 3.1% of their bytes, in host memory. It adds no hook and wraps no module, so inference
    is unchanged. The model must not be modified by another thread during a call.

    >>> model = torch.nn.Linear(64, 64)
    >>> guard = Guard(model)
    >>> model.weight.data[3, 5] = float("nan")
    >>> guard.check()
    ['weight']
    >>> guard.repair(), guard.check()
    (['weight'], [])
    """

    def __init__(self, model: torch.nn.Module) -> None:
        self.model = model
        self.refresh()

    @property
    def nbytes(self) -> int:
        """The size of the residues."""
        return self._layout.residue_bytes

    def refresh(self) -> None:
        """Accept the model's present tensors as correct, after training or any other deliberate change."""
        check_coverage(self.model)
        source, residues = ModelBytes(self.model), list[Bytes]()
        layout = Layout.choose(source.offsets[-1])
        calculator = get_calculator(layout, threading.get_ident())
        digest = run_to_completion(stream.encode_source(calculator, source, residues.append))
        self._signature, self._layout = source.signature, layout
        self._residues, self._digest = residues, digest

    def check(self) -> list[str]:
        """The names of the damaged parameters and buffers; empty if all are intact. Nothing is modified.

        If the damage is past repair, the list may also name intact tensors near it.
        """
        source = self._read_model()
        calculator = get_calculator(self._layout, threading.get_ident())
        if stream.check_rows(calculator, source, self._residues.__getitem__):
            return []
        return self._plan_repair(source)[0]

    def repair(self) -> list[str]:
        """Restore the damaged tensors in place, and return their names.

        Raises `UnrepairableError`, and modifies nothing, unless the result would have the original SHA-256.
        """
        source = self._read_model()
        names, patches = self._plan_repair(source)
        if patches is None:
            raise UnrepairableError(
                "The weights are past repair, and were left unchanged. Reload them, or call refresh() if the "
                f"change was deliberate. Tensors that may be damaged: {len(names):,}, first {names[0]}.",
                names,
            )
        for patch in patches:
            source.apply_patch(patch)
        for module in self.model.modules():
            if isinstance(module, CodedMatrix):  # its working copy may have been built from the damaged codes
                module.clear_caches()
        return names

    def _read_model(self) -> ModelBytes:
        source = ModelBytes(self.model)
        if source.signature != self._signature:
            names = {**self._signature, **source.signature}
            name = next(name for name in names if source.signature.get(name) != self._signature.get(name))
            raise InputError(
                "The model's tensors differ from the guarded ones in name, dtype, shape or sharing, first at "
                f"{name}. Call refresh() to accept the change."
            )
        return source

    def _plan_repair(self, source: ModelBytes) -> tuple[list[str], list[Patch] | None]:
        """The damaged tensors' names, and their patches, or None if they are past repair."""
        tally, patches = DamageTally(source.regions), list[Patch]()

        def consume(segment: stream.DecodedSegment) -> None:
            tally.add_segment(segment)
            offsets = segment.changed_offsets
            patches.append(Patch(segment.offset + offsets, segment.data[offsets]))

        if run_to_completion(stream.compute_digest(source, self._layout.size)) == self._digest:
            return [], []
        calculator = get_calculator(self._layout, threading.get_ident())
        digest = run_to_completion(
            stream.decode_source(calculator, source, self._residues.__getitem__, consume)
        )
        if digest == self._digest:
            return [name for name in tally.regions if tally.changed_byte_counts[name]], patches
        names = [
            name for name in tally.regions if tally.changed_byte_counts[name] or name in tally.suspect_names
        ]
        return names or list(tally.regions), None
