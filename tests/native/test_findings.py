"""The home page's answers follow the results that they are computed from."""

import pytest

from site_builder import findings


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [True, True]),
        ({"divergence": 0.19}, [False, True]),
        ({"agreement": 0.92}, [True, False]),
        ({"bytes": 12}, [False, False]),
        ({"saving": 0.9}, [False, False]),
    ],
)
def test_compression_must_beat_the_best_baseline_by_each_measure_in_equal_bytes(changes, expected):
    baselines = [
        {"method": "SVD", "divergence": 0.5, "agreement": 0.95, "bytes": 10},
        {"method": "GPTQ", "divergence": 0.2, "agreement": 0.9, "bytes": 10},
    ]
    result = {"saving": 12, "original_bytes": 120, "bytes": 10, "held_out_samples": 100}
    result |= {"divergence": 0.1, "agreement": 0.99, "baselines": baselines}
    divergence, agreement = findings.assess_compression(result | changes)
    assert [divergence.is_confirmed, agreement.is_confirmed] == expected
    assert "(GPTQ) loses 0.200" in divergence.evidence
    assert "(SVD) for 95." in agreement.evidence


@pytest.mark.parametrize(
    ("residue_perplexity", "equal_perplexity", "expected"),
    [(105, 105.5, [True, False]), (107, 110, [False, True]), (100, 90, [True, False])],
)
def test_a_word_head_is_compared_with_the_full_head_and_equal_channels(
    residue_perplexity, equal_perplexity, expected
):
    heads = [
        {"head": "full", "perplexity": 100, "head_bytes": 3000},
        {"head": "residue", "perplexity": residue_perplexity, "head_bytes": 200},
        {"head": "low-rank", "perplexity": 104, "head_bytes": 200},
    ]
    controls = [
        {"control": name, "perplexity": equal_perplexity, "saving": 4}
        for name in ("equal-channels", "full-8-bit", "full-4-bit")
    ]
    size, coprimality, low_rank = findings.assess_word_head(
        {"classes": 9, "heads": heads, "controls": controls}
    )
    assert [size.is_confirmed, coprimality.is_confirmed] == expected
    assert low_rank.is_confirmed == (residue_perplexity == 100)
    assert size.headline == "15.0× fewer bytes"


@pytest.mark.parametrize("is_success", [True, False])
def test_the_fault_findings_follow_their_results(is_success):
    repair = {
        "status": "repairable" if is_success else "unrepairable",
        "corrected_bytes": 8,
        "guard_bytes": 3,
        "file_bytes": 100,
    }
    guard = findings.assess_guard(repair)
    guarantee = findings.assess_guarantee({"breaches": int(not is_success), "promised": 10})
    cost = findings.assess_protection_cost({"storage_ratio": 0.9 if is_success else 1.1})
    assert {finding.is_confirmed for finding in (guard, guarantee, cost)} == {is_success}
    assert ("restored exactly" in guard.evidence) == is_success
