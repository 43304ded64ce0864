"""A file that is read once, in chunks, so that a route need not hold all of it in memory."""

import io
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Self

CHUNK_BYTES = 2**21


@dataclass(frozen=True)
class ByteStream:
    """`size` bytes in `chunks` of any length. A chunk is valid only until the next one is requested."""

    size: int
    chunks: AsyncGenerator[memoryview]

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        async def iterate_chunks() -> AsyncGenerator[memoryview]:
            for offset in range(0, len(data), CHUNK_BYTES):
                yield memoryview(data)[offset : offset + CHUNK_BYTES]

        return cls(len(data), iterate_chunks())

    async def read_all(self) -> bytes:
        buffer = io.BytesIO(bytes(self.size))  # at its final size, so that it is never reallocated or copied
        async with aclosing(self.chunks):
            async for chunk in self.chunks:
                buffer.write(chunk)
        return buffer.getvalue()
