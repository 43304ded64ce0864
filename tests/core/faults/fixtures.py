"""Models for the protection tests, and integer inference in plain Python as their oracle."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from tests.core.data.tables import compare_heads
from wasm_core import api, backends
from wasm_core.faults.float_network import FloatNetwork
from wasm_core.faults.storage import MAX_CHECKS, Storage
from wasm_core.nn.layers import LayerStack


def build_network(matrices, activation, probes, link="softmax", input_limit=8.0):
    """The last row of each matrix is the bias. A softmax layer gets two groups."""
    sizes = [len(matrices[0]) - 1, *(len(matrix[0]) for matrix in matrices)]
    layers = LayerStack(
        tuple(
            replace(layer, groups=(layer.outputs // 2, layer.outputs - layer.outputs // 2))
            if layer.activation == "softmax"
            else layer
            for layer in LayerStack.from_sizes(sizes, activation)
        )
    )
    tensors = layers.view_tensors(np.concatenate(matrices, axis=None))
    return FloatNetwork(layers, tensors, link, input_limit, probes)


def make_random_network(sizes, activation="relu", seed=0):
    rng = np.random.default_rng(seed)
    matrices = [rng.normal(0, inputs**-0.5, (inputs + 1, outputs)) for inputs, outputs in pairwise(sizes)]
    return build_network(matrices, activation, rng.normal(size=(37, sizes[0])))


def run_storage(storage, rows, replicas=None, killed=(), upsets=None):
    replicas = storage.replicate(1) if replicas is None else replicas
    with backends.cpu() as workspace:
        engine = storage.create_engine(workspace, len(rows), len(replicas))
        engine.load(replicas, killed)
        return api.finish(engine.run(rows, upsets))


def make_extreme_layer(input_count, bound):
    """A one-layer storage, any bytes as its weights, and rows that take their products to the extremes."""
    plain = Storage.from_network(make_random_network([input_count, 6]), 12)
    storage = replace(plain, spec=replace(plain.spec, bound=bound)).protect(MAX_CHECKS)
    rng = np.random.default_rng(0)
    words = rng.integers(256, size=(len(storage.words), input_count + 1, 6))
    words[..., 0], words[..., 1] = 255, 0
    rows = rng.uniform(-9, 9, (64, input_count))
    rows[0], rows[1] = 9, -9
    return storage, words, rows


def compute_reference_sums(spec, weights, rows):
    """Integer inference in int64, without residues, so that nothing can wrap."""
    values = spec.quantise_inputs(rows).astype(np.int64)
    for layer, matrix in zip(spec.layers, spec.layers.view_matrices(weights), strict=True):
        sums = values @ matrix[:-1] + matrix[-1]
        assert np.abs(sums).max() <= spec.bound
        z = np.floor(sums / 2**layer.shift + 0.5)
        for first, last in layer.group_spans:
            z[:, first:last] -= z[:, first:last].max(axis=1, keepdims=True)
        interpolated = np.interp(
            np.minimum(z, 2**15 - 1), np.arange(-(2**15), 2**15 + 1, 16), layer.lookup_table
        )
        values = np.floor(interpolated + 0.5).astype(np.int64)
        for first, last in layer.group_spans:
            values[:, first:last] = (
                values[:, first:last] * 2**14 // values[:, first:last].sum(axis=1, keepdims=True)
            )
    return sums


def train_table_model(head="full"):
    return compare_heads()[f"model_{head}"]


@cache
def train_plane_model(**settings):
    return api.call("networks.train", {"epochs": 150} | settings)["model"]
