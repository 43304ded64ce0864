"""`guard.repair`: guard a file, overwrite cells of its map, and trace the repair.

The map has a tile's shape. A cell is the same word of every tile, which is a run of consecutive bytes.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import resources
from random import Random
from typing import Literal, NotRequired, TypedDict

import numpy as np

from wasm_core import backends
from wasm_core.errors import InputError
from wasm_core.faults.guard.layout import MAX_SIDE, WORD_BYTES, Layout, divide_up
from wasm_core.faults.guard.residues import ROWS, ResidueCalculator, make_buffer_source
from wasm_core.faults.guard.stream import DecodedSegment
from wasm_core.images import encode_grey_png
from wasm_core.models.guard_file import GuardFile, encode_guard
from wasm_core.models.guard_inspection import Status, inspect_file
from wasm_core.progress import run_to_completion
from wasm_core.results import Progress, RouteResult
from wasm_core.settings import Settings, define_setting

SAMPLE_NAME = "horner_cell.safetensors"
PATTERNS = {
    "stroke": "A stroke, and the header",
    "scattered": "Scattered cells",
    "run": "One long run",
    "block": "A solid block",
    "none": "None",
}


@dataclass(frozen=True)
class RepairSettings(Settings):
    pattern: str = define_setting("stroke", "Damage", "Draw on the map to add more.", choices=PATTERNS)
    cells: tuple[int, ...] = define_setting(
        (), "Drawn cells", f"Each is {MAX_SIDE} × row + column.", 0, MAX_SIDE**2 - 1, advanced=True
    )


class MapState(TypedDict):
    """The map after one turn: the cells that it corrected, and the lines that still mismatch."""

    axis: Literal["rows", "columns"] | None
    cells: list[int]
    rows: list[int]
    columns: list[int]


class TensorRow(TypedDict):
    name: str
    corrected_bytes: int
    is_repairable: bool


class RepairResult(RouteResult):
    """A cell's index is `row_stride` × row + column. `states[0]` precedes the first turn."""

    status: Status
    is_sample: bool
    has_own_guard: bool
    is_guard_intact: bool
    is_similar: bool
    file_bytes: int
    expected_bytes: int
    guard_bytes: int
    corrected_bytes: int
    is_header_damaged: bool
    tensors: list[TensorRow]
    side: int
    row_stride: int
    cell_bytes: int
    image: str
    overwritten_cells: list[int]
    states: list[MapState]
    guard: bytes
    repaired: NotRequired[bytes]


