"""The carrier note's offset pairs, naive Bayes and Kneser-Ney, on 1,024 bytes of the default corpus."""

import math
from collections.abc import Iterator

import numpy as np

from wasm_core.experiments.claims import Claim, Condition, Method, Verdict
from wasm_core.experiments.corpus import TEXT
from wasm_core.experiments.harness import Experiment, Result
from wasm_core.experiments.measurements import Measurement
from wasm_core.experiments.sources import CARRIER_NOTE
from wasm_core.progress import ProgressTracker
from wasm_core.results import Progress
from wasm_core.settings import Settings
from wasm_core.text.kneser_ney import predict_bytes
from wasm_core.text.offset_pairs import estimate_pair_information, predict_naive_bayes, select_pairs
from wasm_core.text.scoring import SplitText

SAMPLE_BYTES = 1024
REPORTED_INDICES = [1, 3, 7]  # the indices of the products of 2, 4 and 8 pairs
# The note's figures.
STATED_EIGHT_PAIR_BITS = 27.2
STATED_BEST_PAIR_BITS = 4.483
STATED_BYTES = 'pmcasn/i:lgWMo-wt23."0=>rdh\n< xk1ye'
STATED_DECODABLE_BYTES = 166
STATED_RESPONSES = ((0.340, -0.255), (0.277, -0.359))

