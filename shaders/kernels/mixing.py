"""Context mixing: a weighted sum of the experts' log-odds, with weights learned from every decision."""

from typing import NamedTuple

from shaders.kernel import kernel
from shaders.kernels.contexts import CONTEXT_COUNT, FEATURE_COUNT, MATCH_KEY, ORDER_2_KEY, Contexts
from shaders.kernels.experts import (
    EXPERT_COUNT,
    MAX_DEPTH,
    ORDER_2_OFFSET,
    ROW_CELLS,
    SELECTOR_COUNT,
    SELECTOR_RANGE,
    STATISTIC_COUNT,
    ByteTree,
    Experts,
    Lookups,
    Match,
    create_lookups,
    predict_decisions,
    refresh_log_odds,
    update_experts,
    update_match,
)
from shaders.kernels.history_table import BUCKET_BYTES, HistoryTable, combine_key
from shaders.language import (
    Array,
    Vec,
    across,
    add_vectors,
    clamp,
    exp,
    f32,
    f64,
    i32,
    shared,
    u8,
    u16,
    u64,
    vec,
)

INPUT_COUNT = 2 * EXPERT_COUNT
WEIGHT_SET_COUNT = SELECTOR_COUNT * SELECTOR_RANGE
MAX_LOGIT = 15
MIN_ERROR = 0.01
GAIN_RATE = 3  # relative to the weights' rate
MIN_GAIN, MAX_GAIN = 0.05, 2
EARLY_BYTES = 32768
BLOCK_BYTES = 16  # hashed and prefetched together; a byte's features depend only on earlier bytes
PAGE_BYTES = 4096


class Mixer(NamedTuple):
    """A decision's weights are the sum of one set per selector, times `gain[0]`, which is learned too.

    The gain falls toward 0 on incompressible bytes, and so cancels the noise in the weights. At each depth,
    `logits` holds the weighted sum in favour of the path's bit, and `outputs` that bit's probability.
    """

    weights: Array[f32]
    gain: Array[f32]
    lookups: Lookups
    logits: Array[f32]
    outputs: Array[f32]

    def get_weight_sets(self, depth: int) -> list[Array[f32]]:
        selectors = self.lookups.selectors[depth * SELECTOR_COUNT :]
        return [self.weights[selectors[k] * INPUT_COUNT :] for k in range(SELECTOR_COUNT)]

    def load_inputs(self, depth: int) -> list[Vec]:
        """Return each expert's log-odds, and then the same clamped to ±1."""
        row = self.lookups.log_odds[depth * EXPERT_COUNT :]
        log_odds = [row.load(first) for first in range(0, EXPERT_COUNT, 4)]
        return [*log_odds, *[clamp(vector, -1, 1) for vector in log_odds]]


def predict_byte(experts: Experts, mixer: Mixer, features: Array[int], match: Match, byte: int) -> f64:
    """Return the probability of `byte`. No state is updated, so the 256 probabilities sum to 1.

    Each stage runs for the whole path, so that the processor can overlap the decisions' dependency chains.
    """
    predict_decisions(experts, mixer.lookups, features, match, byte)
    path_length = experts.tree.depths[byte]
    for depth in range(path_length):
        weight_sets = mixer.get_weight_sets(depth)
        products = [
            vector * add_vectors(weights.load(4 * k) for weights in weight_sets)
            for k, vector in enumerate(mixer.load_inputs(depth))
        ]
        sign = f32(2 * experts.tree.get_decision(byte, depth).bit - 1)
        mixer.logits[depth] = sign * across(add_vectors(products))
    for first in range(0, path_length, 4):
        logits = clamp(mixer.gain[0] * mixer.logits.load(first), -MAX_LOGIT, MAX_LOGIT)
        mixer.outputs.store(first, 1 / (1 + exp(-logits)))
    probability = f64(1)
    for depth in range(path_length):
        probability *= f64(mixer.outputs[depth])
    return probability


def update_mixer(mixer: Mixer, tree: ByteTree, byte: int, rate: f32) -> None:
    """Take a gradient step on the log loss of each decision whose error exceeds `MIN_ERROR`."""
    for depth in range(tree.depths[byte]):
        error = 1 - mixer.outputs[depth]
        if error > MIN_ERROR:
            gain = clamp(mixer.gain[0] + GAIN_RATE * rate * error * mixer.logits[depth], MIN_GAIN, MAX_GAIN)
            mixer.gain[0] = gain
            step = vec(rate * gain * error * f32(2 * tree.get_decision(byte, depth).bit - 1))
            weight_sets = mixer.get_weight_sets(depth)
            for k, vector in enumerate(mixer.load_inputs(depth)):
                change = step * vector
                for weights in weight_sets:
                    weights.store(4 * k, weights.load(4 * k) + change)


