"""Encode a column as a network's inputs. Each feature's fields are keys of the model file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wasm_core.datasets.categories import lookup_categories
from wasm_core.datasets.cell_parsing import DATES
from wasm_core.datasets.column import Column
from wasm_core.datasets.quantities import Notation, parse_quantities
from wasm_core.datasets.table import Table
from wasm_core.datasets.target_encoding import Bags, pool_vectors
from wasm_core.datasets.tokeniser import split_cell_words

MAX_INPUT = 1000.0  # inputs are clipped to this magnitude, so that no sum overflows
MAX_TRAINING_INPUT = 16.0  # keeps a column that is nearly always 0 within a protected model's range


class CellIssues(NamedTuple):
    """Masks of the rows whose cell is missing, unknown to the model, or far outside the training range."""

    missing: NDArray[np.bool_]
    unknown: NDArray[np.bool_] | None = None
    out_of_range: NDArray[np.bool_] | None = None


def apply_signed_log(z: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sign(z) * np.log(1 + np.abs(z))


@dataclass(frozen=True)
class NumericFeature:
    """The first input is z = (value − mean) × scale, or squash × sign(z) × log(1 + |z|) if `squash` is set.

    A missing value gives 0. Further inputs flag a missing value, flag a limit such as <0.5, and give a date's
    sine and cosine for each of `periods`. `bounds` is the range outside which a value is reported.
    For a pair such as 120/80, the inputs of `second_field` come last.
    """

    name: str
    position: int
    mean: float = 0.0
    scale: float = 1.0
    flags_missing: bool = False
    squash: float = 0.0
    notation: Notation = field(default_factory=Notation)
    periods: tuple[float, ...] = ()
    bounds: tuple[float, ...] = ()
    second_field: NumericFeature | None = None

    @property
    def width(self) -> int:
        second_width = self.second_field.width if self.second_field else 0
        return 1 + self.flags_missing + self.notation.has_limits + 2 * len(self.periods) + second_width

    def format_typical_cell(self, decimal_mark: str) -> str:
        cell = self.notation.format_value(self.mean, decimal_mark)
        return f"{cell}/{self.second_field.format_typical_cell(decimal_mark)}" if self.second_field else cell

    def encode(self, table: Table, column: Column, out: NDArray[np.float32]) -> CellIssues:
        values, limits = parse_quantities(table, column, self.notation)
        z, is_missing = (values - self.mean) * self.scale, np.isnan(values)
        out[0] = np.clip(self.squash * apply_signed_log(z) if self.squash else z, -MAX_INPUT, MAX_INPUT)
        angles = [values * (2 * np.pi / period) for period in self.periods]
        waves = [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        for index, row in enumerate(
            [is_missing] * self.flags_missing + [limits] * (limits is not None) + waves, 1
        ):
            out[index] = row
        if is_missing.any():
            np.nan_to_num(out, copy=False)
        low, high = self.bounds or (-np.inf, np.inf)
        is_out_of_range = (values < low) | (values > high)
        if self.second_field:
            issues = self.second_field.encode(table, column, out[-self.second_field.width :])
            if issues.out_of_range is not None:
                is_out_of_range |= issues.out_of_range
        return CellIssues(is_missing, out_of_range=is_out_of_range)


@dataclass(frozen=True)
class CategoricalFeature:
    """The first `indicator_count` of `values` have one-hot inputs, and all do if it is None.

    `vectors` holds an embedding for each value, if any. An unknown or missing value gives zeros.
    `aliases` maps other words for a value to that value.
    """

    name: str
    position: int
    values: list[str]
    aliases: dict[str, str] = field(default_factory=dict)
    vectors: NDArray[np.float32] | None = None
    indicator_count: int | None = None

    @property
    def one_hot_width(self) -> int:
        return len(self.values) if self.indicator_count is None else self.indicator_count

    @property
    def width(self) -> int:
        return self.one_hot_width + (0 if self.vectors is None else self.vectors.shape[1])

    def lookup_rows(self, table: Table, column: Column) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """Each row's index into `values`, or -1, and whether its cell is missing."""
        texts, ids = table.factorise(column)
        indices = lookup_categories(self.values, self.aliases, texts)
        return indices[ids], ((indices < 0) & np.array(list(map(table.is_missing, texts)), bool))[ids]

    def encode(self, table: Table, column: Column, out: NDArray[np.float32]) -> CellIssues:
        indices, is_missing = self.lookup_rows(table, column)
        rows = np.flatnonzero(indices >= 0)
        if self.vectors is not None:
            out[: self.vectors.shape[1], rows] = self.vectors[indices[rows]].T
        rows = rows[indices[rows] < self.one_hot_width]
        out[self.width - self.one_hot_width + indices[rows], rows] = 1
        return CellIssues(is_missing, (indices < 0) & ~is_missing)


