# A hash set: open addressing, with linear probing over buckets. A bucket is one cache line of 8 or 16 keys, which are
# all compared at once.
#
#   bucket b       [ k k k k k E E E ]    E is `empty_key`.
#   bucket b + 1   [ k k k k k k k k ]    This one is full, so a key that isn't here may be in the next.
#
# A key's home bucket comes from its seeded hash. A probe starts there, and ends at the first bucket that has the key or
# an empty slot. Keys are hashed a block at a time, so that hashing is vectorised and buckets can be prefetched. The hot
# loops avoid storing to an address that depends on a comparison, which would halve their speed.
#
# Invariants:
# - Some bucket has an empty slot, so every probe ends. buckets_for sizes a table to be at most half full.
# - A bucket fills from its start, and nothing is removed. So a bucket is full exactly if its last slot is.
# - `empty_key` is itself a member of the set, and is never stored. A probe for it matches an empty slot, which is the
#   right answer, so no value has to be reserved.
#
# position_table.pxd shares the Table struct and the hashing, with another layout of a bucket.

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t

from contract.call cimport Call
from contract.messages cimport fail_allocation, failed
from core.base.checks cimport invariant
from core.base.scratch cimport reserve
from core.base.vector cimport (
    CACHE_LINE, LOOKAHEAD, MATCH_BITS, likely, prefetch, prefetch_sequential, probe_line, push_key,
)
from core.base.views cimport BLOCK, view, wide_t
from core.passes.hashes cimport hash_keys
from core.passes.selection cimport positions_of_flags

cdef enum:
    # A table gets up to this many bytes more than it needs. While it stays in L2, fewer full buckets, each of which
    # costs a mispredicted branch, matter more than its size.
    SPARSE_TABLE_BYTES = 1 << 17
    CACHED_BUCKETS = 1 << 13  # A table of no more stays in L2, where a prefetch costs more than it saves.

cdef struct Table:
    void* slots
    uint32_t buckets
    uint64_t seed
    uint64_t empty_key  # The value of an empty slot.


cdef inline int64_t buckets_for(int64_t keys, size_t width) noexcept nogil:
    cdef int64_t bytes = keys * width
    return (2 * bytes + min(bytes, SPARSE_TABLE_BYTES)) // CACHE_LINE + 1


cdef inline bint reserve_table(Call* call, Table* table, int64_t buckets, int copies) noexcept nogil:
    """Reserve `copies` tables, one after another. Set `empty_key` and call clear_buckets before inserting."""
    if buckets > UINT32_MAX:
        return fail_allocation(call, buckets * CACHE_LINE)
    table[0] = Table(reserve(call, copies * buckets, CACHE_LINE), buckets, call.seed, 0)
    return not failed(call)


