"""The heads in Chromium, on WebAssembly and on WebGPU, against the same run outside the browser."""

import pytest

from shaders import emit
from wasm_core import api

LIST_SHADER_ERRORS = """async (sources) => {
    const device = await (await navigator.gpu.requestAdapter()).requestDevice();
    const errors = [];
    for (const [name, code] of Object.entries(sources)) {
        const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
        errors.push(...messages.filter(({ type }) => type === "error").map(({ message }) => [name, message]));
    }
    return errors;
}"""


def test_chromium_accepts_every_shader(visitor):
    """Chromium checks that barriers are in uniform control flow, which wgpu does not."""
    sources = {variant.name: emit.to_wgsl(variant) for variant in emit.list_variants() if variant.runs_on_gpu}
    errors = visitor.open_without_python("train/").evaluate(LIST_SHADER_ERRORS, sources | {"invalid": "fn"})
    assert {name for name, _ in errors} == {"invalid"}, errors


def test_both_devices_follow_the_native_losses(visitor):
    visitor.open_page("train/")
    for head, classes in (("full", 70), ("residue", 600)):  # 600 classes are divided among workgroups
        settings = {"head": head, "columns": 9, "width": 20, "classes": classes, "rows": 512, "epochs": 2}
        expected = api.call("networks.drill", settings)["losses"]
        for device in ("cpu", "gpu"):
            result = visitor.call_route("networks.drill", settings | {"device": device})
            assert result["device"].startswith(device.upper()), result.get("notice")
            assert result["losses"] == pytest.approx(expected, rel=1e-3)
