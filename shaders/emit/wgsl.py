"""The WGSL target. Each outermost phase is an entry point; a phase inside `workgroups` ends in a barrier."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import ClassVar, NamedTuple

from pygments.lexers.wgsl import WgslLexer

from shaders.emit.target import TEMPLATES, Target
from shaders.emit.values import INDEX, KernelError, Phase, Span, Type, Value, View
from shaders.kernel import Parameter, Variant
from shaders.language import WORKGROUP_SIZE

ELEMENTS = ("bool", "i32", "u32", "f32")
# The minimum precedence of the left and right operands, then the result's. WGSL gives no
# precedence to the other infix operators, so their operands are always atoms.
PRECEDENCES = {
    **dict.fromkeys("*/%", (2, 3, 2)),
    **dict.fromkeys("+-", (1, 2, 1)),
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), (1, 1, 0)),
}
SYMBOLS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}
KEYWORD_LISTS = ("keywords", "keyword_decl", "keyword_reserved")
PREDECLARED_NAMES = (
    "args canary group groups invocation select min max abs sqrt round exp log vec4 i32 u32 f32 array"
)


class LocalArray(NamedTuple):
    """A `shared` or `private` array."""

    address_space: str
    element: str
    length: int


def format_type(type_: Type) -> str:
    if type_.element not in ELEMENTS:
        raise KernelError(f"WGSL has no {type_.element}: declare the kernel with gpu=False")
    return f"vec4<{type_.element}>" if type_.is_vector else type_.element


def parenthesise(value: Value, precedence: int) -> str:
    return value.text if value.precedence >= precedence else f"({value.text})"


class Wgsl(Target):
    is_gpu = True
    reserved = frozenset(PREDECLARED_NAMES.split()).union(
        *(vars(WgslLexer)[name][0].words for name in KEYWORD_LISTS)
    )
    OPERATIONS: ClassVar = {
        **{name: {"any": f"{{0}} {symbol} {{1}}"} for name, symbol in SYMBOLS.items()},
        "and_": {"bool scalar": "{0} && {1}", "any": "{0} & {1}"},
        "or_": {"bool scalar": "{0} || {1}", "any": "{0} | {1}"},
        "xor": {"int": "{0} ^ {1}"},
        "truediv": {"float": "{0} / {1}"},
        "floordiv": {"int": "{0} / {1}"},
        "quotient": {"int": "{0} / {1}"},
        "mod": {"int": "{0} % {1}"},
        "lshift": {"int scalar": "{0} << u32({1})", "int vector": "{0} << vec4(u32({1}))"},
        "rshift": {"int scalar": "{0} >> u32({1})", "int vector": "{0} >> vec4(u32({1}))"},
        "neg": {"any": "-{0}"},
        "not_": {"bool scalar": "!{0}"},
        "abs": {"any": "abs({0})"},
        "minimum": {"any": "min({0}, {1})"},
        "maximum": {"any": "max({0}, {1})"},
        "select": {"any": "select({1}, {0}, {2})"},
        "where": {"vector": "select({1}, {0}, {2})"},
        "sqrt": {"float": "sqrt({0})"},
        "nearest": {"float": "round({0})"},
        "exp": {"float": "exp({0})"},
        "log": {"float": "log({0})"},
    }

    def __init__(self, variant: Variant, canary: bool) -> None:
        super().__init__(variant)
        self.canary = canary
        self.scalars: dict[str, str] = {}
        self.buffers: dict[str, str] = {}
        self.local_arrays: dict[str, LocalArray] = {}
        self.written: set[str] = set()
        self.vector_access: dict[tuple[str, str], str] = {}
        self.scalar_access: set[str] = set()
        self.reduced_elements: set[str] = set()
        self.entries: list[list[str]] = []
        self.open_phases: list[Phase] = []
        self.phase_depths: list[int] = []
        self.read_outside: set[str] = set()  # arrays read outside every phase, and so again by each dispatch
        self.read_since_barrier: set[str] = set()  # arrays read by a whole workgroup, between its phases
        self.accessed: set[str] = set()  # arrays read or written since the last barrier
        self.barriers: dict[int, set[str]] = {}  # each barrier's line index, and the arrays that it orders

    def format_operation(self, template: str, values: Sequence[Value], result: Type) -> Value:
        if re.match(r"\w+\(", template):
            return Value(result, template.format(*(operand.text for operand in values)))
        *min_precedences, precedence = PRECEDENCES.get(
            template.split()[1] if " " in template else "", (3, 3, 0)
        )
        return Value(
            result,
            template.format(*map(parenthesise, values, min_precedences, strict=False)),
            precedence=precedence,
        )

    def format_literal(self, number: float, type_: Type) -> Value:
        text = {"bool": str(bool(number)).lower(), "u32": f"{number}u"}.get(
            format_type(type_.scalar), repr(number)
        )
        if type_.is_vector:
            return Value(type_, f"vec4({text})", is_constant=True)
        return Value(type_, text, is_constant=True, precedence=0 if number < 0 else 3)

    def cast(self, value: Value, element: str) -> Value:
        target_type = value.type._replace(element=element)
        return (
            value
            if target_type == value.type
            else Value(target_type, f"{format_type(target_type)}({value.text})")
        )

    def splat(self, scalar: Value) -> Value:
        return self.pack([scalar])

    def pack(self, scalars: Sequence[Value]) -> Value:
        return Value(scalars[0].type.vector, f"vec4({', '.join(operand.text for operand in scalars)})")

    def extract_lane(self, vector: Value, lane: int) -> Value:
        return Value(vector.type.scalar, f"{parenthesise(vector, 3)}.{'xyzw'[lane]}")

    def sum_lanes(self, vectors: Sequence[Value]) -> Value:
        scalar = vectors[0].type.scalar
        self.reduced_elements.add(scalar.element)
        return self.pack(
            [Value(scalar, f"sum_lanes_{scalar.element}({operand.text})") for operand in vectors]
        )

    def declare_parameter(self, parameter: Parameter) -> Value | View:
        name, element = self.allocate_name(parameter.name), format_type(Type(parameter.element))
        if parameter.is_array:
            self.buffers[name] = element
            return View(name, element, 0)
        self.scalars[name] = element
        return Value(Type(element), f"args.{name}", is_constant=True)

    def declare_array(self, hint: str, element: str, length: int, is_private: bool) -> View:
        name = self.allocate_name(hint)
        self.scopes[0].add(name)
        address_space = "private" if is_private else "workgroup"
        self.local_arrays[name] = LocalArray(address_space, format_type(Type(element)), length)
        return View(name, element, 0)

    def holds_vectors(self, array: str) -> bool:
        """Whether `array` is declared as `vec4`s. A store to one lane of those could race with the others."""
        return self.variant.is_aligned and array not in self.scalar_access

    def advance_view(self, view: View, elements: Value | int) -> View:
        return replace(view, start=self.apply("add", view.start, elements))

    def format_index(self, view: View, index: Value | int) -> str:
        return self.coerce(self.advance_view(view, index).start).text

    def load(self, view: View, index: Value | int, type_: Type) -> Value:
        self.accessed.add(view.array)
        if not self.open_phases:
            self.read_outside.add(view.array)
        elif self.open_phases[-1].per_workgroup:
            self.read_since_barrier.add(view.array)
        if not type_.is_vector:
            self.scalar_access.add(view.array)
            return Value(type_, f"{view.array}[{self.format_index(view, index)}]")
        self.vector_access["load", view.array] = view.element
        return Value(type_, f"load_{view.array}({self.format_index(view, index)})")

    def store(self, view: View, index: Value | int, value: Value) -> None:
        if not self.open_phases or self.open_phases[-1].per_workgroup:
            raise KernelError("a store outside parallel() would be made by every invocation at once")
        if view.array in self.read_outside | self.read_since_barrier:
            raise KernelError(f"`{view.array}` is read outside the phase that writes it, which would race")
        self.written.add(view.array)
        self.accessed.add(view.array)
        self.writes += [f"{view.array}[", f"load_{view.array}("]
        if value.type.is_vector:
            self.vector_access["store", view.array] = view.element
            self.emit_line(f"store_{view.array}({self.format_index(view, index)}, {value.text});")
        else:
            self.scalar_access.add(view.array)
            self.emit_line(f"{view.array}[{self.format_index(view, index)}] = {value.text};")

    def declare(self, hint: str, value: Value, mutable: bool) -> Value:
        name = self.allocate_name(hint)
        self.emit_line(f"{'var' if mutable else 'let'} {name} = {value.text};")
        return Value(value.type, name, is_constant=not mutable, is_variable=mutable)

    def assign(self, variable: Value, value: Value) -> None:
        if self.phase_depths and any(
            variable.text in names for names in self.scopes[: self.phase_depths[-1]]
        ):
            raise KernelError(
                f"each invocation has its own `{variable.text}`, so a phase cannot assign to it"
            )
        self.emit_line(f"{variable.text} = {value.text};")

    def emit_comment(self, text: str) -> None:
        self.emit_line(f"// {text}")

    def emit_branch(
        self, condition: Value, then: Callable[[], None], otherwise: Callable[[], None] | None
    ) -> None:
        with self.open_block(f"if {condition.text} {{", "}"):
            then()
        if otherwise:
            self.lines.pop()
            with self.open_block("} else {", "}"):
                otherwise()

    @contextmanager
    def open_counted_loop(self, hint: str, span: Span) -> Iterator[Value]:
        name = self.allocate_name(hint)
        counter = Value(INDEX, name, is_constant=True)
        condition = self.apply("gt" if span.is_descending else "lt", counter, span.stop).text
        start, step = self.coerce(span.start).text, self.coerce(span.step).text
        with self.open_block(f"for (var {name} = {start}; {condition}; {name} += {step}) {{", "}"):
            yield counter
        self.scopes[-1].remove(name)

    @contextmanager
    def open_infinite_loop(self) -> Iterator[None]:
        with self.open_block("loop {", "}"):
            yield

    def emit_jump(self, keyword: str) -> None:
        self.emit_line(f"{keyword};")

    def distribute_iterations(self, phase: Phase) -> tuple[Value, Value]:
        """The first iteration that this invocation takes, and the stride to its next."""
        if not self.open_phases:
            if len(self.scopes) > 1:
                raise KernelError("an outermost phase is a dispatch, so it cannot be inside a loop or an if")
            first, stride = ("group.x", "groups.x")
            if not phase.per_workgroup:
                first, stride = f"{first} * {WORKGROUP_SIZE} + invocation", f"{stride} * {WORKGROUP_SIZE}"
            return Value(INDEX, f"i32({first})"), Value(INDEX, f"i32({stride})")
        if phase.per_workgroup:
            raise KernelError("workgroups() cannot be inside another phase")
        return Value(INDEX, "i32(invocation)"), self.coerce(WORKGROUP_SIZE)

    def count_iterations(self, span: Span) -> Value | int:
        if span.is_descending:
            return self.count_iterations(Span(span.stop, span.start, self.apply("neg", span.step)))
        length = self.apply("sub", span.stop, span.start) if span.start != 0 else span.stop
        if span.step != 1:
            length = self.apply(
                "floordiv", self.apply("add", length, self.apply("sub", span.step, 1)), span.step
            )
        return length

    def is_sequential(self, phase: Phase) -> bool:
        """Whether `phase` is a `parallel` inside another, so that one invocation runs all of it."""
        return bool(self.open_phases) and not self.open_phases[-1].per_workgroup and not phase.per_workgroup

    def should_unroll(self, phase: Phase) -> bool:
        """Constant indices keep `private` arrays in registers."""
        bounds = [bound for span in phase.spans for bound in span]
        return self.is_sequential(phase) and all(isinstance(bound, int) for bound in bounds)

    @contextmanager
    def open_phase(self, hints: Sequence[str], phase: Phase) -> Iterator[list[Value]]:
        open_loops = super().open_phase if self.is_sequential(phase) else self.open_distributed_phase
        with open_loops(hints, phase) as counters:
            yield counters

    @contextmanager
    def open_distributed_phase(self, hints: Sequence[str], phase: Phase) -> Iterator[list[Value]]:
        first, stride = self.distribute_iterations(phase)
        prologue_length = len(self.lines)
        counts = [self.count_iterations(span) for span in phase.spans]
        total = (
            counts[0]
            if len(counts) == 1
            else self.apply("mul", self.apply("maximum", counts[0], 0), counts[1])
        )
        self.open_phases.append(phase)
        self.phase_depths.append(len(self.scopes))
        is_identity = len(counts) == 1 and (phase.spans[0].start, phase.spans[0].step) == (0, 1)
        with self.open_counted_loop(hints[0] if is_identity else "task", Span(first, total, stride)) as task:
            iterations = (
                [task]
                if len(counts) == 1
                else [self.apply(name, task, counts[1]) for name in ("floordiv", "mod")]
            )
            yield [
                self.materialise(self.apply("add", span.start, self.apply("mul", iteration, span.step)), hint)
                for hint, span, iteration in zip(hints, phase.spans, iterations, strict=True)
            ]
        self.open_phases.pop()
        self.phase_depths.pop()
        self.read_since_barrier.clear()
        if self.open_phases:
            self.barriers[len(self.lines)], self.accessed = self.accessed, set()
            self.emit_line("workgroupBarrier();")
        else:
            self.add_storage_barriers()
            self.entries.append(self.lines)
            self.lines = self.lines[:prologue_length]

    def add_storage_barriers(self) -> None:
        """A storage barrier is slow, so it follows only a phase that accesses a buffer which is written."""
        for line_index, arrays in self.barriers.items():
            if arrays & self.written & self.buffers.keys():
                self.lines[line_index] += " storageBarrier();"
        self.barriers.clear()

    def render_module(self) -> str:
        summary = (inspect.getdoc(self.variant.function) or "").splitlines()
        template = TEMPLATES.get_template("kernel.wgsl.j2")
        return template.render(shader=self, summary=summary, workgroup_size=WORKGROUP_SIZE)
