"""A table model's preprocessing as ONNX nodes: the graph's counterpart of `Schema.encode`."""

import numpy as np

from wasm_core.datasets.features import MAX_INPUT, CategoricalFeature, NumericFeature, TextFeature
from wasm_core.datasets.schema import Schema
from wasm_core.models.onnx_cells import Strings, emit_category_indices, emit_quantities, emit_text_inputs
from wasm_core.nn.onnx_graph import OnnxGraph, to_int64


class InputBuilder:
    """Collects blocks of inputs, and the columns that each feature occupies in their concatenation."""

    def __init__(self, graph: OnnxGraph, schema: Schema) -> None:
        self.graph, self.schema = graph, schema
        self.blocks: list[str] = []
        self.columns: dict[int, list[int]] = {feature.position: [] for feature in schema.features}
        self.width = 0

    def append(self, block: str, owners: list[int | None]) -> None:
        """`owners` has the position of the feature that uses each of the block's columns."""
        self.blocks.append(self.graph.add_cast(block, np.float32))
        for index, position in enumerate(owners, self.width):
            if position is not None:
                self.columns[position].append(index)
        self.width += len(owners)

    def add_numeric(self, values: str, features: list[NumericFeature]) -> str:
        """Add the scaled values and the flags of missing ones. Returns the mask of missing values."""
        graph = self.graph
        is_missing = graph.add_node("IsNaN", values)
        for code in self.schema.dialect.missing_codes:
            is_missing = graph.add_node("Or", is_missing, graph.add_double_node("Equal", values, code))
        means, scales, squashes = np.array([(f.mean, f.scale, f.squash) for f in features], np.float64).T
        z = graph.add_node("Mul", graph.add_node("Sub", values, means), scales)
        if squashes.any():
            magnitude = graph.add_node("Log", graph.add_double_node("Add", graph.add_node("Abs", z), 1))
            squashed = graph.add_node(
                "Mul", graph.add_node("Mul", graph.add_node("Sign", z), magnitude), squashes
            )
            z = graph.add_node("Where", squashes > 0, squashed, z)
        z = graph.add_cast(graph.add_double_node("Where", is_missing, 0, z), np.float32)
        low, high = (np.array(bound, np.float32) for bound in (-MAX_INPUT, MAX_INPUT))
        self.append(graph.add_node("Clip", z, low, high), [feature.position for feature in features])
        self.append(is_missing, [feature.position if feature.flags_missing else None for feature in features])
        return is_missing

    def add_quantity(self, cells: Strings, feature: NumericFeature) -> None:
        graph = self.graph
        values, limits = emit_quantities(cells, feature.notation, self.schema.dialect.decimal_mark)
        is_missing = self.add_numeric(values, [feature])
        if limits and feature.notation.has_limits:
            self.append(limits, [feature.position])
        for period in feature.periods:
            cycles = graph.add_double_node("Div", values, period)
            phases = graph.add_node("Sub", cycles, graph.add_node("Floor", cycles))
            angles = graph.add_cast(graph.add_double_node("Mul", phases, 2 * np.pi), np.float32)
            for wave in ("Sin", "Cos"):
                block = graph.add_node(
                    "Where", is_missing, np.array(0, np.float32), graph.add_node(wave, angles)
                )
                self.append(block, [feature.position])
        if feature.second_field:
            self.add_quantity(cells, feature.second_field)

    def add_categorical(self, cells: Strings, feature: CategoricalFeature) -> None:
        graph, width = self.graph, feature.one_hot_width
        indices = emit_category_indices(cells, feature, self.schema.dialect.decimal_mark)
        if feature.vectors is not None:
            vectors = np.pad(feature.vectors, ((0, 1), (0, 0)))  # index -1 selects the row of zeros
            self.append(graph.add_node("GatherND", vectors, indices), [feature.position] * vectors.shape[1])
        if width:
            self.append(graph.add_node("Equal", indices, to_int64(range(width))), [feature.position] * width)

    def finish(self) -> str:
        order = [column for feature in self.schema.features for column in self.columns[feature.position]]
        return self.graph.add_node(
            "Gather", self.graph.add_node("Concat", *self.blocks, axis=1), to_int64(order), axis=1
        )


def emit_table_inputs(graph: OnnxGraph, schema: Schema) -> str:
    """Add the inputs `numbers` and `categories`, and return the network's inputs.

    `numbers` holds the columns of plain amounts, and `categories` all others as strings, in the file's order.
    """
    builder, features = InputBuilder(graph, schema), schema.features_in_file_order
    numeric = [
        feature for feature in features if isinstance(feature, NumericFeature) and feature.notation.is_plain
    ]
    if numeric:
        graph.set_metadata("numbers", [feature.name for feature in numeric])
        builder.add_numeric(graph.add_input("numbers", np.float64, len(numeric)), numeric)
    if textual := [feature for feature in features if not builder.columns[feature.position]]:
        graph.set_metadata("categories", [feature.name for feature in textual])
        strings = graph.add_input("categories", object, len(textual))
    for index, feature in enumerate(textual):
        cells = Strings(graph, graph.add_node("Gather", strings, to_int64([index]), axis=1))
        match feature:
            case NumericFeature():
                builder.add_quantity(cells, feature)
            case CategoricalFeature():
                builder.add_categorical(cells, feature)
            case TextFeature():
                builder.append(emit_text_inputs(cells, feature), [feature.position] * feature.width)
    return builder.finish()