EXPERIMENT = Experiment(
    3,
    "The carrier signal",
    "Can the evidence of several contexts be multiplied?",
    Claim(
        "carrier-uniform-ratio",
        "Eight multiplied pairs do far worse than an even guess",
        "27.2 bits, 3.4 times as many",
        Verdict.HOLDS,
        "An even guess among 256 bytes costs 8 bits. The note’s table has 27.35 for the same case.",
        Condition("The stated bits over 8 round to 3.4", lambda stated_ratio: round(stated_ratio, 1) == 3.4),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "carrier-bayes-blowup",
        "Naive Bayes gets worse with 2, 4 and 8 pairs of offsets",
        "8.41, 14.84, 27.35",
        Verdict.HOLDS,
        "The trend is the same on other text. The note’s own sample is not published.",
        Condition("The bits per byte rise from 2 to 4 to 8 pairs", lambda bits: bits[0] < bits[1] < bits[2]),
    ),
    Claim(
        "carrier-shared-cause",
        "The offset that the pairs share is the cause",
        "no figure",
        Verdict.FALSE,
        "Pairs that share nothing blow up too, as the note goes on to find. Any overlap of evidence will do.",
        Condition(
            "From 2 to 8 pairs, the bits per byte rise over twice as much with a shared offset as without",
            lambda shared_bits, disjoint_bits: (
                shared_bits[-1] - shared_bits[0] > 2 * max(disjoint_bits[-1] - disjoint_bits[0], 0)
            ),
        ),
    ),
    Claim(
        "carrier-kn-better",
        "Kneser-Ney does better than any such product",
        "no figure",
        Verdict.HOLDS,
        "It asks nested contexts in turn, so no evidence is counted twice.",
        Condition(
            "Kneser-Ney needs fewer bits than the best product",
            lambda kneser_ney_bits, best_product_bits: kneser_ney_bits < best_product_bits,
        ),
    ),
    Claim(
        "carrier-22-bytes",
        "The sample has few distinct bytes",
        "22",
        Verdict.FALSE,
        "The note’s events list more than that, and its best pair holds more bits than 22 symbols can. The "
        "figure may describe a part of the sample.",
        Condition("The note lists at most 22 distinct bytes", lambda listed_count: listed_count <= 22),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "carrier-pair-mi",
        "A pair of earlier bytes holds over 4 bits about the next",
        "4.41 to 4.48",
        Verdict.UNCLEAR,
        "At 1,024 bytes the estimate is mostly bias: shuffled text, which predicts nothing, scores nearly as "
        "much.",
        Condition("The best pair has over 4 bits of mutual information", lambda bits: bits > 4),
    ),
    Claim(
        "carrier-collisions",
        "Hash collisions lose 35% of a byte’s information",
        "90 of 256 bytes, 35%",
        Verdict.FALSE,
        "That is the fraction of the symbols. Information goes with their logarithm, so less is lost.",
        Condition(
            "Some pattern of these collisions loses 35% of a uniform byte’s bits",
            lambda max_bit_fraction: round(max_bit_fraction, 2) >= 0.35,
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "carrier-neuron-ranges",
        "Two neurons respond over these ranges",
        "0.595, 0.637",
        Verdict.HOLDS,
        "Each is the stated best response less the stated worst, to within rounding.",
        Condition(
            "Both ranges are within rounding of the stated ones",
            lambda ranges: np.allclose(ranges, [0.595, 0.637], rtol=0, atol=0.0015),
        ),
        method=Method.RECOMPUTED,
    ),
    Claim(
        "carrier-pi-gap",
        "SGD improves on a pseudo-inverse read-out by this much",
        "1.89 to 0.59 bits",
        Verdict.UNCLEAR,
        "Neither figure is in the note’s table, which has 4.91 to 0.065 in training and 4.73 to 3.39 in "
        "test. The text page builds both read-outs for a network of its own.",
        method=Method.NOT_MEASURED,
    ),
    Claim(
        "carrier-data-results",
        "Kneser-Ney beats a large recurrent network, and four events keep most of what a neuron knows",
        "2.29 against 2.81 bits; 90%",
        Verdict.UNTESTABLE,
        "The corpus and the network are not published, and the two scores are for different amounts of text. "
        "The text page runs each method on a book, or on your own file.",
        method=Method.NOT_MEASURED,
    ),
    source=CARRIER_NOTE,
)


def run(settings: Settings) -> Iterator[Progress | Result]:
    text = SplitText(np.frombuffer(TEXT.encode()[: 2 * SAMPLE_BYTES], np.uint8), SAMPLE_BYTES)
    tracker = ProgressTracker(3)
    pair_bits = yield from tracker.track("Counting pairs", estimate_pair_information(text))
    shuffled_bits = yield from tracker.track(
        "Counting shuffled pairs", estimate_pair_information(text.shuffle_training(seed=1))
    )
    kneser_ney = yield from tracker.track("KN-5", predict_bytes(text, 5))
    product_bits = {
        name: np.array([prediction.bits_per_byte for prediction in predict_naive_bayes(text, pairs)])
        for name, pairs in select_pairs(pair_bits).items()
    }
    shared_bits, disjoint_bits = (product_bits[name][REPORTED_INDICES] for name in ("Shared", "Disjoint"))
    # The loss is greatest if all the colliding bytes share one hash.
    largest_group = 256 - STATED_DECODABLE_BYTES + 1
    yield EXPERIMENT.report(
        settings,
        {
            "carrier-uniform-ratio": Measurement(
                "{stated_ratio:.1f} times; measured on our text, {measured_ratio:.1f}",
                stated_ratio=STATED_EIGHT_PAIR_BITS / 8,
                measured_ratio=shared_bits[-1] / 8,
            ),
            "carrier-bayes-blowup": Measurement("{bits:.2f} bits a byte", bits=shared_bits),
            "carrier-shared-cause": Measurement(
                "{disjoint_bits:.2f} bits with 2, 4 and 8 disjoint pairs, and {shared_bits:.2f} with a "
                "shared offset",
                disjoint_bits=disjoint_bits,
                shared_bits=shared_bits,
            ),
            "carrier-kn-better": Measurement(
                "{kneser_ney_bits:.2f} bits against {best_product_bits:.2f} at best",
                kneser_ney_bits=kneser_ney.bits_per_byte,
                best_product_bits=min(bits.min() for bits in product_bits.values()),
            ),
            "carrier-22-bytes": Measurement(
                "{listed_count} are listed; {stated_bits} bits need at least {min_count}",
                listed_count=len(set(STATED_BYTES)),
                stated_bits=STATED_BEST_PAIR_BITS,
                min_count=math.ceil(2**STATED_BEST_PAIR_BITS),
            ),
            "carrier-pair-mi": Measurement(
                "{bits:.2f}; shuffled, {shuffled_bits:.2f}",
                bits=max(pair_bits.values()),
                shuffled_bits=max(shuffled_bits.values()),
            ),
            "carrier-collisions": Measurement(
                "{symbol_fraction:.1%} of the symbols, but {bit_fraction:.1%} to {max_bit_fraction:.1%} "
                "of a uniform byte’s bits",
                symbol_fraction=1 - STATED_DECODABLE_BYTES / 256,
                bit_fraction=1 - math.log2(STATED_DECODABLE_BYTES) / 8,
                max_bit_fraction=largest_group / 256 * math.log2(largest_group) / 8,
            ),
            "carrier-neuron-ranges": Measurement(
                "{ranges:.3f}", ranges=[best - worst for best, worst in STATED_RESPONSES]
            ),
        },
    )
