"""The CPU workspace: one WebAssembly memory, with a bump allocator."""

import struct
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from shaders.kernel import ARGUMENT_BYTES, SHARED_BYTES, Call, Variant
from shaders.language import Array
from wasm_core.backends.workspace import Bytes, Workspace, pack_scalar

PAGE_BYTES = 65536
MAX_PAGES = 65536
CACHE_LINE_BYTES = 64
CALL_LIST_ADDRESS = SHARED_BYTES
HEAP_ADDRESS = CALL_LIST_ADDRESS + 2**20
CALL_RECORD = struct.Struct("<II")  # a kernel's table index, and the address of its arguments


class WasmHost(Protocol):
    """An instance of the module that `shaders.emit.build_workspace_wasm` emits."""

    def grow(self, page_count: int) -> None: ...
    def write(self, address: int, data: Bytes) -> None: ...
    def read(self, address: int, destination: Bytes) -> None: ...
    def link(self, variant: Variant) -> int: ...
    def replay(self, start: int, end: int, times: int) -> None: ...
    def close(self) -> None: ...


class WasmWorkspace(Workspace):
    name = "CPU (WebAssembly SIMD)"
    is_gpu = False

    def __init__(self, host: WasmHost) -> None:
        self.host = host
        self.written_calls: tuple[Call, ...] = ()
        self.table_indices: dict[Variant, int] = {}
        self.page_count = 1
        self.used_bytes = 0
        self.allocate(HEAP_ADDRESS)

    def allocate(self, size: int) -> int:
        address, end = self.used_bytes, self.used_bytes + -(-size // CACHE_LINE_BYTES) * CACHE_LINE_BYTES
        page_count = -(-end // PAGE_BYTES)
        if page_count > MAX_PAGES:
            raise MemoryError("the job needs more than the 4 GiB that WebAssembly can address")
        if page_count > self.page_count:
            self.host.grow(page_count - self.page_count)
        self.used_bytes, self.page_count = end, page_count
        return address

    def slice_storage(self, storage: int, offset: int, size: int) -> int:
        return storage + offset

    def upload(self, storage: int, offset: int, data: Bytes) -> None:
        self.host.write(storage + offset, data)

    async def download(self, storage: int, destination: Bytes) -> None:
        self.host.read(storage, destination)

    def copy(self, array: Array[Any], length: int | None = None) -> NDArray[Any]:
        """A synchronous `read`, for code that runs only on the CPU."""
        values = self.allocate_host_array(array, length)
        self.copy_into(array, values)
        return values

    def copy_into(self, array: Array[Any], destination: NDArray[Any]) -> None:
        """Fill `destination`, which is contiguous and has the type of `array`, from the start of `array`."""
        self.host.read(array.storage, destination.view(np.uint8))

    def run(self, *calls: Call, times: int = 1) -> None:
        if not calls or times < 1:
            return
        end = CALL_LIST_ADDRESS + CALL_RECORD.size * len(calls)
        if list(map(id, calls)) != list(map(id, self.written_calls)):
            self.write_call_list(calls, end)
        self.host.replay(CALL_LIST_ADDRESS, end, times)
        self.has_run = True

    def write_call_list(self, calls: tuple[Call, ...], end: int) -> None:
        """The list stays in memory, so running the same `Call` objects again skips this."""
        call_records, arguments = bytearray(), bytearray()
        for call in calls:
            if call.variant not in self.table_indices:
                self.table_indices[call.variant] = self.host.link(call.variant)
            call_records += CALL_RECORD.pack(self.table_indices[call.variant], end + len(arguments))
            for parameter, value in call.bind_arguments():
                word = (
                    pack_scalar("u32", value.storage)
                    if parameter.is_array
                    else pack_scalar(parameter.element, value)
                )
                arguments += word.ljust(ARGUMENT_BYTES, b"\0")
        if end + len(arguments) > HEAP_ADDRESS:
            raise MemoryError(f"{len(calls)} calls exceed the call list's capacity")
        self.host.write(CALL_LIST_ADDRESS, np.frombuffer(call_records + arguments, np.uint8))
        self.written_calls = calls

    def close(self) -> None:
        self.host.close()
