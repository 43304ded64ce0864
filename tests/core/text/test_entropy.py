import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wasm_core import api, backends
from wasm_core.byte_stream import CHUNK_BYTES
from wasm_core.errors import InputError
from wasm_core.ring import NAMED_RINGS
from wasm_core.text.histograms import ByteCounter


def compute_entropy(symbols):
    counts = Counter(symbols).values()
    return -sum(count / sum(counts) * math.log2(count / sum(counts)) for count in counts)


@given(st.binary(min_size=1, max_size=300), st.sampled_from(list(NAMED_RINGS)))
def test_entropy_result_matches_direct_counting(data, ring):
    result = api.call("text.entropy", {"ring": ring}, file=data)
    channel_bits = {m: compute_entropy(byte % m for byte in data) for m in NAMED_RINGS[ring].moduli}
    assert {item["modulus"]: item["bits"] for item in result["channels"]} == pytest.approx(channel_bits)
    assert result["joint_bits"] == pytest.approx(
        compute_entropy(tuple(byte % m for m in channel_bits) for byte in data)
    )
    for pair in result["mutual_information"]:
        both = compute_entropy((byte % pair["a"], byte % pair["b"]) for byte in data)
        assert pair["bits"] == pytest.approx(
            channel_bits[pair["a"]] + channel_bits[pair["b"]] - both, abs=1e-9
        )
    assert result["wrap"]["changed_bytes"] == sum(byte >= 210 for byte in data)
    assert result["wrap"]["lost_bits"] == pytest.approx(
        compute_entropy(data) - compute_entropy(b % 210 for b in data), abs=1e-9
    )
    assert (
        result["redundancy_ratio"] is None
        or 1 - 1e-9 <= result["redundancy_ratio"] <= len(channel_bits) + 1e-9
    )


def test_description_lengths_of_uniform_bytes():
    codes = {
        item["code"]: item for item in api.call("text.entropy", file=bytes(range(256)))["description_lengths"]
    }
    assert (codes["Whole bytes"]["model_bits"], codes["Whole bytes"]["data_bits"]) == (255 * 4, 256 * 8)
    assert codes["Z/2,310"]["model_bits"] == (1 + 2 + 4 + 6 + 10) * 4
    assert all(item["data_bits"] >= 256 * 8 for item in codes.values())  # every code is lossless


def test_typed_text_is_utf8():
    assert api.call("text.entropy", {"text": "é"})["bytes"] == 2


def test_constant_text_has_no_redundancy_ratio():
    result = api.call("text.entropy", {"text": "aaaa"})
    assert (result["joint_bits"], result["redundancy_ratio"]) == (0, None)


def test_empty_input_is_rejected():
    with pytest.raises(InputError, match="text is empty"):
        api.call("text.entropy", {"text": ""})
    with pytest.raises(InputError, match="file is empty"):
        api.call("text.entropy", file=b"")


@given(st.lists(st.binary(max_size=100), max_size=5))
def test_the_histogram_does_not_depend_on_chunk_boundaries(chunks):
    with backends.cpu() as workspace:
        counter = ByteCounter(workspace)
        for chunk in chunks:
            counter.add_chunk(memoryview(chunk))
        assert counter.compute_counts().tolist() == [b"".join(chunks).count(byte) for byte in range(256)]


def test_a_file_of_several_chunks_is_counted_whole():
    values = np.random.default_rng(0).integers(0, 256, 2 * CHUNK_BYTES + 37, np.uint8)
    *reports, result = api.steps("text.entropy", file=values.tobytes())
    assert reports[0]["progress"] == CHUNK_BYTES / values.size
    for channel in result["channels"]:
        assert channel["counts"] == np.bincount(values % channel["modulus"]).tolist()
