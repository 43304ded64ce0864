"""A feature to time, and its workload on each interface."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from wasm_core import api


class RouteCall(NamedTuple):
    route: str
    settings: dict[str, Any]
    files: dict[str, bytes]


class Workloads(NamedTuple):
    """None for an interface that lacks the feature."""

    python: Callable[[], object] | None = None
    command: Callable[[], object] | None = None
    page: RouteCall | None = None


# (size, an empty temporary directory) -> the workloads. Preparing them is not timed.
type Preparer = Callable[[int, Path], Workloads]


class Feature(NamedTuple):
    """`name` selects it on the command line. `size_format` formats each of `sizes`."""

    name: str
    title: str
    size_format: str
    sizes: tuple[int, int]
    prepare: Preparer


def bind_command(*arguments: object, expected_status: int = 0) -> Callable[[], None]:
    """Return a function that runs `crtlab ARGUMENTS`."""

    def run_command() -> None:
        command = [sys.executable, "-m", "crtlab", *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        if process.returncode != expected_status:
            raise ChildProcessError(f"{command} exited with {process.returncode}: {process.stderr}")

    return run_command


def prepare_route(
    directory: Path, route: str, settings: dict[str, Any], command: str = "", **files: bytes
) -> Workloads:
    """In `command`, {name} stands for that file's path, or that setting. Other settings become options."""
    for name, data in files.items():
        (directory / name).write_bytes(data)
    placeholders = settings | {name: directory / name for name in (*files, "out")}
    arguments = [word.format(**placeholders) for word in command.split()]
    options = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in settings.items()
        if f"{{{name}}}" not in command
    ]
    return Workloads(
        partial(api.call, route, settings, **files),
        bind_command(*arguments, *options) if command else None,
        RouteCall(route, settings, files),
    )
