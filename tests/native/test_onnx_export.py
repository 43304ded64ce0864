"""Exports, loaded by the real onnx, onnxruntime and safetensors."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy

from tests.core.data.tables import NAMES, QUICK, ROWS, TEXT, compare_heads, train_word_model, write_table
from tests.native.onnx_runs import run_onnx
from wasm_core import api, backends, heads
from wasm_core.heads.codes import sample_codes
from wasm_core.models.plane_model import ACTIVATION_LABELS
from wasm_core.models.word_model import WordModel


def check_export(model, table, **inputs):
    outputs = run_onnx(api.call("data.export", model=model)["file"], inputs)
    predictions = api.call("data.predict", model=model, table=table)
    assert outputs["label"].tolist() == predictions["labels"]
    np.testing.assert_allclose(outputs["probabilities"].max(axis=1), predictions["probabilities"], atol=1e-4)
    return outputs


@pytest.mark.parametrize("head", heads.HEADS)
def test_a_table_model_runs_from_raw_cells(head):
    rows = [*ROWS, ["1", "", "green", "1e20", ""]]
    numbers = np.array([[float(row[i] or "nan") for i in (1, 3)] for row in rows])
    categories = np.array([row[2:3] for row in rows], object)
    metadata = check_export(
        compare_heads()[f"model_{head}"], write_table([NAMES, *rows]), numbers=numbers, categories=categories
    )
    assert (metadata["numbers"], metadata["categories"]) == ('["width", "height"]', '["colour"]')


@pytest.mark.parametrize("residue_embeddings", [False, True])
def test_a_word_model_runs_from_words(residue_embeddings):
    lines = [
        line.split()[-heads.CONTEXT :] for line in ("door ! the cat sat on the", "a b c d the zebra ran")
    ]
    table = "\n".join(map(" ".join, lines)).encode()
    check_export(train_word_model(residue_embeddings)["model"], table, words=np.array(lines, object))


@pytest.mark.parametrize("head", heads.HEADS)
def test_every_word_head_runs(head):
    model = api.call("data.words", QUICK | {"head": head, "epochs": 5}, text=TEXT)["model"]
    check_export(model, b"sat on the", words=np.array([["sat", "on", "the"]], object))


def make_word_model(head, class_count):
    rng, design = np.random.default_rng(0), heads.Design.choose(head, class_count, 3, class_count)
    codes = sample_codes(class_count, design.moduli, rng) if design.moduli else None
    network = heads.Network.initialise(design, rng.integers(99, size=class_count), codes, rng)
    return WordModel(network.quantise(design.bits), {}, [f"w{index}" for index in range(class_count)])


@pytest.mark.parametrize("class_count", [300, 5000])
def test_onnx_runtime_folds_a_residue_word_head_into_the_full_softmax_graph(tmp_path, class_count):
    def list_operators(head):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
        onnxruntime.InferenceSession(make_word_model(head, class_count).to_onnx(), options)
        return [node.op_type for node in onnx.load(tmp_path / "optimised.onnx").graph.node]

    operators = list_operators("residue")
    assert operators == list_operators("full")
    assert "Identity" not in operators


@pytest.mark.parametrize("head", heads.HEADS)
def test_a_large_vocabulary_keeps_its_probabilities(head):
    model, ids = make_word_model(head, 5000), np.random.default_rng(1).integers(5000, size=(9, 3))
    outputs = run_onnx(model.to_onnx(), {"words": np.array(model.vocabulary, object)[ids]})
    with backends.cpu() as workspace:
        expected = api.finish(heads.Predictor(workspace, model.network).predict_probabilities(ids))
    np.testing.assert_allclose(outputs["probabilities"], expected, rtol=1e-4)


def test_a_residue_word_head_is_exported_with_a_byte_per_weight():
    model = make_word_model("residue", 5000)
    tensors = onnx.load_from_string(model.to_onnx()).graph.initializer
    (weights,) = (item for item in tensors if tuple(item.dims) == model.network.tensors["head.weight"].shape)
    assert weights.data_type == onnx.TensorProto.UINT8


@pytest.mark.parametrize("mode", ["f32", "i32"])
@pytest.mark.parametrize("activation", ACTIVATION_LABELS)
def test_the_plane_model_runs(mode, activation):
    model = api.call("networks.train", {"mode": mode, "activation": activation, "epochs": 40, "depth": 2})[
        "model"
    ]
    points = np.random.default_rng(0).uniform(-1, 1, (50, 2)).round(3)
    check_export(model, write_table(points, [0, 1]), numbers=points)


def test_safetensors_loads_the_weights_that_predict():
    model = compare_heads()["model_residue"]
    tensors = safetensors.numpy.load(api.call("data.export", {"format": "safetensors"}, model=model)["file"])
    description = json.loads(
        json.loads(model[8 : 8 + int.from_bytes(model[:8], "little")])["__metadata__"]["description"]
    )
    height, width, colour = description["schema"]["features"]
    scaled = [
        (float(ROWS[1][feature["position"]]) - feature["mean"]) * feature["scale"]
        for feature in (height, width)
    ]
    inputs = np.array([scaled[0], 0, scaled[1], *(value == ROWS[1][2] for value in colour["values"])])
    hidden = np.maximum(inputs @ tensors["layer0.weight"] + tensors["layer0.bias"], 0)
    outputs = hidden @ tensors["head.weight"] + tensors["head.bias"]
    powers = np.exp(
        outputs[tensors["codes"][:, None] % [3, 4, 5] + [0, 3, 7]].sum(axis=1) + tensors["class.bias"]
    )
    predictions = api.call("data.predict", model=model, table=write_table([NAMES, ROWS[1]]))
    assert [description["schema"]["label"]["values"][powers.argmax()]] == predictions["labels"]
    assert [powers.max() / powers.sum()] == pytest.approx(predictions["probabilities"], abs=1e-5)
