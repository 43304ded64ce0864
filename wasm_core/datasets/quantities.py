"""Convert a column of amounts, durations, dates or pairs to numbers, in the notation that training found."""

import datetime
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from wasm_core.datasets import cell_parsing
from wasm_core.datasets.cell_parsing import Amount
from wasm_core.datasets.column import Column
from wasm_core.datasets.read_options import AUTO, AmbiguityError
from wasm_core.datasets.table import Table
from wasm_core.datasets.text_normalisation import fold_width
from wasm_core.datasets.units import B_FACTORS
from wasm_core.errors import InputError, quote_value

SHORT_DATE = re.compile(r"(\d\d)[-/](\d\d?)[-/](\d\d?)(?!\d)")
MIN_DISTINCT_DAYS = 15
MAX_MAGNITUDE = float(np.finfo(np.float32).max)
DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)[-/.]\d")
BOOLEAN_AMOUNTS = {
    word: Amount(value) for pair in cell_parsing.BOOLEAN_PAIRS for value, word in enumerate(pair)
}


@dataclass(frozen=True)
class Notation:
    """The number format of a numeric column. It is stored in the model's schema.

    `kind` is "number", "duration" (in seconds), "date" (in days) or "pair" (its number at `field_index`).
    `units` maps each accepted suffix to its factor. `decimal_mark` is set only if it differs from the file's.
    If `has_hours`, 14:30 is hours and minutes. A cell with a sign other than `currency` is refused.
    """

    kind: str = "number"
    units: dict[str, float] = field(default_factory=lambda: {"": 1.0})
    has_limits: bool = False
    date_order: str = ""
    decimal_mark: str = ""
    is_boolean: bool = False
    has_hours: bool = False
    currency: str = ""
    field_index: int = 0

    @property
    def grammar(self) -> cell_parsing.Grammar:
        """The grammar of a pair or a duration."""
        if self.kind == "pair":
            return cell_parsing.PAIR_FIELDS[self.field_index]
        return cell_parsing.HOUR_DURATIONS if self.has_hours else cell_parsing.DURATIONS

    @property
    def is_plain(self) -> bool:
        """Whether a cell's digits alone give its value."""
        return self.kind == "number" and not self.has_limits and set(self.units.values()) == {1}

    def describe(self) -> str:
        """Describe the inferred format, for the user to verify."""
        if self.kind == "pair":
            return "read as two numbers"
        if self.kind != "number":
            return self.date_order.replace("-", " ") or "two fields as hours and minutes" * self.has_hours
        conversion = "converted to one unit"
        if self.units.get("K") == 1000:
            meanings = (
                f", B as {name}" for name, factor in B_FACTORS.items() if self.units.get("B") == factor
            )
            conversion = f"K and M as thousands and millions{''.join(meanings)}"
        return conversion if len(set(self.units.values())) > 1 else "limits flagged" * self.has_limits

    def format_value(self, value: float, decimal_mark: str) -> str:
        """A cell in this notation that is close to `value`."""
        if self.kind == "date":
            return str(datetime.date(1970, 1, 1) + datetime.timedelta(round(value)))
        if self.kind == "duration":
            return "-" * (value < 0) + str(datetime.timedelta(seconds=round(abs(value))))
        if self.kind == "pair":
            return cell_parsing.format_number(round(value, 1))
        unit = "" if "" in self.units else next(iter(self.units))
        digits = cell_parsing.format_number(float(f"{value / self.units[unit]:.4g}"))
        return f"{digits.replace('.', self.decimal_mark or decimal_mark or '.')} {unit}".strip()


class Quantities(NamedTuple):
    """`values` is NaN where missing. `limits` is as in `Amount`, and None if the notation has no limits."""

    values: NDArray[np.float64]
    limits: NDArray[np.int8] | None


def detect_column_mark(column: Column) -> str:
    """The decimal mark that the column's text cells require, if they agree and the file's mark is unused."""
    marks = {next(iter(readings)) for readings in column.amount_readings if len(readings) == 1}
    return marks.pop() if len(marks) == 1 and not column.has_fractions else ""


def parse_amounts(table: Table, column: Column, stored_mark: str = "") -> list[Amount | None]:
    """The amount of each of the column's `texts`."""
    mark = detect_column_mark(column) or stored_mark or table.dialect.decimal_mark or "."
    return [cell_parsing.choose_reading(readings, mark) for readings in column.amount_readings]


def is_year_first(column: Column) -> bool:
    """Whether dates such as 21/07/14 start with the year: the last field varies as a day does."""
    dates = [
        list(map(int, parts.groups()))
        for text in column.texts
        if (parts := SHORT_DATE.match(fold_width(text)))
    ]
    if not dates:
        return False
    first, middle, last = map(set, zip(*dates, strict=True))
    has_days_last = len(last) >= MIN_DISTINCT_DAYS and min(last) >= 1 and max(last) <= 31
    has_years_first = max(first) > 31 or (min(first) > 12 and 2 * len(first) < len(last) and max(last) >= 28)
    return has_days_last and max(middle) <= 12 and has_years_first


