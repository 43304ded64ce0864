"""Check every shader against the CPU, then time jobs on the GPU, on our CPU path and in PyTorch on CUDA.

Times are of the steps alone, in f32, with the data already on the device. Training runs on native WebGPU, and
the vocabulary layer in `crtlab.torch` on CUDA. If this interpreter's PyTorch has no CUDA, set `CUDA_PYTHON`
to one that has it and this project's dependencies.
"""

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bench import shader_checks
from bench.harness import BenchmarkHarness, Comparison, Trial, compare_rates
from shaders.kernels.tree_code import GROUP_AXES
from wasm_core import backends, heads
from wasm_core.backends import Workspace
from wasm_core.backends.pacing import SliceSizer
from wasm_core.compression.allocation import plan_allocation
from wasm_core.compression.coded_layer import CodedLayer
from wasm_core.compression.scanner import Scanner
from wasm_core.coroutines import drained, finish
from wasm_core.heads.forward import ExampleBuffer
from wasm_core.heads.trainer import Trainer, TrainingJob
from wasm_core.models.plane_model import PlaneModel, PlaneSettings
from wasm_core.nn.network_bank import NetworkBank
from wasm_core.routes.networks.drill import DrillSettings

TIMING_SECONDS = 0.5
SEED_COUNT = 300
MAX_SOFTWARE_CLASSES = 4096  # with more classes, a step takes a software adapter up to a minute
SWEEP = PlaneSettings(dataset="moons", points=100)
SMALL_HEAD = {"classes": 4096, "width": 64, "batch": 128, "rows": 32_768}
LARGE_HEAD = {"classes": 32_768, "width": 256, "batch": 256, "rows": 8192}
VOCABULARY_SHAPE, CODE_BITS = (50_257, 768), 2.33  # distilgpt2's; 2.5 bits with the basis and scales
HEAD_JOBS = {
    "4,096 classes": DrillSettings.parse(SMALL_HEAD),
    "4,096 classes, residue": DrillSettings.parse(SMALL_HEAD | {"head": "residue"}),
    "32,768 classes": DrillSettings.parse(LARGE_HEAD),
    "32,768 classes, residue": DrillSettings.parse(LARGE_HEAD | {"head": "residue"}),
}


class CudaPeer:
    """The process that runs `bench/peers/pytorch_cuda.py`. `name` is empty if it has no CUDA device."""

    def __init__(self, harness: BenchmarkHarness) -> None:
        command = [os.environ.get("CUDA_PYTHON", sys.executable), "-m", "bench.peers.pytorch_cuda"]
        process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.process = harness.enter_context(process)
        self.name = self.process.stdout.readline().strip()

    def make_trials(self, workload: str, **arguments: object) -> dict[str, Trial]:
        def measure_rate(use_graph: bool) -> float:
            print(json.dumps([workload, use_graph, arguments]), file=self.process.stdin, flush=True)
            return 1 / float(self.process.stdout.readline())

        modes = {"pytorch eager": False, "pytorch graph": True} if self.name else {}
        return {peer: partial(measure_rate, use_graph) for peer, use_graph in modes.items()}


def make_sliced_trial(slices: Iterator[int]) -> Trial:
    """`slices` runs one slice of a job at a time, and yields its step count."""

    def measure_rate() -> float:
        start_time, step_count = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start_time) < TIMING_SECONDS:
            step_count += next(slices)
        return step_count / seconds

    return measure_rate


def train_sweep(workspace: Workspace) -> Iterator[int]:
    """A step is one batch of every network of every seed."""
    models = [PlaneModel.initialise(SWEEP.parse(SWEEP.as_dict() | {"seed": i})) for i in range(SEED_COUNT)]
    stacks, sizer = list(SWEEP.stacks.values()), SliceSizer()
    weights, data_sets = np.concatenate([model.weights for model in models]), np.arange(SEED_COUNT)
    bank = NetworkBank(workspace, stacks * SEED_COUNT, weights, data_sets=data_sets.repeat(len(stacks)))
    data = bank.upload_training_data(np.array([model.training for model in models]), SWEEP.rate, 0)
    while True:
        with sizer.slice(SWEEP.epochs) as epochs:
            bank.train(data, SWEEP.batch, epochs)
            finish(workspace.read(bank.weights, 1))
        yield epochs * SWEEP.points // SWEEP.batch


def train_head(settings: DrillSettings, workspace: Workspace) -> Iterator[int]:
    """The trainer's own rounds, with Adam and weight averaging, and without validation."""
    rng, rows = np.random.default_rng(0), np.arange(settings.rows)
    design = heads.Design.choose(
        settings.head, settings.classes, settings.columns, width=settings.width, depth=1
    )
    codes = np.arange(settings.classes) if design.moduli else None
    network = heads.Network.initialise(design, np.ones(settings.classes), codes, rng)
    inputs, labels = settings.generate_examples()
    job = TrainingJob(ExampleBuffer(workspace, design, settings.rows), labels, rows, rows[:0])
    job.examples.write(inputs, labels)
    recipe = heads.Recipe(epochs=1, batch=settings.batch, rate=0.001, dropout=0, decay=0)
    trainer = Trainer(job, network, recipe)
    while True:
        previous_count = trainer.step_count
        for _ in drained(trainer.train_round(rows, 1000, rng)):
            yield trainer.step_count - previous_count
            previous_count = trainer.step_count


