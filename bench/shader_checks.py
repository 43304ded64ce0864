"""Small jobs that together run every shader, and the comparison of each job's results with the CPU's."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaders import emit
from shaders.kernels import guard
from shaders.kernels.numbers import KERNEL_ACTIVATIONS
from shaders.kernels.protected import SEGMENT_PAIRS
from wasm_core import backends, heads
from wasm_core.backends import Workspace
from wasm_core.backends.webgpu import GpuWorkspace
from wasm_core.coroutines import drained, finish
from wasm_core.faults.code import Code
from wasm_core.faults.decoder import Decoder
from wasm_core.faults.engine import Upsets
from wasm_core.faults.storage import Storage
from wasm_core.heads.forward import ExampleBuffer
from wasm_core.heads.trainer import Trainer, TrainingJob
from wasm_core.heads.weights import download_tensors
from wasm_core.models.model_conversion import convert_head_network
from wasm_core.nn.network_bank import NetworkBank, build_plane_stack, encode_weights, initialise_he
from wasm_core.ring import Ring
from wasm_core.routes.ring.race import list_operation_factories

FLOAT_TOLERANCE = 2e-4
PLANE_SHAPES = [(4, 1), (7, 1), (3, 1), (30, 1), (5, 3)] * 2 + [(4, 1)] * 70  # widths and depths
ROW_COUNT = 96

type Job = Callable[[Workspace], list[NDArray[Any]]]


def train_plane_networks(dtype: Any, activation: str, workspace: Workspace) -> list[NDArray[Any]]:
    rng = np.random.default_rng(0)
    stacks = [build_plane_stack(*shape, activation, dtype == np.int32) for shape in PLANE_SHAPES]
    weights = encode_weights(np.concatenate([initialise_he(stack, rng) for stack in stacks]), dtype)
    bank = NetworkBank(workspace, stacks, weights, data_sets=np.arange(len(stacks)) % 3)
    coordinates = rng.uniform(-1, 1, (3, 2, 23))
    points = np.concatenate([coordinates, coordinates.prod(axis=1, keepdims=True) > 0], axis=1)
    data = bank.upload_training_data(points, rng.uniform(0.05, 0.2, len(stacks)), 0.5)
    bank.train(data, batch=10, epochs=2)
    parameters = [finish(bank.read_parameters(array)) for array in (bank.weights, bank.velocities)]
    return [*parameters, finish(bank.predict(data))]


def build_network(head: str, classes: int, vocabulary: int = 0, columns: int = 41) -> heads.Network:
    """No size is a multiple of a tile."""
    rng, moduli = np.random.default_rng(0), (3, 5, classes // 2 | 1 if classes > 1000 else 67)
    design = heads.Design.choose(
        head, classes, 3 if vocabulary else columns, vocabulary, width=53, depth=2, embedding=8, moduli=moduli
    )
    codes = rng.permutation(np.prod(moduli))[:classes] if design.moduli else None
    network = heads.Network.initialise(design, rng.integers(9, size=classes), codes, rng)
    for name in sorted(design.shapes.keys() - {"bucket.scale"}):
        network.tensors[name] += 0.1 * rng.standard_normal(design.shapes[name], np.float32)
    return network


def train_head(
    head: str, classes: int, vocabulary: int, optimiser: str, workspace: Workspace, sampled_classes: int = 0
) -> list[NDArray[Any]]:
    """Sixteen steps with dropout and weight decay, then every kind of prediction from the average."""
    network, rng = build_network(head, classes, vocabulary), np.random.default_rng(1)
    shape, rows = (ROW_COUNT, network.design.inputs), np.arange(ROW_COUNT)
    inputs = rng.integers(vocabulary, size=shape) if vocabulary else rng.standard_normal(shape, np.float32)
    labels = rng.integers(classes, size=ROW_COUNT)
    job = TrainingJob(ExampleBuffer(workspace, network.design, ROW_COUNT), labels, rows, rows[:0])
    job.examples.write(inputs, labels)
    recipe = heads.Recipe(1, 1, 32, 2e-4 if optimiser == "adam" else 0.02, optimiser, dropout=0.2, decay=0.1)
    trainer = Trainer(job, network, replace(recipe, sampled_classes=sampled_classes))
    list(drained(trainer.train_round(np.resize(rows, 16 * recipe.batch), 160, rng)))
    trained = finish(download_tensors(workspace, trainer.averages, network))
    predictor = heads.Predictor(workspace, trained)
    return [
        *trained.tensors.values(),
        np.array(finish(trainer.training_step.read_mean_loss())),
        finish(predictor.compute_predictions(inputs, labels)),
        finish(predictor.predict_probabilities(inputs)),
    ]


def run_protected_network(workspace: Workspace) -> list[NDArray[Any]]:
    """A residue code and three copies, each under upsets. A hashed head has a softmax between its layers."""
    columns = 2 * SEGMENT_PAIRS + 41  # the first layer takes two segments
    plain = Storage.from_network(convert_head_network(build_network("hashed", 40, columns=columns)), 8)
    rows, results = np.random.default_rng(1).standard_normal((ROW_COUNT, columns)), []
    for storage in (plain.protect(), plain.triplicate()):
        engine = storage.create_engine(workspace, ROW_COUNT)
        results += [*finish(engine.run(rows, Upsets(np.full((1, engine.channels), 0.001), seed=1)))]
    return results


def decode_even_moduli(workspace: Workspace) -> list[NDArray[Any]]:
    """An even modulus rules out the decoder's fast path. Half of the words have one wrong channel."""
    code, rng = Code(Ring((8, 9, 25, 49, 53)), 8 * 9 * 25), np.random.default_rng(0)
    words = code.ring.split(rng.integers(code.size, size=ROW_COUNT))
    words[2, ::2] ^= 1
    return list(finish(Decoder(workspace, code).decode(words)))


