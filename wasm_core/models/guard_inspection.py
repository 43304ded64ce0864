"""Compare a file with its guard, repair it if possible, and name its damaged safetensors tensors."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import BinaryIO, Literal

from wasm_core.errors import InputError
from wasm_core.faults.guard import stream
from wasm_core.faults.guard.regions import DamageTally
from wasm_core.faults.guard.residues import ByteSource, ResidueCalculator
from wasm_core.faults.guard.stream import DecodedSegment
from wasm_core.models.guard_file import GuardFile
from wasm_core.models.safetensors_format import make_buffer_reader, parse_header
from wasm_core.progress import Task

# "different": past repair, and so unlike the guarded bytes that the guard is for another file or version.
type Status = Literal["intact", "repairable", "unrepairable", "different"]
HEADER = None  # the key of a safetensors header among the tensors' names


@dataclass(frozen=True)
class TensorDamage:
    """`is_repairable` is False if the tensor has a word that may still be damaged after every correction."""

    name: str
    corrected_bytes: int
    is_repairable: bool


@dataclass(frozen=True)
class Inspection:
    status: Status
    size: int
    expected_size: int
    is_guard_intact: bool
    corrected_bytes: int = 0
    is_similar: bool = True  # whether the file resembles the guarded bytes
    is_shifted: bool = False  # whether bytes were inserted or deleted before the end
    is_header_damaged: bool = False
    tensors: list[TensorDamage] = field(default_factory=list)

    @property
    def has_original(self) -> bool:
        """Whether the original bytes were found or restored."""
        return self.status in ("intact", "repairable")


class RepairAttempt:
    """Consumes decoded segments: writes them to `output`, and tallies the damage."""

    def __init__(self, expected_size: int, output: BinaryIO | None) -> None:
        self.expected_size, self.output = expected_size, output
        self.corrected_bytes = 0
        self.tally = DamageTally[str | None]({})
        if output:
            output.seek(0)
            output.truncate()

    def add_segment(self, segment: DecodedSegment) -> None:
        if segment.offset == 0:
            # The header is parsed after correction, so that damage to it loses no tensor's name.
            with suppress(InputError):
                tensors = parse_header(make_buffer_reader(segment.data.data), self.expected_size).tensors
                header_end = min((info.start for info in tensors.values()), default=self.expected_size)
                regions: dict[str | None, tuple[int, int]] = {HEADER: (0, header_end)}
                self.tally = DamageTally(regions | {name: (t.start, t.end) for name, t in tensors.items()})
        self.tally.add_segment(segment)
        self.corrected_bytes += segment.changed_offsets.size
        if self.output:
            self.output.write(segment.data.data)

    def list_damage(self, is_repaired: bool, present_size: int) -> dict[str | None, TensorDamage]:
        """The regions that were corrected, that may still be damaged, or that end after `present_size`."""
        counts, suspects = self.tally.changed_byte_counts, set() if is_repaired else self.tally.suspect_names
        return {
            name: TensorDamage(name or "", counts[name], name not in suspects)
            for name, (start, end) in self.tally.regions.items()
            if counts[name] or name in suspects or end > max(start, present_size)
        }


def check_digest(
    guard: GuardFile, source: ByteSource, size: int, output: BinaryIO | None = None
) -> Task[bool]:
    """Whether `source`, of `size` bytes, is exactly the guarded data. It is also copied to `output`."""
    if size != guard.layout.size:
        return False
    write = (lambda chunk: output.write(chunk.data)) if output else None
    return (yield from stream.compute_digest(source, size, write)) == guard.header.digest


def inspect_file(
    calculator: ResidueCalculator,
    guard: GuardFile,
    source: ByteSource,
    size: int,
    output: BinaryIO | None = None,
    observe: Callable[[DecodedSegment], object] | None = None,
    is_known_damaged: bool = False,
) -> Task[Inspection]:
    """Inspect the `size` bytes of `source`. Progress restarts at 0 for each pass over them.

    If the result `has_original`, `output` holds those bytes, verified by their SHA-256.
    Otherwise the caller must discard it. `is_known_damaged` skips the pass that finds an intact file.
    """
    expected_size, is_guard_intact = guard.layout.size, guard.verify_checksums()
    if not is_known_damaged and (yield from check_digest(guard, source, size, output)):
        return Inspection("intact", size, expected_size, is_guard_intact)

    def attempt_repair(candidate: ByteSource, is_shifted: bool) -> Task[Inspection]:
        attempt, is_repaired = RepairAttempt(expected_size, output), False

        def consume(segment: DecodedSegment) -> None:
            attempt.add_segment(segment)
            if observe:
                observe(segment)

        if guard.can_repair:
            digest = yield from stream.decode_source(calculator, candidate, guard.read_residues, consume)
            is_repaired = digest == guard.header.digest
        is_similar = guard.matches_samples(candidate)
        status: Status = "repairable" if is_repaired else "unrepairable" if is_similar else "different"
        if status == "different":
            return Inspection(status, size, expected_size, is_guard_intact, is_similar=False)
        damage = attempt.list_damage(is_repaired, expected_size if is_shifted else size)
        return Inspection(
            status,
            size,
            expected_size,
            is_guard_intact,
            corrected_bytes=attempt.corrected_bytes,
            is_similar=is_similar,
            is_shifted=is_shifted,
            is_header_damaged=HEADER in damage,
            tensors=[tensor for name, tensor in damage.items() if name is not HEADER],
        )

    inspection = yield from attempt_repair(source, is_shifted=False)
    if inspection.status == "repairable" or size == expected_size or not guard.can_repair:
        return inspection
    # The change of size may be one insertion or deletion. Realigned, its damage is confined to one stripe.
    start = stream.find_misaligned_stripe_end(calculator, source, guard.read_residues)
    if start == expected_size:
        return inspection
    realigned_source = stream.shift_source(source, start, size - expected_size)
    shifted = yield from attempt_repair(realigned_source, is_shifted=True)
    return shifted if shifted.status == "repairable" else inspection
