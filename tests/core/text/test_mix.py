import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shaders.kernels import experts
from tests.core.text.oracle import PROSE, run_task
from wasm_core import api, backends
from wasm_core.text import mix as mix_module
from wasm_core.text.mix import list_histories, predict_mixed
from wasm_core.text.scoring import SplitText


def score_bytes(data, model="mix"):
    return api.call("text.predict", {"model": model}, file=data)["bits_per_byte"]


def test_history_index_fits_one_byte():
    assert list_histories()[0] == (0, 0, 0)
    assert len(list_histories()) <= experts.HISTORY_COUNT


def test_computing_distributions_does_not_update_state():
    text = SplitText.from_bytes(PROSE[:1000])
    assert (
        run_task(predict_mixed(text, distribution_count=100)).probabilities.tolist()
        == run_task(predict_mixed(text)).probabilities.tolist()
    )


def test_scored_probabilities_sum_to_one(monkeypatch):
    """Nothing here relies on the model's own guesses: each byte ends a file of its own, and is scored."""
    monkeypatch.setattr(mix_module, "MAX_BUCKETS", 2**11)
    start = PROSE[:60] * 2 + PROSE[:30]
    texts = (SplitText(np.frombuffer(start + bytes([byte]), np.uint8), len(start)) for byte in range(256))
    assert sum(run_task(predict_mixed(text)).probabilities[0] for text in texts) == pytest.approx(1, abs=1e-5)


@settings(max_examples=10)
@given(st.binary(min_size=30, max_size=30))
def test_a_full_table_still_gives_distributions(ending):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mix_module, "MAX_BUCKETS", 2)
        text = SplitText.from_bytes(PROSE[:270] + ending)
        mixed = run_task(predict_mixed(text, distribution_count=30))
    np.testing.assert_allclose(mixed.distributions.sum(axis=1), 1, atol=1e-5)
    assert mixed.distributions[np.arange(30), text.held_out].tolist() == mixed.probabilities.tolist()


@pytest.mark.parametrize("training", [b"\0", b"\xff" * 3000, b"a" * 3000], ids=["one", "last", "repeated"])
def test_bytes_absent_from_training_get_distributions(training):
    text = SplitText(np.frombuffer(training + bytes(range(256)), np.uint8), len(training))
    mixed = run_task(predict_mixed(text, distribution_count=256))
    np.testing.assert_allclose(mixed.distributions.sum(axis=1), 1, atol=1e-5)
    assert mixed.probabilities.min() > 0


@pytest.mark.parametrize("slice_bytes", [1, 37])
def test_slice_boundaries_do_not_change_predictions(monkeypatch, slice_bytes):
    """With slices of one byte, nothing after that byte has been hashed or prefetched."""
    text = SplitText.from_bytes(PROSE[:1000])
    expected = run_task(predict_mixed(text)).probabilities
    slices = [range(start, min(start + slice_bytes, 1000)) for start in range(0, 1000, slice_bytes)]
    monkeypatch.setattr(backends, "slices", lambda *_: slices)
    assert run_task(predict_mixed(text)).probabilities.tolist() == expected.tolist()


def test_fixed_weight_is_frozen():
    mixed = run_task(predict_mixed(SplitText.from_bytes(PROSE[:1000]), fixed_weight=0.25))
    assert mixed.weights.tolist() == pytest.approx([0.25] * len(experts.EXPERTS))


def test_learning_resumes_after_incompressible_bytes():
    text = np.frombuffer(np.random.default_rng(0).bytes(100_000) + PROSE, np.uint8)
    mixed = run_task(predict_mixed(SplitText(text, len(text) - len(PROSE) // 10)))
    assert mixed.bits_per_byte < 1.15 * score_bytes(PROSE)


def test_mix_trains_on_held_out_bytes():
    random_bytes = np.random.default_rng(0).bytes(50)
    probabilities = run_task(
        predict_mixed(SplitText.from_bytes(PROSE[:4500] + random_bytes * 10))
    ).probabilities
    assert -np.log2(probabilities[:50]).mean() > 8
    assert -np.log2(probabilities[-50:]).mean() < 0.1


def test_mix_score_matches_source_entropy():
    random = np.random.default_rng(0)
    assert 7.99 < score_bytes(random.bytes(30_000)) < 8.01
    skewed = random.choice(np.frombuffer(b"abcd", np.uint8), 30_000, p=[1 / 2, 1 / 4, 1 / 8, 1 / 8])
    assert score_bytes(skewed.tobytes()) == pytest.approx(1.75, abs=0.05)


def test_mix_beats_kneser_ney_on_prose():
    assert score_bytes(PROSE) < 0.95 * score_bytes(PROSE, "kn")


def test_words_are_recognised_in_utf_16():
    assert 2 * score_bytes(PROSE.decode().encode("utf-16-le")) < 1.05 * score_bytes(PROSE)


def test_learned_weights_beat_fixed_ones():
    result = api.call("text.weighing", file=PROSE)
    bits = {item["label"]: item["bits_per_byte"] for item in result["scores"]}
    assert bits["Learned"] < bits["Averaged"] < bits["Multiplied"]
    assert bits["Learned"] == score_bytes(PROSE)
    assert 0.5 < result["total_weight"] < 3
