"""Export a protected model to ONNX: integer layers per channel, each followed by the decoder."""

from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from shaders.kernels.protected import KNOT_BITS, MAX_ACTIVATION, TABLE_RANGE
from wasm_core.datasets.schema import Schema
from wasm_core.faults.code import Code
from wasm_core.faults.links import LINKS
from wasm_core.faults.quantise import QuantisedLayer, QuantisedNetworkSpec
from wasm_core.models.onnx_inputs import emit_table_inputs
from wasm_core.nn.onnx_graph import OnnxGraph
from wasm_core.ring import Ring

# A centred residue is within ±2^7 and a weight is a byte, so float32 holds a sum of this many products.
MAX_FLOAT32_INPUTS = 2**9


def emit_remainder(graph: OnnxGraph, value: str, modulus: int, dtype: type = np.float64) -> str:
    """`value` minus the nearest multiple of an odd `modulus`. ONNX Runtime's `Mod` is not vectorised.

    `value` is an integer that `dtype` holds exactly. In the top two bits of that range, the multiple may be
    a neighbour of the nearest.
    """
    quotient = graph.add_node("Round", graph.add_node("Mul", value, np.array(1 / modulus, dtype)))
    return graph.add_node("Sub", value, graph.add_node("Mul", quotient, np.array(modulus, dtype)))


