"""Recognise columns that identify a row or a subject. A model that learns one scores well on noise.

Neither a column's name nor its sort order is sufficient evidence alone.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wasm_core.datasets.cell_parsing import PAIR_FIELDS
from wasm_core.datasets.column import Column
from wasm_core.datasets.quantities import parse_amounts
from wasm_core.datasets.table import Table

SUBJECTS = "patient|subject|participant|respondent"
RECORDS = (
    f"{SUBJECTS}|account|case|client|customer|employee|invoice|item|member|order|passenger|person|phone"
    "|product|record|row|sample|serial|session|student|ticket|transaction|user"
)
IDENTIFIER_NAME = re.compile(
    rf"(?i:(^|[\W_])(id|uuid|guid|({RECORDS})[\W_]?(id|key|code|number|num|nr|no\.?|#)))$|[a-z]I[dD]$"
    rf"|(?i:^({SUBJECTS}|client|customer|employee|person|student|user)$|^id[\W_])"
)
SUBJECT_NAME = re.compile(SUBJECTS, re.IGNORECASE)
GENERATED_NAME = re.compile(
    r"column 1|Unnamed: \d+|\.\.\.1"
)  # for row names, by this reader, pandas and readr
# These may also name a measurement, so they count only if the integers are unique and sorted.
KEY_NAME = re.compile(r"index|idx|key|pk|row|no\.?|nr\.?|#|s\W?no?\.?", re.IGNORECASE)
MIN_DISTINCT_VALUES = 20
MIN_SUBJECTS = 5
MAX_ROWS_PER_SUBJECT = 3
MIN_ROWS_PER_CATEGORY = 8
MIN_EXPECTED_COLLISIONS = 8
MIN_DISPERSION_Z_SCORE = 3.5
MAX_EXACT_INTEGER = 2**53
DOMINANT_FRACTION = 0.9


def explain_named_identifier(column: Column, counts: NDArray[np.intp]) -> str:
    has_few_rows = counts.mean() < MIN_ROWS_PER_CATEGORY
    if IDENTIFIER_NAME.search(column.name) and (has_few_rows or SUBJECT_NAME.search(column.name)):
        return f"named as one, with {len(counts):,} different values"
    return ""


def are_grouped(values: NDArray[Any], counts: NDArray[np.intp]) -> bool:
    """Whether each value has only a few rows, and they are adjacent."""
    run_count = 1 + np.count_nonzero(np.diff(values))
    return bool(1 < counts.mean() < MIN_ROWS_PER_CATEGORY and DOMINANT_FRACTION * run_count <= len(counts))


def is_underdispersed(values: NDArray[np.float64], counts: NDArray[np.intp]) -> bool:
    """Whether the integers in the range of `values` have more even counts than random draws would give."""
    slot_count = values[-1] - values[0] + 1
    mean = counts.sum() / slot_count
    dispersion = (np.square(counts, dtype=np.float64).sum() / slot_count - mean**2) / mean
    return bool((1 - dispersion) * np.sqrt(slot_count / 2) > MIN_DISPERSION_Z_SCORE and dispersion < 0.6)


def read_integers(table: Table, column: Column) -> NDArray[np.float64] | None:
    """The column's numbers without its other cells, or None unless all are integers without a unit."""
    if column.has_fractions:
        return None
    if not column.texts:
        return column.numbers
    amounts = parse_amounts(table, column)
    if any(amount and (amount.unit or amount.limit or amount.value % 1) for amount in amounts):
        return None
    numbers = column.numbers.copy()
    numbers[column.text_rows] = np.array([amount.value if amount else np.nan for amount in amounts])[
        column.text_ids
    ]
    return numbers[~np.isnan(numbers)]


