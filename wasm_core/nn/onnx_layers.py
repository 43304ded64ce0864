"""Emit a stack of layers as ONNX nodes."""

from collections.abc import Iterable

import numpy as np

from shaders.kernels.numbers import ACTIVATION_LIMIT, SCALE
from wasm_core.nn.activations import ACTIVATIONS
from wasm_core.nn.layers import Layer, Tensors
from wasm_core.nn.onnx_graph import OnnxGraph, Operand, to_int64

MIN_PADDED_OUTPUTS = 2048  # below this, one more node costs a single row more time than it saves


def emit_affine(graph: OnnxGraph, values: str, weight: Operand, bias: Operand, output_count: int) -> str:
    """`Gemm` makes an extra pass over its outputs, so a wide layer takes its bias from a constant input."""
    if output_count < MIN_PADDED_OUTPUTS:
        return graph.add_node("Gemm", values, weight, bias)
    padded = graph.add_node("Pad", values, to_int64([0, 0, 0, 1]), np.array(1, np.float32))
    matrix = graph.add_node("Concat", weight, graph.add_node("Unsqueeze", bias, to_int64([0])), axis=0)
    return graph.add_node("MatMul", padded, matrix)


def emit_layers(graph: OnnxGraph, layers: Iterable[Layer], tensors: Tensors, values: str) -> str:
    """Apply `layers` to `values` in float32."""
    for layer in layers:
        weight, bias = (tensors[name].astype(np.float32) for name in (layer.weight_name, layer.bias_name))
        sums, emit = (
            emit_affine(graph, values, weight, bias, layer.outputs),
            ACTIVATIONS[layer.activation].emit,
        )
        groups = [emit(graph, graph.add_column_slice(sums, *span)) for span in layer.group_spans]
        values = graph.add_node("Concat", *groups, axis=1) if groups else emit(graph, sums)
    return values


def emit_fixed_point_layers(graph: OnnxGraph, layers: Iterable[Layer], tensors: Tensors, values: str) -> str:
    """Apply `layers`, whose `tensors` are integers scaled by `SCALE`, to float32 `values`.

    ONNX's integer division truncates as the kernels' does, so the results are bit-identical.
    """
    node, scale = graph.add_integer_node, np.array(SCALE, np.float32)
    values = graph.add_cast(graph.add_node("Round", graph.add_node("Mul", values, scale)), np.int64)
    for layer in layers:
        products = node("Div", node("Mul", node("Unsqueeze", values, [2]), tensors[layer.weight_name]), SCALE)
        sums = node("Add", node("ReduceSum", products, [1], keepdims=0), tensors[layer.bias_name])
        clipped_sums = node("Clip", sums, -ACTIVATION_LIMIT, ACTIVATION_LIMIT)
        values = ACTIVATIONS[layer.activation].emit(graph, clipped_sums)
    return graph.add_node("Div", graph.add_cast(values, np.float32), scale)