def emit_channel(graph: OnnxGraph, values: str, matrix: NDArray[np.uint8], modulus: int) -> str:
    """One channel of a layer: float32 `values` to signed float64 residues. `matrix` ends with the bias."""
    node, zero_point = graph.add_node, np.array(modulus // 2, np.uint8)
    dtype = np.float32 if len(matrix) - 1 <= MAX_FLOAT32_INPUTS else np.float64
    remainders = emit_remainder(graph, values, modulus, np.float32)
    inputs = node("QuantizeLinear", remainders, np.array(1, np.float32), zero_point)
    products = graph.add_cast(node("MatMulInteger", inputs, matrix[:-1], zero_point), dtype)
    sums = node("Add", products, graph.add_cast(matrix[-1], dtype))
    return graph.add_cast(emit_remainder(graph, sums, modulus, dtype), np.float64)


def emit_crt_sum(graph: OnnxGraph, ring: Ring, residues: dict[int, str]) -> str:
    """A number that is congruent to the `residues` of each of `ring`'s moduli."""
    pairs = zip(ring.moduli, ring.coefficients, strict=True)
    terms = [graph.add_double_node("Mul", residues[modulus], coefficient) for modulus, coefficient in pairs]
    return reduce(partial(graph.add_node, "Add"), terms)


def emit_candidate(graph: OnnxGraph, basis: Ring, residues: dict[int, str]) -> str:
    return emit_remainder(graph, emit_crt_sum(graph, basis, residues), basis.size)


def emit_correction(graph: OnnxGraph, code: Code, residues: dict[int, str]) -> str:
    """Search every basis for a candidate to accept. A refused word decodes to one below the valid range."""
    node, bound, candidates = graph.add_double_node, code.size // 2, []
    for basis in code.bases:
        value = emit_candidate(graph, basis, residues)
        # The basis channels agree with `value` by construction.
        mismatches = [
            node("Abs", node("Sign", emit_remainder(graph, node("Sub", value, residues[modulus]), modulus)))
            for modulus in code.ring.moduli
            if modulus not in basis.moduli
        ]
        is_consistent = node("LessOrEqual", reduce(partial(node, "Add"), mismatches), code.corrects)
        is_accepted = node("And", is_consistent, node("LessOrEqual", node("Abs", value), bound))
        candidates.append(node("Where", is_accepted, value, -bound - 1))
    return node("Max", *candidates)


def emit_decoder(graph: OnnxGraph, code: Code, residues: dict[int, str]) -> str:
    """Decode the `residues` of each modulus to signed sums. Only a batch with an invalid word is searched."""
    node, basis = graph.add_double_node, code.bases[0]
    checks = Ring(tuple(modulus for modulus in code.ring.moduli if modulus not in basis.moduli))
    value = emit_candidate(graph, basis, residues)
    syndrome = emit_remainder(graph, node("Sub", emit_crt_sum(graph, checks, residues), value), checks.size)
    is_valid = node(
        "And",
        node("LessOrEqual", node("ReduceMax", node("Abs", syndrome)), 0),
        node("LessOrEqual", node("ReduceMax", node("Abs", value)), code.size // 2),
    )
    return graph.add_branch(
        is_valid,
        np.float64,
        partial(node, "Identity", value),
        partial(emit_correction, graph, code, residues),
    )


def emit_interpolation(graph: OnnxGraph, layer: QuantisedLayer, z: str, width: int) -> str:
    """Interpolate linearly in the layer's lookup table. Every float32 intermediate is exact."""

    def node(operator: str, *operands: str | float) -> str:
        converted = (value if isinstance(value, str) else np.array(value, np.float32) for value in operands)
        return graph.add_node(operator, *converted)

    clipped = node("Clip", graph.add_cast(z, np.float32), -TABLE_RANGE, TABLE_RANGE - 1)
    position = node(
        "Mul", node("Add", graph.add_integer_node("Reshape", clipped, [-1]), TABLE_RANGE), 2**-KNOT_BITS
    )
    knot = node("Floor", position)
    table, indices = (
        graph.add_cast(layer.lookup_table.astype(np.int16), np.float32),
        graph.add_cast(knot, np.int32),
    )
    # On a flat array, `GatherElements` is ten times as fast as `Gather`.
    left, right = (
        node("GatherElements", knots, indices)
        for knots in (table, graph.add_integer_node("Slice", table, [1], [len(layer.lookup_table)]))
    )
    increment = node("Mul", node("Sub", right, left), node("Sub", position, knot))
    values = node("Add", left, node("Floor", node("Add", increment, 0.5)))
    return graph.add_integer_node("Reshape", values, [-1, width])


def emit_activation(graph: OnnxGraph, layer: QuantisedLayer, sums: str) -> str:
    """Turn float64 `sums` into the next layer's float32 inputs, rounding as the kernels do."""
    node, groups = graph.add_double_node, []
    z = node("Floor", node("Add", node("Mul", sums, 2**-layer.shift), 0.5))
    for start, end in layer.group_spans:
        group = graph.add_column_slice(z, start, end)
        differences = node("Sub", group, graph.add_integer_node("ReduceMax", group, [1]))
        powers = graph.add_cast(emit_interpolation(graph, layer, differences, end - start), np.float64)
        fractions = node(
            "Div", node("Mul", powers, MAX_ACTIVATION), graph.add_integer_node("ReduceSum", powers, [1])
        )
        groups.append(graph.add_cast(node("Floor", fractions), np.float32))
    return (
        graph.add_node("Concat", *groups, axis=1)
        if groups
        else emit_interpolation(graph, layer, z, layer.outputs)
    )


def emit_probabilities(graph: OnnxGraph, spec: QuantisedNetworkSpec, sums: str) -> str:
    z = graph.add_double_node("Mul", sums, spec.layers[-1].step)
    outputs = LINKS[spec.link].emit(graph, z)
    if spec.layers[-1].outputs > 1:
        return outputs
    return graph.add_node("Concat", graph.add_double_node("Sub", 1, outputs), outputs, axis=1)


def emit_checked_outputs(graph: OnnxGraph, probabilities: str, refused: str, classes: list[str]) -> None:
    """A refused row gets an empty label and zero probabilities, which no prediction has."""
    node = graph.add_integer_node
    class_index = node("Where", refused, len(classes), node("ArgMax", probabilities, axis=1, keepdims=0))
    masked = graph.add_double_node("Where", node("Unsqueeze", refused, [1]), 0, probabilities)
    graph.set_metadata("classes", classes)
    graph.add_output("label", graph.add_node("Gather", np.array([*classes, ""], object), class_index), object)
    graph.add_output("probabilities", graph.add_cast(masked, np.float32), np.float32, len(classes))
    graph.add_output("refused", refused, bool)


def export_protected_graph(
    spec: QuantisedNetworkSpec, code: Code, residues: NDArray[np.uint8], schema: Schema
) -> bytes:
    graph, layer_minima = OnnxGraph(), []
    node, limit = graph.add_integer_node, spec.input_limit
    graph.set_metadata("moduli", code.ring.moduli)
    low, high, scale = (np.array(value, np.float32) for value in (-limit, limit, MAX_ACTIVATION / limit))
    inputs = graph.add_node("Mul", graph.add_node("Clip", emit_table_inputs(graph, schema), low, high), scale)
    values = graph.add_node("Round", inputs)
    for layer, matrices in zip(spec.layers, spec.layers.view_matrices(residues), strict=True):
        sums = {
            modulus: emit_channel(graph, values, matrix, modulus)
            for modulus, matrix in zip(code.ring.moduli, matrices, strict=True)
        }
        values = emit_decoder(graph, code, sums)
        layer_minima.append(node("ReduceMin", values, [1], keepdims=0))
        if layer is not spec.layers[-1]:
            values = emit_activation(graph, layer, values)
    refused = graph.add_double_node("Less", node("Min", *layer_minima), -spec.bound)
    emit_checked_outputs(graph, emit_probabilities(graph, spec, values), refused, schema.classes)
    graph.add_output("sums", graph.add_cast(values, np.int64), np.int64, spec.layers[-1].outputs)
    return graph.to_bytes()
