"""The `gpu` benchmark's workloads in PyTorch on CUDA, in a process of their own.

It prints its device's name, or nothing if there is none. For each line of input, a JSON list of a workload's
name and arguments, it then runs that workload and prints the seconds per step.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch

TIMING_SECONDS = 0.5
WARM_UP_COUNT = 3  # a CUDA graph can capture only code that has already run

type Workload = tuple[Callable[[], None], int]  # a function, and the number of steps that it takes


def build_head_workload(columns: int, width: int, classes: int, batch: int, rows: int) -> Workload:
    """One epoch of a full softmax with fused Adam, on batches that are cut ahead of time."""
    model = torch.nn.Sequential(
        torch.nn.Linear(columns, width), torch.nn.ReLU(), torch.nn.Linear(width, classes)
    )
    optimiser = torch.optim.Adam(model.parameters(), fused=True, capturable=True)
    inputs, labels = torch.randn(rows, columns), torch.randint(classes, (rows,))
    batches = list(zip(inputs.split(batch), labels.split(batch), strict=True))

    def train() -> None:
        for x, y in batches:
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(x), y).backward()
            optimiser.step()

    return train, len(batches)


def build_sweep_workload(seeds: int, widths: list[int], points: int, batch: int) -> Workload:
    """One epoch of every network. A seed's networks form one hidden layer, with a mask on its outputs."""
    units, networks = sum(widths), len(widths)
    mask = torch.block_diag(*(torch.ones(width, 1) for width in widths))
    shapes = ((2, units), (1, units), (units, 1), (1, networks))
    weights = [torch.randn(seeds, *shape, requires_grad=True) for shape in shapes]
    inputs, labels = torch.randn(seeds, points, 2), torch.rand(seeds, points, 1).round()
    batches = [
        (x.contiguous(), y.expand(-1, -1, networks).contiguous())
        for x, y in zip(inputs.split(batch, 1), labels.split(batch, 1), strict=True)
    ]

    def train() -> None:
        for x, y in batches:
            hidden = torch.nn.functional.leaky_relu(torch.baddbmm(weights[1], x, weights[0]))
            logits = torch.baddbmm(weights[3], hidden, weights[2] * mask)
            # The cross-entropy's gradient is written out, so no kernel computes the loss itself.
            gradients = torch.autograd.grad(logits, weights, logits.detach().sigmoid() - y)
            with torch.no_grad():
                torch._foreach_add_(weights, gradients, alpha=-0.25 / batch)

    return train, len(batches)


def build_layer_workload(classes: int, width: int) -> Workload:
    """One row through a dense f32 layer."""
    return make_inference_workload(torch.nn.Linear(width, classes, bias=False), width)


def build_coded_layer_workload(path: str) -> Workload:
    """One row through the `CodedLayer` in the npz file at `path`, as `crtlab.torch` runs it on CUDA."""
    from crtlab.torch.coded_matrix import CodedLinear, CodedMatrix
    from wasm_core.compression.coded_layer import CodedLayer

    matrix = CodedMatrix(CodedLayer.from_tensors(dict(np.load(path)))).cuda()
    return make_inference_workload(CodedLinear(matrix, torch.zeros(())), matrix.shape[1])


def make_inference_workload(module: Any, width: int) -> Workload:
    row = torch.randn(1, width)

    def infer() -> None:
        with torch.inference_mode():
            module(row)

    return infer, 1


def capture_graph(function: Callable[[], None]) -> Any:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_COUNT):
            function()
    with torch.cuda.graph(graph, stream=stream):
        function()
    return graph.replay


@cache
def build_workloads(request: str) -> tuple[Workload, object]:
    """The second item keeps the tensors of a captured function alive."""
    name, use_graph, arguments = json.loads(request)
    builders: dict[str, Callable[..., Workload]] = {
        "head": build_head_workload,
        "sweep": build_sweep_workload,
        "layer": build_layer_workload,
        "coded layer": build_coded_layer_workload,
    }
    with torch.device("cuda"):
        function, step_count = builders[name](**arguments)
    return (capture_graph(function) if use_graph else function, step_count), function


def measure_step_seconds(function: Callable[[], None], step_count: int) -> float:
    torch.cuda.synchronize()
    start_time, repeat_count = time.perf_counter(), 0
    while time.perf_counter() - start_time < TIMING_SECONDS:
        function()
        repeat_count += 1
    torch.cuda.synchronize()
    return (time.perf_counter() - start_time) / (repeat_count * step_count)


if __name__ == "__main__" and torch.cuda.is_available():
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}", flush=True)
    for line in sys.stdin:
        print(measure_step_seconds(*build_workloads(line)[0]), flush=True)
