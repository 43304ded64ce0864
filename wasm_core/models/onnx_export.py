"""Emit a head network as ONNX nodes: word embeddings, logits, and the graph's outputs."""

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wasm_core import heads
from wasm_core.heads.design import FLOAT_BITS
from wasm_core.heads.moduli import compute_divisors
from wasm_core.heads.storage import dequantise_columns, quantise_columns
from wasm_core.nn.onnx_graph import OnnxGraph, to_int64
from wasm_core.nn.onnx_layers import emit_affine, emit_layers


def emit_word_inputs(graph: OnnxGraph, network: heads.Network, vocabulary: list[str]) -> str:
    """Emit the input `words`, in lower case and oldest first, and concatenate their embeddings."""
    design = network.design
    attributes: dict[str, Any] = {
        "keys_strings": vocabulary,
        "values_int64s": list(range(len(vocabulary))),
        "default_int64": 0,
    }
    words = graph.add_input("words", object, design.inputs)
    ids = graph.add_node("LabelEncoder", words, domain="ai.onnx.ml", **attributes)
    if len(design.word_moduli) == 1:
        return graph.add_node("Flatten", graph.add_node("Gather", network.tensors["embedding"], ids))
    tables = np.split(network.tensors["embedding"], list(accumulate(design.word_moduli[:-1])))
    rows = [
        graph.add_node("Gather", table, graph.add_node("Mod", ids, to_int64(len(table)))) for table in tables
    ]
    return graph.add_node("Flatten", graph.add_node("Sum", *rows))


def emit_columns(graph: OnnxGraph, network: heads.Network) -> list[str]:
    """Emit each class's output index in each channel, computed from the codes."""
    moduli, codes = network.design.moduli, graph.add_constant(network.tensors["codes"].astype(np.int64))
    offsets, node = accumulate(moduli[:-1], initial=0), graph.add_integer_node
    return [
        node("Add", node("Mod", node("Div", codes, divisor), modulus), offset)
        for divisor, modulus, offset in zip(compute_divisors(moduli), moduli, offsets, strict=True)
    ]


def emit_column_sums(graph: OnnxGraph, values: str, columns: list[str]) -> str:
    """Emit each class's sum of its columns, along the last axis of `values`."""
    return graph.add_node("Sum", *(graph.add_node("Gather", values, indices, axis=-1) for indices in columns))


def emit_stored_weights(graph: OnnxGraph, matrix: NDArray[np.float32], bits: int) -> str:
    """Emit `matrix` as a byte per weight and a scale per column, if `bits` bits reproduce it exactly."""
    if bits < FLOAT_BITS:
        levels, scales = quantise_columns(matrix, bits)
        if np.array_equal(dequantise_columns(levels, scales, bits), matrix):
            midpoint = np.array((2**bits - 1) / 2, np.float32)
            centred = graph.add_node("Sub", graph.add_cast(levels, np.float32), midpoint)
            return graph.add_node("Mul", centred, scales.astype(np.float32))
    return graph.add_constant(matrix)


def emit_logits(graph: OnnxGraph, network: heads.Network, inputs: str) -> str:
    """Emit the dense layers and, for a coded head, the sum of each class's columns."""
    design, tensors = network.design, network.tensors
    if not design.moduli:
        return emit_layers(graph, design.layers, tensors, inputs)
    columns = emit_columns(graph, network)

    def add_class_bias(values: str) -> str:
        return graph.add_node("Add", values, tensors["class.bias"]) if "class.bias" in tensors else values

    if design.head == "hashed":
        probabilities = emit_layers(graph, design.layers, tensors, inputs)
        sums = emit_column_sums(graph, graph.add_node("Mul", probabilities, tensors["bucket.scale"]), columns)
        return add_class_bias(graph.add_node("Log", sums))
    if not design.vocabulary:  # a compressed layer's expanded matrix may be too large for memory
        sums = emit_column_sums(graph, emit_layers(graph, design.layers, tensors, inputs), columns)
        return add_class_bias(sums)
    # `Gather` is far slower than `Gemm`. These sums are constant, so a runtime computes them only once.
    weight = emit_column_sums(graph, emit_stored_weights(graph, tensors["head.weight"], design.bits), columns)
    bias = emit_column_sums(graph, graph.add_constant(tensors["head.bias"]), columns)
    activations = emit_layers(graph, design.layers.layers[:-1], tensors, inputs)
    return emit_affine(graph, activations, weight, add_class_bias(bias), design.classes)


def emit_outputs(graph: OnnxGraph, probabilities: str, classes: list[str]) -> bytes:
    graph.set_metadata("classes", classes)
    best_class = graph.add_node("ArgMax", probabilities, axis=1, keepdims=0)
    graph.add_output("label", graph.add_node("Gather", np.array(classes, object), best_class), object)
    graph.add_output("probabilities", probabilities, np.float32, len(classes))
    return graph.to_bytes()


def emit_softmax_outputs(graph: OnnxGraph, logits: str, classes: list[str]) -> bytes:
    """Emit the outputs `label` and `probabilities`, and serialise the graph."""
    return emit_outputs(graph, graph.add_node("Softmax", logits), classes)
