"""Python starts from a memory snapshot, which must not fix the random state or leak the build's paths."""

import shutil
import tempfile
from compression import zstd
from pathlib import Path

from site_builder.runtime import LAZY_STDLIB_MODULES
from wasm_core.source_tree import ROOT

RUN_IN_NEW_WORKER = """([source, hasWasmGc]) => new Promise((resolve) => {
    const worker = new Worker("../python-worker.js", { type: "module" });
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = () => resolve({ error: "The worker did not load." });
    worker.postMessage({ manifest: crtlab.manifest, source, hasWasmGc });
})"""
DRAW_RANDOM_NUMBERS = """
import random, numpy as np
[random.random(), np.random.random(), np.random.default_rng().random()]
"""
IMPORT_EVERY_ROUTE = """
import autograd.numpy, charset_normalizer, numpy.ma, onnx.onnx_ml_pb2, sys
from wasm_core import api
for route in api.routes():
    api.resolve_route(route)
list(sys.modules)
"""


def run_python(page, site_directory, source, has_wasm_gc=True):
    shutil.copy(Path(__file__).with_name("python-worker.js"), site_directory)
    reply = page.evaluate(RUN_IN_NEW_WORKER, [source, has_wasm_gc])
    assert "error" not in reply, reply["error"]
    return reply["value"]


def test_each_worker_draws_different_random_numbers(visitor, site_directory):
    page = visitor.open_without_python("entropy/")
    first, second = (run_python(page, site_directory, DRAW_RANDOM_NUMBERS) for _ in range(2))
    assert len({*first, *second}) == 6


def test_the_extension_modules_work_without_webassembly_gc(visitor, site_directory):
    source = "import numpy as np; np.linalg.solve(np.diag([2, 4]), np.arange(1, 3)).tolist()"
    page = visitor.open_without_python("entropy/")
    assert run_python(page, site_directory, source, has_wasm_gc=False) == [0.5, 0.5]


def test_no_route_imports_a_module_that_is_left_out_of_the_offline_cache(visitor, site_directory):
    module_names = run_python(visitor.open_without_python("entropy/"), site_directory, IMPORT_EVERY_ROUTE)
    assert "wasm_core.routes.text.entropy" in module_names
    assert set(module_names) & set(LAZY_STDLIB_MODULES) == set()


def test_the_snapshot_contains_no_path_of_the_building_machine(site_directory):
    [path] = site_directory.glob("files/*/snapshot-heap.zst")
    heap = zstd.decompress(path.read_bytes())
    assert b"/lib/python3.14/site-packages/numpy/__init__.pyc" in heap
    for directory in (ROOT, Path.home() / ".cache", Path(tempfile.gettempdir(), tempfile.gettempprefix())):
        assert bytes(directory) not in heap