def prefetch_block(
    experts: Experts, last_seen: Array[int], block_features: Array[int], block: Array[u8], length: int
) -> None:
    """Load the cache lines that the block's bytes will need, in one tight loop, so that the misses overlap.

    WebAssembly has no prefetch instruction. The sum is stored only so that the loads are not optimised away.
    """
    offsets = shared(i32, BLOCK_BYTES * MAX_DEPTH * CONTEXT_COUNT)
    offset_count, total = 0, 0
    for i in range(length):
        features = block_features[i * FEATURE_COUNT :]
        for depth in range(experts.tree.depths[block[i]]):
            decision = experts.tree.get_decision(block[i], depth)
            for first in range(0, CONTEXT_COUNT, 4):
                keys = combine_key(features.load(first), decision.subtree)
                offsets.store(offset_count + first, experts.table.locate_bucket(keys))
            offset_count += CONTEXT_COUNT if decision.offset == 0 else 0
    for first in range(0, offset_count, 4):
        total += sum(experts.table.buckets[offsets[first + lane]] for lane in range(4))
    for i in range(length):
        features = block_features[i * FEATURE_COUNT :]
        cells = experts.cells[ORDER_2_OFFSET + features[ORDER_2_KEY] * ROW_CELLS :]
        last_node = experts.tree.get_decision(block[i], experts.tree.depths[block[i]] - 1).node
        total += last_seen[features[MATCH_KEY]] + cells[0] + cells[last_node]
    offsets[0] = total


@kernel(gpu=False)
def predict_mixed(
    text: Array[u8],
    start: int,
    end: int,
    split: int,
    registers: Array[u64],
    successors: Array[u16],
    event_table: Array[u8],
    paths: Array[u8],
    depths: Array[u8],
    buckets: Array[u8],
    bucket_count: int,
    history_transitions: Array[u8],
    history_counts: Array[f32],
    history_log_odds: Array[f32],
    cells: Array[int],
    last_seen: Array[int],
    match_state: Array[int],
    weights: Array[f32],
    gain: Array[f32],
    selection_counts: Array[int],
    rate: f32,
    early_rate: f32,
    probabilities: Array[f64],
    distributions: Array[f64],
    distribution_count: int,
) -> None:
    """Predict each byte, then update. The first `distribution_count` held-out ones get all 256 values.

    `selection_counts` receives the number of held-out decisions that used each weight set.
    """
    contexts, tree = Contexts(registers, successors, event_table, bucket_count - 1), ByteTree(paths, depths)
    table = HistoryTable(buckets, bucket_count - 1)
    experts = Experts(tree, table, history_transitions, history_counts, history_log_odds, cells)
    logits = shared(f32, MAX_DEPTH)
    outputs = shared(f32, MAX_DEPTH)
    mixer = Mixer(weights, gain, create_lookups(), logits, outputs)
    block_features = shared(i32, BLOCK_BYTES * FEATURE_COUNT)
    if start == 0:  # a page that is first read, and then written, faults twice
        for offset in range(0, bucket_count * BUCKET_BYTES, PAGE_BYTES):
            buckets[offset] = 0
    for block_start in range(start, end, BLOCK_BYTES):
        block, length = text[block_start:], min(BLOCK_BYTES, end - block_start)
        for i in range(length):
            contexts.write_features(block_features[i * FEATURE_COUNT :])
            contexts.append_byte(block[i])
        prefetch_block(experts, last_seen, block_features, block, length)
        for i in range(length):
            position, byte, features = block_start + i, block[i], block_features[i * FEATURE_COUNT :]
            match = update_match(text, position, features, last_seen, match_state)
            held_out = position - split
            if held_out >= 0 and held_out < distribution_count:
                distribution = distributions[256 * held_out :]
                for candidate in range(256):
                    distribution[candidate] = predict_byte(experts, mixer, features, match, candidate)
            probability = predict_byte(experts, mixer, features, match, byte)
            if held_out >= 0:
                probabilities[held_out] = probability
                for k in range(depths[byte] * SELECTOR_COUNT):
                    selection_counts[mixer.lookups.selectors[k]] += 1
            update_mixer(mixer, tree, byte, rate + early_rate / (1 + f32(position) / EARLY_BYTES))
            update_experts(experts, mixer.lookups, features, byte)
            refresh_log_odds(experts, position % (STATISTIC_COUNT // 4) * 4)
