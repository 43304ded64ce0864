"""Fit each column's feature on the training rows: scales, category lists and embeddings."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wasm_core.datasets.categories import Categories, find_boolean_aliases
from wasm_core.datasets.features import (
    MAX_TRAINING_INPUT,
    CategoricalFeature,
    Feature,
    NumericFeature,
    TextFeature,
    apply_signed_log,
    collect_words,
)
from wasm_core.datasets.quantities import Notation, parse_quantities
from wasm_core.datasets.table import Table
from wasm_core.datasets.target_encoding import Bags, TargetEncoding, fit_target_encoding

MAX_ONE_HOT_WIDTH = 100
MAX_VOCABULARY = 2**16
MIN_INDICATOR_FRACTION = 0.01
# Categories and texts encode to at most max(MIN_INPUT_BUDGET, INPUTS_PER_CELL × their cell count) inputs.
MIN_INPUT_BUDGET, INPUTS_PER_CELL = 12_000_000, 3
LONG_TAIL_RATIO = 3  # standard deviation / median deviation, which is 1.5 for a normal distribution
MEDIAN_SAMPLE_SIZE = 4096
DAYS_PER_YEAR, DAYS_PER_WEEK = 365.2425, 7.0
VECTOR_DECIMALS = 3


class FittedFeature(NamedTuple):
    """`cross_fitted` replaces the feature's first inputs in the training rows."""

    feature: Feature
    cross_fitted: NDArray[np.float16] | None = None


