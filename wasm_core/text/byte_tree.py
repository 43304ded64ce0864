"""The binary tree in which `mix` predicts a byte. A frequent byte has a short path, which saves time."""

import itertools
from typing import NamedTuple

import numpy as np

from shaders.kernels.experts import MAX_DEPTH, Decision
from shaders.kernels.history_table import SLOT_BYTES
from wasm_core.text.scoring import Bytes, estimate_byte_prior

# A prior is then at least 2^-28, and a path is at most 2 longer than log2(1 / prior): within `MAX_DEPTH`.
MAX_SAMPLE_BYTES = 2**20
NO_NODE = 255


class Branch(NamedTuple):
    """The bytes from `start` up to `stop`, and the decisions that lead to them."""

    start: int
    stop: int
    path: tuple[Decision, ...]


def build_byte_tree(training: Bytes) -> tuple[Bytes, Bytes]:
    """Return the `paths` and `depths` of a `ByteTree`.

    Each node splits a range of bytes into two of nearly equal frequency. Unlike a Huffman tree, this keeps
    digits, letters and other neighbours together, which predicts better. A subtree takes the `SLOT_BYTES`
    most frequent nodes from its root down, so that most bytes need one hash lookup per context.
    """
    cumulative = [0, *estimate_byte_prior(training[-MAX_SAMPLE_BYTES:]).cumsum().tolist()]
    paths = np.full((256, MAX_DEPTH, len(Decision._fields)), NO_NODE, np.uint8)
    depths = np.zeros(256, np.uint8)
    nodes, roots = itertools.count(), [Branch(0, 256, ())]
    for subtree, root in enumerate(roots):  # `roots` grows during the loop
        frontier = [root]
        for offset in range(SLOT_BYTES):
            if not frontier:
                break
            frontier.sort(key=lambda branch: cumulative[branch.stop] - cumulative[branch.start])
            (start, stop, path), node = frontier.pop(), next(nodes)
            median = (cumulative[start] + cumulative[stop]) / 2
            _, middle = min((abs(cumulative[byte] - median), byte) for byte in range(start + 1, stop))
            for bit, bounds in enumerate([(start, middle), (middle, stop)]):
                child = Branch(*bounds, (*path, Decision(node, bit, subtree, offset)))
                if child.stop - child.start > 1:
                    frontier.append(child)
                else:
                    paths[child.start, : len(child.path)] = child.path
                    depths[child.start] = len(child.path)
        roots += frontier
    return paths, depths
