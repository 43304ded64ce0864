"""A `Blob` reaches a route intact, whether the route streams it or needs all of it."""

from hashlib import sha256

import numpy as np
import pytest
from playwright.sync_api import Error

from wasm_core import api
from wasm_core.byte_stream import CHUNK_BYTES

CREATE_BLOB = """(size) => {
    const bytes = new Uint8Array(size).map((_, index) => (index * index) % 251);
    globalThis.blob = new Blob([bytes.subarray(0, 1001), bytes.subarray(1001)]);
}"""
REMOVE_BYOB_READER = "Blob.prototype.stream = () => new ReadableStream()"
TRUNCATE_STREAMS = """() => {
    const { stream } = Blob.prototype;
    Blob.prototype.stream = function () { return stream.call(this.slice(0, 1000)); };
}"""
HASH_GUARD_AND_FILE = """async () => {
    const { guard, repaired } = await crtlab.call("guard.repair", { pattern: "scattered" }, { file: blob });
    const digests = await Promise.all([guard, repaired].map((data) => crypto.subtle.digest("SHA-256", data)));
    return digests.map((digest) => new Uint8Array(digest).toHex());
}"""
STOP_AT_FIRST_REPORT = """async () => {
    for await (const report of crtlab.stream("text.entropy", {}, { file: blob })) return report;
}"""


@pytest.mark.parametrize("has_byob_reader", [True, False])
def test_a_blob_gives_the_same_result_as_its_bytes(visitor, has_byob_reader):
    page = visitor.open_page("entropy/")
    if not has_byob_reader:
        page.workers[0].evaluate(REMOVE_BYOB_READER)
    for size in (2000, CHUNK_BYTES, 3 * CHUNK_BYTES + 37):
        data = (np.arange(size, dtype=np.int64) ** 2 % 251).astype(np.uint8).tobytes()
        page.evaluate(CREATE_BLOB, size)
        assert ("progress" in page.evaluate(STOP_AT_FIRST_REPORT)) == (size > CHUNK_BYTES)
        result = page.evaluate("crtlab.call('text.entropy', {}, { file: blob })")
        expected_counts = [channel["counts"] for channel in api.call("text.entropy", file=data)["channels"]]
        assert [channel["counts"] for channel in result["channels"]] == expected_counts
        expected_files = api.call("guard.repair", file=data)["guard"], data
        assert page.evaluate(HASH_GUARD_AND_FILE) == [sha256(file).hexdigest() for file in expected_files]


@pytest.mark.parametrize("route", ["text.entropy", "guard.repair"])
def test_a_stream_that_ends_early_is_refused(visitor, route):
    page = visitor.open_page("entropy/")
    page.workers[0].evaluate(TRUNCATE_STREAMS)
    page.evaluate(CREATE_BLOB, 2 * CHUNK_BYTES)
    with pytest.raises(Error, match="The file cannot be read"):
        page.evaluate("(route) => crtlab.call(route, {}, { file: blob })", route)


def test_an_unreadable_file_is_refused_and_the_worker_survives(visitor, tmp_path):
    page = visitor.open_page("entropy/")
    [worker] = page.workers
    picker = page.evaluate_handle("Object.assign(document.createElement('input'), { type: 'file' })")
    for size in (10, 2 * CHUNK_BYTES):
        path = tmp_path / f"{size}.txt"
        path.write_bytes(b"a" * size)
        picker.set_input_files(path)
        assert picker.evaluate("({ files }) => files[0].size") == size
        path.unlink()
        with pytest.raises(Error, match="The file cannot be read"):
            picker.evaluate("({ files }) => crtlab.call('text.entropy', {}, { file: files[0] })")
    assert page.workers == [worker]
