"""The entry point for pages, commands and scripts: call a route by name, and get JSON-compatible data.

>>> call("ring.split", {"number": 100, "ring": 210})["residues"]
[0, 1, 0, 2]

A route is a function whose first parameter is a `Settings` table. Its other parameters are attachments,
such as a file's bytes. It returns a `TypedDict`, or yields one after each slice of work. It may be async.
"""

import importlib
import inspect
import math
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np

from wasm_core.attachments import parse_attachments
from wasm_core.coroutines import drained, finish, iterate_results
from wasm_core.errors import InputError, quote_value
from wasm_core.settings import Settings

__all__ = ["InputError", "call", "finish", "routes", "steps", "stream"]

ROUTE_PREFIXES = ("ring", "networks", "faults", "guard", "data", "text", "arithmetic", "experiments")
MAX_SAFE_INTEGER = 2**53

# The route is a string known only at run time, so at this boundary a result's keys are not typed.
Result = dict[str, Any]


def get_route_table(prefix: str) -> Mapping[str, str]:
    """Route name -> "module:function". Strings keep imports lazy, so a page loads only the code it uses."""
    return importlib.import_module(f"wasm_core.routes.{prefix}").ROUTES if prefix in ROUTE_PREFIXES else {}


def routes() -> list[str]:
    """The name of every route."""
    return [f"{prefix}.{name}" for prefix in ROUTE_PREFIXES for name in get_route_table(prefix)]


def resolve_route(route: str) -> Callable[..., Any]:
    prefix, _, name = route.partition(".")
    if name not in get_route_table(prefix):
        raise InputError(f"There is no route {quote_value(route)}. The routes are: {', '.join(routes())}.")
    return resolve_name(get_route_table(prefix)[name])


def settings_of(route: str) -> type[Settings]:
    """The dataclass that defines the settings of `route`."""
    return next(iter(inspect.signature(resolve_route(route)).parameters.values())).annotation


def to_jsonable(value: Any) -> Any:
    """Convert to JSON types and bytes. NaN and infinity become None, and integers beyond 2^53 strings."""
    if isinstance(value, np.ndarray | np.generic):
        is_safe = value.dtype.kind in "biuf" and bool(
            np.all(np.abs(np.asarray(value, np.float64)) < MAX_SAFE_INTEGER)
        )
        return value.tolist() if is_safe else to_jsonable(value.tolist())
    if isinstance(value, dict):
        return {str(key): to_jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return str(value) if isinstance(value, int) and abs(value) > MAX_SAFE_INTEGER else value


async def stream(
    route: str, settings: Mapping[str, object] | None = None, **attachments: Any
) -> AsyncGenerator[Result]:
    """Yield each result of `route`. In a browser, GPU work requires this asynchronous form."""
    function = resolve_route(route)
    if not isinstance(settings, Mapping | None):
        raise InputError(
            f"{route}: settings must be a mapping of names to values, not {quote_value(settings)}."
        )
    parsed_settings = settings_of(route).parse(settings or {})
    arguments = await parse_attachments(route, function, attachments)
    async for result in iterate_results(function(parsed_settings, **arguments)):
        yield to_jsonable(result)


def steps(route: str, settings: Mapping[str, object] | None = None, **attachments: Any) -> Iterator[Result]:
    """Yield each result of `route`. Stop iterating to cancel."""
    return drained(stream(route, settings, **attachments))


def call(route: str, settings: Mapping[str, object] | None = None, **attachments: Any) -> Result:
    """Return the last result of `route`. Invalid input raises `InputError`."""
    return deque(steps(route, settings, **attachments), maxlen=1)[0]
