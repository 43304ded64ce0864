"""Create, check and repair the guard of a byte source, with one segment in memory at a time."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from shaders.kernels.guard import GROUP_SIZE
from wasm_core.backends.workspace import Bytes
from wasm_core.faults.guard.decoder import Indices, SegmentDecoder
from wasm_core.faults.guard.digest import Sha256
from wasm_core.faults.guard.layout import Layout
from wasm_core.faults.guard.residues import BLOCK_BYTES, ROWS, ByteSource, ResidueCalculator, Words
from wasm_core.progress import Task

type ResidueReader = Callable[[int], Bytes]  # a segment's index -> its stored residues


@dataclass(frozen=True)
class DecodedSegment:
    """`data` is valid until the next segment is decoded. `changed_offsets` index it, and are sorted."""

    offset: int
    data: Bytes
    changed_offsets: Indices
    decoder: SegmentDecoder


def iterate_segments(source: ByteSource, layout: Layout) -> Iterator[tuple[int, Bytes, Words]]:
    """Each segment's offset, bytes and zero-padded words, in one reused buffer. Missing bytes are zeros."""
    words = np.empty(layout.shape, np.uint32)
    buffer = words.reshape(-1).view(np.uint8)
    for offset in layout.segment_offsets:
        size, position = min(layout.segment_bytes, layout.size - offset), 0
        for chunk in source(offset, size):
            buffer[position : position + chunk.size] = chunk
            position += chunk.size
        buffer[position:] = 0
        yield offset, buffer[:size], words


def compute_digest(
    source: ByteSource, size: int, write: Callable[[Bytes], object] | None = None
) -> Task[bytes]:
    """The SHA-256 of the first `size` bytes. They are also passed to `write`."""
    digest = hashlib.sha256()
    for offset in range(0, size, BLOCK_BYTES):
        yield offset / size
        for chunk in source(offset, min(BLOCK_BYTES, size - offset)):
            digest.update(chunk.data)
            if write:
                write(chunk)
    return digest.digest()


def encode_source(
    calculator: ResidueCalculator, source: ByteSource, store: Callable[[Bytes], object]
) -> Task[bytes]:
    """Pass each segment's residues to `store`, and return the SHA-256 of the bytes that they describe."""
    digest = Sha256(calculator.layout.size)
    for offset, data, words in iterate_segments(source, calculator.layout):
        digest.update(data.data)
        store(calculator.compute_segment(words))
        yield (offset + data.size) / calculator.layout.size
    return digest.digest()


def check_rows(calculator: ResidueCalculator, source: ByteSource, read_residues: ResidueReader) -> bool:
    """The fast check: whether every row has its stored residues modulo the first four primes."""
    for index, offset in enumerate(calculator.layout.segment_offsets):
        residues = calculator.compute_rows(source, offset, group_count=1)
        stored_residues = read_residues(index)[ROWS, :, :, :GROUP_SIZE]
        if not np.array_equal(residues.view(np.uint32), stored_residues.view(np.uint32)):
            return False
    return True


def decode_source(
    calculator: ResidueCalculator,
    source: ByteSource,
    read_residues: ResidueReader,
    consume: Callable[[DecodedSegment], object],
) -> Task[bytes]:
    """Pass each corrected segment to `consume`, and return their SHA-256, which the caller must verify."""
    digest = Sha256(calculator.layout.size)
    for index, (offset, data, words) in enumerate(iterate_segments(source, calculator.layout)):
        decoder = SegmentDecoder(words, calculator.compute_segment(words), read_residues(index))
        decoder.decode()
        digest.update(data.data)
        changed_offsets = decoder.list_changed_bytes()
        consume(DecodedSegment(offset, data, changed_offsets[changed_offsets < data.size], decoder))
        yield (offset + data.size) / calculator.layout.size
    return digest.digest()


def find_misaligned_stripe_end(
    calculator: ResidueCalculator, source: ByteSource, read_residues: ResidueReader
) -> int:
    """The end of the stripe in which an insertion or deletion shifted the bytes, or the size if none did.

    That is the first stripe after the last one in which most rows match. Rows of zeros match at any shift.
    """
    layout, aligned_bytes = calculator.layout, 0
    for index, offset in enumerate(layout.segment_offsets):
        stored = read_residues(index)[ROWS].view(np.uint64)
        is_match = (calculator.compute_rows(source, offset).view(np.uint64) == stored) & (stored != 0)
        for row in np.flatnonzero(2 * is_match.sum(axis=(1, 2)) > np.count_nonzero(stored, axis=(1, 2)))[-1:]:
            aligned_bytes = offset + (int(row) + 1) * layout.stripe_bytes
    return min(layout.size, aligned_bytes + layout.stripe_bytes)


def shift_source(source: ByteSource, start: int, shift: int) -> ByteSource:
    """A source that adds `shift` to each offset from `start` on. A negative offset reads zeros."""

    def read(offset: int, size: int) -> Iterator[Bytes]:
        middle, end = min(max(start, offset), offset + size), offset + size
        position = offset
        for chunk in source(offset, middle - offset):
            position += chunk.size
            yield chunk
        middle = min(max(middle, -shift), end)
        yield np.zeros(middle - position, np.uint8)
        yield from source(max(0, middle + shift), end - middle)

    return read
