"""WebAssembly outside the browser, on wasmtime. Kernels are compiled on first use, and cached on disk."""

import atexit
import ctypes
import hashlib
import shutil
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import wasmtime

from shaders.kernel import Variant
from wasm_core.backends.native_cache import compute_digest, get_or_build
from wasm_core.backends.workspace import Bytes
from wasm_core.source_tree import ROOT, list_files

BUILT_IN_KERNEL_PREFIX = "shaders.kernels."
LIMITED_RESERVATION_BYTES = 2**27
ReplayArguments = ctypes.c_uint32 * 3


def is_address_space_limited() -> bool:
    if sys.platform == "win32":
        return False
    import resource

    return resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY


def create_engine() -> wasmtime.Engine:
    config = wasmtime.Config()
    if is_address_space_limited():
        # By default wasmtime reserves 4 GiB for each memory, to omit bounds checks. With a smaller
        # reservation it emits the checks, and moves a memory that outgrows it.
        config.memory_reservation = config.memory_reservation_for_growth = LIMITED_RESERVATION_BYTES
    return wasmtime.Engine(config)


ENGINE = create_engine()
atexit.register(ENGINE.close)  # its `__del__` fails if it runs after wasmtime's modules are torn down


def compile_module(variant: Variant | None) -> wasmtime.Module:
    from shaders import emit  # importing it takes longer than most commands run

    return wasmtime.Module(ENGINE, emit.to_wasm(variant) if variant else emit.build_workspace_wasm())


@cache
def compute_toolchain_digest() -> str:
    """A serialised empty module records wasmtime's version, its configuration and the CPU's features."""
    empty_module = bytes(wasmtime.Module(ENGINE, "(module)").serialize())
    return compute_digest([*list_files(ROOT / "shaders"), empty_module])


def read_cache_entry(directory: Path) -> wasmtime.Module | None:
    """None if the entry is corrupt. `deserialize` executes native code without validating it."""
    with suppress(OSError, wasmtime.WasmtimeError):
        code = (directory / "module").read_bytes()
        if hashlib.sha256(code).digest() == (directory / "sha256").read_bytes():
            return wasmtime.Module.deserialize(ENGINE, code)
    return None


@cache
def load_module(variant: Variant | None) -> wasmtime.Module:
    """The module of a kernel, or of the workspace if `variant` is None."""

    def write_cache_entry(directory: Path) -> None:
        code = compile_module(variant).serialize()
        (directory / "module").write_bytes(code)
        (directory / "sha256").write_bytes(hashlib.sha256(code).digest())

    # The cache key does not cover the source of a user's own kernel, so that is never cached.
    if variant is None or variant.function.__module__.startswith(BUILT_IN_KERNEL_PREFIX):
        key = [compute_toolchain_digest(), variant.name if variant else ""]
        with suppress(OSError):  # a read-only or full cache directory
            for _ in range(2):
                directory = get_or_build("kernel", key, write_cache_entry)
                if module := read_cache_entry(directory):
                    return module
                shutil.rmtree(directory)
    return compile_module(variant)


class NativeWasm:
    def __init__(self) -> None:
        self.store, module = wasmtime.Store(ENGINE), load_module(None)
        try:
            self.exports: Any = wasmtime.Instance(self.store, module, []).exports(self.store)
        except wasmtime.WasmtimeError as error:
            raise MemoryError("a WebAssembly memory cannot be reserved") from error
        self.memory: Any = self.exports["memory"]
        self.replay_from_memory: Any = self.exports["replay_from_memory"]
        self.base_pointer = self.find_base_pointer()

    def find_base_pointer(self) -> int:
        """The memory's native address. `grow` may change it."""
        return ctypes.addressof(self.memory.data_ptr(self.store).contents)

    def get_pointer(self, address: int) -> int:
        if not self.base_pointer:
            raise ValueError("the workspace is closed")
        return self.base_pointer + address

    def grow(self, page_count: int) -> None:
        try:
            self.memory.grow(self.store, page_count)
        except wasmtime.WasmtimeError as error:
            raise MemoryError(f"the WebAssembly memory cannot grow by {page_count:,} pages") from error
        finally:
            self.base_pointer = self.find_base_pointer()

    def write(self, address: int, data: Bytes) -> None:
        ctypes.memmove(self.get_pointer(address), data.ctypes.data, data.size)

    def read(self, address: int, destination: Bytes) -> None:
        ctypes.memmove(destination.ctypes.data, self.get_pointer(address), destination.size)

    def link(self, variant: Variant) -> int:
        instance = wasmtime.Instance(self.store, load_module(variant), [self.memory])
        return int(self.exports["kernels"].grow(self.store, 1, instance.exports(self.store)["run"]))

    def replay(self, start: int, end: int, times: int) -> None:
        """The arguments go through memory, because wasmtime's binding is slow to check and convert them."""
        ReplayArguments.from_address(self.get_pointer(0))[:] = [start, end, times]
        self.replay_from_memory(self.store)

    def close(self) -> None:
        self.base_pointer = 0
        self.store.close()
