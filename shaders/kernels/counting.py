"""Counting kernels: the frequencies of keys, and Kneser-Ney without an n-gram table."""

from typing import NamedTuple

from shaders.kernel import kernel
from shaders.language import Array, f32, i32, lanes, shared, u8, u16

SYMBOL_COUNT = 256
DISCOUNT = 0.75
GROUP_FIELDS = 3


@kernel(gpu=False)
def count_keys(keys: Array[int], count: int, table: Array[int]) -> None:
    """Replace each key by its count, and its repeats by 0. `table` is all zeros before and after."""
    for i in range(count):
        table[keys[i]] += 1
    for i in range(count):
        key = keys[i]
        keys[i], table[key] = table[key], 0


class SparseCounter(NamedTuple):
    """Symbol counts with a list of the nonzero ones, so that iterating over a small group is cheap."""

    counts: Array[int]
    symbols: Array[int]

    def add(self, symbol: int, distinct_count: int) -> int:
        """Count `symbol`, and return the new number of distinct symbols."""
        previous = self.counts[symbol]
        self.symbols[distinct_count] = symbol
        self.counts[symbol] = previous + 1
        return distinct_count + i32(previous == 0)

    def clear(self, distinct_count: int) -> None:
        for k in range(distinct_count):
            self.counts[self.symbols[k]] = 0


def create_counter() -> SparseCounter:
    counts = shared(i32, SYMBOL_COUNT)
    symbols = shared(i32, SYMBOL_COUNT + 1)
    for symbol in range(SYMBOL_COUNT):
        counts[symbol] = 0
    return SparseCounter(counts, symbols)


def interpolate(
    output: Array[f32],
    lower_order: Array[f32],
    followers: SparseCounter,
    distinct_count: int,
    alphabet_size: int,
) -> None:
    """p(x) = (max(c(x) − D, 0) + D · distinct_count · lower_order(x)) / Σc, or `lower_order` if Σc is 0."""
    total = 0
    for k in range(distinct_count):
        total += followers.counts[followers.symbols[k]]
    backoff_weight = DISCOUNT * f32(distinct_count) / f32(total) if total > 0 else 1.0
    for symbol in range(0, alphabet_size, lanes()):
        output.store(symbol, lower_order.load(symbol) * backoff_weight)
    for k in range(distinct_count):
        output[followers.symbols[k]] += (f32(followers.counts[followers.symbols[k]]) - DISCOUNT) / f32(total)


@kernel(gpu=False)
def predict_kneser_ney(
    text: Array[u8],
    length: int,
    split: int,
    offsets: Array[int],
    events: Array[u8],
    max_depth: int,
    alphabet_size: int,
    positions: Array[int],
    pairs: Array[u16],
    last_visit: Array[int],
    stack: Array[int],
    order_distributions: Array[f32],
    probabilities: Array[f32],
    distributions: Array[f32],
    distribution_count: int,
    budget: int,
) -> None:
    """Traverse the context tree depth first, until about `budget` positions have been visited.

    A group is a run of `positions` that share their first `depth` context symbols, in ascending order, so the
    held-out ones come last. Sorting it by one more symbol gives both its children and its continuation
    counts. Only groups with a held-out position are visited, and none is stored.

    `positions` is a double buffer for that sort. `stack` holds its own height, the number of groups visited,
    and then each pending group's start, end and depth. Row d + 1 of `order_distributions` is the distribution
    at depth d. Each held-out position gets its symbol's probability, and the first `distribution_count` get
    the whole distribution.
    """
    followers, children = create_counter(), create_counter()
    while stack[0] > 0 and budget > 0:
        stack[0] -= 1
        stack[1] += 1
        group = stack[2 + GROUP_FIELDS * stack[0] :]
        start, end, depth, visit = group[0], group[1], group[2], stack[1]
        source, target = positions[depth % 2 * length :], positions[(1 - depth % 2) * length :]
        distribution = order_distributions[(depth + 1) * SYMBOL_COUNT :]
        budget -= end - start + alphabet_size // 16

        distinct_count, child_count = 0, 0
        is_leaf = depth == max_depth or source[start] >= split
        if is_leaf:
            while source[start] < split:
                distinct_count = followers.add(text[source[start]], distinct_count)
                start += 1
        else:
            offset, event_table = offsets[depth], events[depth * SYMBOL_COUNT :]
            for i in range(start, end):  # a separate loop, so that its cache misses overlap
                position = source[i]
                previous = text[max(position - offset, 0)] if position >= offset else 0
                pairs[i] = event_table[previous] << 8 | text[position]
            for i in range(start, end):
                pair = pairs[i]
                child_count = children.add(pair >> 8, child_count)
                if last_visit[pair] != visit and source[i] < split:
                    last_visit[pair] = visit
                    distinct_count = followers.add(pair & 255, distinct_count)
        interpolate(
            distribution,
            order_distributions[depth * SYMBOL_COUNT :],
            followers,
            distinct_count,
            alphabet_size,
        )
        followers.clear(distinct_count)

        if is_leaf:
            for i in range(start, end):
                held_out = source[i] - split
                probabilities[held_out] = distribution[text[source[i]]]
                if held_out < distribution_count:
                    for symbol in range(alphabet_size):
                        distributions[held_out * alphabet_size + symbol] = distribution[symbol]
        else:
            sort_group(source, target, pairs, children, child_count, start, end)
            for k in range(child_count):
                stop = children.counts[children.symbols[k]]
                if target[stop - 1] >= split:
                    entry = stack[2 + GROUP_FIELDS * stack[0] :]
                    entry[0], entry[1], entry[2] = start, stop, depth + 1
                    stack[0] += 1
                start = stop
            children.clear(child_count)


def sort_group(
    source: Array[int],
    target: Array[int],
    pairs: Array[u16],
    children: SparseCounter,
    child_count: int,
    start: int,
    end: int,
) -> None:
    """Stable counting sort by context symbol. Each child's count is replaced by its end index."""
    next_slot = start
    for k in range(child_count):
        child = children.symbols[k]
        children.counts[child], next_slot = next_slot, next_slot + children.counts[child]
    for i in range(start, end):
        slot = children.counts[pairs[i] >> 8]
        target[slot] = source[i]
        children.counts[pairs[i] >> 8] = slot + 1


@kernel(gpu=False)
def fill_range(values: Array[int], count: int) -> None:
    """Set `values[i] = i`."""
    for i in range(count):
        values[i] = i
