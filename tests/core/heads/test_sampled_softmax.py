"""Training on a sample of the classes, against the exact softmax."""

from dataclasses import replace

import numpy as np
import pytest

from tests.core.heads import oracle
from wasm_core import backends, heads
from wasm_core.coroutines import drained, finish
from wasm_core.errors import InputError
from wasm_core.heads.forward import ExampleBuffer
from wasm_core.heads.sampled_softmax import ClassSampler, SampledTrainingStep
from wasm_core.heads.weights import download_tensors

CLASS_COUNT, BATCH, SAMPLE_SIZE = 151, 32, 48
ZIPF_COUNTS = 5000 // np.arange(1, CLASS_COUNT + 1)


def create_step(workspace, network, inputs, labels, sample_size=SAMPLE_SIZE):
    examples = ExampleBuffer(workspace, network.design, len(inputs))
    examples.write(inputs, labels)
    recipe = heads.Recipe(optimiser="sgd", rate=1.0, batch=BATCH, sampled_classes=sample_size)
    return SampledTrainingStep(network, examples, recipe, len(inputs), labels, ZIPF_COUNTS)


def test_a_sample_holds_every_label_and_matches_its_corrections():
    sampler, rng = ClassSampler(ZIPF_COUNTS, BATCH, SAMPLE_SIZE), np.random.default_rng(0)
    batches = rng.choice(CLASS_COUNT, (2000, BATCH), p=ZIPF_COUNTS / ZIPF_COUNTS.sum())
    samples = [sampler.draw_classes(labels, rng) for labels in batches]
    for labels, sample in zip(batches, samples, strict=True):
        assert set(labels) <= set(sample)
        assert len(set(sample)) == SAMPLE_SIZE
    inclusion_rates = np.bincount(np.concatenate(samples), minlength=CLASS_COUNT) / len(samples)
    np.testing.assert_allclose(inclusion_rates, np.exp(-sampler.corrections), atol=0.05)


@pytest.mark.parametrize("head", ["full", "low-rank"])
def test_each_step_follows_the_gradient_of_its_corrected_sample(head):
    network, inputs, labels = oracle.make_test_case(head, "words", 2 * BATCH, CLASS_COUNT, (11, 17))
    with backends.cpu() as workspace:
        step = create_step(workspace, network, inputs, labels)
        calls, _ = step.prepare_steps(np.arange(2 * BATCH), seed=1)
        workspace.run(*calls)  # so that the second step meets stale positions and gradients
        before = finish(download_tensors(workspace, step.weights, network)).tensors
        workspace.run(*calls)
        after = finish(download_tensors(workspace, step.weights, network)).tensors
        sample = workspace.copy(step.schedule)[SAMPLE_SIZE:]

    def compute_loss(changes):
        logits = oracle.compute_log_probabilities(network.design, before | changes, inputs[BATCH:])
        sampled = oracle.log_softmax((logits + step.sampler.corrections)[:, sample])
        return -sampled[np.arange(BATCH), np.searchsorted(sample, labels[BATCH:])].mean()

    rng = np.random.default_rng(1)
    for name, shape in network.design.shapes.items():
        tensor, change = before[name].astype(np.float64), 1e-7 * rng.standard_normal(shape)
        slope = (compute_loss({name: tensor + change}) - compute_loss({name: tensor - change})) / 2e-7
        assert ((tensor - after[name]) * change).sum() / 1e-7 == pytest.approx(slope, rel=1e-3, abs=2e-5), (
            name
        )


@pytest.mark.parametrize("confidence", [0, 6, 12])
def test_the_reported_loss_is_close_to_the_exact_loss_for_a_rare_label(confidence):
    network, inputs, _ = oracle.make_test_case("full", "words", 8 * BATCH, CLASS_COUNT, (11, 17))
    labels = np.full(len(inputs), CLASS_COUNT - 1)
    network.tensors["head.bias"][-1] += confidence
    with backends.cpu() as workspace:
        step = create_step(workspace, network, inputs, labels)
        step.recipe = replace(step.recipe, rate=0.0)
        calls, count = step.prepare_steps(np.arange(len(inputs)), seed=1)
        workspace.run(*calls, times=count)
        actual = finish(step.read_mean_loss())
    expected = -oracle.compute_log_probabilities(network.design, network.tensors, inputs)[:, -1].mean()
    assert actual == pytest.approx(expected, rel=0.15)


def test_sampling_reaches_the_loss_of_the_exact_softmax():
    rng = np.random.default_rng(0)
    inputs = rng.integers(8, size=(8000, 1))
    labels = (
        rng.choice(CLASS_COUNT, 8000, p=ZIPF_COUNTS / ZIPF_COUNTS.sum()) + 3 * inputs[:, 0]
    ) % CLASS_COUNT
    design = heads.Design.choose("full", CLASS_COUNT, 1, 8, width=16, embedding=8)

    def train_curve(sample_size):
        recipe = heads.Recipe(epochs=3, batch=BATCH, rate=0.01, sampled_classes=sample_size)
        with backends.cpu() as workspace:
            rows = np.split(np.arange(8000), [6000])
            *_, result = drained(heads.train(workspace, design, inputs, labels, *rows, recipe))
        return result["curve"]

    exact, sampled = train_curve(0), train_curve(SAMPLE_SIZE)
    assert sampled != exact
    assert min(sampled["validation_loss"]) == pytest.approx(min(exact["validation_loss"]), abs=0.02)
    assert sampled["training_loss"][2] == pytest.approx(exact["training_loss"][2], abs=0.05)


@pytest.mark.parametrize("sample_size", [BATCH, SAMPLE_SIZE + 1, CLASS_COUNT + 1])
def test_an_unusable_sample_size_is_refused(sample_size):
    case = oracle.make_test_case("full", "words", BATCH, CLASS_COUNT, (11, 17))
    with backends.cpu() as workspace, pytest.raises(InputError, match="sampled_classes must be"):
        create_step(workspace, *case, sample_size)


@pytest.mark.parametrize(
    ("classes", "vocabulary", "expected"), [(1024, 1024, 0), (4096, 4096, 688), (4096, 0, 0)]
)
def test_only_large_vocabularies_are_sampled_by_default(classes, vocabulary, expected):
    design = heads.Design.choose("full", classes, 3, vocabulary)
    assert heads.Recipe().resolve_defaults(design, 170_000).sampled_classes == expected
