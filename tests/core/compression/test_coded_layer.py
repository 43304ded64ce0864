"""The tree code, the fit, the scan kernel and the baselines."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from wasm_core.compression import codebook_training, tree_code
from wasm_core.compression.activation_split import split_activations
from wasm_core.compression.allocation import allocate_steps
from wasm_core.compression.baselines import BASELINES, UNIFORM_DISTORTIONS, fit_grid
from wasm_core.compression.calibration import Calibration, DenseLayer, calibrate
from wasm_core.compression.coded_layer import CodedLayer
from wasm_core.compression.fitting import compute_row_statistics, fit_coded_layer
from wasm_core.compression.scanner import Scanner
from wasm_core.compression.scoring import Comparison, describe_better_baseline
from wasm_core.errors import InputError
from wasm_core.progress import run_to_completion

TALL, WIDE = (3001, 60), (150, 203)  # coded on principal axes, and on columns; no size is a multiple of 8


@cache
def make_problem(shape):
    """Correlated weights and activations, a Zipf bias, and an activation mean far from zero."""
    random, (row_count, width) = np.random.default_rng(0), shape
    mixings = random.standard_normal((2, width, width)) * np.geomspace(1, 0.05, width)[:, None] / width**0.5
    weight = 3 * random.standard_normal(shape) @ mixings[0]
    activations = random.standard_normal((1500, width)) @ mixings[1]
    activations *= 2.5 / (activations[:100] @ weight.T).std()
    mean = 5 * random.standard_normal(width)
    bias = -np.log(random.permutation(row_count) + 1.0) - weight @ mean
    layer = DenseLayer(weight.astype(np.float32), bias.astype(np.float32))
    training, held_out = np.split((activations + mean).astype(np.float32), [1200])
    return run_to_completion(
        compute_row_statistics(layer, run_to_completion(calibrate(layer, training)))
    ), held_out


@cache
def fit_problem(shape, bits):
    return run_to_completion(fit_coded_layer(make_problem(shape)[0], bits))


def measure_divergence(shape, candidate):
    """In float64, independently of `Comparison`."""
    statistics, held_out = make_problem(shape)
    logits = [
        held_out.astype(float) @ statistics.layer.weight.T + statistics.layer.bias,
        candidate.compute_logits(held_out),
    ]
    expected, actual = (
        values - np.logaddexp.reduce(values, axis=1, keepdims=True, dtype=float) for values in logits
    )
    return (np.exp(expected) * (expected - actual)).sum(axis=1).mean()


@pytest.mark.parametrize("channel_count", range(1, 13))
def test_the_tree_code_reaches_its_tabulated_distortion(channel_count):
    vectors = np.random.default_rng(1).standard_normal((40, 240), np.float32)
    counts, codebooks = np.full(30, channel_count), tree_code.load_codebooks()
    decoded = tree_code.decode_vectors(
        tree_code.encode_vectors(vectors, counts, codebooks), counts, codebooks
    )
    distortion = np.median(np.square(vectors - decoded[:, :240])[:, 16:-8].mean(axis=1))
    shannon_bound = 2.0**-channel_count
    assert shannon_bound < distortion < 1.05 * tree_code.DISTORTIONS[channel_count]


def test_a_rows_codes_do_not_depend_on_its_batch():
    vectors = np.random.default_rng(1).standard_normal((2 * tree_code.MIN_THREAD_ROWS + 1, 32), np.float32)
    arguments = np.array([1, 0, 4, 2]), tree_code.load_codebooks()
    expected = [tree_code.encode_vectors(part, *arguments) for part in np.array_split(vectors, 5)]
    assert np.array_equal(tree_code.encode_vectors(vectors, *arguments), np.concatenate(expected))


def test_lloyd_steps_beat_the_best_scalar_quantiser():
    random = np.random.default_rng(0)
    codebooks = np.concatenate(
        [codebook_training.initialise_codebooks(count, random) for count in range(1, 13)]
    )
    distortions = [
        codebook_training.run_lloyd_step(codebooks, 4, codebook_training.draw_samples(30, random))
        for _ in range(8)
    ]
    assert distortions[-1] < min(0.9 * distortions[0], 0.8 * UNIFORM_DISTORTIONS[2])


@pytest.mark.parametrize("seed", range(5))
def test_greedy_allocation_is_optimal_at_equal_step_costs(seed):
    weights, distortions = np.random.default_rng(seed).lognormal(0, 2, 4), tree_code.DISTORTIONS[:6]
    steps = allocate_steps(weights, np.full(4, 2.0), distortions, budget=19)
    best = min(weights @ distortions[list(choice)] for choice in np.ndindex(6, 6, 6, 6) if sum(choice) <= 9)
    assert (steps.sum(), weights @ distortions[steps]) == (9, pytest.approx(best))


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_a_fit_fills_its_budget_and_improves_with_bits(shape):
    divergences = []
    for bits in (2, 2.5, 4, 8):
        layer = fit_problem(shape, bits)
        assert 0.9 * bits < 8 * layer.byte_count / np.prod(shape) <= bits
        divergences.append(measure_divergence(shape, layer.to_dense()))
    assert divergences == sorted(divergences, reverse=True)
    assert divergences[-1] < 0.002
    assert fit_problem(shape, 2.5).basis.is_rotated == (shape == TALL)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_the_scan_agrees_with_the_decoded_matrix(shape, bits):
    layer, activations = fit_problem(shape, bits), make_problem(shape)[1][:37]
    dense, scanner = layer.to_dense(), Scanner(layer)
    expected, actual = (
        activations.astype(float) @ dense.weight.T + dense.bias,
        scanner.compute_logits(activations),
    )
    assert (actual - expected).std() < 0.03 * expected.std(axis=0).mean()
    assert np.abs(actual - expected).max() < 0.3 * expected.std(axis=0).mean()
    np.testing.assert_array_equal(scanner.compute_logits(activations[20:21]), actual[20:21])
    assert scanner.compute_logits(activations[:0]).shape == (0, shape[0])
    with pytest.raises(ValueError, match=f"rows of {shape[1]}"):
        scanner.compute_logits(activations[:, 1:])


def test_a_run_longer_than_the_accumulators_hold_is_split():
    random = np.random.default_rng(0)
    layer = DenseLayer(random.standard_normal((40, 1024), np.float32), np.zeros(40, np.float32))
    coded = run_to_completion(
        fit_coded_layer(
            run_to_completion(compute_row_statistics(layer, Calibration.make_uniform(40, 1024))), 8
        )
    )
    assert coded.channel_counts.sum(axis=1).max() > 1100
    activations = layer.weight[:4]  # each makes one row's table entries large together
    expected = coded.to_dense().compute_logits(activations)
    np.testing.assert_allclose(
        Scanner(coded).compute_logits(activations), expected, atol=0.01 * expected.max()
    )


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_baselines_use_the_same_bytes_and_gptq_beats_rounding(shape):
    coded, divergences = fit_problem(shape, 2.5), {}
    for method, fit in BASELINES.items():
        approximation = run_to_completion(fit(make_problem(shape)[0], coded.byte_count))
        assert (0.85 if method == "SVD" else 0.99) <= approximation.byte_count / coded.byte_count <= 1
        divergences[method] = measure_divergence(shape, approximation.layer)
    assert divergences["GPTQ"] < 0.9 * divergences["rounding"]
    if shape == TALL:
        assert measure_divergence(shape, Scanner(coded)) < 0.8 * min(divergences.values())


@pytest.mark.parametrize("bit_width", range(1, 9))
def test_the_rounding_baseline_is_as_good_as_the_best_uniform_quantiser(bit_width):
    values = np.random.default_rng(0).standard_normal((20, 1000), np.float32)
    rounded = fit_grid(values, np.full(20, bit_width)).round(values)
    assert len(np.unique(rounded[0])) <= 2**bit_width
    assert np.square(rounded - values).mean() == pytest.approx(UNIFORM_DISTORTIONS[bit_width], rel=0.15)


@pytest.mark.parametrize(
    "weight",
    [np.zeros((50, 12)), np.ones((2, 2)), np.eye(3, 40), np.eye(64, 8) * 1e-12, np.eye(64, 8) * 1e12],
    ids=["zeros", "identical rows", "three rows", "tiny", "huge"],
)
def test_a_degenerate_layer_is_fitted_without_nan(weight):
    scale = np.abs(weight).max() or 1
    layer = DenseLayer(weight.astype(np.float32), np.arange(len(weight), dtype=np.float32) / 8)
    activations = (np.random.default_rng(0).standard_normal((200, weight.shape[1])) / scale).astype(
        np.float32
    )
    statistics = run_to_completion(
        compute_row_statistics(layer, run_to_completion(calibrate(layer, activations)))
    )
    coded = CodedLayer.from_tensors(run_to_completion(fit_coded_layer(statistics, 8)).to_tensors())
    assert (Scanner(coded).compute_logits(activations) - layer.compute_logits(activations)).std() < 0.05
    for fit in BASELINES.values():
        assert np.isfinite(run_to_completion(fit(statistics, coded.byte_count)).layer.weight).all()


def test_inconsistent_tensors_are_refused_before_the_kernel_reads_them():
    layer = fit_problem(WIDE, 2.5)
    changes = {
        "codes": layer.codes[:-1],
        "row_tiers": layer.row_tiers + 100,
        "basis_axes": layer.basis_axes + 1,
        "gains": layer.gains * np.float16("nan"),
        "mean_row": layer.mean_row.astype(np.float64),
    }
    for name, tensor in changes.items():
        with pytest.raises(ValueError, match=r"expected|out of range|NaN"):
            CodedLayer.from_tensors(replace(layer, **{name: tensor}).to_tensors())


def test_scores_and_the_verdict():
    comparison = Comparison()
    comparison.add(
        np.log(np.float32([[0.75, 0.25], [0.25, 0.75]])), np.log(np.float32([[0.75, 0.25], [0.6, 0.4]]))
    )
    score = comparison.to_score("channels", 10, 32)
    expected = (0.25 * np.log(0.25 / 0.6) + 0.75 * np.log(0.75 / 0.4)) / 2
    assert (score["bits"], score["agreement"], score["divergence"]) == (2.5, 0.5, pytest.approx(expected))
    better = score | {"method": "rounding", "divergence": 0.01}
    assert describe_better_baseline(score, [better]).startswith("Rounding does better")
    assert describe_better_baseline(score, [better | {"bytes": 11}, better | {"divergence": 1}]) == ""


def test_repeated_and_padding_activations_are_not_held_out():
    distinct, weight = (
        np.random.default_rng(0).standard_normal((120, 8), np.float32),
        np.ones((3, 8), np.float32),
    )
    split = split_activations(
        weight, np.concatenate([distinct, np.zeros((50, 8), np.float32), distinct]), seed=1
    )
    assert (len(split.training), len(split.held_out), split.dropped_count) == (96, 24, 170)
    assert not np.isin(split.held_out[:, 0], split.training[:, 0]).any()
    with pytest.raises(InputError, match="20 distinct non-zero rows among 500"):
        split_activations(weight, np.tile(distinct[:20], (25, 1)), seed=1)
