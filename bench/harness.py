"""Timing of contenders in interleaved rounds, and the served site and browser that tab benchmarks use."""

import shutil
import statistics
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

BENCH_DIRECTORY = Path(__file__).parent
ROUND_COUNT = 3
FETCH_BLOBS = """async (urls) => {
    const blobs = {};
    for (const [name, url] of Object.entries(urls))
        blobs[name] = await (await fetch(url, { cache: "no-store" })).blob();
    return blobs;
}"""

# Runs a workload once, and returns its rate in units per second.
type Trial = Callable[[], float]


class Comparison(NamedTuple):
    """`ours` and `theirs` are rates in `unit`, so higher is better."""

    job: str
    peer: str
    unit: str
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


def measure_seconds(workload: Callable[[], object]) -> float:
    start = time.perf_counter()
    workload()
    return time.perf_counter() - start


def make_trial(workload: Callable[[], object], unit_count: float = 1) -> Trial:
    """Return a trial that times `workload`, which processes `unit_count` units."""
    return lambda: unit_count / measure_seconds(workload)


def compare_rates(
    job: str, unit: str, ours: Trial, peers: Mapping[str, Trial], rounds: int = ROUND_COUNT
) -> list[Comparison]:
    """Run every trial once in each round, and take the median of `rounds` after one warm-up round."""
    trials = [ours, *peers.values()]
    rates = [[trial() for trial in trials] for _ in range(1 + rounds)][1:]
    our_rate, *peer_rates = map(statistics.median, zip(*rates, strict=True))
    return [Comparison(job, peer, unit, our_rate, rate) for peer, rate in zip(peers, peer_rates, strict=True)]


class BenchmarkHarness(ExitStack):
    """The site, its server and Chromium start on first use, so a native job needs none of them.

    With `page_path`, only that page is built, and no peers.
    """

    def __init__(self, page_path: str | None = None) -> None:
        super().__init__()
        self.page_path = page_path

    @cached_property
    def directory(self) -> Path:
        return Path(self.enter_context(TemporaryDirectory()))

    @cached_property
    def base_url(self) -> str:
        from site_builder.build import build
        from site_builder.pages import PAGES
        from site_builder.serve import create_server

        build(self.directory / "site", [page for page in PAGES if self.page_path in (None, page.path)])
        if self.page_path is None:
            bundle_peers(self.directory / "peers")
        server = self.enter_context(create_server(self.directory, 0))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}/"

    @cached_property
    def browser(self) -> Browser:
        from playwright.sync_api import sync_playwright

        from tests.provision import launch

        return launch(self.enter_context(sync_playwright()))

    def close_pages(self) -> None:
        for context in self.browser.contexts if "browser" in vars(self) else ():
            context.close()

    def open_page(self, path: str) -> Page:
        """Open one of the site's pages, and wait for Python. `crtlab.call` then reaches its worker."""
        page = self.browser.new_page()
        page.goto(f"{self.base_url}site/{path}")
        page.wait_for_selector("body[data-state=ready]", timeout=0)
        return page

    def serve_file(self, name: str, data: bytes) -> str:
        """Serve `data`, and return its URL."""
        (self.directory / name).write_bytes(data)
        return self.base_url + name

    def bind_route(self, page: Page, route: str, settings: object, **files: bytes) -> Callable[[], None]:
        """Return a function that calls `route` in the page's worker, with `files` as blobs."""
        urls = {name: self.serve_file(name, data) for name, data in files.items()}
        blobs = page.evaluate_handle(FETCH_BLOBS, urls)
        return lambda: page.evaluate(
            "async (call) => void (await crtlab.call(...call))", [route, settings, blobs]
        )

    def make_peer_trial(self, module: str, function: str, *arguments: Any) -> Trial:
        """Return a trial that calls `function` of `bench/peers/<module>.js` in a new page."""
        page = self.browser.new_page()
        page.goto(f"{self.base_url}peers/")
        script = f"async (values) => (await import('./{module}.js')).{function}(...values)"
        return lambda: float(page.evaluate(script, list(arguments)))


def bundle_peers(output_directory: Path) -> None:
    from site_builder.tools import install_npm_packages, run_program

    sources = sorted((BENCH_DIRECTORY / "peers").glob("*.js"))
    esbuild = install_npm_packages() / ".bin" / "esbuild"
    run_program(esbuild, *sources, "--bundle", "--format=esm", f"--outdir={output_directory}")
    for binary in (BENCH_DIRECTORY / "node_modules/@tensorflow/tfjs-backend-wasm/dist").glob("*.wasm"):
        shutil.copy(binary, output_directory)
