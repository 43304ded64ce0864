"""The histogram of a file's bytes."""

from shaders.kernel import kernel
from shaders.language import Array, i32, u32

GROUP_WORDS = 8
PAIR_COUNT = 2**16
TABLE_COUNT = 2  # one per half of a word, so that a run of equal bytes does not serialise on one counter


@kernel(gpu=False)
def count_byte_pairs(words: Array[u32], group_count: int, tables: Array[u32]) -> None:
    """Count the 16-bit halves of `words`, which takes half as many increments as counting bytes."""
    for group in range(group_count):
        # Loaded first: without speculative store bypass, a load waits for every earlier store's address.
        group_words = [words[group * GROUP_WORDS + index] for index in range(GROUP_WORDS)]
        for word in group_words:
            tables[i32(word & 0xFFFF)] += 1
            tables[PAIR_COUNT + i32(word >> 16)] += 1


@kernel(gpu=False)
def sum_pair_counts(tables: Array[u32], histograms: Array[u32]) -> None:
    """Add each pair's count to its two bytes, in one histogram for each byte offset of a word."""
    for table in range(TABLE_COUNT):
        for pair in range(PAIR_COUNT):
            count = tables[table * PAIR_COUNT + pair]
            histograms[table * 512 + (pair & 255)] += count
            histograms[table * 512 + 256 + (pair >> 8)] += count
