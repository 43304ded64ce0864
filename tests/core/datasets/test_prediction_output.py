"""The predictions' CSV file."""

import csv
import io

import numpy as np

from wasm_core.datasets.prediction_output import format_predictions


def test_every_probability_is_written_in_its_own_row_and_column():
    probabilities = np.random.default_rng(0).dirichlet([0.05] * 3, 200).astype(np.float32)
    result = format_predictions(["a"] * 200, probabilities, {}, ["a", "b", "c"])
    _, *rows = csv.reader(io.StringIO(result["csv"].decode("utf-8-sig")))
    assert [row[3:] for row in rows] == [[str(round(p, 6)) for p in row] for row in probabilities.tolist()]
