"""WebGPU outside the browser, on wgpu.

Mesa's software driver silently exits every loop after an invocation's 65,535th iteration in total. On a
software adapter each shader therefore writes a canary, and the results of a run that set it are discarded.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from shaders.emit import to_wgsl
from shaders.kernel import Variant
from wasm_core.backends.webgpu import BufferRange
from wasm_core.backends.workspace import Bytes, GpuUnavailable

BUFFER_USAGE = "STORAGE | UNIFORM | COPY_SRC | COPY_DST"
CANARY_BYTES = 4
DEVICE_LOCK = threading.Lock()
# wgpu reports a failed request for an adapter, a device or a buffer mapping as a RuntimeError.
WGPU_ERRORS = (wgpu.GPUError, wgpu.GPUPipelineError, RuntimeError)


@cache
def open_device() -> Any:
    """The high-performance adapter's device, or None if there is no adapter."""
    # Without a desktop, Mesa's device-selection layer prints a warning on standard error.
    os.environ.setdefault("NODEVICE_SELECT", "1")
    # Mesa's OpenGL driver loads LLVM's symbols globally, which crashes a later import of PyTorch's Triton.
    with suppress(RuntimeError):  # the process already has a wgpu instance
        set_instance_extras(backends=["Primary"])
    try:
        return wgpu.gpu.request_adapter_sync(power_preference="high-performance").request_device_sync()
    except WGPU_ERRORS:
        return None


@cache
def compile_pipeline(device: Any, source: str, entry_point: str) -> Any:
    stage = {"module": device.create_shader_module(code=source), "entry_point": entry_point}
    return device.create_compute_pipeline(layout="auto", compute=stage)


@contextmanager
def translate_wgpu_errors() -> Iterator[None]:
    try:
        yield
    except WGPU_ERRORS as error:
        open_device.cache_clear()  # the device may be lost, so the next workspace requests a new one
        # The last line of wgpu's message is the root cause, such as "Parent device is lost".
        cause = str(error).strip().rpartition("\n")[2].strip(" .") or type(error).__name__
        raise GpuUnavailable(f"The GPU failed ({cause})") from error


class NativeGpu:
    def __init__(self) -> None:
        with DEVICE_LOCK:
            self.device = open_device()
        if self.device is None:
            raise GpuUnavailable("This machine has no WebGPU adapter")
        self.adapter = str(self.device.adapter.info["device"])
        self.is_software = bool(self.device.adapter.info["adapter_type"] == "CPU")
        self.max_buffer_bytes = int(self.device.limits["max-storage-buffer-binding-size"])
        self.canary = self.create_buffer(CANARY_BYTES) if self.is_software else None

    def get_source(self, variant: Variant) -> str:
        return to_wgsl(variant, canary=self.canary is not None)

    @translate_wgpu_errors()
    def create_pipeline(self, source: str, entry_point: str) -> Any:
        return compile_pipeline(self.device, source, entry_point)

    @translate_wgpu_errors()
    def create_buffer(self, size: int) -> Any:
        return self.device.create_buffer(size=size, usage=BUFFER_USAGE)

    @translate_wgpu_errors()
    def write(self, buffer: Any, offset: int, data: Bytes) -> None:
        self.device.queue.write_buffer(buffer, offset, data)

    @translate_wgpu_errors()
    def read_buffer(self, buffer: Any, offset: int, size: int) -> Bytes:
        return np.frombuffer(self.device.queue.read_buffer(buffer, offset, size), np.uint8)

    async def read(self, buffer: Any, offset: int, destination: Bytes) -> None:
        if self.canary is not None and self.read_buffer(self.canary, 0, CANARY_BYTES).any():
            self.write(self.canary, 0, np.zeros(CANARY_BYTES, np.uint8))
            raise GpuUnavailable("The GPU driver exited a long loop early")
        destination[:] = self.read_buffer(buffer, offset, destination.size)

    def create_bind_group(self, pipeline: Any, group: int, bindings: Sequence[BufferRange]) -> Any:
        entries = [{"binding": index, "resource": vars(binding)} for index, binding in enumerate(bindings)]
        return self.device.create_bind_group(layout=pipeline.get_bind_group_layout(group), entries=entries)

    @translate_wgpu_errors()
    def create_dispatch(self, pipeline: Any, bindings: Sequence[BufferRange]) -> tuple[Any, list[Any]]:
        groups = (
            [bindings] if self.canary is None else [bindings, [BufferRange(self.canary, 0, CANARY_BYTES)]]
        )
        return pipeline, [
            self.create_bind_group(pipeline, index, group) for index, group in enumerate(groups)
        ]

    @translate_wgpu_errors()
    def submit(self, dispatches: Sequence[tuple[Any, list[Any]]], workgroups: int, times: int) -> None:
        encoder = self.device.create_command_encoder()
        compute_pass = encoder.begin_compute_pass()
        for pipeline, bind_groups in [*dispatches] * times:
            compute_pass.set_pipeline(pipeline)
            for index, bind_group in enumerate(bind_groups):
                compute_pass.set_bind_group(index, bind_group)
            compute_pass.dispatch_workgroups(workgroups)
        compute_pass.end()
        # `finish` raises on a lost device. That matters, because `submit` would abort the process.
        self.device.queue.submit([encoder.finish()])
