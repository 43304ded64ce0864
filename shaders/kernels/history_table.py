"""The hash table of `mix`, which maps a context and a subtree of the byte tree to a slot of bit histories.

A bucket is one cache line: a check byte for each of its four slots, and then the slots. A slot is addressed
by its byte offset. Bucket 0 stays empty, so that `MISSING_SLOT` reads as a context that has not occurred.
"""

from typing import NamedTuple

from shaders.language import Array, Vec, i32, reinterpret, u8, u64, vec, where

WAYS = 4
SLOT_BYTES = 15  # a history for each node of a subtree, the root's first
BUCKET_BYTES = WAYS + WAYS * SLOT_BYTES
MISSING_SLOT = 0


def combine_key[Keys: (int, Vec)](context_key: Keys, subtree: int) -> Keys:
    """Change the check byte, and only the low bits of the bucket: a context's slots share a memory page."""
    return context_key ^ subtree * 0x101


class HistoryTable(NamedTuple):
    """A key's low byte is its check byte, and its higher bits select the bucket."""

    buckets: Array[u8]
    bucket_mask: int

    def locate_bucket[Keys: (int, Vec)](self, key: Keys) -> Keys:
        return ((key >> 8 & self.bucket_mask) + 1) * BUCKET_BYTES

    def find_slots(self, keys: Vec) -> Vec:
        buckets = self.locate_bucket(keys)
        checks = vec(*[reinterpret(self.buckets[buckets[lane] :], i32)[0] for lane in range(4)])
        slots = vec(i32(MISSING_SLOT))
        for way in range(WAYS):
            mismatches = (checks >> 8 * way ^ keys) & 255
            slots = where(mismatches > 0, slots, buckets + (WAYS + way * SLOT_BYTES))
        return slots

    def allocate_slot(self, key: int) -> int:
        """Evict the least used slot of the key's bucket. Histories are numbered in order of length."""
        offset = self.locate_bucket(key)
        bucket = self.buckets[offset:]
        victim = min(*[bucket[WAYS + way * SLOT_BYTES] * WAYS + way for way in range(WAYS)]) % WAYS
        bucket[victim] = key
        slot = offset + WAYS + victim * SLOT_BYTES
        for start in (0, SLOT_BYTES - 8):
            reinterpret(self.buckets[slot + start :], u64)[0] = 0
        return slot
