"""Train a softmax on a sample of its classes in each step (sampled softmax, Jean et al., 2015).

The sample has the batch's labels, and other classes drawn by frequency. Subtracting the log of each class's
inclusion probability from its logit leaves the loss with the same minimum as the full softmax's.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaders.kernel import Call
from shaders.kernels import class_sampling
from shaders.kernels.products import TILE_ROWS
from wasm_core.errors import InputError
from wasm_core.heads.forward import ExampleBuffer
from wasm_core.heads.network import Network
from wasm_core.heads.recipe import Recipe
from wasm_core.heads.training_step import TrainingStep

FREQUENCY_EXPONENT = 0.5
BISECTION_STEPS = 32


class ClassSampler:
    """Draws `size` distinct classes for a batch of `batch` labels. `counts` has each class's frequency."""

    def __init__(self, counts: NDArray[Any], batch: int, size: int) -> None:
        frequencies = (counts + 0.5) / (counts + 0.5).sum()
        self.size, self.weights = size, frequencies**FREQUENCY_EXPONENT
        absence_probabilities = (1 - frequencies) ** batch
        low, high = 0.0, 1 / self.weights.min()
        for _ in range(BISECTION_STEPS):  # finds the typical threshold of `draw_classes`
            threshold = (low + high) / 2
            probabilities = 1 - absence_probabilities * np.maximum(1 - threshold * self.weights, 0)
            low, high = (threshold, high) if probabilities.sum() < size else (low, threshold)
        self.corrections = -np.log(probabilities)

    def draw_classes(self, labels: NDArray[Any], rng: np.random.Generator) -> NDArray[np.intp]:
        """The classes with the lowest keys (priority sampling), in ascending order."""
        keys = rng.random(len(self.weights)) / self.weights
        keys[labels] = -1
        return np.sort(np.argpartition(keys, self.size - 1)[: self.size])


class SampledTrainingStep(TrainingStep):
    """The last layer is replaced by a copy of `recipe.sampled_classes` of its units.

    `labels` has a label per row of `examples`, and `counts` each class's frequency in the training rows.
    """

    def __init__(
        self,
        network: Network,
        examples: ExampleBuffer,
        recipe: Recipe,
        capacity: int,
        labels: NDArray[Any],
        counts: NDArray[Any],
    ) -> None:
        workspace, size, classes = examples.workspace, recipe.sampled_classes or 0, network.design.classes
        if size % TILE_ROWS or not recipe.batch < size <= classes:
            raise InputError(
                f"sampled_classes must be a multiple of {TILE_ROWS}, above the batch of {recipe.batch:,} "
                f"and at most {classes:,}, not {size:,}."
            )
        super().__init__(workspace, network, examples, recipe, capacity)
        self.labels, self.sampler = labels, ClassSampler(counts, self.batch, size)
        self.full_layer = self.buffers[-1].layer
        self.sampled_layer = replace(self.full_layer, name="sampled", outputs=size)
        self.buffers[-1] = self.buffers[-1]._replace(layer=self.sampled_layer)
        for arrays in (self.weights, self.gradients):
            arrays[self.sampled_layer.weight_name] = workspace.zeros(
                size * self.full_layer.inputs, np.float32
            )
            arrays[self.sampled_layer.bias_name] = workspace.zeros(size, np.float32)
        self.corrections = workspace.array(self.sampler.corrections.astype(np.float32))
        self.schedule = workspace.zeros(self.order.length // self.batch * size, np.int32)
        # `loss_call` writes the first. The second holds the estimates that `read_mean_loss` averages.
        self.sampled_losses, self.losses = self.losses, self.allocate_buffer(1)
        workspace.write(self.bounds, np.array([0, size]))
        workspace.write(self.columns, np.zeros(self.columns.length))  # now each class's index in the sample

    def prepare_steps(self, rows: NDArray[Any], seed: int) -> tuple[list[Call], int]:
        calls, count = super().prepare_steps(rows, seed)
        labels, rng = np.resize(self.labels[rows], (count, self.batch)), np.random.default_rng([seed, 1])
        self.workspace.write(self.schedule, np.stack([self.sampler.draw_classes(row, rng) for row in labels]))
        return calls, count

    def gather_batch(self) -> Iterator[Call]:
        yield from super().gather_batch()
        full, sampled = self.full_layer, self.sampled_layer
        yield class_sampling.gather_classes(
            self.weights[full.weight_name],
            self.weights[full.bias_name],
            self.corrections,
            self.schedule,
            self.step_counter,
            self.weights[sampled.weight_name],
            self.weights[sampled.bias_name],
            self.columns,
            sampled.outputs,
            sampled.inputs,
        )

    def backward(self) -> Iterator[Call]:
        yield class_sampling.accumulate_loss_estimates(
            self.sampled_losses, self.corrections, self.targets, self.losses, self.batch, self.loss_split[0]
        )
        yield from super().backward()
        full, sampled = self.full_layer, self.sampled_layer
        yield class_sampling.scatter_class_gradients(
            self.gradients[sampled.weight_name],
            self.gradients[sampled.bias_name],
            self.schedule,
            self.step_counter,
            self.columns,
            self.gradients[full.weight_name],
            self.gradients[full.bias_name],
            self.design.classes,
            sampled.outputs,
            sampled.inputs,
        )
