"""Training on tables and predicting for them, in each file format and through `crtlab.Classifier`."""

import io
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import crtlab
from bench import inputs
from bench.timings.feature import Feature, Workloads, prepare_route
from wasm_core import api

TRAINING_ROW_COUNT = 2000  # of a model that is trained only to predict

type TableGenerator = Callable[[int], bytes]

generate_numbers = cache(partial(inputs.generate_table, columns=16, classes=26))
generate_mixed = cache(inputs.generate_mixed_table)


def read_frame(table: bytes) -> Any:
    import pandas as pd

    return pd.read_csv(io.BytesIO(table))


@cache
def train_model(generate_table: TableGenerator, width: int = 0) -> bytes:
    table = generate_table(TRAINING_ROW_COUNT)
    model: bytes = api.call("data.train", {"width": width, "epochs": 1}, table=table)["model"]
    return model


def prepare_training(generate: TableGenerator, row_count: int, directory: Path, **settings: Any) -> Workloads:
    return prepare_route(directory, "data.train", settings, "train {table}", table=generate(row_count))


def prepare_scoring(directory: Path, model: bytes, table: bytes, **settings: Any) -> Workloads:
    command = "predict {model} {table} --out {out}"
    return prepare_route(directory, "data.predict", settings, command, model=model, table=table)


def prepare_prediction(
    generate: TableGenerator, row_count: int, directory: Path, width: int = 0, **settings: Any
) -> Workloads:
    return prepare_scoring(directory, train_model(generate, width), generate(row_count), **settings)


def prepare_protected_prediction(row_count: int, directory: Path) -> Workloads:
    model = crtlab.protect(train_model(generate_numbers)).to_bytes()
    return prepare_scoring(directory, model, generate_numbers(row_count))


def prepare_workbook(row_count: int, directory: Path) -> Workloads:
    read_frame(generate_numbers(row_count)).to_excel(file := io.BytesIO(), index=False)
    return prepare_scoring(directory, train_model(generate_numbers), file.getvalue())


def prepare_parquet(row_count: int, directory: Path) -> Workloads:
    table = read_frame(generate_numbers(row_count)).to_parquet()
    return prepare_scoring(directory, train_model(generate_numbers), table)._replace(page=None)


def prepare_conversion(route: str, command: str, width: int, directory: Path) -> Workloads:
    model = train_model(generate_numbers, width)
    return prepare_route(directory, route, {}, f"{command} {{model}} --out {{out}}", model=model)


def prepare_fit(generate: TableGenerator, row_count: int, _directory: Path) -> Workloads:
    frame = read_frame(generate(row_count))
    return Workloads(partial(crtlab.Classifier().fit, frame, frame.pop("label")))


def prepare_frame_prediction(generate: TableGenerator, row_count: int, _directory: Path) -> Workloads:
    frame = read_frame(generate(row_count))
    labels = frame.pop("label")
    classifier = crtlab.Classifier(epochs=1).fit(frame[:TRAINING_ROW_COUNT], labels[:TRAINING_ROW_COUNT])

    def predict() -> None:
        with warnings.catch_warnings(action="ignore"):  # about missing and unknown inputs
            classifier.predict(frame)

    return Workloads(predict)


ROWS, WIDTHS = "{:,} rows", ("width {}", (32, 512))
NUMBER_SIZES, MIXED_SIZES = (ROWS, (20_000, 200_000)), (ROWS, (10_000, 100_000))
train_on_numbers = partial(prepare_training, generate_numbers)
predict_numbers = partial(prepare_prediction, generate_numbers)
FEATURES = [
    Feature("table-train", "Train on a table", ROWS, (500, 200_000), train_on_numbers),
    Feature(
        "table-compare", "Compare five heads", ROWS, (500, 200_000), partial(train_on_numbers, head="all")
    ),
    Feature("table-export", "Export as ONNX", *WIDTHS, partial(prepare_conversion, "data.export", "export")),
    Feature("table-protect", "Protect", *WIDTHS, partial(prepare_conversion, "faults.protect", "protect")),
    Feature("predict-default", "Predict", *NUMBER_SIZES, predict_numbers),
    Feature("predict-wide", "Predict, 512 units wide", *NUMBER_SIZES, partial(predict_numbers, width=512)),
    Feature(
        "predict-probabilities",
        "Predict every probability",
        *NUMBER_SIZES,
        partial(predict_numbers, all_probabilities=True),
    ),
    Feature("predict-protected", "Predict, protected", *NUMBER_SIZES, prepare_protected_prediction),
    Feature("predict-xlsx", "Predict from xlsx", ROWS, (5000, 50_000), prepare_workbook),
    Feature("predict-parquet", "Predict from Parquet", *NUMBER_SIZES, prepare_parquet),
    Feature("messy-train", "Train on mixed columns", *MIXED_SIZES, partial(prepare_training, generate_mixed)),
    Feature("messy-predict", "Predict from them", *MIXED_SIZES, partial(prepare_prediction, generate_mixed)),
    Feature(
        "classifier-fit-numbers", "`Classifier.fit`", *NUMBER_SIZES, partial(prepare_fit, generate_numbers)
    ),
    Feature(
        "classifier-fit-mixed",
        "The same on mixed columns",
        *MIXED_SIZES,
        partial(prepare_fit, generate_mixed),
    ),
    Feature(
        "classifier-predict-numbers",
        "`Classifier.predict`",
        *NUMBER_SIZES,
        partial(prepare_frame_prediction, generate_numbers),
    ),
    Feature(
        "classifier-predict-mixed",
        "The same on mixed columns",
        *MIXED_SIZES,
        partial(prepare_frame_prediction, generate_mixed),
    ),
]
