"""The split perceptron on a ring that is too large for a flat one."""

from dataclasses import dataclass

import numpy as np

from wasm_core.experiments import panels
from wasm_core.experiments.claims import LARGE_RATIO, Claim, Condition, Method, Verdict
from wasm_core.experiments.harness import FIVE_CHANNELS, Experiment, Result, moduli_setting
from wasm_core.experiments.learners import ChannelTables, make_range
from wasm_core.experiments.measurements import Measurement, count_true
from wasm_core.experiments.panels import ACCURACY_AXIS, Axis
from wasm_core.experiments.sources import RING_PAGE
from wasm_core.experiments.target import define_target_setting, evaluate_target
from wasm_core.ring import Ring
from wasm_core.settings import Settings, define_seed_setting, define_setting

TEST_POINTS = 2000

EXPERIMENT = Experiment(
    2,
    "Prime powers",
    "Does it still work with nearly a million classes?",
    Claim(
        "prime-power-params",
        "On five prime powers the saving is enormous",
        "3,292 weights against 941 billion",
        Verdict.MISLEADING,
        "Nobody would build the flat layer. Beside a dense layer on the same residues, the saving is about "
        "threefold.",
        Condition(
            f"The flat model has at least {LARGE_RATIO} times the weights of the split one",
            lambda split_weights, flat_weights: LARGE_RATIO * split_weights <= flat_weights,
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "prime-power-accuracy",
        "The five-channel perceptron makes no mistakes",
        "50/50",
        Verdict.HOLDS,
        "It is right on the whole ring as soon as the largest channel has met each of its residues.",
        Condition("The model is correct on every element", lambda accuracy: accuracy.is_complete),
    ),
    source=RING_PAGE,
)


@dataclass(frozen=True)
class PrimePowerSettings(Settings):
    ring: tuple[int, ...] = moduli_setting(FIVE_CHANNELS, max_size=10**6)
    target: str = define_target_setting("x^2")
    examples: int = define_setting(49, "Examples", "Training uses x = 0, 1, 2 and so on.", 2, 100, step=1)
    seed: int = define_seed_setting()


def run(settings: PrimePowerSettings) -> Result:
    ring = Ring(settings.ring)
    x = make_range(ring.size)
    y = evaluate_target(settings.target, x, ring.size)
    test_x = np.random.default_rng(settings.seed).choice(x, TEST_POINTS)
    example_counts = range(1, settings.examples + 1)
    models = [ChannelTables.from_perceptrons(ring, x[:count], y[:count]) for count in example_counts]
    is_correct = np.array([ring.split(model(test_x)) == ring.split(y[test_x]) for model in models])
    curves = {f"mod {m}": is_correct[:, i].mean(axis=1) for i, m in enumerate(ring.moduli)}
    split_weights, dense_weights, flat_weights = ring.block_entries, ring.outputs**2, ring.size**2
    return EXPERIMENT.report(
        settings,
        {
            "prime-power-params": Measurement(
                "{split_weights} against {flat_weights}; a dense layer has {dense_weights}, or "
                "{dense_ratio:.2f}×",
                split_weights=split_weights,
                flat_weights=flat_weights,
                dense_weights=dense_weights,
                dense_ratio=dense_weights / split_weights,
            ),
            "prime-power-accuracy": Measurement("{accuracy}", accuracy=count_true(models[-1](x) == y)),
        },
        panels.lines(
            "Accuracy as examples arrive",
            f"On {TEST_POINTS:,} random elements. After {settings.examples} examples, "
            f"{is_correct[-1].all(axis=0).mean():.1%} of them are correct in every channel.",
            Axis("Examples", "whole"),
            ACCURACY_AXIS,
            example_counts,
            curves | {"All channels": is_correct.all(axis=1).mean(axis=1)},
        ),
        panels.bars(
            "Weights",
            f"Encoding x as residues saves a factor of {flat_weights / dense_weights:,.1f}, and separating "
            f"the channels a further {dense_weights / split_weights:.1f}.",
            Axis("Weights, on a log scale", "compact", log=True),
            {"Split": split_weights, "Dense, on residues": dense_weights, "Flat": flat_weights},
        ),
    )
