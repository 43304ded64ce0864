"""The entropy of a file's bytes, and of each residue channel that they are split into."""

import itertools
import math
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from wasm_core import backends
from wasm_core.backends.pacing import SLICE_SECONDS
from wasm_core.byte_stream import ByteStream
from wasm_core.errors import InputError
from wasm_core.nn.information import entropy, mutual_information
from wasm_core.results import Progress, RouteResult, Vector
from wasm_core.ring import NAMED_RINGS, define_ring_setting
from wasm_core.settings import Settings, define_setting
from wasm_core.text.histograms import BYTE_VALUES, ByteCounter, compute_channel_histograms, pool_counts

WRAP_MODULUS = 210
SAMPLE = (
    "Count a crowd in threes and two are left over; count it in fives and three are left; in sevens, two. "
    "Below 105 there is only one such crowd: 23. Each remainder tells a little, and together they tell all. "
    "Does a sentence split as neatly? Type your own — naïve, Ελληνικά, or こんにちは — and see."
)


@dataclass(frozen=True)
class EntropySettings(Settings):
    text: str = define_setting(
        SAMPLE, "Text", "Read as UTF-8. It stays on this machine.", 0, 10**7, private=True
    )
    ring: int = define_ring_setting(2310)


class ChannelEntropy(TypedDict):
    modulus: int
    bits: float
    most_bits: float
    counts: Vector


class ChannelPairInformation(TypedDict):
    a: int
    b: int
    bits: float


class DescriptionLength(TypedDict):
    code: str
    model_bits: float
    data_bits: float
    model_bits_per_byte: float
    data_bits_per_byte: float
    bits_per_byte: float


class WrapLoss(TypedDict):
    changed_bytes: int
    lost_bits: float


class EntropyResult(RouteResult):
    bytes: int
    byte_bits: float
    joint_bits: float
    summed_bits: float
    redundancy_ratio: float | None
    channels: list[ChannelEntropy]
    mutual_information: list[ChannelPairInformation]
    description_lengths: list[DescriptionLength]
    wrap: WrapLoss


def measure_two_part_code(name: str, histograms: list[NDArray[np.int64]], length: int) -> DescriptionLength:
    """Return Rissanen's two-part length: ½ log2(length) bits for each free probability, then the data."""
    model = sum(len(histogram) - 1 for histogram in histograms) * math.log2(length) / 2
    data = length * sum(map(entropy, histograms))
    return {
        "code": name,
        "model_bits": model,
        "data_bits": data,
        "model_bits_per_byte": model / length,
        "data_bits_per_byte": data / length,
        "bits_per_byte": (model + data) / length,
    }


def measure_description_lengths(counts: NDArray[np.int64], length: int) -> list[DescriptionLength]:
    """A ring smaller than 256 also codes the quotient, so that every code is lossless."""
    codes = {"Whole bytes": [counts]} | {
        f"Z/{size:,}": [*compute_channel_histograms(counts, ring), pool_counts(counts, BYTE_VALUES // size)]
        for size, ring in NAMED_RINGS.items()
    }
    return [measure_two_part_code(name, histograms, length) for name, histograms in codes.items()]


def measure_pair_information(counts: NDArray[np.int64], a: int, b: int) -> ChannelPairInformation:
    joint = pool_counts(counts, BYTE_VALUES % a * b + BYTE_VALUES % b, a * b).reshape(a, b)
    return {"a": a, "b": b, "bits": mutual_information(joint)}


async def measure_entropy(
    settings: EntropySettings, file: bytes | ByteStream | None = None
) -> AsyncIterator[Progress | EntropyResult]:
    data = settings.text.encode(errors="replace") if file is None else file
    stream = data if isinstance(data, ByteStream) else ByteStream.from_bytes(data)
    if not stream.size:
        raise InputError(
            f"The {'text' if file is None else 'file'} is empty, so there is nothing to measure."
        )
    ring = NAMED_RINGS[settings.ring]
    with backends.cpu() as workspace:
        counter, counted_bytes, report_time = ByteCounter(workspace), 0, time.perf_counter()
        async with aclosing(stream.chunks) as chunks:
            async for chunk in chunks:
                if counted_bytes and time.perf_counter() >= report_time:
                    yield Progress(progress=counted_bytes / stream.size, stage="Counting bytes")
                    report_time = time.perf_counter() + SLICE_SECONDS
                counter.add_chunk(chunk)
                counted_bytes += len(chunk)
        counts = counter.compute_counts()
    histograms = compute_channel_histograms(counts, ring)
    joint, summed = entropy(pool_counts(counts, BYTE_VALUES % ring.size)), sum(map(entropy, histograms))
    yield EntropyResult(
        bytes=stream.size,
        byte_bits=entropy(counts),
        joint_bits=joint,
        summed_bits=summed,
        redundancy_ratio=summed / joint if joint else None,
        channels=[
            {
                "modulus": modulus,
                "bits": entropy(histogram),
                "most_bits": math.log2(modulus),
                "counts": histogram,
            }
            for modulus, histogram in zip(ring.moduli, histograms, strict=True)
        ],
        mutual_information=[
            measure_pair_information(counts, a, b) for a, b in itertools.combinations(ring.moduli, 2)
        ],
        description_lengths=measure_description_lengths(counts, stream.size),
        wrap={
            "changed_bytes": int(counts[WRAP_MODULUS:].sum()),
            "lost_bits": max(0.0, entropy(counts) - entropy(pool_counts(counts, BYTE_VALUES % WRAP_MODULUS))),
        },
    )
