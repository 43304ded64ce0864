"""The Horner-RNN model card's figures, checked against each other and against our own cell."""

import math

import numpy as np

from wasm_core import backends
from wasm_core.arithmetic.horner import Multiplier
from wasm_core.arithmetic.problems import count_correct, generate_problems
from wasm_core.experiments.claims import Claim, Condition, Method, Verdict
from wasm_core.experiments.harness import Experiment, Result
from wasm_core.experiments.measurements import Measurement, Proportion, count_true
from wasm_core.experiments.sources import HORNER_CARD
from wasm_core.models.horner_model import load_automaton
from wasm_core.settings import Settings

SMALL_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31)
PROBLEM_COUNT, PRIME_BITS = 100, 128
# The card's figures.
STATED_EXAMPLE = (123456789, 987654321, 4294967291)
STATED_TIER_ACCURACIES, TIER_COUNT = (1, 1, 1, 0.99, 0.98, 0.97), 10
STATED_MLP_ACCURACY, STATED_TCN_ACCURACY, STATED_ERROR_RATIO = 0.26, 0.97, 15
STATED_MLP_MEGABYTES, STATED_TCN_MEGABYTES = 950, 16
# Shapes inferred from the card. An MLP has input bits, hidden units and a count of square matrices.
MLP_SHAPES = ((16, 4096, 3), (32, 6144, 3), (64, 4096, 14))
TCN_CHANNELS, TCN_CONVOLUTIONS, TCN_KERNEL_SIZE = 256, 20, 3

