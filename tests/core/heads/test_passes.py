"""The kernels against plain NumPy and finite differences."""

import numpy as np
import pytest

from tests.core.heads import oracle
from wasm_core import backends, heads
from wasm_core.coroutines import finish
from wasm_core.heads import parallel_prediction
from wasm_core.heads.column_sums import ColumnSums

CASES = [(head, "table") for head in heads.HEADS] + [("full", "words"), ("residue", "residue words")]


@pytest.fixture
def cpu():
    with backends.cpu() as workspace:
        yield workspace


@pytest.mark.parametrize(("head", "kind"), CASES)
def test_predictions_match_numpy(cpu, head, kind):
    network, inputs, labels = oracle.make_test_case(head, kind, rows=1100)
    expected = oracle.compute_log_probabilities(network.design, network.tensors, inputs)
    predictor = heads.Predictor(cpu, network)

    np.testing.assert_allclose(finish(predictor.predict_probabilities(inputs)), np.exp(expected), atol=1e-5)
    hidden = oracle.compute_backbone(network.design, network.tensors, inputs)
    np.testing.assert_allclose(finish(predictor.compute_activations(inputs)), hidden, atol=1e-5)
    classes, confidence = finish(predictor.predict_best(inputs))
    assert classes.tolist() == expected.argmax(axis=1).tolist()
    np.testing.assert_allclose(confidence, np.exp(expected.max(axis=1)), atol=1e-5)
    score = finish(predictor.score(inputs, labels))
    assert score.loss == pytest.approx(-expected[np.arange(len(labels)), labels].mean(), rel=1e-5)
    assert score.accuracy == np.mean(classes == labels)


@pytest.mark.parametrize(("head", "kind"), CASES)
def test_gradients_match_finite_differences(cpu, head, kind):
    network, inputs, labels = oracle.make_test_case(head, kind)
    updated, loss = oracle.train_one_pass(cpu, network, inputs, labels, optimiser="sgd", rate=1.0, batch=32)

    def compute_loss(changes):
        return oracle.compute_training_loss(network.design, network.tensors | changes, inputs, labels)

    assert loss == pytest.approx(compute_loss({}), rel=1e-5)
    rng = np.random.default_rng(1)
    for name, shape in network.design.shapes.items():
        before = network.tensors[name].astype(np.float64)
        for perturbation in 1e-7 * rng.standard_normal((3, *shape)):
            slope = (
                compute_loss({name: before + perturbation}) - compute_loss({name: before - perturbation})
            ) / 2e-7
            actual = ((before - updated.tensors[name]) * perturbation).sum() / 1e-7
            assert actual == pytest.approx(slope, rel=1e-3, abs=2e-5), name


@pytest.mark.parametrize("row_count", [0, 1100])
def test_parallel_prediction_equals_one_predictor(cpu, monkeypatch, row_count):
    monkeypatch.setattr(parallel_prediction, "JOB_PRODUCTS", 1)
    monkeypatch.setattr(parallel_prediction, "MIN_JOB_ROWS", 150)
    network, inputs, _ = oracle.make_test_case("residue", "table", rows=row_count)
    actual = finish(parallel_prediction.predict_best_in_parallel(network, inputs))
    np.testing.assert_array_equal(actual, finish(heads.Predictor(cpu, network).predict_best(inputs)))


def test_column_sums_match_a_dense_matrix(cpu):
    rng = np.random.default_rng(0)
    columns = rng.integers(5, size=(37, 3)) + np.array([0, 5, 10])
    matrix, sums = np.eye(15)[columns].sum(axis=1), ColumnSums(cpu, columns, 15, 7)
    table, vectors = rng.standard_normal((15, 7)), rng.standard_normal((37, 7))
    np.testing.assert_allclose(sums.sum_by_class(table), matrix @ table, atol=1e-5)
    np.testing.assert_allclose(sums.sum_by_column(vectors), matrix.T @ vectors, atol=1e-5)
