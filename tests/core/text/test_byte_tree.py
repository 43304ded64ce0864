import itertools

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from shaders.kernels.history_table import SLOT_BYTES
from tests.core.text.oracle import PROSE
from wasm_core.text.byte_tree import MAX_SAMPLE_BYTES, build_byte_tree


@settings(max_examples=20, deadline=None)
@given(st.dictionaries(st.integers(0, 255), st.integers(1, 1000), min_size=1))
@example({0: MAX_SAMPLE_BYTES})
@example({byte: 2**byte for byte in range(20)})
def test_paths_form_a_complete_ordered_prefix_code(byte_counts):
    paths, depths = build_byte_tree(np.repeat(np.uint8(list(byte_counts)), list(byte_counts.values())))
    codes, node_addresses = [], set()
    for path, depth in zip(paths, depths, strict=True):
        code = ""
        for node, bit, subtree, offset in path[:depth].tolist():
            assert offset < SLOT_BYTES
            node_addresses.add((code, node, (subtree, offset)))
            code += str(bit)
        codes.append(code)
    assert sum(2.0 ** -len(code) for code in codes) == 1
    assert all(first < second and not second.startswith(first) for first, second in itertools.pairwise(codes))
    assert len(node_addresses) == 255
    assert [len(set(column)) for column in zip(*node_addresses, strict=True)] == [255] * 3


def test_uniform_bytes_get_their_binary_digits():
    paths, depths = build_byte_tree(np.arange(256, dtype=np.uint8))
    assert depths.tolist() == [8] * 256
    assert np.packbits(paths[:, :8, 1]).tolist() == list(range(256))


def test_mean_depth_is_near_the_entropy():
    values = np.frombuffer(PROSE, np.uint8)
    entropy = -np.log2(np.bincount(values)[values] / len(values)).mean()
    assert build_byte_tree(values)[1][values].mean() == pytest.approx(entropy + 0.5, abs=0.5)
