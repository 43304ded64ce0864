"""Protection on the GPU, in ONNX Runtime and from the command line."""

import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import load

from tests.core.data.tables import QUICK, ROWS, TABLE, write_table
from tests.core.faults.fixtures import (
    build_network,
    compute_reference_sums,
    make_random_network,
    run_storage,
    train_plane_model,
    train_table_model,
)
from tests.native.onnx_runs import run_onnx
from wasm_core import api, backends
from wasm_core.datasets.features import CategoricalFeature, NumericFeature
from wasm_core.datasets.schema import Schema
from wasm_core.faults.code import Code
from wasm_core.faults.decoder import Decoder
from wasm_core.faults.engine import Engine, Upsets
from wasm_core.faults.storage import MAX_CHECKS, Storage
from wasm_core.models.protected_model import ProtectedModel
from wasm_core.models.protected_onnx import export_protected_graph
from wasm_core.ring import FULL_RING


@pytest.mark.parametrize(
    ("size", "killed"), [(88_200, ()), (792, ()), (10_296, (49, 8)), (88_200, (25, 49, 17))]
)
def test_the_gpu_decodes_as_numpy_does(gpu, size, killed):
    code, rng = Code(FULL_RING, size, killed), np.random.default_rng(0)
    words = code.encode(rng.integers(size, size=10_001))
    words += rng.integers(40, size=words.shape) * (rng.random(words.shape) < 0.2)
    for actual, expected in zip(
        api.finish(Decoder(gpu, code).decode(words)), code.decode(words), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("sizes", "activation"), [([7, 13, 6, 3], "tanh"), ([7, 13, 6, 3], "softmax"), ([7, 515, 3], "relu")]
)
@pytest.mark.parametrize("add_redundancy", [lambda storage: storage, Storage.triplicate, Storage.protect])
def test_the_gpu_gives_the_same_bits_faults_included(gpu, sizes, activation, add_redundancy):
    rng = np.random.default_rng(0)
    storage, rows = (
        add_redundancy(Storage.from_network(make_random_network(sizes, activation), 12)),
        rng.normal(size=(150, 7)),
    )
    replicas, upsets = (
        storage.flip_random_bits(3, 0.3 / len(storage.weights), rng),
        Upsets(np.full((3, len(storage.words)), 0.01), 5),
    )
    engine = storage.create_engine(gpu, len(rows), 3)
    engine.load(replicas)
    for actual, expected in zip(
        api.finish(engine.run(rows, upsets)), run_storage(storage, rows, replicas, upsets=upsets), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)


def make_table_feed():
    numbers = np.array([[float(row[1]), float(row[3] or "nan")] for row in ROWS])
    return {"numbers": numbers, "categories": np.array(ROWS, object)[:, 2:3]}, TABLE


def make_long_tailed_feed():
    numbers = np.sinh(np.random.default_rng(0).normal(size=(200, 2)) * [1, 5]).round(3)
    return {"numbers": numbers}, write_table(np.c_[numbers, numbers[:, 1] > 0], range(3))


def make_plane_feed():
    points = np.random.default_rng(0).uniform(-1.5, 1.5, (200, 2)).round(3)
    return {"numbers": points}, "\n".join(["x,y", *(f"{x},{y}" for x, y in points)]).encode()


@pytest.mark.parametrize(
    ("original", "network", "inputs"),
    [
        (lambda: train_table_model("residue"), "ensemble", make_table_feed),
        (lambda: train_table_model("hashed"), "ensemble", make_table_feed),
        (
            lambda: api.call("data.train", QUICK, table=make_long_tailed_feed()[1])["model"],
            "ensemble",
            make_long_tailed_feed,
        ),
        (lambda: train_plane_model(activation="tanh", depth=2), "ensemble", make_plane_feed),
        (lambda: train_plane_model(mode="i32"), "standard", make_plane_feed),
        (train_plane_model, "equal", make_plane_feed),
    ],
)
def test_onnx_runtime_gives_our_sums_bit_for_bit(original, network, inputs):
    file, (feed, text) = api.call("faults.protect", {"network": network}, model=original())["model"], inputs()
    actual, model = run_onnx(api.call("data.export", model=file)["file"], feed), ProtectedModel.read(file)
    with backends.cpu() as workspace:
        engine = Engine(workspace, model.spec, model.code, 300)
        engine.load(model.residues)
        (sums,) = api.finish(engine.run(model.schema.read(text).inputs)).outputs
    np.testing.assert_array_equal(actual["sums"], sums)
    np.testing.assert_allclose(actual["probabilities"], model.spec.compute_probabilities(sums), atol=1e-6)
    assert actual["label"].tolist() == api.call("data.predict", model=file, table=text)["labels"]
    assert not actual["refused"].any()