cdef inline wide_t[::1] slots_of(const Table* table, wide_t* _width) noexcept nogil:
    return view(<wide_t*>table.slots, <int64_t>table.buckets * (CACHE_LINE // sizeof(wide_t)))


cdef inline void clear_buckets(const Table* table, int64_t start, int64_t stop, wide_t* _width) noexcept nogil:
    cdef wide_t[::1] slots = slots_of[wide_t](table, NULL)
    cdef wide_t empty_key = <wide_t>table.empty_key
    cdef int64_t i, lanes = CACHE_LINE // sizeof(wide_t)
    for i in range(start * lanes, stop * lanes):
        slots[i] = empty_key


cdef inline void prefetch_bucket(const Table* table, uint32_t bucket) noexcept nogil:
    prefetch(<char*>table.slots + <size_t>bucket * CACHE_LINE)


cdef inline bint is_cached(const Table* table) noexcept nogil:
    return table.buckets <= CACHED_BUCKETS


cdef inline void prefetch_ahead(const Table* table, const uint32_t[::1] homes, int64_t i) noexcept nogil:
    if not is_cached(table):
        prefetch_bucket(table, homes[i + LOOKAHEAD])


cdef inline uint32_t[::1] find_homes(const Table* table, const wide_t[::1] keys, uint32_t* buffer) noexcept nogil:
    """Return each key's home bucket, in `buffer`.

    For prefetch_ahead, the result is padded by LOOKAHEAD, and the first few buckets are prefetched here.
    """
    cdef int64_t i, count = keys.shape[0]
    cdef uint32_t[::1] homes = view(buffer, count + LOOKAHEAD)
    invariant(count <= BLOCK, "a block fits its buffers")
    hash_keys[wide_t](keys, table.seed, table.buckets, homes, False)
    if is_cached(table):
        return homes
    for i in range(LOOKAHEAD):
        homes[count + i] = 0
    for i in range(min(count, LOOKAHEAD)):
        prefetch_bucket(table, homes[i])
    return homes


cdef inline int64_t next_bucket(const wide_t[::1] slots, int64_t first) noexcept nogil:
    """Given the first slot of one bucket, return the first slot of the next. The last bucket wraps around."""
    first += CACHE_LINE // sizeof(wide_t)
    return 0 if first == slots.shape[0] else first


cdef inline uint32_t probe_linearly(
    const wide_t[::1] slots, int64_t* first, wide_t key, wide_t empty_key
) noexcept nogil:
    """Advance `first` to the first slot of the bucket that has the key or has room, and return its probe_line."""
    cdef uint32_t probed = probe_line(&slots[first[0]], key, empty_key, sizeof(wide_t))
    cdef int64_t home = first[0]
    while not likely(probed):
        first[0] = next_bucket[wide_t](slots, first[0])
        invariant(first[0] != home, "a hash set has an empty slot")
        probed = probe_line(&slots[first[0]], key, empty_key, sizeof(wide_t))
    return probed


cdef inline bint insert_keys(const Table* shared, const wide_t[::1] keys) noexcept nogil:
    """Insert up to BLOCK keys, and tell whether any was a member already. `empty_key` always is one."""
    cdef Table table = shared[0]
    cdef uint32_t buffer[BLOCK + LOOKAHEAD]
    cdef uint32_t[::1] homes = find_homes[wide_t](&table, keys, buffer)
    cdef wide_t[::1] slots = slots_of[wide_t](&table, NULL)
    cdef wide_t key, empty_key = <wide_t>table.empty_key
    cdef int64_t i, first, lanes = CACHE_LINE // sizeof(wide_t)
    cdef bint repeated = False
    for i in range(keys.shape[0]):
        prefetch_ahead(&table, homes, i)
        key = keys[i]
        first = homes[i] * lanes
        if likely(not probe_linearly[wide_t](slots, &first, key, empty_key) & MATCH_BITS):
            invariant(slots[first + lanes - 1] == empty_key, "a bucket fills from its start")
            push_key(&slots[first], key, sizeof(wide_t))
        else:
            repeated = True
    return repeated


cdef inline void test_members(Table table, const wide_t[::1] keys, uint8_t[::1] found) noexcept nogil:
    """Set found[i] to whether keys[i] is in the set, for up to BLOCK keys.

    The first loop probes only the home buckets, with no branch. The few keys that are missing from a full bucket are
    unresolved, and probe further afterwards.
    """
    cdef uint32_t buffer[BLOCK + LOOKAHEAD]
    cdef uint32_t probed[BLOCK]
    cdef uint8_t is_unresolved[BLOCK]
    cdef uint32_t unresolved[BLOCK]
    cdef uint32_t[::1] homes = find_homes[wide_t](&table, keys, buffer)
    cdef wide_t[::1] slots = slots_of[wide_t](&table, NULL)
    cdef wide_t empty_key = <wide_t>table.empty_key
    cdef int64_t i, j, first, count = keys.shape[0], lanes = CACHE_LINE // sizeof(wide_t)
    for i in range(count // 8):
        prefetch_sequential(&keys[8 * i])
        for j in range(8):
            prefetch_ahead(&table, homes, 8 * i + j)
            probed[8 * i + j] = probe_line(&slots[homes[8 * i + j] * lanes], keys[8 * i + j], empty_key, sizeof(wide_t))
    for i in range(count - count % 8, count):
        probed[i] = probe_line(&slots[homes[i] * lanes], keys[i], empty_key, sizeof(wide_t))
    for i in range(count):
        found[i] = (probed[i] & MATCH_BITS) != 0
        is_unresolved[i] = probed[i] == 0
    count = positions_of_flags(is_unresolved, count, unresolved)
    for j in range(count):
        i = unresolved[j]
        homes[i] = next_bucket[wide_t](slots, homes[i] * lanes) // lanes
        prefetch_bucket(&table, homes[i])
    for j in range(count):
        i = unresolved[j]
        first = homes[i] * lanes
        found[i] = (probe_linearly[wide_t](slots, &first, keys[i], empty_key) & MATCH_BITS) != 0
