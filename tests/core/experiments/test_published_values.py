"""Each claim's values at the published settings, against values that independent scripts computed."""

from unittest.mock import ANY

import pytest

from tests.core.experiments.results import assert_values, get_row
from wasm_core.experiments.claims import Verdict
from wasm_core.experiments.ledger import find_entries
from wasm_core.experiments.measurements import Measurement, Proportion

N5, N7 = 970_200, 214_414_200
MEASURED_CLAIMS = {
    claim.id: claim for entry in find_entries() for claim in entry.claims if claim.has_measurement
}


def approximate(value, margin):
    """A sampled figure. The independent script used other seeds, and sometimes other data."""
    return pytest.approx(value, abs=margin)


def key_by_modulus(moduli, values):
    return {f"mod {modulus}": value for modulus, value in zip(moduli, values, strict=True)}


# See `select_like` for how these are compared.
EXPECTED = {
    "perceptron-params": {"split_weights": 87, "flat_weights": 44_100},
    "perceptron-square": {"split": (210, 210), "dense_weights": 289, "dense": (210, 210)},
    "perceptron-flat": {"flat": (43, 210), "unseen": (1, 168)},
    "perceptron-coverage": {"run_length": 7, "random_coverage": approximate(0.993, 0.004), "examples": 42},
    "prime-power-params": {"split_weights": 3292, "flat_weights": N5**2, "dense_ratio": 3.16},
    "prime-power-accuracy": {"accuracy": (N5, N5)},
    "linear-mixing": {
        "linear": (30, 210),
        "constant": (17, 210),
        "held_out": (approximate(168 / 13, 10), 168),
    },
    "bloom-gates": {"gates": key_by_modulus((11, 13, 17), [(210, 210)] * 3)},
    "bloom-overflow": {"accuracy": (28, 210)},
    "hourglass-square": {"accuracy": (210, 210)},
    "degree-ceilings": {"ceilings": [2, 5]},
    "degree6-overflow": {"overflowing": [10, 11, 12], "degree": 6},
    "hourglass-params": {"hourglass_weights": 6584, "flat_weights": 12_612_600, "table_entries": 13},
    "stacking": {"products": (325, 325), "degree": 5, "round_trip": (13, 13)},
    "missing-degrees": {"missing_degrees": [7, 11]},
    "correction-channel": {"min_choices": 3, "max_choices": 4},
    # Chapter 2
    "basis-discovery": {"weights": [105, 70, 126, 120], "accuracy": (210, 210), "rounds": 3},
    "basis-perturbation": {"match_counts": [105, 70, 42, 30]},
    "basis-isolated": {"best_wrong_weight": (140, 210), "successes": (approximate(168, 15), 200)},
    "soft-bloom-square": {"accuracy": (16, 210)},
    "joint-bloom-fit": {"target": (210, 210), "negation": (210, 210)},
    "joint-bloom-params": {"parameters": 21, "flat_weights": 44_100, "layer_ratio": 2100, "table_ratio": 10},
    "per-channel-search": {"best_wrong_candidates": [(4, 8), (3, 9), (5, 25), (7, 49), (1, 11), (1, 13)]},
    "joint-970200-forward": {"parameters": 107, "ratio": 9067.3},
    "joint-970200-backward": {"ratio_millions": 285.498, "gain": approximate(589_124, 0.5)},
    "joint-12612600": {"ratio": 104_236.4, "matrix_parameters": 3467, "matrix_ratio_billions": 45.88},
    "gate-perturbation": {"accuracy": (80, 1040)},
    "global-descent-fails": {
        "sample": (approximate(3, 2), 1000),
        "forward": (N5, N5),
        "backward": (19_800, N5),
    },
    # Chapter 3
    "wall-175175": {"ties_low": (215_600, N5), "ties_high": (N5 * 8 // 72, N5), "constant": (215_600, N5)},
    "decomposable-targets": {"correct_counts": [N5] * 3},
    "wall-additive": {"table_count": 0, "constant_count": 107_800},
    "bloom-crosses-wall": {"correct_counts": [N5] * 4},
    "partial-crt-params": {"partial_parameters": 19, "full_parameters": 107},
    "crossing-table": {
        "accuracy": (N5, N5),
        "random_coverage": 0.635,
        "mean_cover_time": approximate(350, 0.5),
    },
    "coverage-proportional": {"min_per_cell": 13_475, "max_per_cell": 13_475},
    "arbitrary-functions": {"same_table": (72, N5), "full_table": (N5, N5)},
    "composition-order": {
        "forms": {"fg": "−x^2", "gf": "x^2", "gg": "x", "fgf": "x^4"},
        "agreement": (420, N5),
    },
    # Chapter 4
    "backward-decomposition": {"channel_loss": (0, 202), "ring_loss": (202, 202)},
    "hybrid-one-epoch": {"convergence_epoch": 1},
    "hybrid-params": {"parameters": 281, "ratio": 3452.7, "accuracy": (N5, N5)},
    "split-490": {
        "power": 8_722_000,
        "residues": [0, 1, 0, 0, 1, 1],
        "extra_residue": 13,
        "inner_size": 9800,
        "outer_size": 1287,
        "extended_outer_size": 21_879,
    },
    "split-periods": {"inner_period": 420, "outer_period": 60, "ratio": 7},
    "split-training": {"entries": (132, 132), "groupings": (128, 128)},
    "block-flops": {"product_ratios": [16.09] * 3, "layer_ratio": 4.65, "equal_product_ratio": 49},
    # Chapter 5
    "projector-1576576": {"projector": 1_576_576, "residues": [0, 1, 1, 1, 1, 1], "extra_residue": 16},
    "projector-26801776": {"projector": 26_801_776, "residues": [0, 1, 1, 1, 1, 1, 1]},
    "projector-needs-1680": {"min_exponent": 840},
    "coverage-step-50": {"mean_covered": 31.5, "modulus": 49},
    "coverage-420": {"probabilities": [0.51, approximate(0.9, 0.005), 0.9915], "steps": [210, 300, 420]},
    "convergence-order": {"mean_steps": key_by_modulus((8, 9, 11, 25, 49), (21.7, 25.5, 33.2, 95.4, 219.5))},
    "mod17-last": {
        "last_counts": key_by_modulus((49, 25), (approximate(1973, 16), approximate(26, 16))),
        "run_count": 2000,
    },
    "carmichael-values": {
        "channel_periods": [2, 6, 20, 42, 10, 12],
        "ring_period": 420,
        "extended_period": 1680,
    },
    "carmichael-convergence": {
        "orbit_lengths": [2, 6, 20, 42, 10, 12],
        "visited": (92, 115),
        "matching": (9216, 1_437_696),
    },
    "curriculum-ratios": {"sequential_steps": [17, 115, 132], "simultaneous_steps": [7, 49, 49]},
    "curriculum-grows": {"ratios": [2.43, 2.35, 2.69]},
    "forgetting-projector": {
        "projected": [0.25, approximate(0, 0.005)],
        "retrained_one": [0.25, approximate(0, 0.005)],
        "retrained_all": [approximate(0, 0.005), 1],
        "separate": [1, 1],
    },
    # Chapter 6
    "kernel-positive-definite": {"rank": 7, "sample_count": 200},
    "kernel-table": {"entries": 102, "vector_count": 48_750, "ring_size": N5},
    "coupling-orthogonality": {"cross_mean": approximate(0, 1e-12), "self_mean": approximate(14, 1e-12)},
    "attention-retrieval": {
        "accuracies": approximate([0.996, 0.968, 0.878, 0.797, 0.551], 0.012),
        "min_baseline_accuracy": approximate(1, 0.0005),
    },
    "attention-advantage": {
        "gains": [approximate(2, 0.05), ANY, approximate(26, 0.5), approximate(45, 0.7), ANY]
    },
    "full-beats-multihead": {
        "full_accuracy": approximate(0.878, 0.012),
        "averaged_accuracy": approximate(0.687, 0.025),
        "full_weight": approximate(0.81, 0.02),
        "averaged_weight": 0.07,
    },
    "nine-heads": {
        "accuracies": approximate([0.69, 0.52, 0.59, 0.71, 0.75], 0.035),
        "head_counts": [7, 9, 14, 21, 28],
    },
    "head-count": {"head_count": 28},
    "eigenvalue-information": {"sum_count": 3_071_250, "sum_bits": 21.32, "element_bits": 27.68},
    "mod9-parity": {
        "accuracies": key_by_modulus((8, 9, 25, 49, 11, 13, 17), [1] + [approximate(0.5, 0)] * 6)
    },
    # Chapter 7. The independent script read another English text.
    "trigram-table-size": {"trigram_entries": 142_956, "flat_entries": str(N7**2)},
    "trigram-58": {
        "trigram_accuracy": approximate(0.587, 0.025),
        "min_channel_accuracy": approximate(0.607, 0.025),
        "max_channel_accuracy": approximate(0.704, 0.025),
        "bigram_accuracy": approximate(0.65, 0.025),
        "line_accuracy": approximate(0.65, 0.025),
    },
    "trigram-vs-random": {"ratio": pytest.approx(0.58 * N7, rel=0.05)},
    "flat-beats-crt-text": {
        "flat_accuracy": approximate(0.44, 0.04),
        "channel_accuracy": approximate(0.088, 0.04),
    },
    "mode-failures": {"failure_rate": approximate(0.869, 0.04), "seen_fraction": approximate(0.965, 0.08)},
    "soft-scoring": {
        "rebuilt_accuracy": approximate(0.131, 0.04),
        "voting_accuracy": approximate(0.415, 0.04),
        "summed_accuracy": approximate(0.437, 0.04),
        "flat_accuracy": approximate(0.44, 0.04),
    },
    "soft-score-probability": {"summed_bits": approximate(24.5, 2), "joint_bits": approximate(4.57, 0.7)},
    "parity-predictors": {
        "data_accuracy": 1,
        "check_accuracies": approximate([0.09, 0.079, 0.064], 0.0015),
        "false_alarms": (5000, 5000),
    },
    "gcd-vs-qr": {"max_cross_bits": 0, "pair_count": 42, "gcd_fits": (7, 7)},
    "lucas-views": {
        "prime_fits": (8256, 8256),
        "composite_fits": key_by_modulus((8, 9, 25, 49), (3813, 4902, 2872, 2401)),
        "min_shared_bits": 0.01,
        "max_shared_bits": 0.08,
    },
    # Chapter 8
    "polynomial-search": {"candidate_count": 87, "ratio": 506.9, "accuracy": (1000, 1000)},
    "polynomial-growth": {
        "ratios": approximate([507, 18_412, 622_738, 20_211_318], 0.5),
        "growth_factors": [36.3, 33.8, 32.5],
    },
    "predicate-search": {"check_count": 132, "idempotents": (128, 128), "involutions": (256, 256)},
    "involutions-mod8": {"root_counts": [1, 4]},
    "zero-divisor-rule": {"fraction": 0.358},
    "two-ratio": {"nilpotents": 420, "square_zeros": 210, "involutions": 256, "idempotents": 128},
    "lut-size": {"entries": 3750},
    "lut-mutation-odds": {"largest_table": 0.9796, "all_tables": 0.9648},
    "lut-basin": {
        "initial": approximate(0.807, 0.03),
        "final": approximate(0.817, 0.03),
        "unselected": {"final": approximate(0.597, 0.03)},
    },
    "lut-crossover": {"initial": approximate(0.804, 0.03), "final": approximate(0.892, 0.03)},
    "lut-additive": {"initial": approximate(0.067, 0.015), "final": approximate(0.112, 0.015)},
    # Chapter 9. The independent script had 20 seeds, and generated its own moons and spirals.
    "ensemble-accuracy": {"accuracies": approximate({"circle": 0.986, "spiral": 0.725, "moons": 0.99}, 0.03)},
    "ensemble-vs-standard": {
        "circle": approximate([0.909, 0.912, 0.938], 0.03),
        "moons": approximate([0.99, 0.978, 0.994], 0.03),
    },
    "demo-params": {"parameter_counts": [33, 17, 119, 152]},
    "export-params": {"parameter_count": 152},
    "twelve-trillion": {"ratio_trillions": 12.26, "size_ratio": 3.6},
    # No independent script has the fixed-point mode. These are the source's own gains, in points.
    "fixed-vs-float": {
        "gains": {
            "circle": {"mean": approximate(2, 2.5)},
            "spiral": {"mean": approximate(5, 2.5)},
            "moons": {"mean": approximate(1, 2.5)},
        }
    },
    "momentum": {
        "gains": {"standard": {"mean": approximate(0.5, 1)}, "ensemble": {"mean": approximate(0.7, 1)}}
    },
    "depth": {"after": {"standard": approximate(0.995, 0.005), "ensemble": approximate(0.992, 0.005)}},
    "lr-robustness": {
        "ranges": {
            "ensemble": {"mean": approximate(3.7, 2.5)},
            "standard": {"mean": approximate(1.9, 2.5)},
            "equal size": {"mean": approximate(0.8, 1)},
        }
    },
    "kill-channels": {"ensemble_accuracies": approximate([0.978, 0.973, 0.956], 0.035)},
    "ensemble-parity": {
        "alarm_rates": {
            "mod 11, all healthy": approximate(0.049, 0.01),
            "mod 11, one corrupted": approximate(0.047, 0.01),
        }
    },
    "stride-137": {"permuted_sizes": [4, 50, 100, 200, 500], "other_sizes": [137], "identity_sizes": [4]},
    "golden-angle": {"degrees": 137.508},
    # Appendix A
    "crt-unique-recovery": {"small_ring": (210, 210), "large_ring": (N5, N5)},
    "crt-basis-210": {"weights": [105, 70, 126, 120]},
    "crt-basis-970200": {"weights": [363_825, 431_200, 853_776, 732_600, 529_200]},
    "basis-idempotents": {"identities": (6, 6)},
    "class-counts": {"output_counts": [102, 115, 132]},
    "z210-factorisation": {"product": 2310},
    "channel-identities": {"results": [11, 13, 1]},
    "golden-mod25": {"root_count": 0, "eigenvalue": 0.618},
    "spectral-gap": {"gap": 0.01642, "modulus": 49},
    "output-compression": {"ratio": 9511.76, "binary_outputs": 20, "mixture_probability": 0.0625},
    "vocab-calculator": {"ratios": [2.51, 22.65, 9511.76], "too_large": [12_612_600]},
    "jacobian-2310": {"ratio": 25_654.3, "dense_ratio": 3.77},
    "loop-ratio": {"ratio": 12.35},
    "rissanen-byte": {"ratio": 19.6},
    "rissanen-token": {"ratio": 936.2},
    "combined-126000": {"product": approximate(125_233, 0.5), "flat_weights": 44_100},
    "pareto-exponents": {"cheapest_ring": "1,021,020 = 3 × 4 × 5 × 7 × 11 × 13 × 17", "cheapest_outputs": 60},
    "gpt-vocabulary": {"ratio": 378.8, "cheapest_outputs": 43, "binary_outputs": 16},
    "byte-wrap": {"collision_count": 46},
    "entropy-ratio": {"ratio": approximate(1.61, 0.15), "channel_count": 4},
    "mod11-thin": {"detection_rate": 1},
    "mod11-prime-power": {"detection_rates": key_by_modulus((8, 9, 25, 49, 11), (1, 1, 0.9433, 0.9269, 1))},
    "dual-parity": {"detection_rate": 1},
    "triple-parity": {"distance": 3, "double_detection_rate": 1},
    "detection-is-free": {
        "detection_rate": 0,
        "unchecked_ratio": approximate(9512, 0.5),
        "checked_ratio": approximate(865, 0.5),
    },
    "code-rate": {"bit_rate": 0.5936, "channel_rate": 0.5714},
    # Appendix B. For the carrier note, the independent script read 1,024 bytes of another text.
    "horner-recurrence": {"accuracy": (3358, 3358), "max_quotient": 2, "example_product": 74_795_246},
    "horner-params": {"millions": [50.6, 114.0, 235.9, 3.93]},
    "horner-size-ratio": {"ratio": 59.4},
    "horner-step-error": {"error_ratio": approximate(44, 0.5), "implied_accuracy": approximate(0.914, 0.001)},
    "horner-overall": {"mean_accuracy": 0.594},
    "horner-fallback": {"zero_accuracy": (0, 100)},
    "horner-no-arithmetic": {"accuracy": (100, 100)},
    "lam-transitions": {"entry_count": 1400},
    "lam-logits": {"logit_count": 108_000},
    "lam-training": {"untrained": 39, "one_update": 1400, "trained": 1400},
    "lam-composition": {"accuracy": (3000, 3000)},
    "lam-carry-reset": {"accuracy": (approximate(176, 40), 3000)},
    "lam-percentages": {"percentages": [9.3694, 0.12765, 0.1787, 0.3574]},
    "carrier-uniform-ratio": {"stated_ratio": 3.4},
    "carrier-bayes-blowup": {"bits": pytest.approx([7.42, 9.98, 15.31], rel=0.25)},
    "carrier-shared-cause": {"disjoint_bits": [approximate(6.81, 1.5), approximate(8.79, 1.5), ANY]},
    "carrier-kn-better": {"kneser_ney_bits": pytest.approx(3.56, rel=0.25)},
    "carrier-22-bytes": {"listed_count": 35, "min_count": 23},
    "carrier-pair-mi": {"bits": pytest.approx(3.12, rel=0.2), "shuffled_bits": pytest.approx(2.88, rel=0.2)},
    "carrier-collisions": {"symbol_fraction": 0.352, "bit_fraction": 0.078, "max_bit_fraction": 0.289},
    "carrier-neuron-ranges": {"ranges": [0.595, 0.636]},
}


def test_every_measured_claim_has_expected_values():
    assert EXPECTED.keys() == MEASURED_CLAIMS.keys()


@pytest.mark.parametrize("claim_id", EXPECTED)
def test_the_values_are_the_expected_ones(claim_id):
    assert_values(claim_id, EXPECTED[claim_id])


@pytest.mark.parametrize("claim_id", MEASURED_CLAIMS)
def test_the_verdict_agrees_with_the_computed_condition(claim_id):
    # A substitute protocol may meet its condition or not.
    allowed_results = {
        Verdict.HOLDS: [True],
        Verdict.MISLEADING: [True],
        Verdict.FALSE: [False],
        Verdict.UNCLEAR: [True, False],
    }
    row = get_row(claim_id)
    assert row["verdict"] == MEASURED_CLAIMS[claim_id].verdict
    assert row["condition_met"] in allowed_results[row["verdict"]]


@pytest.mark.parametrize(
    ("claim_id", "supporting_values", "weak_values"),
    [
        (
            "basis-isolated",
            {"best_wrong_weight": Proportion(1, 210), "successes": Proportion(200, 200)},
            {"successes": Proportion(199, 200)},
        ),
        (
            "basis-isolated",
            {"best_wrong_weight": Proportion(1, 210), "successes": Proportion(200, 200)},
            {"best_wrong_weight": Proportion(209, 210)},
        ),
        (
            "carrier-shared-cause",
            {"shared_bits": [6, 13], "disjoint_bits": [6, 5]},
            {"disjoint_bits": [6, 12]},
        ),
        ("carrier-collisions", {"max_bit_fraction": 0.35}, {"max_bit_fraction": 0.29}),
        ("output-compression", {"ratio": 9512}, {"ratio": 2}),
        ("trigram-vs-random", {"ratio": 1e8}, {"ratio": 2}),
        ("hourglass-params", {"hourglass_weights": 10, "flat_weights": 10**4}, {"flat_weights": 11}),
    ],
)
def test_a_condition_needs_all_that_its_claim_says(claim_id, supporting_values, weak_values):
    condition = MEASURED_CLAIMS[claim_id].condition
    assert condition.evaluate(Measurement("", **supporting_values))
    assert not condition.evaluate(Measurement("", **supporting_values | weak_values))


def test_a_multiplier_of_full_period_can_have_shorter_orbits():
    assert_values("carmichael-convergence", {"orbit_lengths": [1, 2, 20, 42, 10, 6]}, multiplier=17)


@pytest.mark.parametrize(
    ("noise", "trigrams", "baselines"), [(0, 1, 1), (0.3, 0.637, 0.692), (0.4, 0.537, 0.598)]
)
def test_the_noise_determines_the_accuracy(noise, trigrams, baselines):
    expected = {"trigram_accuracy": trigrams, "bigram_accuracy": baselines, "line_accuracy": baselines}
    assert_values(
        "trigram-58", {name: approximate(value, 0.02) for name, value in expected.items()}, noise=noise
    )
