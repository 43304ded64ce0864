"""The contexts of `mix`: registers that summarise the text so far, and the keys hashed from them."""

from typing import NamedTuple

from shaders.language import Array, i32, u8, u16, u32, u64

# Indices of the 64-bit registers.
BYTES, EVENTS, SUCCESSORS, WORD, LAST_WORD, EARLIER_WORD, SHAPE, FIELD = range(8)
REGISTER_COUNT = 8
FULL_MASK = 2**64 - 1


def make_byte_mask(*offsets: int) -> int:
    """Return the mask of the bytes at `offsets` in the `BYTES` register."""
    return sum(255 << 8 * (offset - 1) for offset in offsets)


# A context is a list of (register, mask) pairs.
CONTEXTS = {
    "Last 3 bytes": [(BYTES, make_byte_mask(1, 2, 3))],
    "Last 4 bytes": [(BYTES, make_byte_mask(1, 2, 3, 4))],
    "Last 5 bytes": [(BYTES, make_byte_mask(1, 2, 3, 4, 5))],
    "Last 7 bytes": [(BYTES, make_byte_mask(1, 2, 3, 4, 5, 6, 7))],
    "This word": [(WORD, FULL_MASK), (BYTES, make_byte_mask(1))],
    "Last 2 words": [(WORD, FULL_MASK), (LAST_WORD, FULL_MASK), (BYTES, make_byte_mask(1))],
    "Skip a word": [(WORD, FULL_MASK), (EARLIER_WORD, FULL_MASK), (BYTES, make_byte_mask(1))],
    "Last 2 successors": [(SUCCESSORS, FULL_MASK), (BYTES, make_byte_mask(1))],
    "Offsets 2, 3, 4": [(BYTES, make_byte_mask(2, 3, 4))],
    "Offsets 1, 3, 4": [(BYTES, make_byte_mask(1, 3, 4))],
    "Last 5 events": [(EVENTS, 2**20 - 1)],
    "Line shape": [(SHAPE, FULL_MASK), (BYTES, make_byte_mask(1))],
}
CONTEXT_COUNT = len(CONTEXTS)

# A position's features are the key of each context, followed by these values.
LAST_BYTE, SECOND_LAST_BYTE, FIELD_INDEX, IS_IN_WORD, ORDER_2_KEY, MATCH_KEY = range(
    CONTEXT_COUNT, CONTEXT_COUNT + 6
)
FEATURE_COUNT = MATCH_KEY + 1
ORDER_2_BITS = 14
MATCH_KEY_BYTES = 6
FIELD_SEPARATORS = b",;\t "
HASH_MULTIPLIER = 0x9E3779B97F4A7C15


def hash_to_bits(value: u64, bit_count: int) -> int:
    return i32(value * HASH_MULTIPLIER >> 64 - bit_count)


class Contexts(NamedTuple):
    """`successors[byte]` holds the two bytes that last followed `byte`. `match_key_mask` is below 2^24."""

    registers: Array[u64]
    successors: Array[u16]
    event_table: Array[u8]
    match_key_mask: int

    def write_features(self, features: Array[int]) -> None:
        registers = self.registers
        for i, parts in enumerate(CONTEXTS.values()):
            key = u64(i + 1 << 56)
            for register, mask in parts:
                key = (key + (registers[register] & mask)) * HASH_MULTIPLIER
                key ^= key >> 32
            features[i] = hash_to_bits(key, 32)
        features[LAST_BYTE] = i32(registers[BYTES]) & 255
        features[SECOND_LAST_BYTE] = i32(registers[BYTES]) >> 8 & 255
        features[FIELD_INDEX] = i32(registers[FIELD]) & 255
        features[IS_IN_WORD] = i32(registers[WORD] != 0)
        features[ORDER_2_KEY] = hash_to_bits(registers[BYTES] & make_byte_mask(1, 2), ORDER_2_BITS)
        match_hash = hash_to_bits(registers[BYTES] & 256**MATCH_KEY_BYTES - 1, 24)
        features[MATCH_KEY] = match_hash & self.match_key_mask

    def append_byte(self, byte: int) -> None:
        registers = self.registers
        successors = self.successors[i32(registers[BYTES]) & 255 :]
        successors[0] = successors[0] << 8 | byte
        registers[SUCCESSORS] = u64(self.successors[byte])
        registers[BYTES] = registers[BYTES] << 8 | u64(byte)
        registers[EVENTS] = registers[EVENTS] << 4 | u64(self.event_table[byte])
        if u32((byte | 32) - ord("a")) < 26 or byte > 127:
            registers[WORD] = (registers[WORD] + u64(byte if byte > 127 else byte | 32)) * HASH_MULTIPLIER
        elif registers[WORD] != 0 and byte != 0:  # UTF-16 has zeros inside its words
            registers[EARLIER_WORD] = registers[LAST_WORD]
            registers[LAST_WORD] = registers[WORD]
            registers[WORD] = 0
        # The line's first byte, and then how long the line is so far.
        shape = registers[SHAPE]
        registers[SHAPE] = 0 if byte == ord("\n") else u64(byte + 256) if shape == 0 else shape + 256
        is_separator = sum(i32(byte == separator) for separator in FIELD_SEPARATORS)
        registers[FIELD] = 0 if byte == ord("\n") else registers[FIELD] + u64(is_separator)
