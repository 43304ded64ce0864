"""User overrides of a table's detected format, and the error raised when the format is ambiguous."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from wasm_core.errors import InputError

AUTO = "auto"


@dataclass(frozen=True)
class ReadOptions:
    """`AUTO` infers an option from the file. The `data.*` routes' settings list the other values."""

    header: str = AUTO
    separator: str = AUTO
    decimal: str = AUTO
    encoding: str = AUTO
    missing: str = AUTO
    dates: str = AUTO
    spellings: str = AUTO
    suffixes: str = AUTO
    quotes: str = AUTO
    unnamed: str = AUTO
    sheet: str = AUTO


DEFAULT_OPTIONS = ReadOptions()


class AmbiguityError(InputError):
    """The file has several plausible readings. `choices` maps each value of `option` to its effect."""

    def __init__(self, problem: str, option: str, choices: Mapping[str, str]) -> None:
        alternatives = (f"--{option} {shlex.quote(value)} ({effect})" for value, effect in choices.items())
        super().__init__(f"{problem} Choose {' or '.join(alternatives)}.")
        self.problem, self.option, self.choices = problem, option, choices

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return AmbiguityError, (self.problem, self.option, self.choices)
