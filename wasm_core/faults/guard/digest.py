"""SHA-256, computed by the browser where it can be: Pyodide's `hashlib` cannot use the SHA instructions."""

import hashlib
from typing import Any

from wasm_core.backends import IN_BROWSER

MIN_BROWSER_BYTES = 2**20


def start_browser_digest(data: memoryview) -> Any:
    """A promise of the digest. None without Web Crypto, or if synchronous code cannot wait for a promise."""
    import browser_host
    from pyodide.ffi import can_run_sync

    return browser_host.computeSha256(data) if can_run_sync() else None


class Sha256:
    """The digest of `size` bytes. Web Crypto is not incremental, so it is used if one chunk has them all."""

    def __init__(self, size: int) -> None:
        self.size, self.hasher, self.promise = size, hashlib.sha256(), None

    def update(self, chunk: memoryview) -> None:
        if IN_BROWSER and chunk.nbytes == self.size >= MIN_BROWSER_BYTES:
            self.promise = start_browser_digest(chunk)
        if self.promise is None:
            self.hasher.update(chunk)

    def digest(self) -> bytes:
        if self.promise is None:
            return self.hasher.digest()
        from pyodide.ffi import run_sync

        return run_sync(self.promise).to_bytes()
