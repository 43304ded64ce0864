"""Stage 3 of reading a table: which columns are inputs, which are left out, and which is the label."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wasm_core.datasets import identifiers
from wasm_core.datasets.categories import NUMERAL, Categories, find_categories
from wasm_core.datasets.column import QUICK_CHECK_ROWS, Column
from wasm_core.datasets.column_types import QUANTITY_TYPES, ColumnType
from wasm_core.datasets.read_options import AmbiguityError
from wasm_core.datasets.table import Table
from wasm_core.errors import InputError, quote_value

INPUT_KINDS = ("number", "category", "text")
LABEL_NAMES = ("label", "class", "target", "outcome", "diagnosis", "species", "survived", "labels")
MAX_ORDINAL_CLASSES = 20  # a numeric label with more values needs evidence that they are class codes
MIN_ROWS_PER_CLASS_CODE = 10
THIN_TAIL_RATIO = 4


class Role(NamedTuple):
    """`kind` is "skip", "label" or one of `INPUT_KINDS`."""

    kind: str
    reason: str = ""


def is_constant(column: Column) -> bool:
    if column.texts:
        return len(column.texts) == 1 and not column.number_count
    return all(np.ptp(part) == 0 for part in (column.numbers[:QUICK_CHECK_ROWS], column.numbers))


def infer_role(table: Table, column: Column, column_type: ColumnType) -> Role:
    if column_type.name == "empty":
        return Role("skip", "empty")
    if is_constant(column):
        return Role("skip", "constant")
    if reason := identifiers.explain_subject_identifier(table, column):
        return Role("skip", f"identifier: {reason}")
    if column_type.name == "category" and (reason := identifiers.explain_text_identifier(table, column)):
        return Role("skip", f"identifier: {reason}")
    if column_type.name == "pair" and (reason := identifiers.explain_pair_identifier(table, column)):
        return Role("skip", f"identifier: {reason}")
    if column_type.name == "number" and (numbers := identifiers.read_integers(table, column)) is not None:
        if reason := identifiers.explain_integer_identifier(table, column, numbers):
            return Role("skip", f"identifier: {reason}")
        if (
            identifiers.IDENTIFIER_NAME.search(column.name)
            and len(column.factorise()[0]) > MAX_ORDINAL_CLASSES
        ):
            return Role("category", "named as a code, and its values repeat")
    elif column_type.name == "number" and (reason := identifiers.explain_non_integer_identifier(column)):
        return Role("skip", f"identifier: {reason}")
    return Role("number" if column_type.name in QUANTITY_TYPES else column_type.name)


def are_class_codes(classes: Categories) -> bool:
    """Class codes are integers that count from 0 or 1, or that lack a measurement's thin tails."""
    if not all(NUMERAL.fullmatch(name) and "." not in name for name in classes.names):
        return False
    counts, first, last = np.bincount(classes.ids + 1)[1:], int(classes.names[0]), int(classes.names[-1])
    tail = max(1, len(counts) // 10)
    has_thin_tails = (
        THIN_TAIL_RATIO * max(counts[:tail].mean(), counts[-tail:].mean()) < counts[tail:-tail].mean()
    )
    if first in (0, 1) and len(counts) > 0.9 * last:
        return bool(not has_thin_tails and np.median(counts) >= 3)
    return bool(counts.min() >= max(MIN_ROWS_PER_CLASS_CODE, np.median(counts) / THIN_TAIL_RATIO))


def find_label_error(column: Column, classes: Categories, is_quantity: bool) -> InputError | None:
    """Return the reason that the column cannot be the label, if there is one."""
    class_count, name = len(classes.names), quote_value(column.name)
    if class_count < 2:
        content = f"only {quote_value(classes.names[0])}" if class_count else "nothing"
        return InputError(f"The label {name} holds {content}. A classifier needs two classes or more.")
    row_count = np.count_nonzero(classes.ids >= 0)
    continuous = f"The label {name} is continuous, with {class_count:,} different numbers."
    if 2 * class_count > row_count:
        sparse = f"The label {name} has {class_count:,} different values in only {row_count:,} rows."
        return InputError(f"{continuous if is_quantity else sparse} Choose a column of classes with --label.")
    if is_quantity and class_count > MAX_ORDINAL_CLASSES and not are_class_codes(classes):
        problem = (
            f"{continuous} CRT Lab predicts classes, so this needs another --label or your confirmation."
        )
        return AmbiguityError(problem, "categories", {column.name: "each number is a class"})
    return None


def guess_label(table: Table, types: list[ColumnType], roles: list[Role]) -> int:
    """A column named like "label"; else a first or last column of classes; else the last such column."""
    for name in LABEL_NAMES:
        if column := table.find_column(name):
            return table.columns.index(column)
    columns, last = table.columns, len(table.columns) - 1
    usable = [
        index
        for index in range(last, -1, -1)
        if roles[index].kind != "skip" and types[index].name in ("number", "category")
    ]
    categorical = [index for index in usable if types[index].name == "category"]
    # A constant word at either end may be a label with one class, which must be reported.
    constant = [index for index in (0, last) if roles[index].reason == "constant" and columns[index].texts]
    if constant and not categorical and (constant[0] == 0 or not table.has_header):
        return constant[0]
    ends = [index for index in usable[:1] + usable[-1:] if not columns[index].has_fractions]
    binary = [index for index in ends if index == usable[0] and len(columns[index].factorise()[0]) == 2]
    for index in (*binary, *(index for index in ends if index in categorical), *ends, *categorical):
        classes = find_categories(table, columns[index])
        if not find_label_error(columns[index], classes, is_quantity=index not in categorical):
            return index
    return (constant or usable or [last])[0]


def skip_label_copies(table: Table, roles: list[Role], label: Column) -> list[Role]:
    """A join can repeat the label's column, which would give a perfect score."""

    def is_copy(column: Column) -> bool:
        if column.texts != label.texts or not np.array_equal(column.text_ids, label.text_ids):
            return False
        parts = (slice(QUICK_CHECK_ROWS), slice(None))
        return all(
            np.array_equal(column.numbers[part], label.numbers[part], equal_nan=True) for part in parts
        )

    return [
        Role("skip", "a copy of the label")
        if role.kind in INPUT_KINDS and role.reason != "chosen" and is_copy(column)
        else role
        for column, role in zip(table.columns, roles, strict=True)
    ]


def assign_roles(table: Table, types: list[ColumnType], overrides: Mapping[str, str]) -> list[Role]:
    """Each column's role as an input. `overrides` maps column names or numbers to kinds."""
    roles = [infer_role(table, *pair) for pair in zip(table.columns, types, strict=True)]
    for reference, kind in overrides.items():
        if kind not in (*INPUT_KINDS, "skip"):
            raise InputError(
                f"A column’s role must be {', '.join(INPUT_KINDS)} or skip, not {quote_value(kind)}."
            )
        roles[table.get_column_index(reference)] = Role(kind, "chosen")
    return roles
