"""The API as the page's worker calls it: requests and results are JSON, and bytes are sent separately."""

import json
import pickle
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any

from wasm_core import api
from wasm_core.byte_stream import CHUNK_BYTES, ByteStream

BATCH_INTERVAL_SECONDS = 0.25
OUT_OF_MEMORY_MESSAGE = "This job needs more memory than the tab can get. The crtlab command has more."
UNREADABLE_FILE_MESSAGE = "The file cannot be read. If it has changed or moved, choose it again."

type EncodedResult = tuple[str, dict[str, bytes]]


def encode_result(result: Mapping[str, object]) -> EncodedResult:
    """The JSON of `result` without its bytes values, and those values by key."""
    files = {name: value for name, value in result.items() if isinstance(value, bytes)}
    return json.dumps({name: value for name, value in result.items() if name not in files}), files


async def run_delegated_job(job: bytes) -> AsyncGenerator[dict[str, bytes]]:
    """Run a pickled job that `backends.spread` sent from the first worker.

    Messages are batched, because this worker blocks until the first, which is busy too, requests the next.
    """
    from wasm_core.backends.job_runner import JobFinished, JobStep  # not every page downloads `backends`

    function, arguments = pickle.loads(job)
    batch: list[bytes] = []
    deadline = time.perf_counter() + BATCH_INTERVAL_SECONDS
    try:
        async for step in function(*arguments):
            batch.append(pickle.dumps(JobStep(step)))
            if time.perf_counter() > deadline:
                yield {"batch": pickle.dumps(batch)}
                batch, deadline = [], time.perf_counter() + BATCH_INTERVAL_SECONDS
    except (api.InputError, MemoryError) as error:
        batch.append(pickle.dumps(JobFinished(error)))
    else:
        batch.append(pickle.dumps(JobFinished()))
    yield {"batch": pickle.dumps(batch)}


async def copy_chunks(size: int, read_chunks: Callable[[int], Any]) -> AsyncGenerator[memoryview]:
    """The chunks of a `Blob` of `size` bytes, in one reused buffer. `read_chunks` is in `blob-reader.js`."""
    from pyodide.ffi import JsException

    buffer, copied_bytes = memoryview(bytearray(min(size, CHUNK_BYTES))), 0
    try:
        async with aclosing(read_chunks(CHUNK_BYTES)) as arrays:
            async for array in arrays:
                chunk = buffer[: len(array)]
                array.assign_to(chunk)
                copied_bytes += len(chunk)
                yield chunk
    except JsException as error:
        raise api.InputError(UNREADABLE_FILE_MESSAGE) from error
    if copied_bytes != size:  # `read_all` would pad a truncated stream with zeros
        raise api.InputError(UNREADABLE_FILE_MESSAGE)


class Job:
    """One call of a route. The worker attaches its files, then advances it one result at a time."""

    def __init__(self, request: str) -> None:
        self.files: dict[str, bytes | ByteStream] = {}
        self.results = self.run(*json.loads(request))

    def attach_bytes(self, name: str, array: Any) -> None:
        """Attach a copy of `array`, a JavaScript `Uint8Array`."""
        self.files[name] = array.to_bytes()

    def attach_stream(self, name: str, size: int, read_chunks: Callable[[int], Any]) -> None:
        self.files[name] = ByteStream(size, copy_chunks(size, read_chunks))

    async def run(
        self, route: str, settings: Any, attachments: dict[str, Any]
    ) -> AsyncGenerator[Mapping[str, object]]:
        attachments |= self.files
        results = api.stream(route, settings, **attachments) if route else run_delegated_job(**attachments)
        async with aclosing(results):
            async for result in results:
                yield result

    async def advance(self) -> EncodedResult | None:
        """The next result, or None after the last."""
        try:
            result = await anext(self.results, None)
        except api.InputError as error:
            result = {"input_error": str(error)}
        except MemoryError:
            result = {"input_error": OUT_OF_MEMORY_MESSAGE}
        return None if result is None else encode_result(result)

    async def cancel(self) -> None:
        await self.results.aclose()
