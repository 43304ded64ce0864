"""ONNX Runtime gives the same labels and probabilities as `predict`, from the same cells."""

import json

import numpy as np
import onnx
import pytest

from tests.core.data.mixed_table import NAMES, make_rows
from tests.core.datasets.writing import write_csv
from tests.native.onnx_runs import run_onnx
from wasm_core import api
from wasm_core.models import onnx_cells

QUICK = {"width": 32, "depth": 1, "epochs": 8}
OTHER_SPELLINGS = {
    "mass": ["", "1e3", "-0.001"],
    "lead": ["", "n/a", "< 0.5", ">1.9", "≤.25", "1,5", "(0.7)", "-1.25", "1.5e-1", "12-", " 1.0 "],
    "reach": ["1.2M", "$3,400", "5 k", "1 234", "2bn", "0", "-", "0.5K", "+7"],
    "lap": [
        "59:59",
        "1h 30m",
        "45m",
        "PT2M3.5S",
        "1 day, 0:00:02",
        "-0:10:00",
        "12:05 AM",
        "3:10 pm",
        "0",
        "NA",
    ],
    "day": ["2024-02-29", "3 Jan 24", "Tue, March 5th, 2024 1:05 PM", "2023-07", "1.6.2023", "May 2023", ""],
    "status": [
        "owner",
        "OWNER",
        " Owner",
        "oWnEr.",
        "\uff2fwner",
        "GROSSE  STRASSE",
        "große straße",
        "other",
        "?",
    ],
    "grade": ["1.0", "2.00", "1e+00", "2.", " 3+", "01", "4", ""],
    "store": ["s7", "S7 ", "S1299", "", "S128", "S0"],
    "remark": [
        "",
        "CASH",
        "(win),\ncafe\u0301\tDON'T",
        "猫と犬",
        "unknown words",
        "home\u00a0now",
        "call,now",
    ],
}


def check_graph(model, names, rows):
    graph = api.call("data.export", model=model)["file"]
    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load_from_string(graph).metadata_props}
    cells = {
        name: np.array([[row[names.index(column)] for column in metadata[name]] for row in rows], object)
        for name in ("numbers", "categories")
        if name in metadata
    }
    if "numbers" in cells:
        cells["numbers"] = np.where(cells["numbers"] == "", "nan", cells["numbers"]).astype(float)
    outputs, table = run_onnx(graph, cells), write_csv([names, *rows]).encode()
    expected = api.call("data.predict", {"all_probabilities": True}, model=model, table=table)
    np.testing.assert_allclose(outputs["probabilities"], expected["class_probabilities"], atol=2e-3)
    assert outputs["label"].tolist() == expected["labels"]
    return outputs["probabilities"]


@pytest.mark.parametrize("is_protected", [False, True])
def test_every_column_type_in_every_spelling(is_protected, monkeypatch):
    monkeypatch.setattr(onnx_cells, "MAX_PATTERN_LENGTH", 900)
    model = api.call("data.train", QUICK, table=write_csv([NAMES, *make_rows()]).encode())["model"]
    rows = make_rows(seed=1, row_count=40)
    for name, spellings in OTHER_SPELLINGS.items():
        index = NAMES.index(name)
        rows += [[*rows[0][:index], spelling, *rows[0][index + 1 :]] for spelling in spellings]
    check_graph(api.call("faults.protect", model=model)["model"] if is_protected else model, NAMES, rows)


@pytest.mark.parametrize(
    ("values", "spellings", "settings"),
    [
        (["AA", "Aa", "aa"], [" Aa", "aA", "AA "], {}),
        (["False", "True"], ["1", "0.0", "yes", "N", "TRUE"], {}),
        (["0", "1", "250"], ["1.0", "0.00", "2.5e+02", "2.500000e+02"], {"categories": "x"}),
        (["1.1", "1.9", "1.10", "1.11", "0.5"], ["1.90", ".5", " 1.1"], {"categories": "x"}),
        (["9:15:00", "14:30:00", "22:00:00"], ["14:30", "9:15", "10:00 pm"], {}),
        (["21/01/02", "22/06/15", "23/11/30"], ["2022-06-15", "22-6-15"], {"dates": "year-first"}),
        (["2024-01-05", "2024-03-06", "2025-01-01"], ["01/25/2024", "12-31-24"], {}),
        (["2024-01-05", "2024-03-06", "2025-01-01"], ["25/01/2024", "1.6.2024"], {}),
        (["İzmir", "ΟΔΟΣ", "café"], ["İZMIR", "οδος", "café\u200b", "\ufeffcafé"], {}),
        (["1", "2", "-999"], ["-999.0"], {"missing": "-999"}),
        ([f"{90 + 3 * i}/{60 + i * 7 % 30}" for i in range(24)], ["95.5 / 70,25 mmHg", "100x80", ""], {}),
        (["582B", "4K", "1.5M", "2G"], ["7 B", "900b", "1T"], {}),
        (["-3 °C", "<5 °C", "20 °C"], ["4℃"], {"numbers": "x"}),
        (["¥100", "ガス", "1.5"], ["￥100", "ｶﾞｽ", "\uff11\uff0e\uff15\uff10"], {}),
        (["a.b", "a|b", "[a]", "a\\b", "^a$"], ["A|B", "axb"], {}),
    ],
)
def test_a_column_alone(values, spellings, settings):
    rows = [[value, f"class {index}"] for index, value in enumerate(values)] * 20
    model = api.call("data.train", QUICK | settings, table=write_csv([["x", "label"], *rows]).encode())[
        "model"
    ]
    check_graph(model, ["x"], [[cell] for cell in values + spellings])


@pytest.mark.parametrize(
    "values",
    [
        ["-5", "+7", "(3)", "<0.5", ">=12", "4-", "1,234.5", "1.5e-1"],
        ["$2K", "-$5", "$1.5M", "$ 30"],
        ["¥2K", "-¥5", "¥1.5M"],
        ["-1:23:45", "1h 30m", "3:10 pm", "0:59.5"],
        ["25/01/2024 14:30", "01/02/2024", "3 Jan 2025"],
        [f"{90 + 3 * i}/{60 + i * 7 % 30}" for i in range(24)],
    ],
    ids=lambda values: values[0],
)
def test_full_width_cells_are_read_as_their_ordinary_forms(values):
    full_width = {code: code + 0xFEE0 for code in range(0x21, 0x7F)} | {ord(" "): 0x3000, ord("¥"): 0xFFE5}
    signs = {code: wide for code, wide in full_width.items() if not chr(code).isalnum()}
    rows = [[value, f"class {index}"] for index, value in enumerate(values)] * 20
    table = write_csv([["x", "label"], *rows]).encode()
    model = api.call("data.train", QUICK | {"numbers": "x"}, table=table)["model"]
    cells = [[value.translate(mapping)] for mapping in ({}, signs, full_width) for value in values]
    ordinary, *others = np.split(check_graph(model, ["x"], cells), 3)
    np.testing.assert_allclose(others, [ordinary] * 2, atol=1e-6)
