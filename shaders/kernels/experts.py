"""The experts of `mix`. A byte is a path in a binary tree, and each expert gives log-odds for each decision.

A hashed context keeps a bit history for each node, and counts the bits that follow each history, so rare
contexts share their statistics. The other four experts index a cell directly. A cell is one word: a signed
fixed-point P(1) − ½, above an update count.
"""

from typing import NamedTuple

from shaders.kernels import contexts
from shaders.kernels.contexts import CONTEXT_COUNT, CONTEXTS
from shaders.kernels.history_table import MISSING_SLOT, HistoryTable, combine_key
from shaders.language import Array, convert, f32, i32, log, maximum, minimum, shared, u8, vec

EXPERTS = [*CONTEXTS, "Counts in this field", "Counts after 1 byte", "Counts after 2 bytes", "Longest repeat"]
EXPERT_COUNT = len(EXPERTS)
MAX_DEPTH = 32

HISTORY_COUNT = 256
STATISTIC_COUNT = CONTEXT_COUNT * HISTORY_COUNT
MAX_HISTORY_TOTAL = 1000
MIN_HISTORY_COUNT = 0.01
KNOWN_CONTEXT_COUNT = 7  # a selector records which of this many contexts have occurred

MAX_MATCH_LENGTH = 63
ROW_CELLS = 256 + 16  # a cell per node, padded so that the rows' roots fall in different cache sets
ORDER_1_OFFSET = ROW_CELLS * 256
ORDER_2_OFFSET = ORDER_1_OFFSET + ROW_CELLS * 256
MATCH_OFFSET = ORDER_2_OFFSET + ROW_CELLS * 2**contexts.ORDER_2_BITS
CELL_COUNT = MATCH_OFFSET + 2 * (MAX_MATCH_LENGTH + 1)
COUNT_BITS = 8
MAX_CELL_COUNT = 2**COUNT_BITS - 1
CELL_HALF = 2 ** (31 - COUNT_BITS)  # ½ in fixed point
MAX_CELL_BIAS = CELL_HALF - 128

SELECTOR_COUNT = 4
SELECTOR_RANGE = 512


class Decision(NamedTuple):
    """A step of a byte's path. `node` is at `offset` in the slot of `subtree`, whose root is at offset 0."""

    node: int
    bit: int
    subtree: int
    offset: int


class ByteTree(NamedTuple):
    """`paths[byte, depth]` is a `Decision`, for each depth below `depths[byte]`."""

    paths: Array[u8]
    depths: Array[u8]

    def get_decision(self, byte: int, depth: int) -> Decision:
        fields = self.paths[(byte * MAX_DEPTH + depth) * 4 :]
        return Decision(*[fields[i] for i in range(4)])


class Match(NamedTuple):
    """The length of the current repeat, and the byte that followed its earlier occurrence."""

    length: int
    expected_byte: int


def update_match(
    text: Array[u8], position: int, features: Array[int], last_seen: Array[int], state: Array[int]
) -> Match:
    """Extend the repeat that ends before `position`, or find a new one. `state` holds its end and length."""
    end, length = state[0], state[1]
    is_extended = length > 0 and text[end] == features[contexts.LAST_BYTE]
    end, length = end + 1, min(length + 1, MAX_MATCH_LENGTH)
    entry = last_seen[features[contexts.MATCH_KEY] :]
    if not is_extended:
        end, length = entry[0], 0
        while length < min(end, MAX_MATCH_LENGTH):
            if text[end - 1 - length] != text[position - 1 - length]:
                break
            length += 1
    entry[0], state[0], state[1] = position, end, length
    return Match(length, text[end])


class Lookups(NamedTuple):
    """A row for each decision of one byte. `indices` holds each expert's history or cell index."""

    slots: Array[int]
    indices: Array[int]
    log_odds: Array[f32]
    selectors: Array[int]


def create_lookups() -> Lookups:
    slots = shared(i32, MAX_DEPTH * CONTEXT_COUNT)
    indices = shared(i32, MAX_DEPTH * EXPERT_COUNT)
    log_odds = shared(f32, MAX_DEPTH * EXPERT_COUNT)
    selectors = shared(i32, MAX_DEPTH * SELECTOR_COUNT)
    return Lookups(slots, indices, log_odds, selectors)


class Experts(NamedTuple):
    """The learned state: `history_counts[bit, context, history]`, its cached log-odds, and the cells."""

    tree: ByteTree
    table: HistoryTable
    history_transitions: Array[u8]
    history_counts: Array[f32]
    history_log_odds: Array[f32]
    cells: Array[int]


