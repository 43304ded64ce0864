"""Two blooms joined by a gate, and the highest power that the second computes without overflow."""

from dataclasses import dataclass

import numpy as np

from wasm_core.experiments import panels
from wasm_core.experiments.channels.bloom import build_gated_ring, define_gate_setting, train_bloom
from wasm_core.experiments.claims import LARGE_RATIO, Claim, Condition, Method, Verdict
from wasm_core.experiments.harness import FIVE_CHANNELS, THIN, Experiment, Result, moduli_setting
from wasm_core.experiments.learners import BoolArray, IntArray, make_range
from wasm_core.experiments.measurements import Measurement, count_true
from wasm_core.experiments.panels import Axis
from wasm_core.experiments.sources import RING_PAGE
from wasm_core.experiments.target import compute_power
from wasm_core.ring import Ring
from wasm_core.settings import Settings

DEGREES = range(1, 17)

EXPERIMENT = Experiment(
    4,
    "The hourglass",
    "If x is reduced before it is raised to a power, how high can the power go?",
    Claim(
        "hourglass-square",
        "Passing through the gate first repairs squaring",
        "210/210",
        Verdict.HOLDS,
        "What leaves the gate is at most 12, and 144 fits the ring.",
        Condition(
            "The hourglass is correct on every element of the small ring",
            lambda accuracy: accuracy.is_complete,
        ),
    ),
    Claim(
        "degree-ceilings",
        "Each ring has a highest safe power",
        "2 and 5",
        Verdict.HOLDS,
        "The ceiling is the last power of 12 below the ring’s size.",
        Condition(
            "Each ceiling is the highest degree at which no gate value overflows the ring",
            lambda ceilings, overflow_free_degrees: ceilings == overflow_free_degrees,
        ),
    ),
    Claim(
        "degree6-overflow",
        "At degree 6 the largest gate values no longer fit",
        "10, 11, 12",
        Verdict.HOLDS,
        "Their sixth powers are a million or more.",
        Condition("The first degree that fails on the large ring is 6", lambda degree: degree == 6),
    ),
    Claim(
        "hourglass-params",
        "Two blooms need a small fraction of a flat layer’s weights",
        "6,584 against 12,612,600",
        Verdict.MISLEADING,
        "The flat model is not given the hand-written gate. With it, a table of 13 entries does the job at "
        "every degree.",
        Condition(
            f"The flat layer has at least {LARGE_RATIO} times the weights of the hourglass",
            lambda hourglass_weights, flat_weights: LARGE_RATIO * hourglass_weights <= flat_weights,
        ),
        method=Method.RECOMPUTED,
    ),
    source=RING_PAGE,
)


@dataclass(frozen=True)
class HourglassSettings(Settings):
    ring: tuple[int, ...] = moduli_setting(THIN, max_size=10**5, label="Small ring")
    large: tuple[int, ...] = moduli_setting(FIVE_CHANNELS, label="Large ring")
    gate: int = define_gate_setting()


def tabulate_stage(ring: Ring, gate: int, degree: int) -> IntArray:
    """Return the second bloom's output, modulo `gate`, for each value below `gate`."""
    return train_bloom(ring, degree)(make_range(gate)) % gate


def check_powers(ring: Ring, gate: int) -> BoolArray:
    """Return whether the stage is correct, with a row per degree and a column per gate value."""
    return np.array(
        [tabulate_stage(ring, gate, d) == compute_power(make_range(gate), d, gate) for d in DEGREES]
    )


def find_ceiling(is_correct: BoolArray) -> int:
    """Return the number of leading rows of `is_correct` that are all true."""
    return int(is_correct.all(axis=1).cumprod().sum())


def run(settings: HourglassSettings) -> Result:
    gate = settings.gate
    small, large = rings = build_gated_ring(settings.ring, gate), build_gated_ring(settings.large, gate)
    x, is_correct = make_range(small.size), [check_powers(ring, gate) for ring in rings]
    ceilings = [find_ceiling(mask) for mask in is_correct]
    failing_degree = ceilings[1] + 1
    squares = tabulate_stage(small, gate, 2)[train_bloom(small)(x) % gate]
    flat_weights, hourglass_weights = gate * large.size, 2 * large.block_entries
    return EXPERIMENT.report(
        settings,
        {
            "hourglass-square": Measurement("{accuracy}", accuracy=count_true(squares == x**2 % gate)),
            "degree-ceilings": Measurement(
                "{ceilings[0]} and {ceilings[1]}",
                ceilings=ceilings,
                overflow_free_degrees=[sum((gate - 1) ** d < ring.size for d in DEGREES) for ring in rings],
            ),
            "degree6-overflow": Measurement(
                "{overflowing} at degree {degree}",
                overflowing=[g for g in range(gate) if g**failing_degree >= large.size],
                degree=failing_degree,
            ),
            "hourglass-params": Measurement(
                "{hourglass_weights} against {flat_weights}; a table needs {table_entries}",
                hourglass_weights=hourglass_weights,
                flat_weights=flat_weights,
                table_entries=gate,
            ),
        },
        panels.pictures(
            "Which powers are correct",
            f"Degrees 1 to {DEGREES[-1]} run down and gate values across, filled where the output is "
            "correct. The ceiling is the row above the first gap.",
            {f"Z/{ring.size:,}": mask for ring, mask in zip(rings, is_correct, strict=True)},
        ),
        panels.bars(
            "Weights",
            f"The gate has {gate} values, so a table of {gate} entries holds any function of it.",
            Axis("Weights, on a log scale", "compact", log=True),
            {"Flat": flat_weights, "Hourglass": hourglass_weights, "A table after the gate": gate},
        ),
    )
