"""The settings of the routes that train and predict."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

from wasm_core import heads
from wasm_core.backends import define_device_setting
from wasm_core.datasets.read_options import AUTO, ReadOptions
from wasm_core.settings import Settings, define_seed_setting, define_setting

ALL_HEADS, CONTROLS = "all", "controls"
HEAD_CHOICES = {ALL_HEADS: "All five, compared", **heads.HEADS}
MAX_VOCABULARY = 2**17


def define_head_setting(default: str, choices: dict[str, str] = HEAD_CHOICES) -> Any:
    return define_setting(
        default, "Head", "The output layer. All heads share one backbone design.", choices=choices
    )


def define_moduli_setting() -> Any:
    return define_setting(
        (), "Moduli", "Coprime, as in 7,8,9. Leave empty to have them chosen.", 2, 2**20, advanced=True
    )


def define_hyperparameter(label: str, help: str, high: float, zero: float = 0) -> Any:
    return define_setting(zero, label, f"{help} 0 selects a default for the data.", 0, high, advanced=True)


def define_read_option(label: str, help: str, choices: dict[str, str] | None = None) -> Any:
    return define_setting(AUTO, label, help, choices=choices and {AUTO: "Detect", **choices}, advanced=True)


@dataclass(frozen=True)
class LearningSettings(Settings):
    head: str = define_head_setting("full")
    seeds: int = define_setting(1, "Runs", "Each uses the next seed. Several show the spread.", 1, 20)
    seed: int = define_seed_setting()
    moduli: tuple[int, ...] = define_moduli_setting()
    codes: tuple[int, ...] = define_setting(
        (),
        "Codes",
        "An integer for each class, in order. Leave empty to learn them.",
        0,
        2**53,
        advanced=True,
    )
    width: int = define_hyperparameter("Width", "Units in each hidden layer.", 4096)
    depth: int = define_hyperparameter("Depth", "Hidden layers.", 8)
    epochs: int = define_hyperparameter("Epochs", "The maximum number of passes over the data.", 100_000)
    batch: int = define_hyperparameter("Batch", "Examples in each step, a multiple of 16.", 1024)
    rate: float = define_hyperparameter("Learning rate", "Adam’s step size.", 10, 0.0)
    device: str = define_device_setting(advanced=True)

    @property
    def heads(self) -> list[str]:
        return list(heads.HEADS) if self.head == ALL_HEADS else [self.head]


@dataclass(frozen=True)
class ReadingSettings(Settings):
    """The fields of `ReadOptions`."""

    header: str = define_read_option(
        "Header", "Whether a row names the columns.", {"yes": "Present", "no": "Absent"}
    )
    separator: str = define_read_option(
        "Separator",
        "The character between cells.",
        {name: name.title() for name in ("comma", "semicolon", "tab", "bar", "space", "none")},
    )
    decimal: str = define_read_option(
        "Decimal mark", "Decides what 1,234 means.", {"point": "Point", "comma": "Comma"}
    )
    encoding: str = define_read_option("Encoding", "Such as utf-8, cp1250 or shift_jis.")
    missing: str = define_read_option(
        "Missing values",
        "Comma-separated words that mean a missing value, as in NA,-999. An empty cell always does.",
    )
    dates: str = define_read_option(
        "Dates",
        "Decides what 01/02/2024 means.",
        {"day-first": "Day first", "month-first": "Month first", "year-first": "Year first"},
    )
    quotes: str = define_read_option(
        "Quotes",
        "Whether double quotes enclose cells.",
        {"csv": "Enclose cells", "literal": "Ordinary characters"},
    )
    unnamed: str = define_read_option(
        "Unnamed column", "The column that a short header omits.", {"first": "First", "last": "Last"}
    )
    sheet: str = define_read_option("Sheet", "A workbook’s sheet, by name or by number from 1.")

    def get_read_options(self) -> dict[str, str]:
        names = {field.name for field in dataclasses.fields(ReadOptions)}
        return {name: str(value) for name, value in self.as_dict().items() if name in names}


@dataclass(frozen=True)
class TableSettings(ReadingSettings, LearningSettings):
    """Column names are not settings here, because a page's URL must not contain the user's data."""

    spellings: str = define_read_option(
        "Spellings",
        "Whether Yes and yes, or 1.1 and 1.10, are one category.",
        {"merge": "One category", "distinct": "Different categories"},
    )
    suffixes: str = define_read_option(
        "Suffix B", "Decides what 582B means beside 4K and 12M.", {"billions": "Billions", "bytes": "Bytes"}
    )
    final_fit: bool = define_setting(
        False, "Final fit on all rows", "After scoring, train the saved model again on every row."
    )


@dataclass(frozen=True)
class TrainSettings(TableSettings):
    label: str = define_setting(
        "", "Label", "The column to predict, by name or by number from 1. Guessed if empty."
    )
    skip: str = define_setting("", "Skip", "Comma-separated columns to leave out.")
    numbers: str = define_setting("", "Numbers", "Comma-separated columns to read as numbers.")
    categories: str = define_setting("", "Categories", "Comma-separated columns to read as categories.")
    texts: str = define_setting("", "Texts", "Comma-separated columns to read as free text.")


@dataclass(frozen=True)
class WordSettings(LearningSettings):
    head: str = define_head_setting("residue", HEAD_CHOICES | {CONTROLS: "Full, residue and the controls"})
    vocabulary: int = define_setting(
        4096, "Vocabulary", "The commonest words; the rest count as one.", 3, MAX_VOCABULARY
    )
    context: int = define_setting(heads.CONTEXT, "Context", "The number of preceding words used.", 1, 16)
    residue_embeddings: bool = define_setting(
        False, "Residue embeddings", "Split the input table into channels too.", advanced=True
    )

    PRESETS: ClassVar = {"A quick look": {"vocabulary": 1024, "epochs": 1}, "The whole job": {}}

    @property
    def heads(self) -> list[str]:
        return ["full", "residue"] if self.head == CONTROLS else super().heads


@dataclass(frozen=True)
class PredictSettings(ReadingSettings):
    kill: tuple[int, ...] = define_setting(
        (), "Kill", "The moduli of channels to disable, as in 8,9.", 2, 2**31
    )
    all_probabilities: bool = define_setting(
        False, "Every class’s probability", "Add a column for each class of a table model."
    )