def compare_devices(
    job: str, train: Callable[[Workspace], Iterator[int]], peers: dict[str, Trial]
) -> list[Comparison]:
    with finish(backends.gpu()) as gpu, backends.cpu() as cpu:
        crtlab_trial, on_cpu = (make_sliced_trial(train(workspace)) for workspace in (gpu, cpu))
        try:
            return compare_rates(f"gpu: {job}", "steps/s", crtlab_trial, {"our cpu": on_cpu} | peers)
        except backends.GpuUnavailable as error:
            print(f"Skipped {job}: {error}.")
            return []


def generate_coded_layer(row_count: int, width: int, bits: float) -> CodedLayer:
    """Random codes, in the tiers that Zipf's law gives. Their values do not affect the time."""
    rng, group_count = np.random.default_rng(0), width // GROUP_AXES
    importances, variances = 1 / np.arange(1, row_count + 1), 1 / np.arange(1, group_count + 1)
    plan = plan_allocation(importances, variances, bits * row_count * width / 8)
    sizes, ones = [*plan.tier_sizes, plan.dense_count], np.ones(width, np.float32)
    byte_count = plan.tier_sizes @ ((plan.channel_counts.sum(axis=1, dtype=np.int64) + 1) // 2)
    return CodedLayer(
        mean_row=ones,
        activation_mean=ones,
        basis_axes=rng.integers(-127, 127, (width, width), np.int8),
        basis_scales=ones,
        channel_counts=plan.channel_counts,
        gains=np.ones((len(sizes), group_count), np.float16),
        row_tiers=rng.permutation(np.repeat(np.arange(len(sizes), dtype=np.uint8), sizes)),
        row_scales=np.ones(row_count, np.float16),
        row_biases=np.zeros(row_count, np.float16),
        bias_offset=ones[:1],
        codes=rng.integers(256, size=int(byte_count), dtype=np.uint8),
        dense_rows=rng.integers(-127, 127, (plan.dense_count, width), np.int8),
    )


def compare_vocabulary_layers(harness: BenchmarkHarness, peer: CudaPeer) -> list[Comparison]:
    """One row at a time, as in generation."""
    (row_count, width), path = VOCABULARY_SHAPE, harness.directory / "layer.npz"
    layer = generate_coded_layer(row_count, width, CODE_BITS)
    np.savez(path, allow_pickle=False, **layer.to_tensors())
    scanner, row = Scanner(layer), np.random.default_rng(0).standard_normal((1, width), np.float32)
    on_cpu = make_sliced_trial(len(scanner.compute_logits(row)) for _ in itertools.count())
    ours = peer.make_trials("coded layer", path=str(path))["pytorch eager"]
    peers = {"our cpu": on_cpu} | peer.make_trials("layer", classes=row_count, width=width)
    return compare_rates("gpu: vocabulary layer", "rows/s", ours, peers)


def run_benchmark(harness: BenchmarkHarness) -> Iterator[Comparison]:
    try:
        gpu = finish(backends.gpu())
    except backends.GpuUnavailable as error:
        print(f"Skipped the GPU benchmark: {error}.")
        return
    peer = CudaPeer(harness)
    print(f"{gpu.name}; {peer.name or 'there is no CUDA device, so PyTorch is skipped'}.")
    with gpu:
        print(f"All {shader_checks.check_every_shader(gpu)} shaders agree with the CPU.")
    widths = [stack[0].outputs for stack in SWEEP.stacks.values()]
    peers = peer.make_trials("sweep", seeds=SEED_COUNT, widths=widths, points=SWEEP.points, batch=SWEEP.batch)
    yield from compare_devices(f"{SEED_COUNT}-seed sweep", train_sweep, peers)
    for job, settings in HEAD_JOBS.items():
        if gpu.host.is_software and settings.classes > MAX_SOFTWARE_CLASSES:
            print(f"Skipped {job}: the adapter is a software one.")
            continue
        sizes = {name: getattr(settings, name) for name in ("columns", "width", "classes", "batch")}
        peers = peer.make_trials("head", **sizes, rows=32 * settings.batch) if settings.head == "full" else {}
        yield from compare_devices(job, partial(train_head, settings), peers)
    if peer.name:
        yield from compare_vocabulary_layers(harness, peer)
    else:
        print("Skipped the vocabulary layer: on a GPU it runs in PyTorch, which has no CUDA device.")
