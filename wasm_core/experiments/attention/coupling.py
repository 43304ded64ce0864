"""The rank and the mean values of the coupling kernel."""

import math
from dataclasses import dataclass

import numpy as np

from wasm_core.experiments import panels
from wasm_core.experiments.claims import LARGE_RATIO, Claim, Condition, Verdict
from wasm_core.experiments.eigenvalue_kernel import compute_coupling, compute_spectra
from wasm_core.experiments.harness import FIVE_CHANNELS, SEVEN_CHANNELS, Experiment, Result, moduli_setting
from wasm_core.experiments.learners import make_range
from wasm_core.experiments.measurements import Measurement
from wasm_core.experiments.panels import Axis
from wasm_core.experiments.sources import RING_PAGE
from wasm_core.ring import Ring
from wasm_core.settings import Settings, define_seed_setting

SAMPLE_COUNT = 200
SHOWN_ELEMENTS = 100
SHOWN_EIGENVALUES = 16

EXPERIMENT = Experiment(
    1,
    "Eigenvalue coupling",
    "What kind of similarity does the ring supply for free?",
    Claim(
        "kernel-positive-definite",
        "Coupling is a positive definite kernel",
        "positive definite",
        Verdict.FALSE,
        "It is semidefinite, with one dimension a channel. That is a valid kernel, but it cannot tell x from "
        "−x.",
        Condition(
            "The Gram matrix of random elements has full rank",
            lambda rank, sample_count: rank == sample_count,
        ),
    ),
    Claim(
        "kernel-table",
        "A small table holds every coupling on five channels",
        "102 entries; 9,511×",
        Verdict.MISLEADING,
        "The table stores a cosine, and gives about twenty elements the same vector.",
        Condition(
            f"The ring has at least {LARGE_RATIO} elements for each entry of the table",
            lambda entries, ring_size: LARGE_RATIO * entries <= ring_size,
        ),
    ),
    Claim(
        "coupling-orthogonality",
        "Different elements score zero on average, and an element scores high with itself",
        "no figure",
        Verdict.HOLDS,
        "A cosine averages to nothing over its cycle, and its square does not.",
        Condition(
            "The mean score is zero with another element and positive with itself",
            lambda cross_mean, self_mean: abs(cross_mean) < 1e-9 < self_mean,
        ),
    ),
    source=RING_PAGE,
)


@dataclass(frozen=True)
class CouplingSettings(Settings):
    ring: tuple[int, ...] = moduli_setting(SEVEN_CHANNELS)
    smaller: tuple[int, ...] = moduli_setting(FIVE_CHANNELS, label="Ring for the table")
    seed: int = define_seed_setting()


def run(settings: CouplingSettings) -> Result:
    ring, smaller, rng = Ring(settings.ring), Ring(settings.smaller), np.random.default_rng(settings.seed)
    gram = compute_coupling(ring, rng.integers(ring.size, size=SAMPLE_COUNT, dtype=np.int64))
    eigenvalues = np.linalg.eigvalsh(gram)[::-1].round(6)
    rank, half = np.count_nonzero(eigenvalues), SHOWN_ELEMENTS // 2
    vector_count = math.prod(len(np.unique(spectrum.round(9))) for spectrum in compute_spectra(smaller))
    cross_mean, self_mean = np.sum(
        [(spectrum.mean() ** 2, (spectrum**2).mean()) for spectrum in compute_spectra(ring)], axis=0
    )
    matrices = {
        f"From {-half} to {half - 1}": compute_coupling(ring, make_range(SHOWN_ELEMENTS) - half),
        "At random": gram[:half, :half],
    }
    return EXPERIMENT.report(
        settings,
        {
            "kernel-positive-definite": Measurement(
                "rank {rank} on {sample_count} random elements", rank=rank, sample_count=SAMPLE_COUNT
            ),
            "kernel-table": Measurement(
                "{entries} entries; {vector_count} different vectors for {ring_size} elements",
                entries=smaller.outputs,
                vector_count=vector_count,
                ring_size=smaller.size,
            ),
            "coupling-orthogonality": Measurement(
                "{cross_mean:.2f} with another, {self_mean:.1f} with itself",
                cross_mean=cross_mean,
                self_mean=self_mean,
            ),
        },
        panels.pictures(
            "Coupling between elements",
            "Stronger colour is a higher score. In the first picture, the antidiagonal pairs each number "
            "with its negative.",
            {name: panels.normalise_range(matrix) ** 2 for name, matrix in matrices.items()},
        ),
        panels.lines(
            "The kernel’s largest eigenvalues",
            f"{rank} of the {SAMPLE_COUNT} eigenvalues are nonzero, for {len(ring.moduli)} channels.",
            Axis("Rank", "whole"),
            Axis("Eigenvalue"),
            range(1, SHOWN_EIGENVALUES + 1),
            {"Coupling": eigenvalues[:SHOWN_EIGENVALUES]},
        ),
    )
