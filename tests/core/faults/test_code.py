"""The redundant residue code: small codes against a brute-force search, large ones by property."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wasm_core import api, backends
from wasm_core.errors import InputError
from wasm_core.faults.code import Code
from wasm_core.faults.decoder import Decoder
from wasm_core.ring import FULL_RING, Ring

SMALL = [((3, 4, 5, 7), 12), ((7, 2, 5, 3), 6), ((5, 2, 3, 7, 11), 6), ((5, 2, 3, 7, 11), 2), ((4, 9, 5), 21)]
PUBLISHED = Code(FULL_RING, 88_200)


def decode_with_kernel(code, words):
    with backends.cpu() as workspace:
        return api.finish(Decoder(workspace, code).decode(words))


def list_subsets(items):
    return [item for count in range(len(items) + 1) for item in itertools.combinations(items, count)]


@pytest.mark.parametrize(("moduli", "size"), SMALL)
@pytest.mark.parametrize("cautious", [False, True])
def test_every_word_decodes_as_a_search_of_all_numbers_does(moduli, size, cautious):
    words = np.indices([m + 1 for m in moduli]).reshape(len(moduli), -1)  # one residue out of range too
    valid = np.array([[x % m for x in range(size)] for m in moduli])
    for killed in list_subsets(moduli):
        code, alive = Code(Ring(moduli), size, killed, cautious), ~np.isin(moduli, killed)
        pair_distances = (valid[alive, :, None] != valid[alive, None, :]).sum(axis=0)
        distance = pair_distances[~np.eye(size, dtype=bool)].min()
        assert code.distance == distance
        word_distances = (words[alive, :, None] != valid[alive, None, :]).sum(axis=0)
        refused = (word_distances.min(axis=1) > (0 if cautious else (distance - 1) // 2)) | (distance == 0)
        values = np.where(refused, 0, word_distances.argmin(axis=1))
        blamed = (valid[:, values] != words) & alive[:, None] & ~refused
        for decoded in (code.decode(words), decode_with_kernel(code, words)):
            for actual, expected in zip(decoded, (values, blamed, refused), strict=True):
                np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("moduli", "size"), SMALL)
@pytest.mark.parametrize("cautious", [False, True])
def test_the_counted_rates_are_those_of_every_error(moduli, size, cautious):
    code = Code(Ring(moduli), size, cautious=cautious)
    words = np.indices(moduli).reshape(len(moduli), -1)
    wrong = (words[:, None] != code.encode(range(size))[:, :, None]).sum(axis=0)
    decoded, is_valid = code.decode(words), code.ring.join(words) < size
    silent = ~decoded.refused & (decoded.values != np.arange(size)[:, None])
    assert not silent[wrong <= code.detects].any()
    assert silent[wrong == code.detects + 1].mean() == pytest.approx(code.miscorrection)
    assert code.miscorrection > 0
    for count in range(1, len(moduli) + 1):
        missed = np.broadcast_to(is_valid, wrong.shape)[wrong == count]
        assert code.detection(count) == pytest.approx(1 - missed.mean())


def test_the_published_code():
    with_11 = Code(Ring(FULL_RING.moduli[:5]), 88_200)
    assert 1 - with_11.count_undetected_errors([49]) / with_11.count_errors([49]) == pytest.approx(
        0.9269, abs=5e-5
    )
    assert [Code(Ring(FULL_RING.moduli[:count]), 88_200).distance for count in (5, 6, 7)] == [1, 2, 3]
    assert replace(with_11, size=970_200).detection(1) == 0
    assert PUBLISHED.miscorrection == pytest.approx(12_280_884 / 535_021_200)
    assert PUBLISHED.detection(3) == pytest.approx(1 - 4_093_628 / 13_339_368_000, abs=1e-12)
    for distance, size in {2: 4_375_800, 3: 175_032, 4: 10_296, 5: 792}.items():
        assert [Code(FULL_RING, item).distance for item in (size, size + 1)] == [distance, distance - 1]
    for killed in list_subsets(FULL_RING.moduli):
        assert (replace(PUBLISHED, killed=killed).distance > 0) == (math.prod(killed) <= 2431)


@st.composite
def draw_damaged_words(draw, max_modulus, max_size):
    moduli = []
    for item in draw(st.lists(st.integers(2, max_modulus), min_size=6, max_size=16)):
        moduli += [item] * (math.gcd(item, math.prod(moduli)) == 1)
    spanned = math.prod(sorted(moduli)[: draw(st.integers(1, len(moduli)))])
    size = max(2, min(max_size, spanned - draw(st.integers(0, 3))))
    order = draw(st.permutations(moduli))
    lost = draw(st.integers(0, Code(Ring(tuple(moduli)), size).distance - 1))
    code = Code(Ring(tuple(moduli)), size, order[:lost])
    wrong = order[lost : lost + draw(st.integers(0, code.detects))]
    values = [0, size - 1, *draw(st.lists(st.integers(0, size - 1), max_size=7))]
    words = code.encode(np.array(values, object))
    for modulus in [*code.killed, *wrong]:
        words[moduli.index(modulus)] ^= draw(st.integers(1, 2**32 - 1))
    return code, values, words, wrong


def check_guarantee(code, values, wrong, decoded):
    if len(wrong) <= code.corrects:
        assert decoded.values.tolist() == values
        assert (np.isin(code.ring.moduli, wrong) == decoded.blamed.T).all()
    assert (decoded.refused == (len(wrong) > code.corrects)).all()


@given(draw_damaged_words(2**31 - 1, 2**200))
def test_any_code_keeps_its_guarantee(case):
    code, values, words, wrong = case
    check_guarantee(code, values, wrong, code.decode(words))


@given(draw_damaged_words(2**15, 2**32 - 1))
def test_the_kernel_meets_the_guarantee(case):
    code, values, words, wrong = case
    check_guarantee(code, values, wrong, decode_with_kernel(code, words))


ODD_CODES = [
    Code(Ring((11, 13, 17, 19, 23, 29, 31)), 2**15 + 1),
    Code(Ring((211, 223, 227, 229, 233, 239, 241)), 2**31 - 1),
    Code(Ring((211, 223, 227, 229, 233, 239, 241)), 2**31 - 1, killed=(211, 229, 241)),
]


@pytest.mark.parametrize("code", ODD_CODES)
def test_codewords_decode_without_the_search(code):
    values = np.r_[0, code.size - 1, np.random.default_rng(0).integers(code.size, size=998)]  # whole vectors
    with backends.cpu() as workspace:
        decoder = Decoder(workspace, code)
        workspace.write(decoder.plans, np.ones(decoder.plans.length))  # the search would now fail
        decoded = api.finish(decoder.decode(code.encode(values)))
    np.testing.assert_array_equal(decoded.values, values)
    assert not (decoded.blamed | decoded.refused).any()


@pytest.mark.parametrize("code", [*ODD_CODES, Code(Ring((32_749, 32_719, 32_717, 32_713, 3)), 2**32 - 1)])
def test_one_invalid_word_among_codewords_is_found(code):
    """Each is wrong in a way that one of the fast path's conditions alone excludes."""
    moduli, size = np.array(code.ring.moduli, np.int64)[:, None], code.size
    out_of_range = [np.array([[value]]) % moduli for value in (-1, size, size + 1, 2**32, 2**32 + 5)]
    single_errors = [
        (value % moduli + (moduli == modulus) * np.int64(error)) % 2**32
        for value in (0, 1, size // 2, size - 1)
        for modulus in code.ring.moduli
        for error in (1, modulus, -modulus, 2**32 % modulus, 2**31, 2**32 // modulus * modulus)
    ]
    invalid = np.hstack([*out_of_range, *single_errors])
    words = code.encode(np.full(33 * invalid.shape[1], size // 2))
    words[:, ::33] = invalid  # in every lane of a group in turn
    for actual, expected in zip(decode_with_kernel(code, words), code.decode(words), strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Code(Ring((3, 5)), 16), "from 2 to 15"),
        (lambda: Code(Ring((3, 5)), 3, killed=[7]), "no channel mod 7"),
        (lambda: PUBLISHED.encode([88_200]), "from 0 to 88,199"),
        (lambda: PUBLISHED.encode([0.5]), "whole numbers"),
        (lambda: PUBLISHED.decode([1, 2, 3]), "7 channels"),
        (lambda: decode_with_kernel(Code(Ring((65_537, 3)), 3), np.zeros((2, 1))), "Code.decode takes any"),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
