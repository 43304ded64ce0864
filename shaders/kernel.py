"""The `@kernel` decorator: a function's parameters, its variants, and calls that a workspace can run."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args, get_origin

from shaders.language import Array

WIDE_ELEMENTS = ("f64", "u64")
# The WebAssembly calling convention: one slot per argument, and `shared` memory at address 0.
ARGUMENT_BYTES = 8
SHARED_BYTES = 65536


class Parameter(NamedTuple):
    name: str
    element: str
    is_array: bool


def get_element_name(annotation: Any) -> str:
    """The element type that an annotation such as `int`, `f32` or `Array[Number]` names."""
    if get_origin(annotation) is Array:
        return get_element_name(get_args(annotation)[0])
    return "i32" if annotation is int else str(annotation.__metadata__[0])


@dataclass(frozen=True, eq=False)
class Variant:
    """A kernel with its number type and options fixed: it is emitted as one shader or one module."""

    name: str
    function: Callable[..., None]
    number: str
    options: dict[str, Any]
    parameters: tuple[Parameter, ...]
    runs_on_gpu: bool
    is_aligned: bool


class Call(NamedTuple):
    """A variant and its arguments, for `Workspace.run`."""

    variant: Variant
    arguments: tuple[Any, ...]

    def bind_arguments(self) -> Iterator[tuple[Parameter, Any]]:
        return zip(self.variant.parameters, self.arguments, strict=True)


class Kernel[**Arguments]:
    """Calling a kernel runs nothing: it selects the variant, checks the arguments and returns a `Call`."""

    def __init__(
        self,
        function: Callable[Arguments, None],
        numbers: Sequence[str],
        gpu: bool,
        aligned: bool,
        options: dict[str, Sequence[Any]],
    ) -> None:
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self.function = function
        self.signature = inspect.signature(function)
        self.option_names = tuple(options)
        self.parameters = [
            Parameter(name, get_element_name(declared.annotation), get_origin(declared.annotation) is Array)
            for name, declared in self.signature.parameters.items()
            if name not in options
        ]
        self.default_number = numbers[0]
        self.variants = {
            (number, *option_values): Variant(
                name="-".join(map(str, (self.name, *[number] * (len(numbers) > 1), *option_values))).lower(),
                function=function,
                number=number,
                options=dict(zip(options, option_values, strict=True)),
                parameters=tuple(
                    parameter._replace(element=number) if parameter.element == "number" else parameter
                    for parameter in self.parameters
                ),
                runs_on_gpu=gpu and number not in WIDE_ELEMENTS,
                is_aligned=aligned,
            )
            for number, *option_values in itertools.product(numbers, *options.values())
        }

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Call:
        arguments: dict[str, Any] = dict(zip(self.signature.parameters, args, strict=False))
        if kwargs or len(args) != len(self.signature.parameters):  # binding is half the cost of a call
            arguments = self.signature.bind(*args, **kwargs).arguments
        generic_names = (
            name for name, element, is_array in self.parameters if is_array and element == "number"
        )
        number = next((arguments[name].element for name in generic_names), self.default_number)
        key = (number, *(arguments[name] for name in self.option_names))
        if key not in self.variants:
            raise TypeError(f"{self.name} has no variant for {key}")
        call = Call(self.variants[key], tuple(arguments[parameter.name] for parameter in self.parameters))
        for (name, element, is_array), argument in call.bind_arguments():
            if is_array and getattr(argument, "element", None) != element:
                raise TypeError(f"{self.name}: {name} must be an array of {element}, not {argument!r}")
        return call


def kernel[**Arguments](
    *, numbers: Sequence[str] = ("f32",), gpu: bool = True, aligned: bool = False, **options: Sequence[Any]
) -> Callable[[Callable[Arguments, None]], Kernel[Arguments]]:
    """Declare a kernel with one variant for each of `numbers` and each combination of `options`.

    An option is a parameter whose value is fixed when the variant is emitted. `aligned` declares that every
    vector access starts at a multiple of `lanes()`, so that a GPU can make it in one instruction.
    """
    return lambda function: Kernel(function, numbers, gpu, aligned, options)
