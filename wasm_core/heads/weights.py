"""Copy a network's tensors to and from a workspace, in the kernels' padded layout."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaders.kernels.products import TILE_COLUMNS, TILE_ROWS
from shaders.language import Array
from wasm_core.backends import Workspace
from wasm_core.backends.workspace import PADDING_BYTES, VIEW_ALIGNMENT_BYTES
from wasm_core.heads.design import Design
from wasm_core.heads.moduli import compute_channel_offsets, compute_columns
from wasm_core.heads.network import Network
from wasm_core.nn.layers import LayerStack
from wasm_core.nn.padding import pad_to_shape, round_up


def pad_layers(design: Design) -> LayerStack:
    """The layers, with their sizes rounded up to whole tiles."""
    last = design.layers[-1]
    return LayerStack(
        tuple(
            replace(
                layer,
                inputs=round_up(layer.inputs, TILE_COLUMNS),
                outputs=round_up(layer.outputs, TILE_ROWS if layer is last else TILE_COLUMNS),
            )
            for layer in design.layers
        )
    )


def compute_padded_shapes(design: Design) -> dict[str, tuple[int, ...]]:
    shapes = {name: (*shape[:-1], round_up(shape[-1], TILE_ROWS)) for name, shape in design.shapes.items()}
    return shapes | {name: shape[::-1] for name, shape in pad_layers(design).tensor_shapes.items()}


def transpose_weight(name: str, tensor: NDArray[Any]) -> NDArray[Any]:
    """The kernels store weights as (outputs, inputs)."""
    return tensor.T if name.endswith(".weight") else tensor


class DeviceTensors(dict[str, Array[Any]]):
    """Float32 tensors that are views of the array `flat`, so that one dispatch can process them all."""

    def __init__(self, workspace: Workspace, lengths: Mapping[str, int]) -> None:
        strides = (
            round_up(4 * length + PADDING_BYTES, VIEW_ALIGNMENT_BYTES) // 4 for length in lengths.values()
        )
        *offsets, total_length = accumulate(strides, initial=0)
        self.flat = workspace.zeros(total_length, np.float32)
        self.offsets = dict(zip(lengths, offsets, strict=True))
        for name, length in lengths.items():
            self[name] = workspace.view(self.flat, self.offsets[name], length)


def upload_tensors(workspace: Workspace, network: Network) -> DeviceTensors:
    shapes = compute_padded_shapes(network.design)
    arrays = DeviceTensors(workspace, {name: math.prod(shape) for name, shape in shapes.items()})
    for name, shape in shapes.items():
        workspace.write(arrays[name], pad_to_shape(transpose_weight(name, network.tensors[name]), shape))
    return arrays


async def download_tensors(workspace: Workspace, arrays: DeviceTensors, template: Network) -> Network:
    """A copy of `template` with the tensors in `arrays`."""
    tensors, shapes = dict(template.tensors), compute_padded_shapes(template.design)
    for name, shape in shapes.items():
        values = (await workspace.read(arrays[name])).reshape(shape)
        tensors[name] = transpose_weight(name, values)[tuple(map(slice, tensors[name].shape))].copy()
    return Network(template.design, tensors)


def compute_channel_layout(network: Network) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The channel offsets, and each class's columns. A plain softmax is one channel."""
    moduli = network.design.moduli or (network.design.classes,)
    return compute_channel_offsets(moduli), compute_columns(
        network.tensors.get("codes", np.arange(moduli[0])), moduli
    )