def detect_date_order(table: Table, column: Column) -> str:
    """The key of `DATES` for dates such as 01/02/2024. Empty if there are none."""
    if table.options.dates != AUTO:
        return table.options.dates
    if is_year_first(column):
        return "year-first"
    dates = [parts for text in column.texts if (parts := DAY_AND_MONTH.match(fold_width(text)))]
    votes = Counter(
        "day-first" if int(parts[1]) > 12 else "month-first"
        for parts in dates
        if max(int(parts[1]), int(parts[3])) > 12
    )
    if votes:
        return votes.most_common(1)[0][0]
    ambiguous = [parts.string for parts in dates if int(parts[1]) != int(parts[3]) and parts[2] != "."]
    if ambiguous:
        raise AmbiguityError(
            f"In column {quote_value(column.name)}, {quote_value(ambiguous[0])} could start with its day or "
            "its month, and no other date shows which.",
            "dates",
            {"day-first": "01/02 is 1 February", "month-first": "01/02 is 2 January"},
        )
    return "day-first" if any(parts[2] == "." for parts in dates) else ""


def parse_texts(table: Table, column: Column, notation: Notation) -> list[Amount | None]:
    if notation.kind == "number":
        amounts = parse_amounts(table, column, notation.decimal_mark)
        booleans = BOOLEAN_AMOUNTS if notation.is_boolean else {}
        return [
            booleans.get(text.casefold(), amount) for text, amount in zip(column.texts, amounts, strict=True)
        ]
    if notation.kind != "date":
        return list(map(notation.grammar.parse, column.texts))
    is_stored = notation.date_order and table.options.dates == AUTO
    order = notation.date_order if is_stored else detect_date_order(table, column)
    return list(map(cell_parsing.DATES[order or "day-first"].parse, column.texts))


def make_cell_error(
    table: Table, column: Column, row: int, notation: Notation, is_too_large: bool
) -> InputError:
    cell = f"{table.locate_cell(row, column)}: {quote_value(column.get_cell(row))}"
    if is_too_large:
        return InputError(f"{cell} is too large. The limit is {MAX_MAGNITUDE:.1e}, that of a 32-bit float.")
    units = [unit for unit in (notation.currency, *notation.units) if unit][:4]
    expected = notation.kind + (f" in {', '.join(units)}" if units else "")
    return InputError(
        f"{cell} is not a {expected}, as this column needs. Correct the cell, or list it in --missing."
    )


def convert_column(table: Table, column: Column, notation: Notation) -> Quantities:
    bare_factor = notation.units.get("", 0) if notation.kind == "number" else 0
    values, limits = column.numbers, np.zeros(len(column.numbers), np.int8) if notation.has_limits else None
    if missing_codes := table.dialect.missing_codes:
        values = np.where(np.isin(values, missing_codes), np.nan, values)
    if not bare_factor and len(
        rows := np.flatnonzero(np.abs(values) > (-1 if notation.kind in ("date", "pair") else 0))
    ):
        raise make_cell_error(table, column, int(rows[0]), notation, is_too_large=False)
    if table.source is None and len(rows := np.flatnonzero(np.abs(values) > MAX_MAGNITUDE)):
        raise make_cell_error(table, column, int(rows[0]), notation, is_too_large=True)
    if not column.texts and bare_factor == 1:
        return Quantities(values, limits)
    text_values, text_limits = np.full(len(column.texts), np.nan), np.zeros(len(column.texts), np.int8)
    for text_id, (text, amount) in enumerate(
        zip(column.texts, parse_texts(table, column, notation), strict=True)
    ):
        if table.is_missing_number(text):
            continue
        if notation.currency and set(cell_parsing.CURRENCY.findall(fold_width(text))) - {notation.currency}:
            amount = None
        if amount and amount.unit in notation.units and (notation.has_limits or not amount.limit):
            text_values[text_id], text_limits[text_id] = (
                amount.value * notation.units[amount.unit],
                amount.limit,
            )
        if not abs(text_values[text_id]) <= MAX_MAGNITUDE:
            is_too_large = not np.isnan(text_values[text_id])
            raise make_cell_error(table, column, column.find_first_row(text_id), notation, is_too_large)
    values = values * bare_factor
    values[column.text_rows] = text_values[column.text_ids]
    if limits is not None:
        limits[column.text_rows] = text_limits[column.text_ids]
    return Quantities(values, limits)


# Dates are slow to parse, and training converts each column several times for each seed.
CONVERTED_COLUMNS: WeakKeyDictionary[Column, dict[int, tuple[Notation, Quantities]]] = WeakKeyDictionary()
MIN_CACHED_TEXTS = 100


def parse_quantities(table: Table, column: Column, notation: Notation) -> Quantities:
    """Raises `InputError` for the first cell that is neither missing nor written in `notation`."""
    if len(column.texts) < MIN_CACHED_TEXTS:
        return convert_column(table, column, notation)
    fields, index = CONVERTED_COLUMNS.setdefault(column, {}), notation.field_index
    if index not in fields or fields[index][0] != notation:
        fields[index] = notation, convert_column(table, column, notation)
    return fields[index][1]
