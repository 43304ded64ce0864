"""Stage 2 of reading a table: what each column's cells are."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wasm_core.datasets import cell_parsing
from wasm_core.datasets.column import QUICK_CHECK_ROWS, Column
from wasm_core.datasets.quantities import Notation, detect_column_mark, detect_date_order, parse_amounts
from wasm_core.datasets.read_options import AUTO, AmbiguityError
from wasm_core.datasets.table import Table
from wasm_core.datasets.text_normalisation import fold_width
from wasm_core.datasets.tokeniser import split_cell_words
from wasm_core.datasets.units import B_FACTORS, B_SUFFIXES, MULTIPLIERS, ORDINAL_SUFFIXES, find_unit_factors
from wasm_core.errors import quote_value

QUANTITY_TYPES = ("number", "duration", "date", "pair")
SAMPLED_TEXTS = 256
MIN_NUMERIC_FRACTION = 0.8  # above this, the other cells are errors in a numeric column
MAX_LEVELS = 20  # a column with this few values may be grades, such as 1, 2, 3 and 4+
MAX_PLACEHOLDER_WORDS = 5  # a few words such as "pending" may replace many cells of a numeric column
MAX_MIXED_UNITS = 4
MAX_MISTYPED_PAIR_FRACTION = 0.02
MIN_WORDS_PER_TEXT = 2.5
MIN_UNREPEATED_TEXT_FRACTION = 0.25
MIN_HOUR_SCALE_SECONDS = 3 * 3600
TWO_FIELDS = re.compile(r"[-−]?(\d{1,5}):\d+([.,]\d+)?")
DIGIT_CODE = re.compile(r"0\d{4,}|\d{16,38}")
BYTE_SIZE_NAME = re.compile(r"byte|disk|memory|file[\W_]?size", re.IGNORECASE)
DECIMAL_RATING = re.compile(r"\d+\.\d+/\d+")  # 8.2/10 also matches a date's pattern
PARSERS: dict[str, Callable[[str], object]] = {
    "number": cell_parsing.parse_amount_readings,
    "date": lambda text: (
        not DECIMAL_RATING.fullmatch(text)
        and any(grammar.parse(text) for grammar in cell_parsing.DATES.values())
    ),
    "duration": cell_parsing.DURATIONS.parse,
    "pair": lambda text: not text.startswith("0x") and cell_parsing.PAIR_FIELDS[0].parse(text),
}


class ColumnType(NamedTuple):
    """`name` is "empty", "category", "text" or one of `QUANTITY_TYPES`."""

    name: str
    evidence: str


class Coverage(NamedTuple):
    """The quantity type that parses most cells, their fraction, and the texts that it does not parse."""

    name: str
    fraction: float
    unparsed: list[tuple[str, float]]


def measure_coverage(table: Table, column: Column) -> Coverage:
    sample = [pair for pair in column.sample_texts(SAMPLED_TEXTS) if not table.is_missing_number(pair[0])]
    total = max(column.number_count + sum(count for _, count in sample), 1)
    nonzero_count = int(np.count_nonzero(np.abs(column.numbers) > 0))
    coverages, unparsed_numbers = [], {"number": 0, "duration": nonzero_count}
    for name, parse in PARSERS.items():
        unparsed = [(text, count) for text, count in sample if not parse(text)]
        unparsed_count = sum(count for _, count in unparsed) + unparsed_numbers.get(name, column.number_count)
        coverages.append(Coverage(name, 1 - unparsed_count / total, unparsed))
    return max(coverages, key=lambda coverage: coverage.fraction)


def count_units(table: Table, column: Column) -> Counter[str]:
    units = Counter({"": column.number_count})
    for amount, count in zip(parse_amounts(table, column), column.text_counts.tolist(), strict=True):
        if amount:
            units[amount.unit] += count
    return +units


def has_hour_scale(column: Column) -> bool:
    """Whether 14:30 means hours and minutes, because the column's unambiguous cells last for hours."""
    seconds = []
    for text, _ in column.sample_texts(SAMPLED_TEXTS):
        if fields := TWO_FIELDS.fullmatch(fold_width(text)):
            if int(fields[1]) > 24 or fields[2]:
                return False
        elif amount := cell_parsing.DURATIONS.parse(text):
            seconds.append(abs(amount.value))
    return bool(seconds and np.median(seconds) >= MIN_HOUR_SCALE_SECONDS)


def find_commonest_currency(column: Column) -> str:
    signs = Counter(cell_parsing.CURRENCY.findall(fold_width("".join(column.texts))))
    return max(signs, key=signs.__getitem__, default="")


def detect_b_meaning(table: Table, column: Column) -> str:
    """The key of `B_FACTORS` for 582B among multipliers. Empty if there is no such cell and no evidence."""
    pairs = zip(column.texts, parse_amounts(table, column), strict=True)
    b_values = {text: amount.value for text, amount in pairs if amount and amount.unit in B_SUFFIXES}
    units = count_units(table, column).keys()
    if find_commonest_currency(column) or "bn" in units or any(value % 1 for value in b_values.values()):
        return "billions"
    if table.options.suffixes != AUTO:
        return table.options.suffixes
    if "G" in units or BYTE_SIZE_NAME.search(column.name):
        return "bytes"
    has_thousands, has_millions = (not units.isdisjoint(letters) for letters in ("kK", "mM"))
    # Byte sizes would have thousands between their B and their M, and no bare numbers beside their B.
    if (column.numbers > 0).any() if has_thousands else has_millions:
        return "billions"
    if b_values:
        raise AmbiguityError(
            f"In column {quote_value(column.name)}, {quote_value(next(iter(b_values)))} could be billions or "
            "bytes, and no other cell shows which. If it is a code, list the column in --categories.",
            "suffixes",
            {meaning: f"B means {meaning}" for meaning in B_FACTORS},
        )
    return ""


