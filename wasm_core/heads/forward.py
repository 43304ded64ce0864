"""The forward pass, as a list of kernel calls that a workspace runs once per batch."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaders.kernel import Call
from shaders.kernels import batches, dense, softmax, softmax_stages
from shaders.language import Array
from wasm_core.backends import Workspace
from wasm_core.errors import InputError
from wasm_core.heads.design import Design
from wasm_core.heads.moduli import compute_columns
from wasm_core.heads.network import Network
from wasm_core.heads.weights import DeviceTensors, compute_channel_layout, pad_layers
from wasm_core.nn.layers import Layer
from wasm_core.nn.padding import round_up

UPLOAD_CHUNK_ELEMENTS = 2**20


def check_examples(design: Design, inputs: NDArray[Any], labels: NDArray[Any] | None = None) -> None:
    """Kernels check no bounds, so every index is checked here."""
    if inputs.ndim != 2 or inputs.shape[1] != design.inputs:
        raise InputError(f"The network takes rows of {design.inputs} inputs, not the shape {inputs.shape}.")
    if labels is not None and labels.shape != inputs.shape[:1]:
        raise InputError(f"There are {len(inputs):,} rows and {labels.size:,} labels.")
    if labels is not None:
        check_indices("label", labels, design.classes)
    if design.vocabulary:
        check_indices("word id", inputs, design.vocabulary)
    elif inputs.size and not np.isfinite([inputs.min(), inputs.max()]).all():
        raise InputError("The inputs must all be finite numbers.")


def check_indices(description: str, indices: NDArray[Any], limit: int) -> None:
    if indices.size and (indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= limit):
        raise InputError(f"Each {description} must be a whole number from 0 to {limit - 1:,}.")


class ExampleBuffer:
    """Workspace buffers for the inputs and labels of `capacity` rows."""

    def __init__(self, workspace: Workspace, design: Design, capacity: int) -> None:
        self.workspace = workspace
        self.inputs = workspace.zeros(capacity * design.inputs, np.int32 if design.vocabulary else np.float32)
        self.labels = workspace.zeros(capacity, np.int32)

    def write(self, inputs: NDArray[Any], labels: NDArray[Any] | None) -> None:
        """Upload in chunks, so that a strided or 64-bit array is never converted all at once."""
        width = inputs.shape[1]
        chunk_rows = max(1, UPLOAD_CHUNK_ELEMENTS // width)
        for start in range(0, len(inputs), chunk_rows):
            self.workspace.write(self.inputs, inputs[start : start + chunk_rows], start * width)
        if labels is not None:
            self.workspace.write(self.labels, labels)


class LayerBuffers(NamedTuple):
    """A padded layer and its buffers. `samples` holds the inputs sample-major, and `inputs` unit-major."""

    layer: Layer
    samples: Array[Any]
    inputs: Array[Any]
    outputs: Array[Any]


class ForwardPass:
    """Applies `weights` to up to `capacity` rows of `examples`, one batch per run of the calls."""

    def __init__(
        self,
        workspace: Workspace,
        network: Network,
        weights: DeviceTensors,
        examples: ExampleBuffer,
        batch: int,
        capacity: int,
    ) -> None:
        self.workspace, self.network, self.design = workspace, network, network.design
        self.weights, self.examples, self.batch = weights, examples, batch
        self.order = workspace.zeros(round_up(capacity, batch), np.int32)
        self.step_counter, self.rows, self.targets = (
            workspace.zeros(size, np.int32) for size in (1, batch, batch)
        )
        self.bounds, self.columns = map(workspace.array, compute_channel_layout(network))
        self.channels = self.bounds.length - 1
        self.buffers: list[LayerBuffers] = []
        for layer in pad_layers(self.design):
            inputs = self.buffers[-1].outputs if self.buffers else self.allocate_buffer(layer.inputs)
            self.buffers.append(
                LayerBuffers(
                    layer, self.allocate_buffer(layer.inputs), inputs, self.allocate_buffer(layer.outputs)
                )
            )
        self.scores = self.buffers[-1].outputs
        scratch_rows = softmax_stages.count_scratch_rows(
            self.design.classes + self.design.outputs,
            self.channels,
            softmax_stages.MAX_SEGMENTS if workspace.is_gpu else 1,
        )
        self.scratch = workspace.zeros(
            scratch_rows * (batch if workspace.is_gpu else softmax_stages.GROUP_SIZE), np.float32
        )
        if self.design.vocabulary:
            columns = compute_columns(np.arange(self.design.vocabulary), self.design.word_moduli)
            self.word_offsets = workspace.array(columns * np.int32(self.design.embedding))
            self.embedding_sizes = (
                batch * self.design.inputs,
                len(self.design.word_moduli),
                self.design.embedding,
            )
            self.embedding_offsets = workspace.zeros(
                self.embedding_sizes[0] * self.embedding_sizes[1], np.int32
            )

    def allocate_buffer(self, units: int) -> Array[Any]:
        """A float32 buffer of shape (`units`, batch)."""
        return self.workspace.zeros(units * self.batch, np.float32)

    def split_softmax(self, classes: int) -> tuple[int, bool]:
        """The arguments `segment_count` and `is_split` of a softmax over `classes`."""
        segment_count = softmax_stages.count_segments(classes) if self.workspace.is_gpu else 1
        return segment_count, segment_count > 1

    def enqueue_rows(self, rows: NDArray[Any]) -> int:
        """Queue `rows` and return the batch count. The last batch is padded with the first rows."""
        count = -(-len(rows) // self.batch)
        self.workspace.write(self.order, np.resize(rows, count * self.batch))
        self.workspace.write(self.step_counter, np.zeros(1))
        return count

    def gather_batch(self) -> Iterator[Call]:
        """Gather the next batch into the first layer's `samples`."""
        first, inputs, count = self.buffers[0], self.examples.inputs, self.design.inputs
        yield batches.advance_batch(
            self.order, self.examples.labels, self.step_counter, self.rows, self.targets, self.batch
        )
        if self.design.vocabulary:
            channels = len(self.design.word_moduli)
            yield batches.gather_embedding_offsets(
                inputs, self.rows, self.word_offsets, self.embedding_offsets, count, channels, self.batch
            )
            yield batches.embed_words(
                self.weights["embedding"], self.embedding_offsets, first.samples, *self.embedding_sizes
            )
        else:
            yield batches.gather_rows(inputs, self.rows, first.samples, count, first.layer.inputs, self.batch)

    def transpose_inputs(self) -> Call:
        first = self.buffers[0]
        return dense.transpose(first.samples, first.inputs, self.batch, first.layer.inputs)

    def apply_layer(self, buffers: LayerBuffers) -> Call:
        layer = buffers.layer
        arrays = (
            self.weights[layer.weight_name],
            self.weights[layer.bias_name],
            buffers.inputs,
            buffers.outputs,
        )
        return dense.forward(*arrays, layer.outputs, layer.inputs, self.batch, layer.activation == "relu")


