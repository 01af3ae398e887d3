# A hash map from each key to its first position, or to its code: open addressing, with linear probing over buckets. A
# bucket is one cache line that holds both keys and positions, so a lookup misses the cache once.
#
#   64-bit keys   [ 5 keys                | 5 positions | miss ]
#   32-bit keys   [ 7 keys       | unused | 7 positions | miss ]
#
# `miss` is the answer for a key that is not in the bucket: ABSENT, or TRY_NEXT once the bucket has overflowed. It
# follows the positions, so a lookup reads its answer from one array, with no branch.
#
# Invariants:
# - Some bucket has an empty slot, so every probe ends. position_buckets_for sizes a table to be at most half full.
# - A bucket fills from its start: a new key pushes the others along.
# - All bits start set, and a slot is empty while its position is ABSENT (-1). The key of all ones matches an empty slot
#   and reads ABSENT there, which is right until that key is inserted.
# - Positions are unsigned, and below 2^32 - 2.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from core.base.checks cimport invariant
from core.base.vector cimport CACHE_LINE, LOOKAHEAD, likely, match_line, prefetch_sequential, trailing_zeros
from core.base.views cimport BLOCK, view, wide_t
from core.passes.selection cimport positions_of_flags
from core.tables.table cimport Table, find_homes, is_cached, prefetch_ahead, prefetch_bucket

cdef enum:
    LINE_WORDS = 16
    ABSENT = -1
    TRY_NEXT = -2


cdef inline int slots_in_bucket(size_t width) noexcept nogil:
    return (CACHE_LINE - 4) // (width + 4)


cdef inline int32_t* line_of(const Table* table, uint32_t bucket) noexcept nogil:
    return <int32_t*>table.slots + <int64_t>bucket * LINE_WORDS


cdef inline int32_t* positions_in(const Table* table, uint32_t bucket, size_t width) noexcept nogil:
    """Return a bucket's positions, followed by its `miss`."""
    return line_of(table, bucket) + LINE_WORDS - 1 - slots_in_bucket(width)


cdef inline int slot_of(const Table* table, uint32_t bucket, wide_t key) noexcept nogil:
    """Return the key's slot in this bucket or, if it isn't there, the index of `miss` in positions_in."""
    cdef uint32_t matches = match_line(line_of(table, bucket), key)
    return trailing_zeros(matches | 1 << slots_in_bucket(sizeof(wide_t)))


cdef inline uint32_t bucket_after(const Table* table, uint32_t bucket) noexcept nogil:
    return 0 if bucket + 1 == table.buckets else bucket + 1


cdef inline int64_t position_buckets_for(int64_t keys, size_t width) noexcept nogil:
    """Return the buckets for a half-full table, in which 97% of lookups end in their home bucket."""
    return 2 * keys // slots_in_bucket(width) + 1


cdef inline int32_t read_bucket(const Table* table, uint32_t bucket, wide_t key) noexcept nogil:
    """Return the key's position if it is in this bucket, or else the bucket's `miss`."""
    return positions_in(table, bucket, sizeof(wide_t))[slot_of[wide_t](table, bucket, key)]


cdef inline bint is_miss(int32_t held) noexcept nogil:
    return <uint32_t>held >= <uint32_t>TRY_NEXT


cdef inline void push_entry(const Table* table, uint32_t bucket, wide_t key, int32_t position) noexcept nogil:
    """Put an entry first in a bucket that has room.

    Moving the others is faster than writing to the empty slot: later loads would have to wait for that slot's address.
    """
    cdef wide_t* keys = <wide_t*>line_of(table, bucket)
    cdef int32_t* positions = positions_in(table, bucket, sizeof(wide_t))
    cdef int moved = slots_in_bucket(sizeof(wide_t)) - 1
    cdef int32_t line[LINE_WORDS]
    memcpy(line, keys, moved * sizeof(wide_t))
    memcpy(&line[LINE_WORDS - moved], positions, moved * 4)
    memcpy(keys + 1, line, moved * sizeof(wide_t))
    memcpy(positions + 1, &line[LINE_WORDS - moved], moved * 4)
    memcpy(keys, &key, sizeof(wide_t))
    positions[0] = position


