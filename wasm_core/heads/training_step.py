"""One training step, as a list of kernel calls: forward with dropout, the loss, backward, and the update."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaders.kernel import Call
from shaders.kernels import batches, dense, optimisers, products, softmax, softmax_stages
from wasm_core.backends import Workspace
from wasm_core.heads.design import MIN_WIDE_TABLE_COLUMNS
from wasm_core.heads.forward import ExampleBuffer, ForwardPass
from wasm_core.heads.network import Network
from wasm_core.heads.recipe import EPSILON, Recipe
from wasm_core.heads.weights import DeviceTensors, compute_channel_layout, upload_tensors
from wasm_core.nn.layers import Layer

SHARED_EPSILON_SCALE = 1 / 16  # for the weights of a word network that belong to no single class
RESIDUE_RATE_SCALE = 0.1  # a logit sums one column per channel, so it would otherwise change faster


def build_joint_index(network: Network) -> NDArray[np.int32]:
    """Each class's columns, each column's classes, and where each column's classes start."""
    columns = compute_channel_layout(network)[1]
    by_column = np.argsort(columns.ravel(), kind="stable")
    starts = np.searchsorted(columns.ravel()[by_column], np.arange(network.design.outputs + 1))
    return np.concatenate([columns.ravel(), by_column // columns.shape[1], starts]).astype(np.int32)


class TrainingStep(ForwardPass):
    """`recipe` may be replaced between rounds, by one with the same batch and optimiser."""

    def __init__(
        self, workspace: Workspace, network: Network, examples: ExampleBuffer, recipe: Recipe, capacity: int
    ) -> None:
        super().__init__(
            workspace, network, upload_tensors(workspace, network), examples, recipe.batch, capacity
        )
        self.recipe, self.steps = recipe, 0
        frozen_names = ("class.bias", "bucket.scale") if self.design.head == "hashed" else ()
        lengths = {name: array.length for name, array in self.weights.items() if name not in frozen_names}
        self.trainable_names = list(lengths)
        self.trainable_length = max(self.weights.offsets[name] + length for name, length in lengths.items())
        if self.design.head == "residue":
            lengths["class.bias"] *= self.batch // softmax_stages.GROUP_SIZE  # a row per group
        self.gradients = DeviceTensors(workspace, lengths)
        self.hyperparameters = workspace.zeros(
            self.order.length // self.batch * len(lengths) * optimisers.HYPERPARAMETER_FIELDS, np.float32
        )
        self.input_gradients = [
            self.allocate_buffer(
                buffers.layer.inputs * self.count_splits(buffers.layer) * self.is_backpropagated(index)
            )
            for index, buffers in enumerate(self.buffers)
        ]
        is_per_channel = self.design.head in ("independent", "hashed")
        self.loss_split = self.split_softmax(
            max(self.design.moduli) if is_per_channel else self.design.classes
        )
        self.losses = self.allocate_buffer(self.loss_split[0])
        self.loss_call = self.build_loss_call()
        self.update_call = self.build_update_call()

    def prepare_steps(self, rows: NDArray[Any], seed: int) -> tuple[list[Call], int]:
        """Queue `rows`. Return the calls of one step, and the number of steps."""
        count = self.enqueue_rows(rows)
        self.workspace.write(self.hyperparameters, self.compute_hyperparameters(count))
        self.workspace.write(self.losses, np.zeros(self.losses.length))
        self.steps += count
        return [*self.forward(seed), self.loss_call, *self.backward(), self.update_call], count

    def compute_hyperparameters(self, count: int) -> NDArray[np.float32]:
        """For each of the next `count` steps and each trainable tensor: the rate, the decay and epsilon."""
        rates = self.recipe.compute_rates(np.arange(count) + self.steps + 1)
        table = np.empty((count, len(self.trainable_names), optimisers.HYPERPARAMETER_FIELDS), np.float32)
        for index, name in enumerate(self.trainable_names):
            decay = 0.0 if name.endswith(".bias") else self.recipe.decay or 0.0
            table[:, index, 0] = self.get_rate_scale(name) * rates
            table[:, index, 1:] = decay, self.get_epsilon(name)
        return table

    def is_backpropagated(self, index: int) -> bool:
        """Whether the gradient of layer `index`'s inputs is needed."""
        return bool(index or self.design.vocabulary)

    def count_splits(self, layer: Layer) -> int:
        """The number of partial results in the gradient of `layer`'s inputs."""
        return products.count_splits(layer.inputs, self.batch, layer.outputs) if self.workspace.is_gpu else 1

    def get_dropout_rate(self, index: int) -> float:
        """The dropout rate of layer `index`'s inputs. It is 0 for a narrow table and for a bottleneck."""
        is_redundant = index > 0 or self.design.vocabulary or self.design.inputs >= MIN_WIDE_TABLE_COLUMNS
        is_dropped = is_redundant and index <= len(self.design.hidden)
        return (self.recipe.dropout or 0.0) if is_dropped else 0.0

    def forward(self, seed: int) -> Iterator[Call]:
        yield from self.gather_batch()
        seeds = np.random.default_rng(seed).integers(2**32, size=len(self.buffers), dtype=np.uint32).tolist()
        for index, buffers in enumerate(self.buffers):
            inputs = buffers.inputs if index else buffers.samples
            if rate := self.get_dropout_rate(index):
                yield dense.dropout(inputs, self.step_counter, inputs.length, seeds[index], rate)
            if index:
                yield dense.transpose(inputs, buffers.samples, buffers.layer.inputs, self.batch)
            else:
                yield self.transpose_inputs()
            yield self.apply_layer(buffers)

    def build_loss_call(self) -> Call:
        sizes = (self.channels, self.batch, *self.loss_split)
        if self.design.head != "residue":
            tables = (self.scores, self.bounds, self.columns, self.targets)
            return softmax.compute_channel_losses(*tables, self.scratch, self.losses, *sizes)
        biases, index = self.weights["class.bias"], self.workspace.array(build_joint_index(self.network))
        bias_gradients = self.gradients["class.bias"]
        arrays = (self.scores, biases, index, self.targets, self.scratch, bias_gradients, self.losses)
        return softmax.compute_joint_loss(*arrays, self.design.classes, self.design.outputs, *sizes)

    def backward(self) -> Iterator[Call]:
        output_gradients = self.scores
        for index, (layer, samples, inputs, _) in reversed(list(enumerate(self.buffers))):
            weight, bias = layer.weight_name, layer.bias_name
            sizes = (layer.outputs, layer.inputs, self.batch)
            yield dense.compute_parameter_gradients(
                output_gradients, samples, self.gradients[weight], self.gradients[bias], *sizes
            )
            if self.is_backpropagated(index):
                arrays = (self.weights[weight], output_gradients, inputs, self.input_gradients[index])
                scale = 1 / (1 - self.get_dropout_rate(index))
                yield dense.backward(*arrays, *sizes, self.count_splits(layer), scale)
                output_gradients = self.input_gradients[index]
        if self.design.vocabulary:
            first, gradients = self.buffers[0], self.gradients["embedding"]
            yield dense.transpose(output_gradients, first.samples, first.layer.inputs, self.batch)
            yield batches.accumulate_embedding_gradients(
                first.samples, self.embedding_offsets, gradients, gradients.length, *self.embedding_sizes
            )

    def get_rate_scale(self, name: str) -> float:
        """The factor on the learning rate for the tensor `name`."""
        is_summed = self.design.head == "residue" and name.startswith("head")
        return (
            RESIDUE_RATE_SCALE
            if is_summed and self.design.vocabulary and self.recipe.optimiser == "adam"
            else 1
        )

    def get_epsilon(self, name: str) -> float:
        is_per_class = name.startswith("head" if self.design.head == "full" else "class")
        scale = SHARED_EPSILON_SCALE if self.design.vocabulary and not is_per_class else 1
        return scale * (self.recipe.epsilon or EPSILON)

    def list_update_blocks(self) -> Iterator[tuple[int, int, int, int]]:
        """The rows of `update_parameters`'s `blocks`. They cover every trainable tensor."""
        for index, name in enumerate(self.trainable_names):
            length = self.weights[name].length
            offset, gradient_offset = self.weights.offsets[name], self.gradients.offsets[name]
            for start in range(0, length, optimisers.BLOCK_LENGTH):
                yield (
                    offset + start,
                    gradient_offset + start,
                    min(optimisers.BLOCK_LENGTH, length - start),
                    index,
                )

    def build_update_call(self) -> Call:
        workspace, optimiser, tensor_count = self.workspace, self.recipe.optimiser, len(self.trainable_names)
        moment_count = 2 if optimiser == "adam" else 0
        moments = workspace.zeros(moment_count * self.trainable_length, np.float32)
        schedule = (self.hyperparameters, self.step_counter)
        blocks = np.array(list(self.list_update_blocks()), np.int32)
        arrays = (self.weights.flat, self.gradients.flat, moments, *schedule, workspace.array(blocks))
        return optimisers.update_parameters(*arrays, len(blocks), tensor_count, optimiser)

    async def read_mean_loss(self) -> float:
        """The mean loss of the steps since the last `prepare_steps`."""
        steps = int((await self.workspace.read(self.step_counter))[0])
        return float((await self.workspace.read(self.losses)).sum(dtype=np.float64)) / self.batch / steps
