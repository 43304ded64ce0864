"""Coordinate descent on the reconstruction weights, scored by exact matches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wasm_core.experiments import panels
from wasm_core.experiments.claims import Claim, Condition, Verdict
from wasm_core.experiments.harness import THIN, Experiment, Result, moduli_setting
from wasm_core.experiments.learners import IntArray, make_range
from wasm_core.experiments.measurements import Measurement, Proportion, count_true
from wasm_core.experiments.panels import ACCURACY_AXIS, Axis
from wasm_core.experiments.sources import RING_PAGE
from wasm_core.ring import Ring
from wasm_core.settings import Settings, define_seed_setting

RANDOM_START_COUNT = 200
MAX_ROUNDS = 8
MAX_SHOWN_OFFSETS = 210

EXPERIMENT = Experiment(
    1,
    "Coordinate descent",
    "Starting from zeros, does search find the weights that rebuild x?",
    Claim(
        "basis-discovery",
        "Sweeping one weight at a time finds the basis",
        "105, 70, 126, 120",
        Verdict.HOLDS,
        "No knowledge of the theorem goes in, beyond the form of the sum.",
        Condition("The weights found reconstruct every element", lambda accuracy: accuracy.is_complete),
    ),
    Claim(
        "basis-perturbation",
        "With the weight mod p off by one, one element in p is still rebuilt",
        "N/p",
        Verdict.HOLDS,
        "Only the elements whose residue in that channel is 0 never use the weight.",
        Condition(
            "Adding 1 to the weight mod p leaves N/p elements correct",
            lambda match_counts, cofactors: match_counts == cofactors,
        ),
    ),
    Claim(
        "basis-isolated",
        "The best weights stand alone, with no near misses and no traps",
        "no figure",
        Verdict.FALSE,
        "The optimum is unique, but wrong weights earn partial credit, and some random starts get stuck.",
        Condition(
            "No change to one weight keeps over half the elements, and every random start succeeds",
            lambda best_wrong_weight, successes: best_wrong_weight.fraction <= 0.5 and successes.is_complete,
        ),
    ),
    source=RING_PAGE,
)


@dataclass(frozen=True)
class DescentSettings(Settings):
    ring: tuple[int, ...] = moduli_setting(THIN, max_size=2310)
    seed: int = define_seed_setting()


def sweep_weight(ring: Ring, x: IntArray, residues: IntArray, weights: IntArray, channel: int) -> IntArray:
    """For every value w of `weights[channel]`, count the elements of `x` that are reconstructed exactly.

    Testing each w on each x takes N² steps. Instead, each x adds 1 to the solutions of r·w ≡ remainder,
    where the remainder is x minus the other channels' terms. The solutions have period N / gcd(r, N).
    """
    size, channel_residues = ring.size, residues[channel]
    remainders = (x - weights @ residues + weights[channel] * channel_residues) % size
    gcd_table = np.gcd(make_range(ring.moduli[channel]), size)
    inverses = np.array([pow(r // g, -1, size // g) for r, g in enumerate(gcd_table.tolist())], np.int64)
    match_counts, gcds = np.zeros(size, np.int64), gcd_table[channel_residues]
    is_solvable = remainders % gcds == 0
    gcds = gcds[is_solvable]
    solutions = remainders[is_solvable] // gcds * inverses[channel_residues[is_solvable]]
    for gcd in set(gcd_table.tolist()):
        periods, period = match_counts.reshape(gcd, -1), size // gcd
        periods += np.bincount((solutions[gcds == gcd] % period).astype(np.intp), minlength=period)
    return match_counts


def run_coordinate_descent(ring: Ring, x: IntArray, weights: IntArray) -> Iterator[int]:
    """Update `weights` in place until a round gains nothing. Yield the match count after each sweep."""
    residues, best_count = ring.split(x), -1
    for _ in range(MAX_ROUNDS):
        previous_count = best_count
        for channel in range(len(weights)):
            match_counts = sweep_weight(ring, x, residues, weights, channel)
            weights[channel], best_count = match_counts.argmax(), int(match_counts.max())
            yield best_count
            if best_count == len(x):
                return
        if best_count == previous_count:
            return


def run(settings: DescentSettings) -> Result:
    ring, rng = Ring(settings.ring), np.random.default_rng(settings.seed)
    x, channel_count, basis = make_range(ring.size), len(ring.moduli), np.array(ring.coefficients, np.int64)
    weights = np.zeros(channel_count, np.int64)
    history = list(run_coordinate_descent(ring, x, weights))
    counts_by_offset = np.array(
        [np.roll(sweep_weight(ring, x, ring.split(x), basis, i), -basis[i]) for i in range(channel_count)]
    )
    starts = rng.integers(ring.size, size=(RANDOM_START_COUNT, channel_count), dtype=np.int64)
    final_counts = np.array([max(run_coordinate_descent(ring, x, start)) for start in starts])
    best_wrong_weight = Proportion(int(counts_by_offset[:, 1:].max()), ring.size)
    return EXPERIMENT.report(
        settings,
        {
            "basis-discovery": Measurement(
                "{weights}, which rebuild {accuracy}, in round {rounds}",
                weights=weights,
                accuracy=Proportion(history[-1], ring.size),
                rounds=math.ceil(len(history) / channel_count),
            ),
            "basis-perturbation": Measurement(
                "{match_counts}",
                match_counts=counts_by_offset[:, 1],
                cofactors=[ring.size // m for m in ring.moduli],
            ),
            "basis-isolated": Measurement(
                "the best wrong weight keeps {best_wrong_weight}; {successes} random starts succeed",
                best_wrong_weight=best_wrong_weight,
                successes=count_true(final_counts == ring.size),
            ),
        },
        panels.lines(
            "Descent from zeros",
            "Each sweep sets one weight to its best value, with the others fixed.",
            Axis("Sweep", "whole"),
            ACCURACY_AXIS,
            range(1, len(history) + 1),
            {"Rebuilt exactly": np.array(history) / ring.size},
        ),
        panels.lines(
            "Around the optimum",
            "One weight is changed and the others are correct. The best wrong weight rebuilds "
            f"{best_wrong_weight.fraction:.1%} of the ring.",
            Axis("Added to the correct weight", "whole"),
            ACCURACY_AXIS,
            x[:MAX_SHOWN_OFFSETS],
            {
                f"mod {m}": counts[:MAX_SHOWN_OFFSETS] / ring.size
                for m, counts in zip(ring.moduli, counts_by_offset, strict=True)
            },
        ),
    )
