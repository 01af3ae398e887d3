# A hash map from each key to its first position: open addressing, with linear probing over buckets. A bucket is one
# cache line that holds both keys and positions, so a lookup misses the cache once.
#
#   64-bit keys   [ 5 keys                | 5 positions | miss ]
#   32-bit keys   [ 7 keys       | unused | 7 positions | miss ]
#
# `miss` is the answer for a key that is not in the bucket: ABSENT, or TRY_NEXT once the bucket has overflowed. It
# follows the positions, so a lookup reads its answer from one array, with no branch.
#
# Invariants:
# - Some bucket has an empty slot, so every probe ends. position_buckets_for sizes a table to be at most half full.
# - All bits start set, and a slot is empty while its position is ABSENT (-1). The key of all ones matches an empty slot
#   and reads ABSENT there, which is right until that key is inserted.
# - Positions are unsigned, and below 2^32 - 2.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from core.base.checks cimport invariant
from core.base.vector cimport CACHE_LINE, LOOKAHEAD, likely, match_line, prefetch_sequential, trailing_zeros
from core.base.views cimport BLOCK, view, wide_t
from core.passes.selection cimport positions_of_flags
from core.tables.table cimport Table, find_homes, prefetch_ahead, prefetch_bucket

cdef enum:
    LINE_WORDS = 16
    ABSENT = -1
    TRY_NEXT = -2


cdef inline int slots_in_bucket(size_t width) noexcept nogil:
    return (CACHE_LINE - 4) // (width + 4)


cdef inline int32_t* line_of(const Table* table, uint32_t bucket) noexcept nogil:
    return <int32_t*>table.slots + <int64_t>bucket * LINE_WORDS


cdef inline int32_t[::1] positions_in(const Table* table, uint32_t bucket, size_t width) noexcept nogil:
    """Return a bucket's positions, followed by its `miss`."""
    cdef int count = slots_in_bucket(width) + 1
    return view(line_of(table, bucket) + LINE_WORDS - count, count)


cdef inline int slot_of(const Table* table, uint32_t bucket, wide_t key) noexcept nogil:
    """Return the key's slot in this bucket or, if it isn't there, the index of `miss` in positions_in."""
    cdef uint32_t matches = match_line(line_of(table, bucket), key)
    return trailing_zeros(matches | 1 << slots_in_bucket(sizeof(wide_t)))


cdef inline uint32_t bucket_after(const Table* table, uint32_t bucket) noexcept nogil:
    return 0 if bucket + 1 == table.buckets else bucket + 1


cdef inline int64_t position_buckets_for(int64_t keys, size_t width) noexcept nogil:
    """Return the buckets for a half-full table, in which 97% of lookups end in their home bucket."""
    return 2 * keys // slots_in_bucket(width) + 1


cdef inline void insert_positions(
    const Table* shared, const wide_t[::1] keys, const int32_t[::1] positions
) noexcept nogil:
    """Insert up to BLOCK keys with their positions.

    A repeated key keeps its lowest position. ABSENT counts as the highest, so a key that is given it is never found.
    """
    cdef Table table = shared[0]
    cdef uint32_t buffer[BLOCK + LOOKAHEAD]
    cdef uint32_t[::1] homes = find_homes[wide_t](&table, keys, buffer)
    cdef int32_t[::1] held
    cdef int32_t* line
    cdef uint32_t bucket, empty_slots, absent = <uint32_t>ABSENT
    cdef int slot, slots = slots_in_bucket(sizeof(wide_t))
    cdef int64_t i
    cdef wide_t key
    for i in range(keys.shape[0]):
        prefetch_ahead(&table, homes, i)
        key, bucket = keys[i], homes[i]
        while True:
            line = line_of(&table, bucket)
            held = positions_in(&table, bucket, sizeof(wide_t))
            empty_slots = match_line(line, absent) >> (LINE_WORDS - 1 - slots)
            slot = trailing_zeros(match_line(line, key) | empty_slots | 1 << slots)
            if likely(slot < slots):
                break
            held[slots] = TRY_NEXT
            bucket = bucket_after(&table, bucket)
            invariant(bucket != homes[i], "a position table has an empty slot")
        held[slot] = min(<uint32_t>held[slot], <uint32_t>positions[i])
        memcpy(<wide_t*>line + slot, &key, sizeof(wide_t))


cdef inline int64_t widen_position(int32_t held) noexcept nogil:
    """Extend a position to 64 bits: ABSENT and TRY_NEXT stay negative, and all others are unsigned."""
    return <int64_t><uint32_t>(<uint32_t>held - <uint32_t>TRY_NEXT) + TRY_NEXT


cdef inline void find_positions_in_table(Table table, const wide_t[::1] keys, int64_t[::1] out) noexcept nogil:
    """Write the position of each of up to BLOCK keys, or ABSENT.

    The first loop reads only the home buckets, with no branch. The few keys that get TRY_NEXT probe further afterwards.
    """
    cdef uint32_t buffer[BLOCK + LOOKAHEAD]
    cdef int32_t found[BLOCK]
    cdef uint8_t is_unresolved[BLOCK]
    cdef uint32_t unresolved[BLOCK]
    cdef uint32_t[::1] homes = find_homes[wide_t](&table, keys, buffer)
    cdef int64_t i, j, count = keys.shape[0]
    for i in range(count):
        prefetch_ahead(&table, homes, i)
        prefetch_sequential(&keys[i])
        found[i] = positions_in(&table, homes[i], sizeof(wide_t))[slot_of[wide_t](&table, homes[i], keys[i])]
    for i in range(count):
        out[i] = widen_position(found[i])
        is_unresolved[i] = found[i] == TRY_NEXT
    count = positions_of_flags(is_unresolved, count, unresolved)
    for j in range(count):
        prefetch_bucket(&table, bucket_after(&table, homes[unresolved[j]]))
    for j in range(count):
        i = unresolved[j]
        while found[i] == TRY_NEXT:
            homes[i] = bucket_after(&table, homes[i])
            found[i] = positions_in(&table, homes[i], sizeof(wide_t))[slot_of[wide_t](&table, homes[i], keys[i])]
        out[i] = widen_position(found[i])