def list_pattern_cells(pattern: str, side: int) -> list[tuple[int, int]]:
    margin = side // 5
    match pattern:
        case "stroke":
            diagonal = range(margin, side - margin - 1)
            return [(0, i) for i in range(margin)] + [(i, i + step) for i in diagonal for step in (0, 1)]
        case "scattered":
            return [divmod(cell, side) for cell in Random(0).sample(range(side**2), divide_up(2 * side, 3))]
        case "run":
            return [divmod(side**2 // 2 + i, side) for i in range(side)]
        case "block":
            return [(2 * margin + i, 2 * margin + j) for i in range(5) for j in range(5)]
    return []


def overwrite_cells(data: bytes, layout: Layout, settings: RepairSettings) -> tuple[bytearray, list[int]]:
    """`data` with every byte of the selected cells changed, and those cells that are inside the file."""
    cell_bytes, damaged, cells = WORD_BYTES * layout.tile_count, bytearray(data), []
    values, random = np.frombuffer(damaged, np.uint8), Random(0)
    drawn_cells = (divmod(cell, MAX_SIDE) for cell in settings.cells)
    for row, column in sorted({*list_pattern_cells(settings.pattern, layout.side), *drawn_cells}):
        cell = values[(row * layout.side + column) * cell_bytes :][:cell_bytes]
        if column < layout.side and cell.size:
            cell ^= np.frombuffer(random.randbytes(cell.size), np.uint8) | 1
            cells.append(row * MAX_SIDE + column)
    return damaged, cells


def draw_map(data: bytes, layout: Layout) -> str:
    """Each cell's shade is the mean of its first bytes. Cells past the end of the file are black."""
    cell_bytes, shades = WORD_BYTES * layout.tile_count, np.zeros(layout.side**2)
    values = np.frombuffer(data, np.uint8)[: layout.size]
    starts = cell_bytes * np.arange(divide_up(values.size, cell_bytes))
    shades[: starts.size] = (
        0.25 + values.take(starts[:, None] + np.arange(16), mode="clip").mean(axis=1) / 340
    )
    return encode_grey_png(shades.reshape(layout.side, layout.side))


def trace_states(segment: DecodedSegment, layout: Layout) -> list[MapState]:
    steps, states = segment.decoder.steps, list[MapState]()
    mismatches = [*(step.mismatched_lines for step in steps), segment.decoder.packed_syndromes.any(axis=2)]
    for step, lines in zip([None, *steps], mismatches, strict=True):
        rows, columns = (np.flatnonzero(axis).tolist() for axis in lines)
        states.append({"axis": None, "cells": [], "rows": rows, "columns": columns})
        if step:
            cell_rows, cell_columns = np.divmod(
                np.unique(step.word_indices // layout.tile_count), layout.side
            )
            states[-1]["axis"] = "rows" if step.axis == ROWS else "columns"
            states[-1]["cells"] = (cell_rows * MAX_SIDE + cell_columns).tolist()
    return states


def damage_and_repair(
    settings: RepairSettings, file: bytes | None = None, guard: bytes | None = None
) -> Iterator[Progress | RepairResult]:
    """If `guard` is attached, `file` is inspected as it is, and the settings add no damage."""
    if guard is not None and file is None:
        raise InputError("Choose the file that this guard belongs to as well.")
    data = resources.files("wasm_core.models").joinpath(SAMPLE_NAME).read_bytes() if file is None else file
    layout = Layout.choose(len(data)) if guard is None else GuardFile(io.BytesIO(guard)).layout
    if len(layout.segment_offsets) > 1:
        raise InputError(f"A file of {layout.size:,} bytes is too large to map. Use `crtlab guard` for it.")
    output, traces = io.BytesIO(), list[list[MapState]]()
    with backends.cpu() as workspace:
        calculator = ResidueCalculator(workspace, layout)
        yield {"progress": 0.1, "stage": "Computing the guard"}
        guard_data = encode_guard(calculator, data) if guard is None else guard
        damaged, cells = overwrite_cells(data, layout, settings) if guard is None else (data, [])
        yield {"progress": 0.4, "stage": "Repairing"}
        task = inspect_file(
            calculator,
            GuardFile(io.BytesIO(guard_data)),
            make_buffer_source(damaged),
            len(damaged),
            output,
            observe=lambda segment: traces.append(trace_states(segment, layout)),
            is_known_damaged=bool(cells),
        )
        inspection = run_to_completion(task)
    initial_state = MapState(axis=None, cells=[], rows=[], columns=[])
    result: RepairResult = {
        "status": inspection.status,
        "is_sample": file is None,
        "has_own_guard": guard is not None,
        "is_guard_intact": inspection.is_guard_intact,
        "is_similar": inspection.is_similar,
        "file_bytes": len(data),
        "expected_bytes": layout.size,
        "guard_bytes": len(guard_data),
        "corrected_bytes": inspection.corrected_bytes,
        "is_header_damaged": inspection.is_header_damaged,
        "tensors": [
            {
                "name": tensor.name,
                "corrected_bytes": tensor.corrected_bytes,
                "is_repairable": tensor.is_repairable,
            }
            for tensor in inspection.tensors
        ],
        "side": layout.side,
        "row_stride": MAX_SIDE,
        "cell_bytes": WORD_BYTES * layout.tile_count,
        "image": draw_map(data, layout),
        "overwritten_cells": cells,
        "states": traces[-1 if inspection.is_shifted else 0] if traces else [initial_state],
        "guard": guard_data,
    }
    if inspection.has_original:
        result["repaired"] = output.getvalue()
    yield result