EXPERIMENT = Experiment(
    1,
    "The Horner cell",
    "Can one learned step multiply modulo any prime?",
    Claim(
        "horner-recurrence",
        "Doubling and adding gives the product, and a step subtracts 0, p or 2p",
        "exact",
        Verdict.HOLDS,
        "This is Horner’s rule, checked for every pair of operands below each prime up to 31.",
        Condition(
            "Every product is correct, and no step subtracts more than 2p",
            lambda accuracy, max_quotient: accuracy.is_complete and max_quotient <= 2,
        ),
    ),
    Claim(
        "horner-params",
        "The sizes of the four cells",
        "50M, 114M, 236M, 3.9M",
        Verdict.HOLDS,
        "Layer shapes inferred from the card’s widths and depths give these counts.",
        Condition(
            "Each count is within 2% of the stated one",
            lambda millions: np.allclose(millions, [50, 114, 236, 3.9], rtol=0.02),
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "horner-size-ratio",
        "The TCN’s file is a small fraction of the largest MLP’s",
        "about 60 times",
        Verdict.HOLDS,
        "It is the ratio of the two stated file sizes.",
        Condition("The ratio is within 5% of 60", lambda ratio: math.isclose(ratio, 60, rel_tol=0.05)),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "horner-step-error",
        "A lower error a step takes 128-bit accuracy from 0.26 to 0.97",
        "about 15 times lower",
        Verdict.UNCLEAR,
        "If errors are independent and each is fatal, that gain needs three times the stated cut.",
        Condition(
            "The implied ratio of step errors is within 20% of 15",
            lambda error_ratio: math.isclose(error_ratio, STATED_ERROR_RATIO, rel_tol=0.2),
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "horner-overall",
        "The card’s mean accuracy over all tiers",
        "0.602",
        Verdict.UNCLEAR,
        "The six listed tiers, averaged over ten, fall a little short. The rest may come from unlisted ones.",
        Condition("The mean rounds to 0.602", lambda mean_accuracy: round(mean_accuracy, 3) == 0.602),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "horner-fallback",
        "Primes from 2^64 up get the answer zero, without the network",
        "returns zero",
        Verdict.FALSE,
        "The same card scores 0.97 on such primes, which a constant answer could not.",
        Condition(
            "Always answering zero reaches the card’s accuracy of 0.97",
            lambda zero_accuracy: zero_accuracy.fraction >= STATED_TCN_ACCURACY,
        ),
    ),
    Claim(
        "horner-no-arithmetic",
        "Nothing outside the weights computes against p",
        "none",
        Verdict.UNCLEAR,
        "The card feeds its network both operands already reduced mod p, and does not say what reduces them. "
        "We measure our own cell, which does that for itself.",
        Condition(
            "Our cell gets every product right with no reduction outside it",
            lambda accuracy: accuracy.is_complete,
        ),
    ),
    Claim(
        "horner-accuracy",
        "Accuracy by tier, under noise and on held-out primes",
        "0.97 to 1.00",
        Verdict.UNTESTABLE,
        "These need the card’s own weights, which this project does not include. The arithmetic page tests "
        "our cell.",
        method=Method.NOT_MEASURED,
    ),
    source=HORNER_CARD,
)


def check_recurrence() -> tuple[Proportion, int]:
    """Run double-and-add on all operands below each small prime. Return the accuracy and largest quotient."""
    a, b, p = np.array([(a, b, p) for p in SMALL_PRIMES for a in range(p) for b in range(p)], np.int64).T
    state, max_quotient = np.zeros_like(a), 0
    for bit_index in reversed(range(max(SMALL_PRIMES).bit_length())):
        quotients, state = np.divmod(2 * state + (a >> bit_index & 1) * b, p)
        max_quotient = max(max_quotient, int(quotients.max()))
    return count_true(state == a * b % p), max_quotient


def count_cell_parameters() -> list[int]:
    mlp_counts = [
        units * (matrix_count * units + 3 * bits + 1 + bits) for bits, units, matrix_count in MLP_SHAPES
    ]
    return [*mlp_counts, TCN_CONVOLUTIONS * TCN_KERNEL_SIZE * TCN_CHANNELS**2]


def run(settings: Settings) -> Result:
    problems = generate_problems(PRIME_BITS, PROBLEM_COUNT, seed=1)
    with backends.cpu() as workspace:
        multiplier = Multiplier(workspace, load_automaton())
        cell_accuracy = Proportion(count_correct(multiplier, problems), PROBLEM_COUNT)
        example_product = multiplier.multiply(*STATED_EXAMPLE)
    recurrence_accuracy, max_quotient = check_recurrence()
    # This assumes that step errors are independent, and that any one makes the product wrong.
    mlp_error, tcn_error = (
        1 - accuracy ** (1 / PRIME_BITS) for accuracy in (STATED_MLP_ACCURACY, STATED_TCN_ACCURACY)
    )
    return EXPERIMENT.report(
        settings,
        {
            "horner-recurrence": Measurement(
                "{accuracy}, subtracting p at most {max_quotient} times; our cell gives {example_product} "
                "for the card’s example",
                accuracy=recurrence_accuracy,
                max_quotient=max_quotient,
                example_product=example_product,
            ),
            "horner-params": Measurement(
                "{millions:.1f} million", millions=np.array(count_cell_parameters()) / 1e6
            ),
            "horner-size-ratio": Measurement(
                "{ratio:.1f}", ratio=STATED_MLP_MEGABYTES / STATED_TCN_MEGABYTES
            ),
            "horner-step-error": Measurement(
                "{error_ratio:.0f} times; a cut of 15 would give {implied_accuracy:.2f}",
                error_ratio=mlp_error / tcn_error,
                implied_accuracy=(1 - mlp_error / STATED_ERROR_RATIO) ** PRIME_BITS,
            ),
            "horner-overall": Measurement(
                "{mean_accuracy:.3f}", mean_accuracy=sum(STATED_TIER_ACCURACIES) / TIER_COUNT
            ),
            "horner-fallback": Measurement(
                "zero is right in {zero_accuracy} problems of up to 128 bits",
                zero_accuracy=count_true([a * b % p == 0 for a, b, p in problems]),
            ),
            "horner-no-arithmetic": Measurement(
                "with primes of up to 128 bits and unreduced operands of 256, our cell gets {accuracy}",
                accuracy=cell_accuracy,
            ),
        },
    )