class InferencePass(ForwardPass):
    """The forward pass, extended to each class's logit and each row's prediction."""

    def __init__(
        self,
        workspace: Workspace,
        network: Network,
        weights: DeviceTensors,
        examples: ExampleBuffer,
        capacity: int,
    ) -> None:
        super().__init__(workspace, network, weights, examples, 256 if workspace.is_gpu else 32, capacity)
        depth = len(self.design.hidden)
        self.activation_calls = [
            *self.gather_batch(),
            self.transpose_inputs(),
            *map(self.apply_layer, self.buffers[:depth]),
        ]
        self.activations = self.buffers[depth].inputs
        self.logits = (
            self.allocate_buffer(round_up(self.design.classes, 4)) if self.design.moduli else self.scores
        )
        self.logit_calls = [
            *self.activation_calls,
            *map(self.apply_layer, self.buffers[depth:]),
            *self.combine_scores(),
        ]
        self.predictions = workspace.zeros(3 * self.order.length, np.float32)
        arrays = (self.logits, self.targets, self.step_counter, self.scratch, self.predictions)
        self.prediction_calls = [
            *self.logit_calls,
            softmax.score_logits(
                *arrays, self.design.classes, self.batch, *self.split_softmax(self.design.classes)
            ),
        ]

    def combine_scores(self) -> Iterator[Call]:
        classes, sizes = self.design.classes, (self.channels, self.batch)
        is_hashed = self.design.head == "hashed"
        if is_hashed:
            yield softmax.compute_bucket_probabilities(
                self.scores, self.bounds, self.weights["bucket.scale"], self.scratch, *sizes
            )
        if self.design.moduli:
            biases = self.weights.get("class.bias") or self.workspace.zeros(classes, np.float32)
            yield softmax.combine_scores(
                self.scores, biases, self.columns, self.logits, classes, *sizes, is_hashed
            )

    async def read_predictions(self, count: int) -> NDArray[np.float32]:
        """For each queued row: its loss, its predicted class, and that class's probability."""
        return (await self.workspace.read(self.predictions, 3 * count)).reshape(count, 3)