def collect_words(column: Column, word_ids: Mapping[str, int]) -> Bags:
    """Collect the words of each row that are in `word_ids`. If it is a `defaultdict`, new words are added."""
    texts, text_ids = column.factorise()
    is_growing = hasattr(word_ids, "__missing__")
    words_by_text = [
        np.array(
            [word_ids[word] for word in split_cell_words(text) if is_growing or word in word_ids], np.int32
        )
        for text in texts
    ]
    lengths = np.array(list(map(len, words_by_text)))[text_ids]
    rows = np.arange(len(text_ids), dtype=np.int32).repeat(lengths)
    return Bags(rows, np.concatenate([words_by_text[text_id] for text_id in text_ids.tolist()]))


@dataclass(frozen=True)
class TextFeature:
    """The inputs are the sum of the `vectors` of a cell's known `words`, over the root of their count."""

    name: str
    position: int
    words: list[str]
    vectors: NDArray[np.float32]

    @property
    def width(self) -> int:
        return self.vectors.shape[1]

    @cached_property
    def word_ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def encode(self, table: Table, column: Column, out: NDArray[np.float32]) -> CellIssues:
        bags = collect_words(column, self.word_ids)
        pool_vectors(bags, self.vectors, out)
        np.clip(out, -MAX_TRAINING_INPUT, MAX_TRAINING_INPUT, out=out)
        texts, text_ids = column.factorise()
        is_missing = np.array(list(map(table.is_missing, texts)), bool)[text_ids]
        return CellIssues(is_missing, (np.bincount(bags.rows, minlength=len(text_ids)) == 0) & ~is_missing)


type Feature = NumericFeature | CategoricalFeature | TextFeature


def restore_vectors(rows: Any, count: int) -> NDArray[np.float32]:
    vectors = np.array(rows, np.float32).reshape(count, -1)
    if not np.isfinite(vectors).all():
        raise ValueError("a column’s vectors are not finite")
    return vectors


def restore_categorical(description: Mapping[str, Any]) -> CategoricalFeature:
    values, aliases = list(map(str, description["values"])), dict(description.get("aliases", {}))
    vectors, indicator_count = description.get("vectors"), description.get("indicator_count")
    if len(set(values)) < max(len(values), 1) or not set(aliases.values()) <= set(values):
        raise ValueError("a column’s values repeat, or it has none")
    if indicator_count is not None and not 0 <= indicator_count <= len(values):
        raise ValueError("a column has more indicators than values")
    vectors = None if vectors is None else restore_vectors(vectors, len(values))
    name, position = str(description["name"]), int(description["position"])
    return CategoricalFeature(name, position, values, aliases, vectors, indicator_count)


def restore_notation(description: Mapping[str, Any]) -> Notation:
    if "notation" not in description:  # model file 1 has one unit and no notation
        return Notation(units=dict.fromkeys(("", str(description["unit"])), 1.0))
    notation = Notation(**description["notation"])
    if (
        notation.kind not in ("number", "duration", "date", "pair")
        or notation.field_index not in (0, 1)
        or notation.date_order not in ("", *DATES)
        or notation.decimal_mark not in ("", ".", ",")
        or not 0 < min(notation.units.values()) <= max(notation.units.values()) < np.inf
    ):
        raise ValueError("a column’s notation is invalid")
    return notation


def restore_feature(description: Mapping[str, Any]) -> Feature:
    """Parse a feature's entry in a model file of any version."""
    if "values" in description:
        return restore_categorical(description)
    if "words" in description:
        words = list(map(str, description["words"]))
        vectors = restore_vectors(description["vectors"], len(words))
        return TextFeature(str(description["name"]), int(description["position"]), words, vectors)
    feature = restore_numeric(description)
    if feature.notation.kind == "pair":
        return replace(feature, second_field=restore_numeric(description["second_field"]))
    return feature


def restore_numeric(description: Mapping[str, Any]) -> NumericFeature:
    name, position = str(description["name"]), int(description["position"])
    periods, bounds = (tuple(map(float, description.get(key, ()))) for key in ("periods", "bounds"))
    if len(bounds) not in (0, 2) or not all(periods):
        raise ValueError("a column’s bounds or periods are invalid")
    mean, scale, squash = (
        float(description["mean"]),
        float(description["scale"]),
        float(description.get("squash", 0)),
    )
    if "bounds" not in description and scale and not squash:  # model file 1 implies them
        bounds = (mean - 2 * MAX_TRAINING_INPUT / scale, mean + 2 * MAX_TRAINING_INPUT / scale)
    flags_missing, notation = bool(description["flags_missing"]), restore_notation(description)
    return NumericFeature(name, position, mean, scale, flags_missing, squash, notation, periods, bounds)
