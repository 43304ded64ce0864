"""The project's import graph, read from source files without importing them."""

import ast
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from site_builder.runtime import LAZY_STDLIB_MODULES
from wasm_core import api
from wasm_core.source_tree import ROOT, list_files

PROJECT_PACKAGES = ("crtlab", "site_builder", "wasm_core", "shaders")
BROWSER_ONLY_MODULE = "wasm_core.backends.browser"  # never runs in a build
SNAPSHOT_PACKAGES = ("numpy", "numpy.typing")  # their archives hold only what `import numpy` does not load


@cache
def list_modules() -> dict[str, Path]:
    """The source file of every module of the project, by dotted name."""
    paths = (path for package in PROJECT_PACKAGES for path in list_files(ROOT / package))
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in paths
        if path.suffix == ".py"
    }


@cache
def parse_module(module: str) -> ast.Module:
    """The syntax tree of `module`, which is empty for a name that is not a module of the project."""
    path = list_modules().get(module)
    return ast.parse(path.read_bytes() if path else "")


@cache
def find_imported_names(module: str) -> frozenset[str]:
    """The dotted names in the import statements of `module`, including those inside functions."""
    names = set()
    for node in ast.walk(parse_module(module)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return frozenset(names)


def find_route_imports(route: str) -> set[str]:
    """Every name that `route` imports, followed transitively through the project's modules."""
    visited, pending = set(), {api.__name__, api.resolve_route(route).__module__}
    while pending:
        visited.add(name := pending.pop())
        parent = name.rpartition(".")[0] or name
        pending |= (find_imported_names(name) | {parent}) - visited
    return visited


def get_source_paths(names: Iterable[str]) -> set[Path]:
    return {list_modules()[name] for name in names if name in list_modules()}


def list_route_sources(route: str) -> list[Path]:
    """The source files that `route` imports, and the data files in their directories."""
    sources = get_source_paths(find_route_imports(route) - {BROWSER_ONLY_MODULE})
    siblings = (path for directory in {source.parent for source in sources} for path in directory.iterdir())
    return sorted(sources | {path for path in siblings if path.is_file() and path.suffix != ".py"})


def select_prefetched_modules(routes: Sequence[str], shipped_modules: Iterable[str]) -> list[str]:
    """The `shipped_modules` that a page with `routes` should prefetch. Others are fetched on import."""
    imported = set().union(*map(find_route_imports, routes)) - {*LAZY_STDLIB_MODULES, *SNAPSHOT_PACKAGES}
    if any(b"np.random." in path.read_bytes() for path in get_source_paths(imported)):
        imported.add("numpy.random")
    return [name for name in shipped_modules if name in imported]