def test_the_onnx_graph_corrects_one_channel_and_refuses_two():
    model, (feed, _) = (
        ProtectedModel.read(api.call("faults.protect", model=train_table_model())["model"]),
        make_table_feed(),
    )

    def run_with_damaged_channels(count):
        residues = model.residues.copy()
        residues[:count] ^= 0x55
        return run_onnx(export_protected_graph(model.spec, model.code, residues, model.schema), feed)

    healthy, one, two = map(run_with_damaged_channels, range(3))
    np.testing.assert_equal(one, healthy)
    assert (two["refused"].all(), set(two["label"]), two["probabilities"].max()) == (True, {""}, 0)


def run_exported_storage(storage, residues, rows):
    """Return the graph's sums and refusal flags. Its numeric inputs are not scaled."""
    width, class_count = rows.shape[1], storage.spec.layers[-1].outputs
    label = CategoricalFeature("label", width, list(map(str, range(class_count))))
    schema = Schema([NumericFeature(str(i), i) for i in range(width)], label, width + 1, False)
    graph = export_protected_graph(storage.spec, storage.code, residues.astype(np.uint8), schema)
    return onnxruntime.InferenceSession(graph).run(["sums", "refused"], {"numbers": rows})


@pytest.mark.parametrize("checks", range(1, MAX_CHECKS + 1))
@pytest.mark.parametrize(("activation", "bits"), [("tanh", 12), ("softmax", 16), ("leaky", 2)])
def test_the_onnx_graph_and_the_kernels_agree_under_any_damage(checks, activation, bits):
    storage = Storage.from_network(make_random_network([5, 8, 3], activation), bits).protect(checks)
    rng, outcomes = np.random.default_rng(0), set()
    rows = rng.normal(size=(50, 5)).astype(np.float32).astype(np.float64)
    for channel_count in (0, 1, 2, 3, len(storage.words)):
        residues = storage.words.copy()
        channels = rng.permutation(len(residues))[:channel_count]
        residues[channels, rng.integers(5 * 8)] = rng.integers(256, size=channel_count)
        sums, refused = run_exported_storage(storage, residues, rows)
        expected = run_storage(storage, rows, residues[None])
        np.testing.assert_array_equal(refused, expected.refused[0])
        np.testing.assert_array_equal(sums[~refused], expected.outputs[0, ~refused])
        outcomes |= set(refused)
    assert outcomes == {False, True}


@pytest.mark.parametrize("input_count", [512, 513, 3000])
def test_the_onnx_graph_is_exact_for_the_largest_sums(input_count):
    """A weight of -1 has the largest residues, and a constant row has the same residue in every input."""
    matrix = np.r_[np.tile([-1.0, 1.0], (input_count, 1)), np.zeros((1, 2))]
    plain = Storage.from_network(build_network([matrix], "linear", np.ones((1, input_count))), 2)
    rows = np.tile(np.r_[-(2**14), -130:131, 2**14][:, None] / 2**11, input_count)
    sums, refused = run_exported_storage(plain.protect(), plain.protect().words, rows)
    np.testing.assert_array_equal(sums, compute_reference_sums(plain.spec, plain.weights, rows))
    assert (refused.any(), sums.max()) == (False, plain.spec.bound)


def test_the_onnx_graph_takes_an_empty_batch():
    storage = Storage.from_network(make_random_network([5, 8, 3]), 12).protect()
    sums, refused = run_exported_storage(storage, storage.words, np.zeros((0, 5)))
    assert (sums.shape, refused.shape) == ((0, 3), (0,))


def test_protect_and_predict(crtlab, tmp_path):
    rows, model, safe = (tmp_path / name for name in ("rows.csv", "model", "safe"))
    rows.write_bytes(TABLE)
    model.write_bytes(train_table_model())
    protection = crtlab.run_json("protect", model, "--table", rows, "--out", safe)
    moduli = protection["moduli"]
    assert (protection["rows"], protection["changed"]) == (300, 0)
    assert load(safe.read_bytes())["residues"].max(axis=1).tolist() <= moduli
    healthy = api.call("data.predict", model=safe.read_bytes(), table=TABLE)
    assert (
        crtlab.run_json("predict", safe, rows, "--kill", f"{moduli[1]},{moduli[2]}")["labels"]
        == healthy["labels"]
    )
    assert healthy["accuracy"] > 0.9
    assert f"Moduli {moduli[0]}," in crtlab("protect", safe, "--out", tmp_path / "again").stdout


def test_invalid_input_modifies_no_file(crtlab, tmp_path):
    (model := tmp_path / "model").write_bytes(train_table_model())
    (rows := tmp_path / "rows.csv").write_bytes(TABLE)
    assert "is an input" in crtlab.expect_error("protect", model, "--out", model)
    assert "not a model file" in crtlab.expect_error("protect", rows, "--out", tmp_path / "safe")
    assert (model.read_bytes(), len(list(tmp_path.iterdir()))) == (train_table_model(), 2)


def test_protect_reads_its_table_with_the_reading_options():
    model = api.call("data.train", QUICK, table=TABLE)["model"]
    table = b"width,colour,height\n1000001,red,pending\n1000002,blue,0.5\n"
    with pytest.raises(api.InputError, match="--missing"):
        api.call("faults.protect", model=model, table=table)
    assert api.call("faults.protect", {"missing": "pending"}, model=model, table=table)["rows"] == 2
