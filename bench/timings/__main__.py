"""`python -m bench.timings [NAME ...]` times features, and prints a Markdown table of seconds.

A NAME selects each feature whose name starts with it. A feature has a small input, and a large one of at
least ten times that size.
"""

import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.harness import BenchmarkHarness, measure_seconds
from bench.timings import compression, guards, labs, tables, text
from bench.timings.feature import Feature, RouteCall, Workloads

MAX_REPEATED_SECONDS = 2
PAGE_PATH = "calculator/"  # any page's worker runs every route
FEATURES = [feature for module in (tables, compression, text, guards, labs) for feature in module.FEATURES]

type RouteBinder = Callable[[RouteCall], Callable[[], object]]


def select_features(prefixes: Sequence[str]) -> list[Feature]:
    """Raise `ValueError` for a prefix that matches no feature."""
    for prefix in prefixes:
        if not any(feature.name.startswith(prefix) for feature in FEATURES):
            names = ", ".join(feature.name for feature in FEATURES)
            raise ValueError(f"No feature's name starts with {prefix!r}. The names are {names}.")
    return [feature for feature in FEATURES if feature.name.startswith(tuple(prefixes) or "")]


def measure_warm_seconds(workload: Callable[[], object]) -> float:
    """A short workload takes the best of three runs, so that its imports and kernels are warm."""
    first = measure_seconds(workload)
    return (
        min(first, measure_seconds(workload), measure_seconds(workload))
        if first < MAX_REPEATED_SECONDS
        else first
    )


def format_seconds(seconds: float) -> str:
    if seconds < 0.001:
        return "<0.001"
    return f"{seconds:.{1 if seconds > 1 else 3 if seconds < 0.1 else 2}f}"


def measure_row(feature: Feature, interfaces: Sequence[str], bind_route: RouteBinder) -> str:
    columns: dict[str, list[str]] = {interface: [] for interface in Workloads._fields}
    for size in feature.sizes:
        with TemporaryDirectory() as directory:
            workloads = feature.prepare(size, Path(directory))
            for interface in interfaces:
                if workload := getattr(workloads, interface):
                    workload = bind_route(workload) if interface == "page" else workload
                    columns[interface].append(format_seconds(measure_warm_seconds(workload)))
    cells = [map(feature.size_format.format, feature.sizes), *columns.values()]
    return f"| {' | '.join([feature.title, *map(' / '.join, cells)])} |"


def main() -> None:
    parser = ArgumentParser(prog="python -m bench.timings", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(row.name for row in FEATURES))
    parser.add_argument(
        "--only", action="append", choices=Workloads._fields, help="Time this interface. It may be repeated."
    )
    options = parser.parse_args()
    try:
        features = select_features(options.names)
    except ValueError as error:
        parser.error(str(error))
    print("| Feature | Small / large | Python | Command | Page |\n|---|---|--:|--:|--:|")
    with BenchmarkHarness(PAGE_PATH) as harness:
        get_page = cache(partial(harness.open_page, PAGE_PATH))

        def bind_route(call: RouteCall) -> Callable[[], object]:
            return harness.bind_route(get_page(), call.route, call.settings, **call.files)

        for feature in features:
            start = time.perf_counter()
            print(measure_row(feature, options.only or Workloads._fields, bind_route), flush=True)
            print(f"{feature.name} took {time.perf_counter() - start:.0f} s", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
