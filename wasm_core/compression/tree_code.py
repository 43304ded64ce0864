"""A tree code for vectors whose axes have unit variance, at any multiple of half a bit per axis.

The axes form groups of 8, and a group with k channels costs k/2 bits per axis. A channel's 4-bit code selects
one of 16 vectors, and the decoded vector is their sum. Each covers its own group and the next, so the groups
overlap and a beam search gains about 1 dB over coding them separately. The codebooks are constants of the
file format; `codebook_training` made them.
"""

from functools import cache, partial
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaders.kernels.tree_code import (
    BEAM_WIDTH,
    ENTRY_COUNT,
    GROUP_AXES,
    HALF_ENTRY_COUNT,
    WINDOW_AXES,
    encode,
)
from wasm_core import backends
from wasm_core.compression.numerics import Floats
from wasm_core.nn.padding import pad_to_shape

type Codes = NDArray[np.uint8]

MAX_GROUP_CHANNELS = 12
MIN_THREAD_ROWS = 64
CODEBOOK_FILE = "codebooks.npy"
# Mean squared error on the training distribution, by the number of channels in a group.
DISTORTIONS = np.array(
    [1, 0.596, 0.316, 0.16, 0.0818, 0.0422, 0.0217, 0.0114, 0.00591, 0.00321, 0.00168, 0.00095, 0.000644]
)


def get_codebook_range(group_channel_count: int) -> slice:
    """The index range of the codebooks for a group with `group_channel_count` channels."""
    start = group_channel_count * (group_channel_count - 1) // 2
    return slice(start, start + group_channel_count)


def get_codebook_indices(channel_counts: NDArray[Any]) -> NDArray[np.int32]:
    """Each channel's codebook, given the number of channels in each group."""
    ranges = map(get_codebook_range, channel_counts.tolist())
    return np.array([index for each in ranges for index in range(each.start, each.stop)], np.int32)


def add_negated_entries(half_codebooks: NDArray[Any]) -> Floats:
    return np.concatenate([half_codebooks, -half_codebooks], axis=1, dtype=np.float32)


@cache
def load_codebooks() -> Floats:
    """Shape (codebooks, ENTRY_COUNT, WINDOW_AXES)."""
    with resources.files(__package__).joinpath(CODEBOOK_FILE).open("rb") as file:
        return add_negated_entries(np.load(file))


def compute_axis_weights(codebooks: Floats) -> Floats:
    """The weight of a residual's square on each axis of the window, after each channel.

    It is the inverse of the variance that is left there, which is the final distortion plus the energy of
    the channels still to come. A finished axis has weight 1.
    """
    weights = np.empty((len(codebooks), WINDOW_AXES), np.float32)
    for count in range(1, MAX_GROUP_CHANNELS + 1):
        energies = np.square(codebooks[get_codebook_range(count)]).mean(axis=1)
        remaining = energies.sum(axis=0) - energies.cumsum(axis=0)
        remaining[:, GROUP_AXES:] += energies.sum(axis=0)[:GROUP_AXES]
        weights[get_codebook_range(count)] = DISTORTIONS[count] / (DISTORTIONS[count] + remaining.clip(0))
    return weights


def encode_vectors(vectors: Floats, channel_counts: NDArray[Any], codebooks: Floats) -> Codes:
    """One code per channel for each row of `vectors`, which has a group per entry of `channel_counts`.

    If it has a further group, the search also favours codes whose overlap suits that group.
    """
    if backends.IN_BROWSER or len(vectors) < 2 * MIN_THREAD_ROWS:
        return search_codes(vectors, channel_counts, codebooks)
    from concurrent.futures import ThreadPoolExecutor

    search = partial(search_codes, channel_counts=channel_counts, codebooks=codebooks)
    with ThreadPoolExecutor(2) as executor:  # rows are independent, and the kernel releases the GIL
        return np.concatenate(list(executor.map(search, np.array_split(vectors, 2))))


def search_codes(vectors: Floats, channel_counts: NDArray[Any], codebooks: Floats) -> Codes:
    row_count, channel_count = len(vectors), int(channel_counts.sum())
    if channel_count == 0:
        return np.zeros((row_count, 0), np.uint8)
    targets = pad_to_shape(vectors, (row_count, (len(channel_counts) + 2) * GROUP_AXES))
    half, axis_weights = codebooks[:, :HALF_ENTRY_COUNT], compute_axis_weights(codebooks)
    weighted = half * axis_weights[:, None]
    with backends.cpu() as workspace:
        codes = workspace.zeros(row_count * channel_count, np.uint8)
        workspace.run(
            encode(
                workspace.array(targets),
                workspace.array(channel_counts.astype(np.int32)),
                workspace.array(codebooks),
                workspace.array(axis_weights),
                workspace.array(2 * weighted.transpose(0, 2, 1)),
                workspace.array((weighted * half).sum(axis=2)),
                workspace.zeros(channel_count * BEAM_WIDTH, np.int32),
                codes,
                row_count,
                len(channel_counts),
                channel_count,
            )
        )
        return workspace.copy(codes).reshape(row_count, channel_count)


def decode_vectors(codes: Codes, channel_counts: NDArray[Any], codebooks: Floats) -> Floats:
    """The inverse of `encode_vectors`, with one extra group: the overlap of the last group's channels."""
    groups = np.zeros((len(channel_counts) + 1, len(codes), GROUP_AXES), np.float32)
    channel_groups = np.repeat(np.arange(len(channel_counts)), channel_counts)
    halves = codebooks.reshape(-1, ENTRY_COUNT, 2, GROUP_AXES).transpose(0, 2, 1, 3).copy()
    for group, index, column in zip(
        channel_groups, get_codebook_indices(channel_counts), codes.T, strict=True
    ):
        groups[group : group + 2] += halves[index].take(column, axis=1)
    return groups.transpose(1, 0, 2).reshape(len(codes), len(groups) * GROUP_AXES)