cdef inline int32_t find_or_insert(const Table* table, uint32_t home, wide_t key, int32_t position) noexcept nogil:
    """Return the key's position. If it has none yet, insert it with `position`, and return ABSENT."""
    cdef int slots = slots_in_bucket(sizeof(wide_t))
    cdef uint32_t bucket = home
    cdef int32_t found
    while True:
        found = read_bucket(table, bucket, key)
        if not is_miss(found):
            return found
        if likely(positions_in(table, bucket, sizeof(wide_t))[slots - 1] == ABSENT):
            push_entry(table, bucket, key, position)
            return ABSENT
        positions_in(table, bucket, sizeof(wide_t))[slots] = TRY_NEXT
        bucket = bucket_after(table, bucket)
        invariant(bucket != home, "a position table has an empty slot")


cdef inline uint32_t[::1] read_homes(
    const Table* table, const wide_t[::1] keys, uint32_t* buffer, int32_t[::1] found
) noexcept nogil:
    """Do read_bucket for up to BLOCK keys in their home buckets, with no branch. Return those buckets, in `buffer`."""
    cdef uint32_t[::1] homes = find_homes[wide_t](table, keys, buffer)
    cdef int64_t i, j, count = keys.shape[0]
    for i in range(count // 8):
        prefetch_sequential(&keys[8 * i])
        for j in range(8):
            prefetch_ahead(table, homes, 8 * i + j)
            found[8 * i + j] = read_bucket(table, homes[8 * i + j], keys[8 * i + j])
    for i in range(count - count % 8, count):
        found[i] = read_bucket(table, homes[i], keys[i])
    return homes


cdef inline int64_t list_misses(
    const Table* table, const uint32_t[::1] homes, const int32_t[::1] found, uint32_t* misses
) noexcept nogil:
    """List the keys that read_homes didn't find, prefetch where they probe next, and return their number."""
    cdef uint8_t flags[BLOCK]
    cdef int64_t i, count
    for i in range(found.shape[0]):
        flags[i] = is_miss(found[i])
    count = positions_of_flags(flags, found.shape[0], misses)
    for i in range(0 if is_cached(table) else count):
        prefetch_bucket(table, homes[misses[i]] + (found[misses[i]] == TRY_NEXT))
    return count


cdef inline bint are_many_repeats(int64_t inserted, int64_t keys) noexcept nogil:
    return 4 * inserted < 3 * keys


cdef inline int64_t insert_positions(
    const Table* shared, const wide_t[::1] keys, const int32_t[::1] positions, bint expects_repeats
) noexcept nogil:
    """Insert up to BLOCK keys with their positions, and return how many were new.

    A repeated key keeps its first position, and a key that is given ABSENT is left out. `expects_repeats` is a hint:
    whether a key is new is then hard to predict, so those that are not are weeded out first.
    """
    cdef Table table = shared[0]
    cdef uint32_t buffer[BLOCK + LOOKAHEAD]
    cdef int32_t found[BLOCK]
    cdef uint32_t misses[BLOCK]
    cdef uint32_t[::1] homes
    cdef int64_t i, j, inserted = 0, count = keys.shape[0]
    if expects_repeats:
        homes = read_homes[wide_t](&table, keys, buffer, view(&found[0], count))
        for j in range(list_misses(&table, homes, view(&found[0], count), misses)):
            i = misses[j]
            inserted += positions[i] != ABSENT and find_or_insert(&table, homes[i], keys[i], positions[i]) == ABSENT
    else:
        homes = find_homes[wide_t](&table, keys, buffer)
        for i in range(count):
            prefetch_ahead(&table, homes, i)
            inserted += positions[i] != ABSENT and find_or_insert(&table, homes[i], keys[i], positions[i]) == ABSENT
    return inserted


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
    cdef int64_t i, j, count = keys.shape[0]
    cdef uint32_t[::1] homes = read_homes[wide_t](&table, keys, buffer, view(&found[0], count))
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
            found[i] = read_bucket(&table, homes[i], keys[i])
        out[i] = widen_position(found[i])
