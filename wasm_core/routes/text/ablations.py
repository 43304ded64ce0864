"""Ablations: Kneser-Ney against order and training size, and `mix` with fixed or learned weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

from shaders.kernels.experts import EXPERTS
from wasm_core.progress import ProgressTracker
from wasm_core.results import Progress
from wasm_core.routes.text.passage import TextResult
from wasm_core.routes.text.predict import EVENT_COUNTS, MAX_ORDER, CountingSettings
from wasm_core.settings import Settings, define_setting
from wasm_core.text.kneser_ney import predict_bytes
from wasm_core.text.mix import predict_mixed
from wasm_core.text.scoring import SplitText

MAX_SCORED_BYTES = 20_000
FIXED_WEIGHTS = {"Multiplied": 1, "Averaged": 1 / len(EXPERTS)}


class LabelledScore(TypedDict):
    label: str
    bits_per_byte: float


class SizeScore(LabelledScore):
    bytes: int


class OrderScore(TypedDict):
    order: int
    bits_per_byte: float


class CountingResult(TextResult):
    by_size: list[SizeScore]
    by_order: list[OrderScore]
    order: int


def sweep_counting_models(
    settings: CountingSettings, file: bytes = b""
) -> Iterator[Progress | CountingResult]:
    """Score every point on the same bytes. A smaller training set is the part nearest to the split."""
    text = SplitText.from_bytes(file).truncate(len(file), MAX_SCORED_BYTES)
    sizes = [size for power in range(3, 9) if (size := 10**power) < 0.7 * text.split] + [text.split]
    models = [
        settings.build_model("kn"),
        settings.build_model("skip"),
        *(settings.build_model("events", count) for count in reversed(EVENT_COUNTS)),
        settings.build_model("residues"),
    ]
    tracker = ProgressTracker(len(models) * sum(sizes) / text.split + MAX_ORDER)
    result = CountingResult(
        by_size=[],
        by_order=[],
        order=settings.order,
        training_bytes=text.split,
        held_out_bytes=len(text.held_out),
    )
    for label, predict in models:
        for size in sizes:
            prediction = yield from tracker.track(label, predict(text.truncate(size)), size / text.split)
            result["by_size"].append(
                {"label": label, "bytes": size, "bits_per_byte": prediction.bits_per_byte}
            )
    for order in range(1, MAX_ORDER + 1):
        prediction = yield from tracker.track(f"KN-{order}", predict_bytes(text, order))
        result["by_order"].append({"order": order, "bits_per_byte": prediction.bits_per_byte})
    yield result


@dataclass(frozen=True)
class WeightingSettings(Settings):
    sample: int = define_setting(
        100_000,
        "Bytes to read first",
        "Taken from just before the held-out tenth.",
        choices={size: f"{size:,}" for size in (1000, 10_000, 100_000, 1_000_000)},
    )


class ExpertWeight(TypedDict):
    expert: str
    weight: float


class WeightingResult(TextResult):
    scores: list[LabelledScore]
    weights: list[ExpertWeight]
    total_weight: float


def compare_weightings(
    settings: WeightingSettings, file: bytes = b""
) -> Iterator[Progress | WeightingResult]:
    """Run `mix` three times: with weights of 1, with equal weights that sum to 1, and with learned ones."""
    text = SplitText.from_bytes(file).truncate(settings.sample, MAX_SCORED_BYTES)
    tracker = ProgressTracker(len(FIXED_WEIGHTS) + 1)
    scores: list[LabelledScore] = []
    for label, fixed_weight in (FIXED_WEIGHTS | {"Learned": None}).items():
        prediction = yield from tracker.track(label, predict_mixed(text, fixed_weight=fixed_weight))
        scores.append({"label": label, "bits_per_byte": prediction.bits_per_byte})
    weights = prediction.weights
    yield WeightingResult(
        scores=scores,
        weights=[{"expert": name, "weight": weight} for name, weight in zip(EXPERTS, weights, strict=True)],
        total_weight=float(weights.sum()),
        training_bytes=text.split,
        held_out_bytes=len(text.held_out),
    )