def predict_decisions(
    experts: Experts, lookups: Lookups, features: Array[int], match: Match, byte: int
) -> None:
    """Fill `lookups`. A row depends on its node of `byte`'s path, and never on the bit taken there."""
    slots = lookups.slots[0:]
    for depth in range(experts.tree.depths[byte]):
        decision = experts.tree.get_decision(byte, depth)
        if decision.offset == 0:
            slots = lookups.slots[depth * CONTEXT_COUNT :]
            for first in range(0, CONTEXT_COUNT, 4):
                keys = combine_key(features.load(first), decision.subtree)
                slots.store(first, experts.table.find_slots(keys))
        indices, log_odds = lookups.indices[depth * EXPERT_COUNT :], lookups.log_odds[depth * EXPERT_COUNT :]
        histories, known_contexts = experts.table.buckets[decision.offset :], 0
        for i, _ in enumerate(CONTEXTS):
            history = histories[slots[i]]
            indices[i] = history
            log_odds[i] = experts.history_log_odds[history + i * HISTORY_COUNT]
            if i < KNOWN_CONTEXT_COUNT:
                known_contexts = 2 * known_contexts + i32(history > 0)

        expected = experts.tree.get_decision(match.expected_byte, depth)
        match_length = match.length if expected.node == decision.node else 0
        cell_indices = (
            features[contexts.FIELD_INDEX] * ROW_CELLS + decision.node,
            features[contexts.LAST_BYTE] * ROW_CELLS + decision.node + ORDER_1_OFFSET,
            features[contexts.ORDER_2_KEY] * ROW_CELLS + decision.node + ORDER_2_OFFSET,
            (2 * match_length + expected.bit if match_length > 0 else 0) + MATCH_OFFSET,
        )
        for lane, cell_index in enumerate(cell_indices):
            indices[CONTEXT_COUNT + lane] = cell_index
        biases = convert(vec(*[experts.cells[index] for index in cell_indices]) >> COUNT_BITS, f32)
        log_odds.store(CONTEXT_COUNT, log((CELL_HALF + biases) / (CELL_HALF - biases)))

        selectors = (
            2 * decision.node + features[contexts.IS_IN_WORD],
            4 * known_contexts + min((match_length + 7) // 8, 3),
            features[contexts.LAST_BYTE],
            features[contexts.SECOND_LAST_BYTE],
        )
        for k, selector in enumerate(selectors):
            lookups.selectors[depth * SELECTOR_COUNT :][k] = selector + k * SELECTOR_RANGE


def update_experts(experts: Experts, lookups: Lookups, features: Array[int], byte: int) -> None:
    """For each bit of `byte`'s path: count it, append it to the histories, and move the cells toward it."""
    slots = lookups.slots[0:]
    for depth in range(experts.tree.depths[byte]):
        decision = experts.tree.get_decision(byte, depth)
        if decision.offset == 0:
            slots = lookups.slots[depth * CONTEXT_COUNT :]
            for i in range(CONTEXT_COUNT):
                if slots[i] == MISSING_SLOT:
                    slots[i] = experts.table.allocate_slot(combine_key(features[i], decision.subtree))
        indices, histories = lookups.indices[depth * EXPERT_COUNT :], experts.table.buckets[decision.offset :]
        counts = experts.history_counts[decision.bit * STATISTIC_COUNT :]
        transitions = experts.history_transitions[decision.bit * HISTORY_COUNT :]
        for i, _ in enumerate(CONTEXTS):
            history = indices[i]
            counts[history + i * HISTORY_COUNT] += 1
            histories[slots[i]] = transitions[history]

        cells = [experts.cells[indices[CONTEXT_COUNT + lane] :] for lane in range(4)]
        words = vec(*[cell[0] for cell in cells])
        biases, cell_counts = words >> COUNT_BITS, words & MAX_CELL_COUNT
        distances = convert((2 * decision.bit - 1) * MAX_CELL_BIAS - biases, f32)
        steps = convert(distances / (convert(cell_counts, f32) + 1.3), i32)
        updated_words = biases + steps << COUNT_BITS | minimum(cell_counts + 1, MAX_CELL_COUNT)
        for lane in range(4):
            cells[lane][0] = updated_words[lane]


def refresh_log_odds(experts: Experts, first: int) -> None:
    """Recompute four of `history_log_odds`, and scale their counts down to `MAX_HISTORY_TOTAL`.

    One call a byte cycles through the table, in place of a logarithm for every prediction.
    """
    counts = experts.history_counts[first:]
    zeros, ones = counts.load(0), counts.load(STATISTIC_COUNT)
    scale = minimum(MAX_HISTORY_TOTAL / (zeros + ones), 1)
    counts.store(0, maximum(zeros * scale, MIN_HISTORY_COUNT))
    counts.store(STATISTIC_COUNT, maximum(ones * scale, MIN_HISTORY_COUNT))
    experts.history_log_odds.store(first, log(ones / zeros))