def explain_integer_identifier(table: Table, column: Column, numbers: NDArray[np.float64]) -> str:
    """Identifiers are assigned without replacement, whereas measurements collide by chance."""
    span = np.ptp(numbers)
    if span > MAX_EXACT_INTEGER or (
        span < len(numbers) / MIN_ROWS_PER_CATEGORY and not IDENTIFIER_NAME.search(column.name)
    ):
        return ""
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) < MIN_DISTINCT_VALUES:
        return ""
    if reason := explain_named_identifier(column, counts):
        return reason
    if are_grouped(numbers, counts) and is_underdispersed(values, counts):
        return "consecutive integers, each with a few adjacent rows"
    repeat_count = int(np.median(counts))
    if repeat_count > MAX_ROWS_PER_SUBJECT or np.mean(counts == repeat_count) < DOMINANT_FRACTION:
        return ""
    if table.has_header and GENERATED_NAME.fullmatch(column.name):
        return "unnamed, and its integers do not repeat"
    is_sorted = any(np.array_equal(numbers, values[::step]) for step in (1, -1))
    if is_sorted and KEY_NAME.fullmatch(column.name):
        return "named as a key, with unique integers in sorted order"
    gaps = np.diff(values).astype(np.int64)
    expected_collisions = np.sum(np.gcd.reduce(gaps) / np.maximum(gaps, np.median(gaps))) / 2
    collision_count = np.count_nonzero(counts > repeat_count)
    if expected_collisions >= MIN_EXPECTED_COLLISIONS + 10 * collision_count:
        return f"closely spaced integers that occur {('once', 'twice', 'three times')[repeat_count - 1]} each"
    is_serial = is_sorted and values[0] > 10 * span
    return "large serial numbers in sorted order" if is_serial else ""


def explain_subject_identifier(table: Table, column: Column) -> str:
    """A study may have few subjects. Their codes contain digits, which school subjects do not."""
    if not (IDENTIFIER_NAME.search(column.name) and SUBJECT_NAME.search(column.name)):
        return ""
    codes = [text for text in column.factorise()[0] if not table.is_missing(text)]
    are_codes = len(codes) >= MIN_SUBJECTS and all(any(map(str.isdigit, code)) for code in codes)
    return f"named as one, with {len(codes):,} different values" if are_codes else ""


def explain_non_integer_identifier(column: Column) -> str:
    """Identifiers such as 17A or 17.1 parse as amounts. Unsorted fractions are a measurement."""
    if not IDENTIFIER_NAME.search(column.name):
        return ""
    if column.has_fractions and (np.diff(np.floor(column.numbers)) < 0).any():
        return ""
    counts = np.bincount(column.factorise()[1])
    return explain_named_identifier(column, counts) if len(counts) >= MIN_DISTINCT_VALUES else ""


def explain_pair_identifier(table: Table, column: Column) -> str:
    """A case number such as 417/2021 has an identifier as a field, or a serial number within each year."""
    if reason := explain_non_integer_identifier(column):
        return reason
    amounts = [[grammar.parse(text) for text in column.texts] for grammar in PAIR_FIELDS]
    fields = np.array([[amount.value if amount else np.nan for amount in field] for field in amounts])
    fields = fields[:, column.text_ids]
    fields = fields[:, ~np.isnan(fields[0])]
    if (fields % 1).any():
        return ""
    for serials, groups in (fields, fields[::-1]):
        values, counts = np.unique(groups, return_counts=True)
        for numbers in (serials, serials[groups == values[counts.argmax()]]):
            if reason := explain_integer_identifier(table, column, numbers):
                return reason
    return ""


def explain_text_identifier(table: Table, column: Column) -> str:
    texts, ids = column.factorise()
    counts = np.bincount(ids, minlength=len(texts))[[not table.is_missing(text) for text in texts]]
    if len(counts) <= MIN_DISTINCT_VALUES:
        return ""
    if counts[counts <= MAX_ROWS_PER_SUBJECT].sum() > DOMINANT_FRACTION * counts.sum():
        return f"{len(counts):,} different values in {counts.sum():,} cells"
    if are_grouped(ids, counts):
        return f"{len(counts):,} different values, each with a few adjacent rows"
    return explain_named_identifier(column, counts)
