"""Predict for one example that the user types."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

from wasm_core.datasets.column import Column
from wasm_core.datasets.features import CategoricalFeature, Feature, TextFeature
from wasm_core.datasets.table import Table
from wasm_core.datasets.tokeniser import UNKNOWN
from wasm_core.models.head_model import ClassProbability, ModelSummary
from wasm_core.models.table_model import TableModel
from wasm_core.models.word_model import WordModel
from wasm_core.results import RouteResult
from wasm_core.settings import Settings


class FormField(TypedDict):
    """`value` is a typical cell. A column with few categories lists them as `choices`."""

    name: str
    value: str
    is_numeric: bool
    choices: NotRequired[list[str]]


class NoModel(RouteResult):
    about: None


class RowPrediction(RouteResult):
    about: ModelSummary
    label: str
    fields: list[FormField]
    answers: list[ClassProbability]
    model: bytes


class WordPrediction(RouteResult):
    about: ModelSummary
    context: list[str]
    unknown: str
    answers: list[ClassProbability]
    model: bytes


def describe_field(feature: Feature, decimal_mark: str) -> FormField:
    if isinstance(feature, TextFeature):
        return {"name": feature.name, "value": feature.words[0], "is_numeric": False}
    if isinstance(feature, CategoricalFeature):
        field: FormField = {"name": feature.name, "value": feature.values[0], "is_numeric": False}
        return {**field, "choices": feature.values} if feature.vectors is None else field
    value = feature.format_typical_cell(decimal_mark)
    return {"name": feature.name, "value": value, "is_numeric": feature.notation.is_plain}


async def try_row(
    _: Settings, model: bytes | None = None, row: Mapping[str, str] | None = None
) -> RowPrediction | NoModel:
    """`row` holds the cells that differ from the typical ones."""
    if model is None:
        return NoModel(about=None)
    table_model = TableModel.read(model)
    schema = table_model.schema
    fields = [
        describe_field(feature, schema.dialect.decimal_mark) for feature in schema.features_in_file_order
    ]
    cells = {field["name"]: str((row or {}).get(field["name"], field["value"])) for field in fields}
    encoded = schema.encode(
        Table([Column.from_texts(name, [cell]) for name, cell in cells.items()], True, schema.dialect)
    )
    result: RowPrediction = {
        "about": table_model.describe(),
        "label": schema.label.name,
        "fields": fields,
        "answers": await table_model.predict_top_classes(encoded.inputs, schema.classes),
        "model": model,
    }
    if encoded.notes:
        result["notice"] = " ".join(encoded.notes)
    return result


async def next_words(_: Settings, model: bytes | None = None, prompt: str = "") -> WordPrediction | NoModel:
    if model is None:
        return NoModel(about=None)
    word_model = WordModel.read(model)
    context = word_model.encode_prompts([prompt])
    return {
        "about": word_model.describe(),
        "context": [word_model.vocabulary[word_id] for word_id in context[0]],
        "unknown": UNKNOWN,
        "answers": await word_model.predict_top_classes(context, word_model.vocabulary),
        "model": model,
    }