def run_ring_operations(workspace: Workspace) -> list[NDArray[Any]]:
    results = []
    for make_operation in list_operation_factories(1000, seed=1):
        _, kernel, inputs, expected, counts = make_operation()
        output = workspace.zeros(expected.size, expected.dtype)
        workspace.run(kernel(*map(workspace.array, inputs), output, *counts))
        results.append(finish(workspace.read(output)))
    return results


def reduce_guard_lines(workspace: Workspace) -> list[NDArray[Any]]:
    rng, results = np.random.default_rng(0), []
    words = workspace.array(rng.integers(-(2**31), 2**31, (3, 5, 12), np.int32))
    weights = workspace.array(
        rng.integers(200, size=(5, len(guard.MODULI), 8), dtype=np.int16).view(np.int32)
    )
    biases = workspace.array(np.full((len(guard.MODULI), 4), 2**27, np.int32))
    for group_count in (1, 2):
        residues = workspace.zeros(group_count * 36, np.int32)
        workspace.run(guard.reduce_lines(words, weights, biases, residues, 36, 0, 3, 5, 12, group_count))
        results.append(finish(workspace.read(residues)))
    return results


def list_jobs() -> Iterator[tuple[str, Job]]:
    yield "ring", run_ring_operations
    yield "guard", reduce_guard_lines
    yield "decoder", decode_even_moduli
    yield "protected", run_protected_network
    for dtype in (np.float32, np.int32):
        for activation in KERNEL_ACTIVATIONS:
            yield f"plane {dtype.__name__} {activation}", partial(train_plane_networks, dtype, activation)
    for case in (
        ("full", 150, 41, "adam"),
        ("full", 1203, 0, "sgd"),
        ("residue", 150, 41, "sgd"),
        ("residue", 1203, 0, "adam"),
        ("hashed", 150, 0, "adam"),
        ("hashed", 1203, 0, "sgd"),
        ("low-rank", 150, 0, "sgd"),
    ):
        yield f"head {' '.join(map(str, case))}", partial(train_head, *case)
    yield "sampled softmax", partial(train_head, "full", 1203, 41, "sgd", sampled_classes=560)


def check_job(job: Job, gpu: Workspace) -> None:
    """Raise an `AssertionError` unless integers are identical to the CPU's, and floats agree to rounding."""
    with backends.cpu() as cpu:
        for actual, expected in zip(job(gpu), job(cpu), strict=True):
            tolerance = FLOAT_TOLERANCE if expected.dtype.kind == "f" else 0
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=False)


def check_every_shader(gpu: GpuWorkspace) -> int:
    """Check every job, and return the number of shaders. Raise an `AssertionError` if one did not run."""
    for _, job in list_jobs():
        check_job(job, gpu)
    variants = [variant for variant in emit.list_variants() if variant.runs_on_gpu]
    if unchecked := [variant.name for variant in variants if variant not in gpu.pipelines]:
        raise AssertionError(f"bench/shader_checks.py has no job that runs {', '.join(unchecked)}")
    return len(variants)
