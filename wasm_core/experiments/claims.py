"""Published claims, their conditions, and the rule that assigns a verdict to a run."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TypedDict

from wasm_core.experiments.measurements import MeasuredValue, Measurement
from wasm_core.experiments.sources import Source


class Verdict(StrEnum):
    """A model-labelled judgement of a claim. It applies only to the published settings."""

    HOLDS = "holds"
    MISLEADING = "holds but misleading"
    FALSE = "false"
    UNCLEAR = "not reproducible from the description"
    UNTESTABLE = "untestable"


class Method(StrEnum):
    """The method by which a claim's value is obtained."""

    MEASURED = "measured"  # by training, simulating or enumerating
    RECOMPUTED = "recomputed"  # by arithmetic on the source's figures or formula
    NOT_MEASURED = "not measured"


LARGE_RATIO = 100  # the least ratio that supports "far fewer" or "far better"

# At other settings these replace the verdict and its meaning. The key is the value of the claim's condition.
COMPUTED_VERDICTS = {True: "condition met", False: "condition not met", None: "not judged"}
OTHER_SETTINGS_MEANING = "These are not the published settings, so the model-labelled verdict does not apply."


class ClaimRow(TypedDict):
    """`measured` is `values` formatted as text."""

    id: str
    says: str
    stated: str
    measured: str | None
    values: dict[str, MeasuredValue]
    method: str
    condition: str | None
    condition_met: bool | None
    verdict: str
    meaning: str
    source: str | None
    source_url: str | None


@dataclass(frozen=True)
class Condition:
    """A claim's assertion about its measurement, as text and as a predicate.

    `predicate` receives the measured values that its parameters name. It returns None if it does not apply.
    """

    description: str
    predicate: Callable[..., object]

    def evaluate(self, measurement: Measurement) -> bool | None:
        names = inspect.signature(self.predicate).parameters
        is_met = self.predicate(*(measurement.values[name] for name in names))
        return None if is_met is None else bool(is_met)


@dataclass(frozen=True)
class Claim:
    """`meaning` explains the verdict, or why the claim is not measured."""

    id: str
    says: str
    stated: str
    verdict: Verdict
    meaning: str
    condition: Condition | None = None
    method: Method = Method.MEASURED
    source: Source | None = None

    @property
    def has_measurement(self) -> bool:
        return self.method != Method.NOT_MEASURED

    def make_row(self, measurement: Measurement | None = None, is_default: bool = True) -> ClaimRow:
        """`is_default` says whether `measurement` was made at the published settings."""
        is_met = self.condition.evaluate(measurement) if self.condition and measurement else None
        verdict_applies = is_default or not self.has_measurement
        return {
            "id": self.id,
            "says": self.says,
            "stated": self.stated,
            "measured": str(measurement) if measurement else None,
            "values": measurement.serialise_values() if measurement else {},
            "method": self.method.value,
            "condition": self.condition.description if self.condition else None,
            "condition_met": is_met,
            "verdict": self.verdict.value if verdict_applies else COMPUTED_VERDICTS[is_met],
            "meaning": self.meaning if verdict_applies else OTHER_SETTINGS_MEANING,
            "source": self.source.title if self.source else None,
            "source_url": self.source.url if self.source else None,
        }
