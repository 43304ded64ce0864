"""Validate a route's attachments against the annotations of its parameters."""

import inspect
import numbers
from collections.abc import Callable, Mapping, Sequence
from types import NoneType
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin

import numpy as np

from wasm_core.byte_stream import ByteStream
from wasm_core.errors import InputError, quote_value

# JSON has one number type and one sequence type, and NumPy has its own scalars.
ACCEPTED_TYPES: dict[object, Any] = {
    bool: numbers.Integral | np.bool_,
    int: numbers.Integral,
    float: numbers.Real,
    list: list | tuple,
    tuple: list | tuple,
    Sequence: list | tuple,
    Mapping: Mapping,
    dict: Mapping,
    bytes: bytes,
    ByteStream: ByteStream,
    str: str,
    NoneType: NoneType,
}


def matches_annotation(value: Any, annotation: Any) -> bool:
    """Whether `value` has the annotated type. A type that JSON cannot express matches any value."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if isinstance(origin, TypeAliasType):
        return matches_annotation(value, origin.__value__)
    if origin is Union:
        return any(matches_annotation(value, member) for member in arguments)
    if origin is Literal:
        return value in arguments
    if not isinstance(value, ACCEPTED_TYPES.get(origin, object)):
        return False
    if origin in (Mapping, dict) and arguments:
        return all(matches_annotation(item, arguments[1]) for item in value.values())
    if origin in (Sequence, list) and arguments:
        return all(matches_annotation(item, arguments[0]) for item in value)
    return True


async def parse_attachments(
    route: str, function: Callable[..., Any], attachments: Mapping[str, object]
) -> dict[str, object]:
    """The keyword arguments for `function`. None means omitted, and a `bytearray` becomes `bytes`.

    So does a `ByteStream`, unless the parameter's annotation includes that type.
    """
    arguments = {
        name: bytes(value) if isinstance(value, bytearray | memoryview) else value
        for name, value in attachments.items()
    }
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())[1:]  # the first is the settings
    try:
        signature.bind(None, **attachments)
    except TypeError as error:
        names = ", ".join(parameter.name for parameter in parameters) or "none"
        raise InputError(f"{route}: {error}. Its attachments are: {names}.") from error
    for name, value in list(arguments.items()):
        parameter = signature.parameters.get(name, parameters[-1])  # any other name is bound to **kwargs
        if isinstance(value, ByteStream) and ByteStream not in get_args(parameter.annotation):
            value = arguments[name] = await value.read_all()
        if value is None and parameter.default is not parameter.empty:
            del arguments[name]
        elif not matches_annotation(value, parameter.annotation):
            expected = inspect.formatannotation(parameter.annotation).replace("collections.abc.", "")
            raise InputError(f"{route}: the attachment {name} must be {expected}, not {quote_value(value)}.")
    return arguments
