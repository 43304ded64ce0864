"""Learning the basis and then the lookup tables, on three rings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wasm_core.experiments import panels
from wasm_core.experiments.claims import LARGE_RATIO, Claim, Condition, Method, Verdict
from wasm_core.experiments.harness import (
    FIVE_CHANNELS,
    SIX_CHANNELS,
    THIN,
    Experiment,
    Result,
    moduli_setting,
)
from wasm_core.experiments.learners import BoolArray, ChannelTables, IntArray, count_pairs, make_range
from wasm_core.experiments.measurements import Measurement, Proportion, count_true
from wasm_core.experiments.panels import ACCURACY_AXIS
from wasm_core.experiments.sources import RING_PAGE
from wasm_core.experiments.target import define_target_setting, evaluate_target
from wasm_core.ring import Ring
from wasm_core.settings import Settings, define_seed_setting

SAMPLE_COUNT = 1040

EXPERIMENT = Experiment(
    2,
    "Joint bloom",
    "Can the tables and the basis both be learned, at any size?",
    Claim(
        "soft-bloom-square",
        "With the basis alone, squaring is right only on idempotents",
        "16/210",
        Verdict.HOLDS,
        "Untrained tables copy x, and just 16 elements are their own squares.",
        Condition(
            "The basis alone is correct on as many elements as there are idempotents",
            lambda accuracy, idempotent_count: accuracy.count == idempotent_count,
        ),
    ),
    Claim(
        "joint-bloom-fit",
        "Once the tables are trained too, x² and −x both come out right",
        "210/210",
        Verdict.HOLDS,
        "One pass over the entries is enough.",
        Condition(
            "The target and −x are both correct on every element",
            lambda target, negation: target.is_complete and negation.is_complete,
        ),
    ),
    Claim(
        "joint-bloom-params",
        "Tables and basis are far smaller than a flat layer",
        "21 against 44,100; 2,100×",
        Verdict.MISLEADING,
        "That sets a table against a matrix. A flat table has 210 entries.",
        Condition(
            f"The flat layer has at least {LARGE_RATIO} times the parameters of tables and basis",
            lambda parameters, flat_weights: LARGE_RATIO * parameters <= flat_weights,
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "per-channel-search",
        "Searched by channel, the right weight scores M and wrong ones about M/q",
        "M against M/q",
        Verdict.MISLEADING,
        "The right one always wins, but only multiples of N/q are tried, and knowing that is most of the "
        "theorem.",
        Condition(
            "In every channel, each wrong candidate misses some residue",
            lambda best_wrong_candidates: not any(score.is_complete for score in best_wrong_candidates),
        ),
    ),
    Claim(
        "joint-970200-forward",
        "On five channels, tables and basis are far smaller than the ring",
        "107 numbers, 9,067× fewer",
        Verdict.HOLDS,
        "That is against a flat table, and for functions that split.",
        Condition(
            "Tables and basis have fewer parameters than the ring has elements", lambda ratio: ratio > 1
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "joint-970200-backward",
        "With a matrix for each channel, the saving on five channels is larger still",
        "286 million×, which is 590,000 times that on Z/210",
        Verdict.MISLEADING,
        "The baseline is an N × N matrix that nobody would build.",
        Condition("The saving on the middle ring exceeds that on the small ring", lambda gain: gain > 1),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "joint-12612600",
        "On six channels both savings grow again",
        "121 numbers, 104,236× fewer; with matrices 3,467, 46 billion× fewer",
        Verdict.MISLEADING,
        "The counts are right, and the last ratio is again to an N × N matrix.",
        Condition(
            "Both savings are larger on the large ring than on the middle ring", lambda gains: min(gains) > 1
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "gate-perturbation",
        "With the mod-13 weight off by one, a thirteenth of the elements survive",
        "80/1,040",
        Verdict.HOLDS,
        "Those are the multiples of 13.",
        Condition(
            "Only the multiples of the last modulus stay correct",
            lambda accuracy, multiple_count: accuracy.count == multiple_count,
        ),
    ),
    source=RING_PAGE,
)


@dataclass(frozen=True)
class JointBloomSettings(Settings):
    ring: tuple[int, ...] = moduli_setting(THIN, max_size=2310, label="Small ring")
    middle: tuple[int, ...] = moduli_setting(FIVE_CHANNELS, label="Middle ring")
    large: tuple[int, ...] = moduli_setting(SIX_CHANNELS, label="Large ring")
    target: str = define_target_setting("x^2")
    seed: int = define_seed_setting()


def check_candidates(ring: Ring, x: IntArray, modulus: int) -> BoolArray:
    """For each multiple of N / `modulus` as the weight, mark the `x` whose residue it preserves."""
    candidates = make_range(modulus)[:, None] * (ring.size // modulus)
    return x % modulus * candidates % modulus == x % modulus


def search_basis_by_channel(ring: Ring, x: IntArray) -> IntArray:
    return np.array(
        [int(check_candidates(ring, x, m).sum(axis=1).argmax()) * (ring.size // m) for m in ring.moduli],
        np.int64,
    )


def predict_joint(ring: Ring, tables: Sequence[IntArray], basis: IntArray, x: IntArray) -> IntArray:
    return basis @ np.array([table[x % len(table)] for table in tables]) % ring.size


def fit_tables(ring: Ring, basis: IntArray, x: IntArray, y: IntArray) -> list[IntArray]:
    """Run one round of coordinate descent from zeros. Each entry takes the value with most exact matches."""
    tables = [np.zeros(m, np.int64) for m in ring.moduli]
    for table, weight, m in zip(tables, basis, ring.moduli, strict=True):
        outputs = (predict_joint(ring, tables, basis, x) + weight * make_range(m)[:, None]) % ring.size
        entry_values, example_indices = np.nonzero(outputs == y)
        table[:] = count_pairs(x[example_indices] % m, entry_values, m, m).argmax(axis=1)
    return tables


def measure_test_accuracy(ring: Ring, target: str, rng: np.random.Generator) -> dict[str, float]:
    training_x, test_x = rng.integers(ring.size, size=(2, SAMPLE_COUNT), dtype=np.int64)
    basis, test_y = search_basis_by_channel(ring, training_x), evaluate_target(target, test_x, ring.size)
    trained = ChannelTables.from_modes(ring, training_x, evaluate_target(target, training_x, ring.size))
    models = {"Basis alone": list(map(make_range, ring.moduli)), "Basis and tables": trained.tables}
    return {
        f"{name}: Z/{ring.size:,}": (predict_joint(ring, tables, basis, test_x) == test_y).mean()
        for name, tables in models.items()
    }


def measure_sizes(small: Ring, middle: Ring, large: Ring) -> dict[str, Measurement]:
    """Count the basis with a table per channel, and with a matrix per channel."""
    with_tables = {ring: ring.outputs + len(ring.moduli) for ring in (small, middle, large)}
    with_matrices = {ring: ring.block_entries + len(ring.moduli) for ring in with_tables}
    table_ratio = {ring: ring.size / count for ring, count in with_tables.items()}
    matrix_ratio = {ring: ring.size**2 / count for ring, count in with_matrices.items()}
    return {
        "joint-bloom-params": Measurement(
            "{parameters} against {flat_weights}; {layer_ratio:,.0f}×, or {table_ratio:.0f}× against a flat "
            "table",
            parameters=with_tables[small],
            flat_weights=small.size**2,
            layer_ratio=small.size**2 / with_tables[small],
            table_ratio=table_ratio[small],
        ),
        "joint-970200-forward": Measurement(
            "{parameters} numbers, {ratio:,.1f}× fewer",
            parameters=with_tables[middle],
            ratio=table_ratio[middle],
        ),
        "joint-970200-backward": Measurement(
            "{ratio_millions:,.3f} million×, which is {gain:,.0f} times that on the small ring",
            ratio_millions=matrix_ratio[middle] / 1e6,
            gain=matrix_ratio[middle] / matrix_ratio[small],
        ),
        "joint-12612600": Measurement(
            "{parameters} numbers, {ratio:,.1f}× fewer; with matrices {matrix_parameters}, "
            "{matrix_ratio_billions:,.2f} billion× fewer",
            parameters=with_tables[large],
            ratio=table_ratio[large],
            matrix_parameters=with_matrices[large],
            matrix_ratio_billions=matrix_ratio[large] / 1e9,
            gains=[ratios[large] / ratios[middle] for ratios in (table_ratio, matrix_ratio)],
        ),
    }


def run(settings: JointBloomSettings) -> Result:
    small, _, large = rings = [Ring(moduli) for moduli in (settings.ring, settings.middle, settings.large)]
    x, rng = make_range(small.size), np.random.default_rng(settings.seed)
    basis, y = search_basis_by_channel(small, x), evaluate_target(settings.target, x, small.size)
    target_fit, negation_fit = (
        count_true(predict_joint(small, fit_tables(small, basis, x, labels), basis, x) == labels)
        for labels in (y, -x % small.size)
    )
    prefix, perturbed_basis = (
        make_range(min(SAMPLE_COUNT, large.size)),
        np.array(large.coefficients, np.int64),
    )
    perturbed_basis[-1] += 1
    candidates = {m: check_candidates(large, make_range(m), m) for m in large.moduli}
    return EXPERIMENT.report(
        settings,
        {
            **measure_sizes(*rings),
            "soft-bloom-square": Measurement(
                "{accuracy}",
                accuracy=count_true(basis @ small.split(x) % small.size == y),
                idempotent_count=np.sum(x * x % small.size == x),
            ),
            "joint-bloom-fit": Measurement(
                "{target} and {negation}", target=target_fit, negation=negation_fit
            ),
            "per-channel-search": Measurement(
                "the best wrong weights score {best_wrong_candidates}",
                best_wrong_candidates=[
                    Proportion(int(np.sort(mask.sum(axis=1))[-2]), m) for m, mask in candidates.items()
                ],
            ),
            "gate-perturbation": Measurement(
                "{accuracy}",
                accuracy=count_true(perturbed_basis @ large.split(prefix) % large.size == prefix),
                multiple_count=np.sum(prefix % large.moduli[-1] == 0),
            ),
        },
        panels.bars(
            "Accuracy on random test elements",
            f"After {SAMPLE_COUNT:,} random training examples.",
            ACCURACY_AXIS,
            {
                name: accuracy
                for ring in rings
                for name, accuracy in measure_test_accuracy(ring, settings.target, rng).items()
            },
        ),
        panels.pictures(
            "The candidate weights",
            "A row for each multiple of N/q, filled at the residues that it preserves. The full row is the "
            "correct weight.",
            {f"mod {m}": mask for m, mask in candidates.items()},
        ),
    )