def estimate_median(values: NDArray[np.float64]) -> float:
    return float(np.median(values[:: 1 + len(values) // MEDIAN_SAMPLE_SIZE]))


def compute_gain(values: NDArray[np.floating]) -> float:
    """The factor that gives unit variance, or less if a value would exceed `MAX_TRAINING_INPUT`."""
    return 1 / (float(max(values.std(), np.abs(values).max() / MAX_TRAINING_INPUT)) or 1)


def fit_scaling(values: NDArray[np.float64]) -> tuple[float, float, float]:
    """The `mean`, `scale` and `squash` of a `NumericFeature`.

    Standardising a long tail or an outlier such as 99999 would compress all other values into one.
    Such a column is centred on its median and log-transformed instead.
    """
    if not len(values) or values.min() == values.max():
        return float(values[0]) if len(values) else 0.0, 0.0, 0.0
    offsets = values - (median := estimate_median(values))
    deviation, mean = estimate_median(np.abs(offsets[offsets != 0])), float(values.mean())
    if values.std() > LONG_TAIL_RATIO * deviation:
        return median, 1 / deviation, compute_gain(apply_signed_log(offsets / deviation))
    return mean, compute_gain(values - mean), 0.0


def compute_bounds(values: NDArray[np.float64]) -> tuple[float, ...]:
    """The range of `values` extended by its own length on each side, rounded so that it reveals no cell."""
    if not len(values) or not (span := float(np.ptp(values))):
        return ()
    decimals = 1 - int(np.floor(np.log10(span)))
    return round(float(values.min()) - span, decimals), round(float(values.max()) + span, decimals)


def choose_periods(days: NDArray[np.float64]) -> tuple[float, ...]:
    """The calendar cycles that the dates span: the year, the week and the day."""
    span, has_times = np.ptp(days) if len(days) else 0, bool((days % 1).any())
    cycles = (
        (DAYS_PER_YEAR, span > DAYS_PER_YEAR / 2),
        (DAYS_PER_WEEK, span > DAYS_PER_WEEK),
        (1.0, has_times),
    )
    return tuple(period for period, is_spanned in cycles if is_spanned)


def compute_max_width(widths: list[int], row_count: int) -> int:
    """The largest limit on a column's input count that keeps columns of these `widths` within the budget."""
    budget = max(MIN_INPUT_BUDGET // row_count, INPUTS_PER_CELL * len(widths))
    limits = range(MAX_ONE_HOT_WIDTH, 0, -1)
    return next(limit for limit in limits if np.minimum(widths, limit).sum() <= budget)


def standardise(encoding: TargetEncoding) -> tuple[NDArray[np.float32], NDArray[np.float16]]:
    """The vectors as the model file stores them, and the cross-fitted inputs on the same scale."""
    gain = min(
        compute_gain(encoding.cross_fitted), MAX_TRAINING_INPUT / (np.abs(encoding.vectors).max() or 1)
    )
    vectors = np.round(encoding.vectors * gain, VECTOR_DECIMALS).astype(np.float32)
    return vectors, (encoding.cross_fitted * gain).astype(np.float16)


@dataclass
class FeatureFitter:
    """Only `rows` affect a feature. `max_width` limits the input count of a category or a text.

    `groups` is the result of `find_duplicates`.
    """

    table: Table
    labels: NDArray[np.intp]
    rows: NDArray[np.intp]
    groups: NDArray[np.intp]
    max_width: int

    def fit_numeric(self, position: int, notation: Notation) -> FittedFeature:
        feature = self.fit_field(position, notation)
        if notation.kind == "pair":
            second_field = self.fit_field(position, replace(notation, field_index=1))
            feature = replace(feature, second_field=replace(second_field, flags_missing=False))
        return FittedFeature(feature)

    def fit_field(self, position: int, notation: Notation) -> NumericFeature:
        column = self.table.columns[position]
        values = parse_quantities(self.table, column, notation).values[self.rows]
        values = values[~np.isnan(values)]
        mean, scale, squash = fit_scaling(values)
        periods = choose_periods(values) if notation.kind == "date" else ()
        shape = (len(values) < len(self.rows), squash, notation, periods, compute_bounds(values))
        return NumericFeature(column.name, position, mean, scale, *shape)

    def rank_tokens(self, bags: Bags, token_count: int, min_count: int) -> tuple[NDArray[np.intp], Bags]:
        """The tokens in descending order of training count, and `bags` renumbered to match."""
        is_training = np.zeros(len(self.labels), bool)
        is_training[self.rows] = True
        counts = np.bincount(bags.tokens[is_training[bags.rows]], minlength=token_count)
        order = np.argsort(-counts, kind="stable")[
            : min(MAX_VOCABULARY, np.count_nonzero(counts >= min_count))
        ]
        ranks = np.full(token_count, -1, np.int32)
        ranks[order] = np.arange(len(order))
        return order, Bags(bags.rows, ranks[bags.tokens]).select(ranks[bags.tokens] >= 0)

    def fit_categorical(self, position: int, categories: Categories) -> FittedFeature:
        name, rows = self.table.columns[position].name, np.flatnonzero(categories.ids >= 0).astype(np.int32)
        order, bags = self.rank_tokens(Bags(rows, categories.ids[rows]), len(categories.names), min_count=1)
        if len(order) <= self.max_width:
            values = [categories.names[index] for index in np.sort(order)]
            return FittedFeature(CategoricalFeature(name, position, values, find_boolean_aliases(values)))
        encoding = fit_target_encoding(bags, len(order), self.labels, self.rows, self.groups, self.max_width)
        vectors, cross_fitted = standardise(encoding)
        counts = np.bincount(categories.ids[self.rows] + 1)[1:]
        frequent_count = int(np.count_nonzero(counts >= MIN_INDICATOR_FRACTION * len(self.rows)))
        indicator_count = min(frequent_count, self.max_width - vectors.shape[1])
        values = [categories.names[index] for index in order]
        return FittedFeature(
            CategoricalFeature(name, position, values, {}, vectors, indicator_count), cross_fitted
        )

    def fit_text(self, position: int) -> FittedFeature:
        column, word_ids = self.table.columns[position], defaultdict[str, int](count().__next__)
        order, bags = self.rank_tokens(collect_words(column, word_ids), len(word_ids), min_count=2)
        if not len(order):
            return FittedFeature(TextFeature(column.name, position, [], np.zeros((0, 0), np.float32)))
        encoding = fit_target_encoding(bags, len(order), self.labels, self.rows, self.groups, self.max_width)
        vectors, cross_fitted = standardise(encoding)
        words = list(word_ids)
        return FittedFeature(
            TextFeature(column.name, position, [words[i] for i in order], vectors), cross_fitted
        )