def infer_notation(table: Table, column: Column) -> Notation:
    """The notation of a column that is used as a number. Raises `AmbiguityError` if several are plausible."""
    kind = measure_coverage(table, column).name if column.texts else "number"
    if kind == "date":
        return Notation(kind, date_order=detect_date_order(table, column))
    if kind == "pair":
        return Notation(kind)
    if kind == "duration":
        return Notation(kind, has_hours=has_hour_scale(column))
    if all(map(table.is_missing_number, column.texts)):
        parts = (column.numbers[:QUICK_CHECK_ROWS], column.numbers)
        return Notation(is_boolean=all((np.isin(part, (0, 1)) | np.isnan(part)).all() for part in parts))
    units, amounts = count_units(table, column), list(filter(None, parse_amounts(table, column)))
    commonest = max(units, key=units.__getitem__, default="")
    factors = find_unit_factors(units, 2 * units[""] < units.total()) or {"": 1.0, commonest: 1.0}
    if factors == MULTIPLIERS and (meaning := detect_b_meaning(table, column)):
        factors = factors | dict.fromkeys(B_SUFFIXES, B_FACTORS[meaning])
    if units.keys() == {"", "%"} and column.has_fractions and np.nanmax(np.abs(column.numbers)) <= 1:
        factors = {"": 100.0, "%": 1.0}
    has_limits = any(amount.limit for amount in amounts)
    notation = Notation(units=factors, has_limits=has_limits, currency=find_commonest_currency(column))
    mark = detect_column_mark(column)
    return replace(notation, decimal_mark=mark) if mark != (table.dialect.decimal_mark or ".") else notation


def has_numeric_units(table: Table, column: Column, has_few_levels: bool) -> bool:
    """Whether the suffixes of the column's amounts are units. In 1st or 2B they are part of a name."""
    units = count_units(table, column)
    if len(units) == 1 or ORDINAL_SUFFIXES & units.keys():
        return not ORDINAL_SUFFIXES & units.keys()
    if has_few_levels and min(units.values()) > 2:
        return False
    is_convertible = find_unit_factors(units, is_mostly_suffixed=True) is not None
    has_unit_names = len(units) <= MAX_MIXED_UNITS and all(len(unit) > 1 for unit in units)
    is_measured = has_unit_names or any("." in text or "," in text for text in column.texts)
    return is_convertible or is_measured or max(units.values()) >= MIN_NUMERIC_FRACTION * units.total()


def has_other_numerals(column: Column, coverage: Coverage) -> bool:
    """Whether pairs are one form among several, as in sizes 3/4, 1 and 1 1/2. A few such cells are typos."""
    text_count = sum(count for text, count in coverage.unparsed if any(map(str.isdigit, text)))
    return column.number_count + text_count > max(2, MAX_MISTYPED_PAIR_FRACTION * len(column.numbers))


def is_quantity_column(table: Table, column: Column, coverage: Coverage) -> bool:
    if coverage.fraction < 0.5:
        return False
    if coverage.fraction == 1 and all(map(table.is_missing_number, column.texts)):
        return True
    has_few_levels = len(column.texts) <= MAX_LEVELS and len(column.factorise()[0]) <= MAX_LEVELS
    if coverage.unparsed and has_few_levels and min(count for _, count in coverage.unparsed) > 2:
        return False
    if coverage.fraction < MIN_NUMERIC_FRACTION and (
        has_few_levels or len(coverage.unparsed) > MAX_PLACEHOLDER_WORDS
    ):
        return False
    if coverage.name == "pair":
        return not has_few_levels and not has_other_numerals(column, coverage)
    return coverage.name != "number" or has_numeric_units(table, column, has_few_levels)


def infer_text_type(table: Table, column: Column) -> ColumnType:
    """Free text has several words to a cell, and many cells that do not repeat."""
    counts = column.text_counts
    unrepeated_ids = np.flatnonzero(counts <= 2)
    cell_count = sum(
        int(n) for text, n in zip(column.texts, counts, strict=True) if not table.is_missing(text)
    )
    if (
        len(unrepeated_ids) > MAX_LEVELS
        and counts[unrepeated_ids].sum() > MIN_UNREPEATED_TEXT_FRACTION * cell_count
    ):
        sampled_ids = unrepeated_ids[:: 1 + len(unrepeated_ids) // SAMPLED_TEXTS]
        word_count = np.mean([len(split_cell_words(column.texts[text_id])) for text_id in sampled_ids])
        if word_count >= MIN_WORDS_PER_TEXT:
            return ColumnType("text", f"about {word_count:.0f} words in a cell")
    value_count = sum(not table.is_missing(text) for text in column.factorise()[0])
    return ColumnType("category", f"{value_count:,} different value{'s' * (value_count != 1)}")


def infer_column_type(table: Table, column: Column) -> ColumnType:
    texts = [text for text in column.texts if not table.is_missing_number(text)]
    if not texts and column.number_count:
        return ColumnType("number", "plain numbers")
    if all(map(table.is_missing, column.texts)):
        return ColumnType("empty", "no values")
    if texts and all(map(DIGIT_CODE.fullmatch, texts)) and not column.has_fractions:
        return ColumnType("category", f"digit codes such as {quote_value(texts[0])}")
    if texts and is_quantity_column(table, column, coverage := measure_coverage(table, column)):
        example = next(filter(PARSERS[coverage.name], texts), None)
        return ColumnType(
            coverage.name, f"cells such as {quote_value(example)}" if example else "mostly numbers"
        )
    return infer_text_type(table, column)
