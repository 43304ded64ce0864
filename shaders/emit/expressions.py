"""Evaluate a kernel's expressions: constants in Python, and run-time values as target code."""

import ast
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from types import FunctionType
from typing import Annotated, Any, get_origin

from shaders.emit import elementary
from shaders.emit.scope import Scope
from shaders.emit.target import Target
from shaders.emit.values import INDEX, Allocation, KernelError, Phase, Span, Type, Value, View
from shaders.kernel import get_element_name

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.And: "and_",
    ast.Or: "or_",
    ast.USub: "neg",
    ast.Not: "not_",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Is: "is_",
    ast.IsNot: "is_not",
}


class Expressions(ABC):
    def __init__(self, target: Target, scope: Scope) -> None:
        self.target = target
        self.scope = scope

    @abstractmethod
    def inline(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any: ...
    @abstractmethod
    def snapshot(self, value: Any, hint: str) -> Any: ...
    @abstractmethod
    def bind(self, pattern: ast.expr, value: Any) -> None: ...

    def evaluate(self, node: ast.expr) -> Any:
        apply = self.target.apply
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.scope.look_up(name)
            case ast.Tuple(items):
                return tuple(self.evaluate_all(items))
            case ast.List(items):
                return self.evaluate_all(items)
            case ast.UnaryOp(op, operand):
                return apply(OPERATORS[type(op)], self.evaluate(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return apply(OPERATORS[type(op)], *self.evaluate_all([left, right]))
            case ast.BoolOp(op, operands):
                return self.evaluate_boolean(op, operands)
            case ast.IfExp(test, if_true, if_false):
                condition = self.evaluate(test)
                if isinstance(condition, Value):
                    return self.target.emit_select(*self.evaluate_all([if_true, if_false], condition))
                return self.evaluate(if_true if condition else if_false)
            case ast.Attribute(owner, name):
                return self.get_attribute(self.evaluate(owner), name)
            case ast.Slice(lower, upper, step):
                return slice(*(item and self.evaluate(item) for item in (lower, upper, step)))
            case ast.Subscript(owner, index):
                return self.get_item(*self.evaluate_all([owner, index]))
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return self.evaluate_comprehension(item, loops)
            case ast.Call(function, args, keywords):
                callee, *arguments = self.evaluate_all([function, *args, *(item.value for item in keywords)])
                positional_count = len(arguments) - len(keywords)
                names = [str(item.arg) for item in keywords]
                return self.call(
                    callee,
                    arguments[:positional_count],
                    dict(zip(names, arguments[positional_count:], strict=True)),
                )
        raise KernelError(f"`{ast.unparse(node)}` is not in the kernel language")

    def evaluate_all(self, nodes: Sequence[ast.expr], *pending_values: Any) -> list[Any]:
        """`pending_values`, and then the nodes' values."""
        values = list(pending_values)
        for node in nodes:
            with self.check_no_writes(values):
                new_values = (
                    self.evaluate(node.value) if isinstance(node, ast.Starred) else [self.evaluate(node)]
                )
            values += new_values
        return values

    @contextmanager
    def check_no_writes(self, pending_values: Sequence[Any]) -> Iterator[None]:
        """An unnamed value is evaluated where it is used, so nothing may write to its operands first."""
        write_count = len(self.target.writes)
        yield
        texts = [item.text for item in pending_values if isinstance(item, Value) and not item.is_constant]
        if any(written in text for written in self.target.writes[write_count:] for text in texts):
            raise KernelError("a helper that writes needs a statement of its own")

    def evaluate_boolean(self, op: ast.boolop, operands: Sequence[ast.expr]) -> Any:
        run_time_values: list[Value] = []
        for operand in operands:
            value = self.evaluate_all([operand], *run_time_values)[-1]
            if isinstance(value, Value):
                if value.type.element != "bool":
                    raise KernelError(f"`and` and `or` join comparisons, not {value.type}")
                run_time_values.append(value)
            elif bool(value) == isinstance(op, ast.Or):
                return value
        return (
            reduce(partial(self.target.apply, OPERATORS[type(op)]), run_time_values)
            if run_time_values
            else value
        )

    def evaluate_comprehension(self, item: ast.expr, loops: Sequence[ast.comprehension]) -> list[Any]:
        if not loops:
            return [self.evaluate(item)]
        items: list[Any] = []
        for value in self.evaluate(loops[0].iter):
            with self.scope.open_block(), self.check_no_writes(items.copy()):
                self.bind(loops[0].target, value)
                if all(self.evaluate(test) for test in loops[0].ifs):
                    items += self.evaluate_comprehension(item, loops[1:])
        return items

    def get_attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, View):
            return partial(getattr(self, f"{name}_vector"), owner)
        if isinstance(owner, list):
            raise KernelError(f"a list has no `{name}` here: build it with a comprehension")
        declared = getattr(type(owner), name, None)
        if isinstance(declared, property) and declared.fget:
            return self.inline(declared.fget, owner)
        return (
            partial(self.inline, declared, owner)
            if isinstance(declared, FunctionType)
            else getattr(owner, name)
        )

    def coerce_index(self, index: Any) -> Value | int:
        """Any integer may index an array."""
        if isinstance(index, Value) and not index.type.is_float and not index.type.is_vector:
            return index if index.type == INDEX else self.target.cast(index, "i32")
        if isinstance(index, int):
            return index
        raise KernelError("an index must be an integer")

    def get_item(self, owner: Any, index: Any) -> Any:
        if isinstance(owner, View):
            if not isinstance(index, slice):
                return self.target.load(owner, self.coerce_index(index), owner.type)
            if index.stop is not None or index.step is not None:
                raise KernelError("a view has a start and no end: write a[start:]")
            return self.target.advance_view(owner, self.coerce_index(index.start))
        if isinstance(index, Value):
            raise KernelError("a list or a vector needs an index that is a compile-time constant")
        return self.target.extract_lane(owner, index) if isinstance(owner, Value) else owner[index]

    def load_vector(self, view: View, index: Any) -> Value:
        return self.target.load(view, self.coerce_index(index), view.type.vector)

    def store_vector(self, view: View, index: Any, value: Any) -> None:
        self.target.store(view, self.coerce_index(index), self.target.coerce(value, view.type.vector))

    def resolve_element(self, annotation: Any) -> str:
        element = get_element_name(annotation)
        return self.target.number.element if element == "number" else element

    def call(self, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        if function is int or get_origin(function) is Annotated:
            element = self.resolve_element(function)
            is_constant = not isinstance(args[0], Value)
            return (
                self.target.coerce(args[0], Type(element))
                if is_constant
                else self.target.cast(args[0], element)
            )
        if hasattr(function, "intrinsic"):
            return self.call_intrinsic(function.intrinsic, *args)
        if inspect.isfunction(function):
            return self.inline(function, *args, **keywords)
        if function is range and any(isinstance(item, Value) for item in args):
            bounds = [self.snapshot(self.coerce_index(item), "bound") for item in args]
            return Span(*([0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]))
        if function in (min, max) and len(args) > 1:
            return reduce(partial(self.target.apply, "minimum" if function is min else "maximum"), args)
        if function is abs:
            return self.target.apply("abs", *args)
        if function is sum:
            return reduce(partial(self.target.apply, "add"), args[0], *args[1:])
        return function(*args, **keywords)

    def build_span(self, extent: Any) -> Span:
        if isinstance(extent, range | Span):
            return Span(extent.start, extent.stop, extent.step)
        return Span(0, self.snapshot(self.coerce_index(extent), "extent"), 1)

    def call_intrinsic(self, name: str, *args: Any) -> Any:
        target = self.target
        match name, args:
            case "parallel" | "workgroups", extents:
                return Phase(tuple(map(self.build_span, extents)), per_workgroup=name == "workgroups")
            case "shared" | "private", (element, length):
                return Allocation(self.resolve_element(element), length, is_private=name == "private")
            case "lanes", ():
                return target.number.lanes
            case "on_gpu", ():
                return target.is_gpu
            case "in_browser", ():
                return target.is_for_browsers
            case "element_of", (value,):
                return value.type.element if isinstance(value, Value | View) else self.resolve_element(value)
            case "vec", scalars:
                element_type = next((item.type for item in scalars if isinstance(item, Value)), target.number)
                if len(scalars) == 1:
                    return target.coerce(scalars[0], element_type.vector)
                return target.build_vector(scalars, element_type)
            case "lane_sums", (vectors,):
                return target.sum_lanes(vectors)
            case "where", (condition, if_true, if_false):
                return target.emit_select(condition, if_true, if_false)
            case "convert", (vector, element):
                return target.cast(vector, self.resolve_element(element))
            case "reinterpret", (View() as view, element) if not target.is_gpu:
                return replace(view, element=self.resolve_element(element))
            case "reinterpret", (vector, element):
                return target.emit_operation(name, [vector], Type(self.resolve_element(element)).vector)
            case "exp" | "log", (x,) if name not in target.OPERATIONS:
                result = self.inline(getattr(elementary, name), target.coerce(x, x.type.vector))
                return result if x.type.is_vector else target.extract_lane(result, 0)
        return target.apply(name, *args)
