"""Predictions as a route's result, with a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from wasm_core.results import Matrix, RouteResult, Vector

FORMULA = re.compile(r"(?!\s*[-+]?[\d.,]+(?:[eE][-+]?\d+)?\s*%?\Z)\s*[-=+@]")
PROBABILITY_DECIMALS = 6


class ColumnIssues(TypedDict):
    """Counts of the cells in one column that are missing, unknown, or far outside the training range."""

    column: str
    missing: int
    unknown: int
    out_of_range: int


class PredictionResult(RouteResult):
    """`probabilities` are those of `labels`. `class_probabilities` has a column for each of `classes`."""

    rows: int
    labels: list[str]
    probabilities: Vector
    csv: bytes
    classes: NotRequired[list[str]]
    class_probabilities: NotRequired[Matrix]
    accuracy: NotRequired[float]
    input_issues: NotRequired[list[ColumnIssues]]


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    return f"'{text}" if FORMULA.match(text) else text


def format_probabilities(probabilities: Matrix) -> list[list[str]]:
    """The text of each value. Rounded values repeat, so each distinct one is formatted once."""
    values, indices = np.unique(np.asarray(probabilities, np.float64), return_inverse=True)
    texts: list[list[str]] = np.array(list(map(str, values.tolist())), object)[indices].tolist()
    return texts


def format_predictions(
    labels: list[str],
    probabilities: NDArray[Any],
    copied_columns: Mapping[str, Iterable[str]],
    classes: Sequence[str] = (),
) -> PredictionResult:
    """`probabilities` holds each label's probability, or a row with that of each of `classes`."""
    rounded = np.round(probabilities.astype(np.float64), PROBABILITY_DECIMALS)
    has_all_classes = rounded.ndim == 2
    best = rounded.max(axis=1) if has_all_classes else rounded
    class_headings = [f"probability of {name}" for name in classes if has_all_classes]
    writer = csv.writer(sheet := io.StringIO())
    writer.writerow(
        ["row", *map(escape_formula, copied_columns), "prediction", "probability", *class_headings]
    )
    texts = (map(escape_formula, column) for column in (*copied_columns.values(), labels))
    numbers = [best.tolist(), *(format_probabilities(rounded.T) if has_all_classes else ())]
    writer.writerows(zip(range(1, len(labels) + 1), *texts, *numbers, strict=True))
    result: PredictionResult = {
        "rows": len(labels),
        "labels": labels,
        "probabilities": best,
        "csv": sheet.getvalue().encode("utf-8-sig"),  # Excel needs the byte-order mark to detect UTF-8
    }
    if has_all_classes:
        result["classes"], result["class_probabilities"] = list(classes), rounded
    return result
