"""The types and intrinsics of the kernel language. `docs/kernels.md` is its manual.

A kernel is read by `shaders.emit`, never run by Python, so the functions here are only signatures.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Protocol, overload

i32 = Annotated[int, "i32"]  # also what a plain `int` means
u32 = Annotated[int, "u32"]
u64 = Annotated[int, "u64"]  # CPU only
f32 = Annotated[float, "f32"]
f64 = Annotated[float, "f64"]  # CPU only
u8 = Annotated[int, "u8"]  # the narrow types are for arrays on the CPU, and read as i32
u16 = Annotated[int, "u16"]
i16 = Annotated[int, "i16"]
Number = Annotated[float, "number"]  # the number type of the variant being emitted

DTYPES = {
    "u8": "uint8",
    "u16": "uint16",
    "i16": "int16",
    "i32": "int32",
    "u32": "uint32",
    "u64": "uint64",
    "f32": "float32",
    "f64": "float64",
}
WORKGROUP_SIZE = 64


class Vec(Protocol):
    """A SIMD vector of `lanes()` numbers: `vec4` in WGSL, `v128` in WebAssembly."""

    def __getitem__(self, lane: int) -> Any: ...
    def __neg__(self) -> Vec: ...
    def __abs__(self) -> Vec: ...
    def __add__(self, other: Vec | float) -> Vec: ...
    def __radd__(self, other: float) -> Vec: ...
    def __sub__(self, other: Vec | float) -> Vec: ...
    def __rsub__(self, other: float) -> Vec: ...
    def __mul__(self, other: Vec | float) -> Vec: ...
    def __rmul__(self, other: float) -> Vec: ...
    def __truediv__(self, other: Vec | float) -> Vec: ...
    def __rtruediv__(self, other: float) -> Vec: ...
    def __floordiv__(self, other: Vec | int) -> Vec: ...
    def __mod__(self, other: Vec | int) -> Vec: ...
    def __and__(self, other: Vec | int) -> Vec: ...
    def __or__(self, other: Vec | int) -> Vec: ...
    def __xor__(self, other: Vec | int) -> Vec: ...
    def __lshift__(self, bits: int) -> Vec: ...
    def __rshift__(self, bits: int) -> Vec: ...
    def __lt__(self, other: Vec | float) -> Vec: ...
    def __le__(self, other: Vec | float) -> Vec: ...
    def __gt__(self, other: Vec | float) -> Vec: ...
    def __ge__(self, other: Vec | float) -> Vec: ...


def intrinsic[**Arguments, Result](signature: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a function that the emitters implement."""

    @wraps(signature)
    def raise_outside_kernel(*_: Arguments.args, **__: Arguments.kwargs) -> Result:
        raise RuntimeError(f"{signature.__name__}() can be called only inside a kernel")

    raise_outside_kernel.__dict__["intrinsic"] = signature.__name__
    return raise_outside_kernel


@dataclass(frozen=True, eq=False)
class Array[Element]:
    """A flat array in a workspace. Python holds the handle; a kernel reads and writes the elements."""

    element: str
    length: int
    storage: Any

    @overload
    def __getitem__(self, index: int) -> Element: ...
    @overload
    def __getitem__(self, index: slice) -> Array[Element]: ...
    @intrinsic
    def __getitem__(self, index: Any) -> Any:
        """`a[i]` is an element, and `a[i:]` is a view that starts there."""

    @intrinsic
    def __setitem__(self, index: int, value: Element) -> None:
        """Write one element."""

    @intrinsic
    def load(self, index: int) -> Vec:
        """The vector that starts at `index`, which need not be aligned."""

    @intrinsic
    def store(self, index: int, value: Vec) -> None:
        """Write the vector that starts at `index`."""


@overload
def parallel(extent: int | range, /) -> Iterator[int]: ...
@overload
def parallel(outer: int | range, inner: int | range, /) -> Iterator[tuple[int, int]]: ...
@intrinsic
def parallel(*extents: int | range) -> Iterator[Any]:
    """A phase: iterations that may run in any order, and all end before the next phase starts.

    Inside another `parallel`, it is a sequential loop of one invocation.
    """


@intrinsic
def workgroups(count: int) -> Iterator[int]:
    """Independent jobs. On the GPU each is one workgroup, whose invocations divide the phases inside it."""


