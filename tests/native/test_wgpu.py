"""The product's kernels on native wgpu."""

import importlib.util
import re
import subprocess
import sys

import numpy as np
import pytest

from bench import shader_checks
from shaders import emit
from wasm_core import api, backends
from wasm_core.backends.webgpu import GpuWorkspace
from wasm_core.models.plane_model import PlaneModel
from wasm_core.source_tree import ROOT

DEEP_NETWORK = {
    "dataset": "spiral",
    "width": 5,
    "depth": 3,
    "batch": 7,
    "momentum": 0.8,
    "activation": "tanh",
    "rate": 0.05,
}


def train_weights(settings):
    result = api.call("networks.train", {"epochs": 6, "points": 60} | settings)
    assert "notice" not in result
    return PlaneModel.read(result["model"]).weights


def test_triton_can_be_imported_after_the_gpu_is_opened(gpu):
    if not importlib.util.find_spec("triton"):
        pytest.skip("PyTorch brings Triton only on Linux")
    program = "from wasm_core import api, backends; api.finish(backends.gpu()); import triton"
    process = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, check=False)
    assert (process.returncode, process.stderr) == (0, b"")


def test_every_shader_is_valid(gpu):
    variants = [variant for variant in emit.list_variants() if variant.runs_on_gpu]
    assert all(gpu.host.device.create_shader_module(code=emit.to_wgsl(variant)) for variant in variants)
    assert len(variants) > 20


def test_every_dispatch_fits_webgpus_default_workgroup_memory():
    """Native wgpu takes the adapter's higher limit, and a browser checks only when it creates a pipeline."""
    sizes = {}
    for variant in filter(lambda variant: variant.runs_on_gpu, emit.list_variants()):
        header, *entry_points = emit.to_wgsl(variant).split("@compute")
        arrays = re.findall(r"var<workgroup> (\w+): array<(vec4)?.*, (\d+)>", header)
        for index, source in enumerate(entry_points):
            sizes[variant.name, index] = sum(
                int(length) * (16 if vector else 4)
                for name, vector, length in arrays
                if re.search(rf"\b(load_|store_)?{name}\b", source)
            )
    assert sizes["dense.backward", 0] == 2**14
    assert not {dispatch: size for dispatch, size in sizes.items() if size > 2**14}


def test_every_shader_matches_the_cpu(gpu):
    assert shader_checks.check_every_shader(gpu) > 20


@pytest.mark.parametrize("settings", [{}, DEEP_NETWORK])
def test_fixed_point_training_is_bit_identical(gpu, settings):
    assert np.array_equal(
        train_weights(settings | {"mode": "gpu-i32"}), train_weights(settings | {"mode": "i32"})
    )


def test_float_training_agrees_to_rounding(gpu):
    np.testing.assert_allclose(
        train_weights(DEEP_NETWORK | {"mode": "gpu"}),
        train_weights(DEEP_NETWORK | {"mode": "f32"}),
        atol=1e-4,
    )


def test_ring_operations_are_exact(gpu):
    result = api.call("ring.race")
    assert [row["gpu"]["wrong"] for row in result["rows"]] == [0] * 6
    assert result["adapter"] == gpu.name


def test_a_run_that_loses_its_gpu_resumes_on_the_cpu(gpu, monkeypatch):
    async def raise_device_lost(*_):
        raise backends.GpuUnavailable("The GPU device was lost")

    settings, results = {"epochs": 12, "points": 40, "momentum": 0.5}, []
    for result in api.steps("networks.train", settings | {"mode": "gpu-i32"}, slowly=True):
        results.append(result)
        if result["epoch"] == 4:
            monkeypatch.setattr(GpuWorkspace, "download", raise_device_lost)
    assert [entry["epoch"] for entry in results] == sorted({entry["epoch"] for entry in results})
    assert results[-1]["notice"] == "The GPU device was lost, so the work runs on the CPU."
    assert np.array_equal(
        PlaneModel.read(results[-1]["model"]).weights, train_weights(settings | {"mode": "i32"})
    )
