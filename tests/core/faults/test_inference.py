"""Protected inference: exact integers, close to the float outputs, unchanged by any covered fault."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shaders.kernels.protected import BLOCK
from tests.core.data.tables import TABLE
from tests.core.faults.fixtures import (
    build_network,
    compute_reference_sums,
    make_extreme_layer,
    make_random_network,
    run_storage,
    train_plane_model,
    train_table_model,
)
from wasm_core import api, backends, heads
from wasm_core.faults.engine import Upsets
from wasm_core.faults.float_network import average_networks
from wasm_core.faults.quantise import MAX_SUM
from wasm_core.faults.storage import FAULT_MODELS, MAX_CHECKS, Storage, choose_code, repair
from wasm_core.models.model_conversion import convert_head_network, convert_plane_model
from wasm_core.models.plane_model import ACTIVATION_LABELS, PlaneModel
from wasm_core.models.table_model import TableModel
from wasm_core.nn.activations import ACTIVATIONS
from wasm_core.nn.information import softmax

NETWORK = make_random_network([5, 7, 3])
PLAIN = Storage.from_network(NETWORK, 12)
PROTECTED, ROWS = PLAIN.protect(), NETWORK.probes
EXPECTED = compute_reference_sums(PLAIN.spec, PLAIN.weights, ROWS)
MODULI = PROTECTED.code.ring.moduli


@given(
    st.lists(st.integers(2, 21), min_size=2, max_size=4),
    st.sampled_from(sorted(ACTIVATIONS)),
    st.integers(2, 16),
)
def test_every_redundancy_scheme_matches_the_reference(sizes, activation, bits):
    network = make_random_network(sizes, activation)
    plain = Storage.from_network(network, bits)
    for storage in (plain, plain.triplicate(), plain.protect()):
        actual = run_storage(storage, network.probes)
        np.testing.assert_array_equal(
            actual.outputs[0], compute_reference_sums(plain.spec, plain.weights, network.probes)
        )
        assert not actual.row_statuses.any()


@pytest.mark.parametrize(
    ("activation", "expected"),
    [("relu", [0, 0, 1]), ("leaky", [1, 0, 1]), ("linear", [1, 0, 1]), ("fixed tanh", [0, 0, 0])],
)
def test_a_row_is_marked_only_where_clipping_changed_an_activation(activation, expected):
    matrices = [np.array([[0, 1.0], [0, 0]]), np.ones((3, 1))]
    plain = Storage.from_network(build_network(matrices, activation, np.array([[0.2]])), 12)
    rows = np.tile([[-7], [1.5], [7]], (7, 1))
    for storage in (plain, plain.protect()):
        assert run_storage(storage, rows).clipped[0].tolist() == expected * 7


def test_rows_beyond_one_chunk():
    network = make_random_network([3, 300, 2])
    plain, rows = Storage.from_network(network, 12), np.random.default_rng(1).normal(size=(301, 3))
    expected = compute_reference_sums(plain.spec, plain.weights, rows)
    np.testing.assert_array_equal(run_storage(plain.protect(), rows).outputs[0], expected)


@pytest.mark.parametrize(("sources", "bias"), [(1, 0), (64, 1), (2000, 1), (3, 1e9)])
def test_the_worst_input_reaches_the_bound_and_does_not_overflow(sources, bias):
    matrix = np.random.default_rng(0).normal(size=(sources + 1, 4))
    matrix[-1] *= bias
    plain = Storage.from_network(build_network([matrix], "linear", np.ones((1, sources))), 16)
    worst = 1e30 * np.sign(np.vstack([matrix[:-1].T, -matrix[:-1].T]))
    actual = run_storage(plain.protect(), worst)
    np.testing.assert_array_equal(actual.outputs[0], compute_reference_sums(plain.spec, plain.weights, worst))
    assert np.abs(actual.outputs).max() == plain.spec.bound <= MAX_SUM


@pytest.mark.parametrize("input_count", [1, 511, 512, 513, 1500])
@pytest.mark.parametrize("bound", [2**14, 2**19, 2**23, 2**27, MAX_SUM])
def test_each_channel_gives_the_exact_residues_for_any_bytes(input_count, bound):
    storage, words, rows = make_extreme_layer(input_count, bound)
    with backends.cpu() as workspace:
        engine = storage.create_engine(workspace, len(rows))
        engine.load(words.reshape(1, len(words), -1))
        api.finish(engine.run(rows[: engine.rows]))
        actual = workspace.copy(engine.sums, len(words) * engine.rows * 6).reshape(len(words), -1, 6, BLOCK)
    sums = storage.spec.quantise_inputs(rows[: engine.rows]) @ words[:, :-1] + words[:, -1:] + bound
    expected = sums % np.array(storage.code.ring.moduli)[:, None, None]
    np.testing.assert_array_equal(actual.swapaxes(2, 3).reshape(expected.shape), expected)


@pytest.mark.parametrize("add_redundancy", [Storage.triplicate, Storage.protect])
def test_upsets_do_not_depend_on_the_chunk_size(add_redundancy):
    storage = add_redundancy(Storage.from_network(make_random_network([7, 13, 3]), 12))
    rows = np.random.default_rng(0).normal(size=(150, 7))
    upsets = Upsets(np.full((2, len(storage.words)), 0.01), 5)
    expected = run_storage(storage, rows, storage.replicate(2), upsets=upsets)
    assert 0 < (expected.row_statuses > 0).mean() < 1
    with backends.cpu() as workspace:
        for chunk_rows in (8, 72):
            actual = api.finish(storage.create_engine(workspace, chunk_rows, 2).run(rows, upsets))
            np.testing.assert_equal(tuple(actual), tuple(expected))


def test_plain_copies_add_up_the_segments_of_a_wide_layer():
    network = make_random_network([1100, 5])
    plain = Storage.from_network(network, 12)
    expected = compute_reference_sums(plain.spec, plain.weights, network.probes)
    for storage in (plain, plain.triplicate()):
        np.testing.assert_array_equal(run_storage(storage, network.probes).outputs[0], expected)


@given(st.integers(2**14, MAX_SUM) | st.just(MAX_SUM), st.integers(1, MAX_CHECKS))
def test_each_check_adds_one_to_the_distance_and_residues_fit_a_byte(bound, checks):
    code = choose_code(bound, checks)
    assert (code.distance, code.size) == (checks + 1, 2 * bound + 1)
    assert max(code.ring.moduli) < 256


def test_any_two_or_three_killed_channels_give_the_same_bits():
    for killed in [*itertools.combinations(MODULI, 2), *itertools.combinations(MODULI, 3)]:
        replicas = PROTECTED.replicate(1) * ~np.isin(MODULI, killed)[:, None]
        np.testing.assert_array_equal(run_storage(PROTECTED, ROWS, replicas, killed).outputs[0], EXPECTED)


def test_every_single_flipped_bit_is_corrected_and_only_its_channel_blamed():
    channel, weight, bit = np.indices((*PROTECTED.words.shape, 8)).reshape(3, -1)
    replicas = PROTECTED.replicate(len(bit))
    replicas[np.arange(len(bit)), channel, weight] ^= 1 << bit
    actual = run_storage(PROTECTED, ROWS[:8], replicas)
    assert (actual.outputs == EXPECTED[:8]).all()
    blamed = np.bitwise_or.reduce(actual.row_statuses, axis=1)
    assert ((blamed == 0) | (blamed == 1 << channel)).all()
    assert np.mean(blamed > 0) > 0.9


@pytest.mark.parametrize("kind", [*FAULT_MODELS, "upsets"])
def test_one_damaged_channel_is_corrected_and_two_are_never_silently_wrong(kind):
    choices = [*itertools.combinations(range(7), 1), *itertools.combinations(range(7), 2)]
    is_damaged = np.array([np.isin(range(7), channels) for channels in choices])
    replicas, rng = PROTECTED.replicate(len(choices)), np.random.default_rng(0)
    if kind in FAULT_MODELS:
        PROTECTED.damage(replicas, is_damaged[:, :, None] & (rng.random(replicas.shape) < 0.1), kind, rng)
    actual = run_storage(
        PROTECTED, ROWS, replicas, upsets=None if kind in FAULT_MODELS else Upsets(is_damaged * 0.2, 1)
    )
    assert not actual.refused[:7].any()
    assert 0 < actual.refused[7:].mean() < 1
    assert ((actual.outputs == EXPECTED).all(axis=2) != actual.refused).all()
    assert (np.bitwise_or.reduce(actual.row_statuses[:7], axis=1) == 1 << np.arange(7)).all()


def test_three_copies_outvote_one_refuse_two_and_miss_two_identical_faults():
    triple = PLAIN.triplicate()
    replicas = triple.replicate(3)
    replicas[:, 0, -1] += 1
    replicas[1:, 2, -1] += [2, 1]
    actual = run_storage(triple, ROWS, replicas)
    assert actual.refused.mean(axis=1).tolist() == [0, 1, 0]
    assert (actual.outputs == EXPECTED).all(axis=(1, 2)).tolist() == [True, False, False]


def test_repair_restores_an_overwritten_channel_and_leaves_uncorrectable_weights():
    words = PROTECTED.words.copy()
    words[2] = np.random.default_rng(0).integers(256, size=words.shape[1])
    words[2:4, 5] = PROTECTED.words[2:4, 5] ^ 1
    repaired, lost = repair(PROTECTED.code, words)
    assert np.flatnonzero(lost).tolist() == [5]
    np.testing.assert_array_equal(repaired, np.where(lost, words, PROTECTED.words))
    np.testing.assert_array_equal(
        repair(PROTECTED.code.without(MODULI[2:4]), words).residues, PROTECTED.words
    )


@pytest.mark.parametrize("storage", [PLAIN, PLAIN.triplicate(), PROTECTED])
def test_stored_bits_flip_at_the_given_rate(storage):
    spans = 1 << storage.widths
    replicas = storage.flip_random_bits(200, 0.05, np.random.default_rng(0))
    flipped = int(np.bitwise_count((replicas ^ storage.words) & (spans - 1)).sum())
    assert flipped == pytest.approx(200 * 0.05 * storage.bits, rel=0.04)
    np.testing.assert_array_equal(storage.wrap_words(replicas, spans), replicas)


def compute_protected_probabilities(network, rows):
    storage = Storage.from_network(network, 12).protect()
    return storage.spec.compute_probabilities(run_storage(storage, rows).outputs[0])


@pytest.mark.parametrize("activation", ACTIVATION_LABELS)
@pytest.mark.parametrize(("mode", "depth"), [("f32", 1), ("f64", 3), ("i32", 2)])
def test_a_plane_model_keeps_its_probabilities(activation, mode, depth):
    model = PlaneModel.read(train_plane_model(activation=activation, mode=mode, depth=depth))
    with backends.cpu() as workspace:
        bank = model.create_bank(workspace)
        original = api.finish(bank.predict(bank.upload_points(model.held_out)))
    for name, members in model.settings.predictors.items():
        actual = compute_protected_probabilities(convert_plane_model(model, name), model.held_out[:2].T)
        assert np.abs(actual[:, 1] - original[members].mean(axis=0)).mean() < 0.003


@pytest.mark.parametrize("head", heads.HEADS)
def test_a_table_model_keeps_its_probabilities(head):
    model = TableModel.read(train_table_model(head))
    rows = model.schema.read(TABLE).inputs
    with backends.cpu() as workspace:
        original = api.finish(heads.Predictor(workspace, model.network).predict_probabilities(rows))
    np.testing.assert_allclose(
        compute_protected_probabilities(convert_head_network(model.network, model.peaks), rows),
        original,
        atol=0.02,
    )


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1), (np.float64, 1e30)])
def test_real_sums_keep_the_range_of_their_rows(dtype, scale):
    rows, matrix = (
        (ROWS * scale).astype(dtype),
        (np.random.default_rng(0).normal(size=(6, 7)) * scale).astype(dtype),
    )
    [sums] = build_network([matrix], "linear", rows).compute_sums(rows)
    np.testing.assert_allclose(sums, rows @ matrix[:-1] + matrix[-1], atol=1e-4 * scale**2)


def test_an_ensemble_is_the_mean_of_its_members():
    members = [make_random_network([5, 6, 6, 4], seed=seed) for seed in range(3)]
    mean = np.mean([softmax(member.compute_sums(ROWS)[-1]) for member in members], axis=0)
    np.testing.assert_allclose(
        compute_protected_probabilities(average_networks(members), ROWS), mean, atol=0.005
    )
    parameter_count = sum(member.layers.parameter_count for member in members)
    assert np.count_nonzero(Storage.from_network(average_networks(members), 12).widths) == parameter_count


@pytest.mark.parametrize("storage", [PLAIN.triplicate(), PROTECTED])
def test_scrubbing_repairs_faults_scattered_over_every_channel(storage):
    replicas, rng = storage.replicate(3), np.random.default_rng(0)
    is_hit = (
        rng.integers(replicas.shape[1], size=replicas[:, :1].shape) == np.arange(replicas.shape[1])[:, None]
    )
    storage.damage(replicas, is_hit, "garbage", rng)
    assert run_storage(storage, ROWS, replicas).refused.all()
    np.testing.assert_array_equal(storage.scrub(replicas), storage.replicate(3))