@intrinsic
def shared(element: Any, length: int) -> Array[Any]:
    """Uninitialised memory of one job of `workgroups`: 16 KiB in all on the GPU, 64 on the CPU."""


@intrinsic
def private(element: Any, length: int) -> Array[Any]:
    """Uninitialised memory of one invocation, which is in registers if every index is a constant.

    It persists between phases. On the GPU, iteration i of `parallel(WORKGROUP_SIZE)` runs on invocation i of
    the workgroup. The CPU has one invocation.
    """


@intrinsic
def lanes() -> int:
    """The lane count of a vector of `Number`: 4, or 2 for f64."""


@intrinsic
def element_of(value: Any) -> str:
    """The element type of a value or of `Number`, such as "f32", as a compile-time constant."""


@intrinsic
def on_gpu() -> bool:
    """Whether WGSL is being emitted."""


@intrinsic
def in_browser() -> bool:
    """Whether WebAssembly is being emitted for browsers, whose compilers differ from wasmtime's."""


@intrinsic
def vec(*values: float) -> Vec:
    """Broadcast one value, or pack one value per lane. Plain literals become `Number`."""


@intrinsic
def lane_sums(vectors: Sequence[Vec]) -> Vec:
    """Lane i is the horizontal sum of `vectors[i]`. There are `lanes()` vectors."""


@intrinsic
def where(condition: Any, if_true: Vec | float, if_false: Vec | float) -> Vec:
    """Select per lane."""


@intrinsic
def minimum[Lanes: (int, float, Vec)](a: Lanes, b: Lanes | float) -> Lanes:
    """The minimum, per lane."""


@intrinsic
def maximum[Lanes: (int, float, Vec)](a: Lanes, b: Lanes | float) -> Lanes:
    """The maximum, per lane."""


@intrinsic
def quotient[Lanes: (int, float, Vec)](a: Lanes, b: Lanes | int) -> Lanes:
    """Integer division toward zero. `//` and `%` are for operands that are not negative."""


@intrinsic
def convert(value: Vec, element: Any) -> Vec:
    """Convert a vector to another 32-bit type. A scalar is converted by calling the type: `f32(i)`."""


@intrinsic
def sqrt[Lanes: (int, float, Vec)](x: Lanes) -> Lanes:
    """The square root."""


@intrinsic
def nearest[Lanes: (int, float, Vec)](x: Lanes) -> Lanes:
    """Round to the nearest integer, ties to even."""


@intrinsic
def exp[Lanes: (int, float, Vec)](x: Lanes) -> Lanes:
    """e^x."""


@intrinsic
def log[Lanes: (int, float, Vec)](x: Lanes) -> Lanes:
    """The natural logarithm of a positive, normal number."""


@intrinsic
def paired_dot(a: Vec, b: Vec) -> Vec:
    """With each lane as two signed 16-bit halves: low times low, plus high times high. CPU only."""


@intrinsic
def swizzle(table: Vec, indices: Vec) -> Vec:
    """With both as 16 bytes: byte i is `table[indices[i]]`. An index is 0..15, or 128 for zero. CPU only."""


@intrinsic
def average_bytes(a: Vec, b: Vec) -> Vec:
    """With both as 16 unsigned bytes: `(a + b + 1) // 2` for each byte. CPU only."""


@intrinsic
def reinterpret[Bits: (Vec, Array[Any])](value: Bits, element: Any) -> Bits:
    """The same bits as a vector of another 32-bit type, or as a view of any other type. CPU only."""


@intrinsic
def power_of_two(n: Vec) -> Vec:
    """2^n for integer n. CPU only."""


@intrinsic
def binary_exponent(x: Vec) -> Vec:
    """floor(log2 x) for positive, normal x. CPU only."""


def clamp[Lanes: (int, float, Vec)](x: Lanes, low: float, high: float) -> Lanes:
    return minimum(maximum(x, low), high)


def add_vectors(vectors: Iterable[Vec]) -> Vec:
    """The lane-wise sum of one or more vectors. To a type checker, `sum` may also return 0."""
    return sum(vectors)  # type: ignore[return-value]


def across(vector: Vec) -> Any:
    """The horizontal sum of `vector`."""
    if lanes() == 2:
        return vector[0] + vector[1]
    return (vector[0] + vector[1]) + (vector[2] + vector[3])
