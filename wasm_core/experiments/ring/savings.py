"""The source's size ratios, each beside the same count for a fair baseline."""

import math
from dataclasses import dataclass

import numpy as np

from wasm_core.experiments import panels
from wasm_core.experiments.claims import LARGE_RATIO, Claim, Condition, Method, Verdict
from wasm_core.experiments.harness import (
    FIVE_CHANNELS,
    SEVEN_CHANNELS,
    THIN,
    Experiment,
    Result,
    moduli_setting,
)
from wasm_core.experiments.measurements import Measurement
from wasm_core.experiments.panels import Axis
from wasm_core.experiments.sources import RING_PAGE
from wasm_core.ring import Ring, cheapest_ring, count_index_bits
from wasm_core.settings import Settings

VOCABULARY_SIZES = (256, 2310, 970_200, 12_612_600)
SUBWORD_COUNT = 50_000

EXPERIMENT = Experiment(
    2,
    "Size ratios",
    "What is each large ratio a ratio of?",
    Claim(
        "output-compression",
        "A head for each residue needs far fewer outputs than one softmax",
        "9,512×",
        Verdict.MISLEADING,
        "A binary code is smaller still. Both are weaker than a softmax: asked for “0 or 1, evenly”, "
        "independent heads put most of their probability on other numbers.",
        Condition(
            f"One softmax has at least {LARGE_RATIO} times the outputs of the residue heads",
            lambda ratio: ratio >= LARGE_RATIO,
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "vocab-calculator",
        "102 outputs serve each suggested vocabulary",
        "256; 2,310; 970,200; 12,612,600",
        Verdict.FALSE,
        "The last is thirteen times what five channels can tell apart.",
        Condition("The ring holds every suggested vocabulary", lambda too_large: not too_large),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "jacobian-2310",
        "Blocks cut the Jacobian’s entries at N = 2,310",
        "25,654×",
        Verdict.MISLEADING,
        "That is against a layer with N inputs and N outputs. A dense layer on the same 28 units is the fair "
        "rival.",
        Condition("The ratio rounds to 25,654", lambda ratio: round(ratio) == 25_654),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "loop-ratio",
        "The forward pass saves N over the sum of the moduli",
        "12× on Z/210",
        Verdict.MISLEADING,
        "This is the output layer’s ratio under another name.",
        Condition("The ratio rounds to 12", lambda ratio: round(ratio) == 12),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "rissanen-byte",
        "A gain in description length on bytes",
        "20×",
        Verdict.UNCLEAR,
        "No formula is given. A ratio of free parameters fits, but that compares the sizes of models and "
        "compresses nothing.",
        Condition("The inferred formula rounds to 20", lambda ratio: round(ratio) == 20),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "rissanen-token",
        "A gain on tokens, which singles out Z/12,612,600",
        "936×",
        Verdict.UNCLEAR,
        "No formula or vocabulary is given. The same guess fits with 32,768 tokens, but on the primes up to "
        "13, which is another ring.",
        Condition("The inferred formula rounds to 936", lambda ratio: round(ratio) == 936),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "combined-126000",
        "The gains multiply together on Z/210",
        "about 126,000×",
        Verdict.FALSE,
        "Multiplying three of them comes close, but they describe one saving three times. No cost falls by "
        "this factor.",
        Condition(
            "The combined factor is at most the flat layer’s weight count, which bounds any saving",
            lambda product, flat_weights: product <= flat_weights,
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "pareto-exponents",
        "8, 9, 25, 49 and 11 are the best choice of prime powers",
        "Pareto-optimal",
        Verdict.UNCLEAR,
        "The aim is not given. Another ring holds more with fewer outputs, at the price of two more "
        "channels.",
        Condition(
            "No ring that is at least as large has fewer outputs",
            lambda outputs, cheapest_outputs: outputs <= cheapest_outputs,
        ),
    ),
    Claim(
        "gpt-vocabulary",
        "Residue outputs are fewer than a subword vocabulary",
        "380×",
        Verdict.MISLEADING,
        "That sets a model of characters against one of subwords. For 50,000 tokens there are smaller codes.",
        Condition("The residue outputs are fewer than the subwords", lambda ratio: ratio > 1),
        method=Method.RECOMPUTED,
    ),
    source=RING_PAGE,
)


@dataclass(frozen=True)
class SavingSettings(Settings):
    ring: tuple[int, ...] = moduli_setting(FIVE_CHANNELS)


def count_free_parameters(*class_counts: int) -> int:
    """A categorical distribution over k classes has k − 1 free parameters."""
    return sum(count - 1 for count in class_counts)


def run(settings: SavingSettings) -> Result:
    ring, thin, thin_with_check = Ring(settings.ring), Ring(THIN), Ring((*THIN, 11))
    cheapest, subword_ring = cheapest_ring(ring.size), cheapest_ring(SUBWORD_COUNT)
    # Independent heads fitted to an even mixture of 0 and 1 put this probability on those two elements.
    mixture_probability = 2 * math.prod(np.mean(residues == 0) for residues in ring.split([0, 1]))
    loop_ratio, byte_ratio = (
        thin.size / thin.outputs,
        count_free_parameters(256) / count_free_parameters(*THIN),
    )
    flat_entries, dense_entries, block_entries = (
        thin_with_check.size**2,
        thin_with_check.outputs**2,
        thin_with_check.block_entries,
    )
    return EXPERIMENT.report(
        settings,
        {
            "output-compression": Measurement(
                "{ratio:,.2f}×; a binary code needs {binary_outputs} outputs; {mixture_probability:.2%} of "
                "the probability lands on 0 or 1",
                ratio=ring.size / ring.outputs,
                binary_outputs=count_index_bits(ring.size),
                mixture_probability=mixture_probability,
            ),
            "vocab-calculator": Measurement(
                "savings of {ratios:,.2f}; too large for the ring: {too_large}",
                ratios=[size / ring.outputs for size in VOCABULARY_SIZES if size <= ring.size],
                too_large=[size for size in VOCABULARY_SIZES if size > ring.size],
            ),
            "jacobian-2310": Measurement(
                "{ratio:,.1f}×; against a dense layer, {dense_ratio:.2f}×",
                ratio=flat_entries / block_entries,
                dense_ratio=dense_entries / block_entries,
            ),
            "loop-ratio": Measurement("{ratio:.2f}×", ratio=loop_ratio),
            "rissanen-byte": Measurement("{ratio:.1f}× by our guess", ratio=byte_ratio),
            "rissanen-token": Measurement(
                "{ratio:.1f}× by our guess",
                ratio=count_free_parameters(2**15) / count_free_parameters(*THIN, 11, 13),
            ),
            "combined-126000": Measurement(
                "{product:,.0f} by our guess; the flat layer has {flat_weights} weights",
                product=loop_ratio * thin.size**2 / thin.block_entries * round(byte_ratio),
                flat_weights=thin.size**2,
            ),
            "pareto-exponents": Measurement(
                "{cheapest_ring} needs {cheapest_outputs} outputs, against {outputs}",
                cheapest_ring=str(cheapest),
                cheapest_outputs=cheapest.outputs,
                outputs=ring.outputs,
            ),
            "gpt-vocabulary": Measurement(
                "{ratio:.1f}×; {cheapest_ring} needs {cheapest_outputs} outputs, and a binary code "
                "{binary_outputs}",
                ratio=SUBWORD_COUNT / sum(SEVEN_CHANNELS),
                cheapest_ring=str(subword_ring),
                cheapest_outputs=subword_ring.outputs,
                binary_outputs=count_index_bits(SUBWORD_COUNT),
            ),
        },
        panels.bars(
            f"Outputs for {ring.size:,} classes",
            "These count size, and say nothing of accuracy.",
            Axis("Outputs, on a log scale", "compact", log=True),
            {
                "A full softmax": ring.size,
                "This ring": ring.outputs,
                "The cheapest ring": cheapest.outputs,
                "A binary code": count_index_bits(ring.size),
            },
        ),
        panels.bars(
            "The Jacobian’s entries at N = 2,310",
            f"Encoding as residues saves a factor of {flat_entries / dense_entries:,.0f}, and the blocks a "
            f"further {dense_entries / block_entries:.1f}.",
            Axis("Entries, on a log scale", "compact", log=True),
            {
                "One unit for each element": flat_entries,
                "Dense, on residues": dense_entries,
                "Blocks": block_entries,
            },
        ),
    )
