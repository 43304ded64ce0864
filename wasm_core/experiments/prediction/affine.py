"""Per-channel trigrams on an affine sequence with random jumps."""

from dataclasses import dataclass

import numpy as np

from wasm_core.experiments import panels
from wasm_core.experiments.claims import LARGE_RATIO, Claim, Condition, Method, Verdict
from wasm_core.experiments.harness import SEVEN_CHANNELS, Experiment, Result, moduli_setting
from wasm_core.experiments.learners import BoolArray, IntArray, count_pairs, make_range
from wasm_core.experiments.measurements import Measurement
from wasm_core.experiments.ngrams import NO_JUMP, generate_affine_walk, predict_channel_modes
from wasm_core.experiments.panels import ACCURACY_AXIS, Axis
from wasm_core.experiments.sources import RING_PAGE
from wasm_core.ring import Ring
from wasm_core.settings import Settings, define_seed_setting, define_setting

TRAINING_LENGTH, TEST_LENGTH = 20_000, 5000
NOISE_LEVELS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6)

EXPERIMENT = Experiment(
    1,
    "Noisy affine sequences",
    "Can small tables predict a sequence over 214 million symbols?",
    Claim(
        "trigram-table-size",
        "Trigrams by channel are far smaller than a flat table of pairs",
        "142,956 entries against over 45 thousand trillion",
        Verdict.MISLEADING,
        "A flat table would store only the pairs that it has seen.",
        Condition(
            f"The flat table has at least {LARGE_RATIO} times the entries of the trigram tables",
            lambda trigram_entries, flat_entries: LARGE_RATIO * trigram_entries <= flat_entries,
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "trigram-58",
        "They predict noisy affine sequences",
        "58% exact; 60.7% to 70.4% by channel",
        Verdict.UNCLEAR,
        "The noise is not given, and it sets the score. We chose it to land near the stated figure. Bigrams, "
        "or two fitted numbers, do better whenever there is any.",
        Condition(
            "At least 58% of the trigram predictions are exact",
            lambda trigram_accuracy: trigram_accuracy >= 0.58,
        ),
    ),
    Claim(
        "trigram-vs-random",
        "That is far better than guessing",
        "124 million times",
        Verdict.MISLEADING,
        "The sequence is made by a rule that splits, so this measures the size of the ring.",
        Condition(
            f"The trigrams are at least {LARGE_RATIO} times as accurate as a uniform guess",
            lambda ratio: ratio >= LARGE_RATIO,
        ),
    ),
    source=RING_PAGE,
)


@dataclass(frozen=True)
class AffineSettings(Settings):
    ring: tuple[int, ...] = moduli_setting(SEVEN_CHANNELS)
    multiplier: int = define_setting(137, "Multiplier", "The a in x → ax + 1.", 0, 10**9)
    noise: float = define_setting(0.35, "Noise", "The probability of a random jump.", 0, 0.95, step=0.05)
    seed: int = define_seed_setting()


def predict_affine(residues: IntArray, modulus: int) -> IntArray:
    """Predict the test residues with the map a·r + b that has the most matches in the training data."""
    r = make_range(modulus)
    counts = count_pairs(residues[: TRAINING_LENGTH - 1], residues[1:TRAINING_LENGTH], modulus, modulus)
    candidates = (r[:, None, None] * r + r[:, None]).reshape(-1, modulus) % modulus
    return candidates[counts[r, candidates].sum(axis=1).argmax()][residues[TRAINING_LENGTH - 1 : -1]]


def evaluate_predictors(ring: Ring, settings: AffineSettings, noise: float) -> dict[str, BoolArray]:
    """For each model, mark the correct predictions by channel and test position."""
    rng, length = np.random.default_rng(settings.seed), TRAINING_LENGTH + TEST_LENGTH
    jumps = np.where(
        rng.random(length) < noise, rng.integers(ring.size, size=length, dtype=np.int64), NO_JUMP
    )
    sequence = generate_affine_walk(settings.multiplier, ring.size, jumps)
    predictions = {
        "Trigrams": predict_channel_modes(ring, sequence, TRAINING_LENGTH),
        "Bigrams": predict_channel_modes(ring, sequence, TRAINING_LENGTH, context_length=1),
        "A fitted line": np.array([predict_affine(sequence % m, m) for m in ring.moduli]),
    }
    return {
        name: residues == ring.split(sequence[TRAINING_LENGTH:]) for name, residues in predictions.items()
    }


def run(settings: AffineSettings) -> Result:
    ring = Ring(settings.ring)
    is_correct = evaluate_predictors(ring, settings, settings.noise)
    noise_sweep = [evaluate_predictors(ring, settings, noise) for noise in NOISE_LEVELS]
    trigram_accuracy, bigram_accuracy, line_accuracy = (
        mask.all(axis=0).mean() for mask in is_correct.values()
    )
    channel_accuracies = is_correct["Trigrams"].mean(axis=1)
    return EXPERIMENT.report(
        settings,
        {
            "trigram-table-size": Measurement(
                "{trigram_entries} against {flat_entries}; a sparse table needs at most {max_sparse_entries}",
                trigram_entries=sum(m**3 for m in ring.moduli),
                flat_entries=ring.size**2,
                max_sparse_entries=TRAINING_LENGTH,
            ),
            "trigram-58": Measurement(
                "{trigram_accuracy:.1%} exact; {min_channel_accuracy:.1%} to {max_channel_accuracy:.1%} by "
                "channel; bigrams {bigram_accuracy:.1%}, a fitted line {line_accuracy:.1%}",
                trigram_accuracy=trigram_accuracy,
                min_channel_accuracy=channel_accuracies.min(),
                max_channel_accuracy=channel_accuracies.max(),
                bigram_accuracy=bigram_accuracy,
                line_accuracy=line_accuracy,
            ),
            "trigram-vs-random": Measurement("{ratio:,.0f} times", ratio=trigram_accuracy * ring.size),
        },
        panels.lines(
            "Exact predictions",
            "A prediction is exact when every channel is correct. Models with equal scores overlap.",
            Axis("Noise", "percent"),
            ACCURACY_AXIS,
            NOISE_LEVELS,
            {name: [masks[name].all(axis=0).mean() for masks in noise_sweep] for name in is_correct},
        ),
        panels.bars(
            "Trigrams, by channel",
            f"With {settings.noise:.0%} noise, on {TEST_LENGTH:,} test steps.",
            ACCURACY_AXIS,
            {f"mod {m}": accuracy for m, accuracy in zip(ring.moduli, channel_accuracies, strict=True)},
        ),
    )
