"""Build an ONNX graph node by node.

Only ONNX's protobuf classes are shipped to the browser, where the rest of the package cannot load.
"""

import itertools
import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

IR_VERSION, OPSETS = 9, {"": 19, "ai.onnx.ml": 2}
ELEMENT_TYPES = {"float32": "FLOAT", "float64": "DOUBLE", "bool": "BOOL", "object": "STRING"}

Operand = str | NDArray[Any]


def to_int64(values: ArrayLike) -> NDArray[np.int64]:
    return np.array(values, np.int64)


class OnnxGraph:
    """Values are referred to by name. String tensors are arrays of dtype `object`."""

    def __init__(self) -> None:
        from onnx import onnx_ml_pb2  # slow to import, and only an export needs it

        self.protobuf = onnx_ml_pb2
        self.model = onnx_ml_pb2.ModelProto(ir_version=IR_VERSION, producer_name="crtlab")
        self.graph = self.model.graph
        self.graph.name = "crtlab"
        self.opsets = dict(OPSETS)
        self.node_ids = itertools.count()
        self.output_names: dict[str, str] = {}

    def require_opset(self, version: int) -> None:
        """Raise the default operator set's version, for a node that needs it."""
        self.opsets[""] = max(self.opsets[""], version)

    def get_element_type(self, dtype: DTypeLike) -> int:
        name = np.dtype(dtype).name
        return self.protobuf.TensorProto.DataType.Value(ELEMENT_TYPES.get(name, name.upper()))

    def set_tensor_type(self, value_info: Any, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
        value_info.type.tensor_type.elem_type = self.get_element_type(dtype)
        value_info.type.tensor_type.shape.dim.add(dim_param="rows")
        for length in shape:
            value_info.type.tensor_type.shape.dim.add(dim_value=length)

    def add_input(self, name: str, dtype: DTypeLike, *shape: int) -> str:
        """`shape` excludes the batch dimension."""
        self.set_tensor_type(self.graph.input.add(name=name), dtype, shape)
        return name

    def add_output(self, name: str, value: str, dtype: DTypeLike, *shape: int) -> None:
        """`value` is a node's result, which `to_bytes` renames. ONNX Runtime copies through an `Identity`."""
        self.output_names[value] = name
        self.set_tensor_type(self.graph.output.add(name=name), dtype, shape)

    def add_constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self.graph.initializer)}"
        tensor = self.graph.initializer.add(
            name=name, dims=values.shape, data_type=self.get_element_type(values.dtype)
        )
        if values.dtype == object:
            tensor.string_data.extend(text.encode() for text in values.flat)
        else:
            tensor.raw_data = values.tobytes()
        return name

    def add_node(
        self, operator: str, *operands: Operand, domain: str = "", output_count: int = 1, **attributes: Any
    ) -> str:
        """Returns the first output. Attributes are integers, strings, lists of those, or NumPy types."""
        inputs = [value if isinstance(value, str) else self.add_constant(value) for value in operands]
        name, types = f"{operator.lower()}{next(self.node_ids)}", self.protobuf.AttributeProto
        node = self.graph.node.add(name=name, op_type=operator, domain=domain, input=inputs, output=[name])
        node.output.extend(f"{name}_{index}" for index in range(1, output_count))
        for key, value in attributes.items():
            if isinstance(value, str):
                node.attribute.add(name=key, type=types.STRING, s=value.encode())
            elif not isinstance(value, list):
                integer = self.get_element_type(value) if isinstance(value, type) else value
                node.attribute.add(name=key, type=types.INT, i=integer)
            elif isinstance(value[0], str):
                node.attribute.add(name=key, type=types.STRINGS, strings=[text.encode() for text in value])
            else:
                node.attribute.add(name=key, type=types.INTS, ints=value)
        return name

    def add_integer_node(self, operator: str, *operands: str | ArrayLike, **attributes: Any) -> str:
        """Add a node whose constant operands are converted to int64."""
        converted = (value if isinstance(value, str) else to_int64(value) for value in operands)
        return self.add_node(operator, *converted, **attributes)

    def add_double_node(self, operator: str, *operands: str | float) -> str:
        """Add a node whose constant operands are converted to float64."""
        converted = (value if isinstance(value, str) else np.array(value, np.float64) for value in operands)
        return self.add_node(operator, *converted)

    def add_cast(self, value: Operand, dtype: type) -> str:
        return self.add_node("Cast", value, to=dtype)

    def add_column_slice(self, value: str, start: int, end: int) -> str:
        return self.add_integer_node("Slice", value, [start], [end], [1])

    def add_branch(
        self, condition: str, dtype: DTypeLike, emit_then: Callable[[], str], emit_else: Callable[[], str]
    ) -> str:
        """Add an `If`. Each function emits its branch's nodes, which cannot read an output of the graph."""
        name, start = self.add_node("If", condition), len(self.graph.node)
        for key, emit in (("then_branch", emit_then), ("else_branch", emit_else)):
            branch = self.graph.node[-1].attribute.add(name=key, type=self.protobuf.AttributeProto.GRAPH).g
            branch.name = f"{name}_{key}"
            branch.output.add(name=emit()).type.tensor_type.elem_type = self.get_element_type(dtype)
            branch.node.extend(self.graph.node[start:])
            del self.graph.node[start:]
        return name

    def set_metadata(self, key: str, value: object) -> None:
        """Store `value` as JSON in the file's metadata."""
        self.model.metadata_props.add(key=key, value=json.dumps(value, ensure_ascii=False))

    def to_bytes(self) -> bytes:
        """Import only the operator sets in use, because many runtimes support just the default one."""
        for node in self.graph.node:
            for names in (node.input, node.output):
                names[:] = [self.output_names.get(name, name) for name in names]
        for domain in sorted({node.domain for node in self.graph.node}):
            self.model.opset_import.add(domain=domain, version=self.opsets[domain])
        return self.model.SerializeToString()
