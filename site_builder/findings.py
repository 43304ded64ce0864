"""The home page's findings. Each is a question that a route's result answers at build time."""

import math
from typing import NamedTuple, cast

from site_builder import samples
from site_builder.defaults import load_default_result
from wasm_core.routes.data.compress import CompressResult
from wasm_core.routes.data.controls import TIE_TOLERANCE
from wasm_core.routes.data.train_words import WordConclusion
from wasm_core.routes.faults.campaign import CampaignResult
from wasm_core.routes.faults.stress import StressResult
from wasm_core.routes.guard.repair import RepairResult

BOOK = "moby-dick.txt"
WORD_SETTINGS = {"head": "all", "device": "cpu"}
MAX_PERPLEXITY_RATIO = 1.06
MAX_BYTE_RATIO = 1.01  # a baseline cannot use every byte of its budget
MAX_DIVERGENCE_RATIO = 0.9  # a smaller gain counts as a tie


class Finding(NamedTuple):
    """`is_confirmed` is the answer to `question`. `url` is relative to the site root."""

    question: str
    is_confirmed: bool
    headline: str
    evidence: str
    url: str


def assess_compression(result: CompressResult) -> list[Finding]:
    """One finding for each measure of quality, against the baseline that is best by that measure."""
    baselines, sample_count = result["baselines"], result["held_out_samples"]
    closest = min(baselines, key=lambda baseline: baseline["divergence"])
    most_agreeing = max(baselines, key=lambda baseline: baseline["agreement"])
    min_baseline_bytes = min(closest["bytes"], most_agreeing["bytes"])
    is_fair = result["saving"] > 1 and result["bytes"] <= MAX_BYTE_RATIO * min_baseline_bytes
    return [
        Finding(
            "Do learned codes keep a trained layer’s probabilities better than the usual methods?",
            is_fair and result["divergence"] < MAX_DIVERGENCE_RATIO * closest["divergence"],
            f"{result['divergence']:.3f} against {closest['divergence']:.3f}",
            f"A small word model’s output layer goes from {result['original_bytes']:,} to "
            f"{result['bytes']:,} bytes, and loses {result['divergence']:.3f} nats a token. The "
            f"best baseline ({closest['method']}) loses {closest['divergence']:.3f} "
            f"in {closest['bytes']:,} bytes.",
            "compress/",
        ),
        Finding(
            "Do learned codes keep a trained layer’s top word more often than the usual methods?",
            is_fair and result["agreement"] > most_agreeing["agreement"],
            f"{result['agreement']:.1%} against {most_agreeing['agreement']:.1%}",
            f"Of {sample_count:,} held-out tokens, the codes keep the top word for "
            f"{result['agreement'] * sample_count:,.0f}, and the best baseline ({most_agreeing['method']}) "
            f"for {most_agreeing['agreement'] * sample_count:,.0f}.",
            "compress/",
        ),
    ]


def assess_guard(result: RepairResult) -> Finding:
    is_repaired = result["status"] == "repairable"
    outcome = f"{result['corrected_bytes']:,} overwritten bytes were restored exactly"
    return Finding(
        "Can spare remainders repair a damaged file?",
        is_repaired,
        f"{result['guard_bytes'] / result['file_bytes']:.1%} more bytes",
        f"In a file of {result['file_bytes']:,} bytes with scattered damage, "
        f"{outcome if is_repaired else 'the repair failed'}.",
        "faults/#guard",
    )


def assess_word_head(result: WordConclusion) -> list[Finding]:
    heads = {head["head"]: head for head in result["heads"]}
    controls = {control["control"]: control for control in result["controls"]}
    residue, full, equal = heads["residue"], heads["full"], controls["equal-channels"]
    low_rank, eight_bit, four_bit = heads["low-rank"], controls["full-8-bit"], controls["full-4-bit"]
    url = "words/#v=1&" + "&".join(f"{name}={value}" for name, value in WORD_SETTINGS.items())
    return [
        Finding(
            f"Can a residue head stay within {MAX_PERPLEXITY_RATIO - 1:.0%} of a full softmax?",
            residue["perplexity"] <= MAX_PERPLEXITY_RATIO * full["perplexity"],
            f"{full['head_bytes'] / residue['head_bytes']:.1f}× fewer bytes",
            f"Over {result['classes']:,} words, its perplexity is {residue['perplexity']:.1f} against "
            f"{full['perplexity']:.1f} in 32-bit floats. Just rounding the full head gives "
            f"{eight_bit['perplexity']:.1f} at 8 bits "
            f"({eight_bit['saving']:.1f}× fewer bytes) and {four_bit['perplexity']:.1f} at 4 bits "
            f"({four_bit['saving']:.1f}×).",
            url,
        ),
        Finding(
            "Do coprime moduli make a residue head better?",
            math.log(equal["perplexity"] / residue["perplexity"]) > TIE_TOLERANCE,
            f"{residue['perplexity']:.1f} against {equal['perplexity']:.1f}",
            "These are the perplexities with coprime channels, and with equal channels that are not coprime. "
            "Both learn their codes. A gap of under 1% counts as a tie.",
            url,
        ),
        Finding(
            "Does a residue head beat a low-rank head?",
            math.log(low_rank["perplexity"] / residue["perplexity"]) > TIE_TOLERANCE,
            f"{residue['perplexity']:.1f} against {low_rank['perplexity']:.1f}",
            f"These are their perplexities, in {residue['head_bytes']:,} and {low_rank['head_bytes']:,} "
            "bytes. Lower is better.",
            url,
        ),
    ]


def assess_guarantee(result: StressResult) -> Finding:
    return Finding(
        "Does a protected model keep its guarantee?",
        result["breaches"] == 0,
        f"{result['breaches']:,} breaches",
        f"That is among {result['promised']:,} random faults that it must correct or refuse, such as two "
        "of its seven channels lost.",
        "protect/#guarantee",
    )


def assess_protection_cost(result: CampaignResult) -> Finding:
    return Finding(
        "Is a protected model smaller than three plain copies?",
        result["storage_ratio"] < 1,
        f"{result['storage_ratio']:.2f}× their bytes",
        "Every weight needs as many remainders as the widest sum does. Three copies that vote also survive "
        "one fault at a time.",
        "protect/#campaign",
    )


def load_findings() -> list[Finding]:
    """Calls that a lab also makes have the same arguments, so that they share its cached result."""
    book, table = samples.read(BOOK), samples.read("letters.csv")
    compression = load_default_result(
        "data.compress_with_curve", {}, layer=samples.read("word-layer.safetensors")
    )
    repair = load_default_result("guard.repair", {"pattern": "scattered"}, file=book)
    return [
        *assess_compression(cast(CompressResult, compression)),
        assess_guard(cast(RepairResult, repair)),
        *assess_word_head(cast(WordConclusion, load_default_result("data.words", WORD_SETTINGS, text=book))),
        assess_guarantee(cast(StressResult, load_default_result("faults.stress", {}, table=table))),
        assess_protection_cost(cast(CampaignResult, load_default_result("faults.campaign", {}, table=table))),
    ]
