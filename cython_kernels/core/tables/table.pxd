# The hash table: open addressing over buckets of one cache line, each compared in one instruction.
#
# Keys are hashed a block at a time, so that hashing is vectorised and buckets can be prefetched. The
# hot loops avoid storing to an address that depends on a comparison, which halves their speed.

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t

from contract.call cimport Call
from contract.messages cimport fail_allocation, failed
from core.base.scratch cimport reserve
from core.base.vector cimport (
    CACHE_LINE, LOOKAHEAD, MATCH_BITS, likely, prefetch, prefetch_sequential, probe_line, push_key,
)
from core.base.views cimport BLOCK, view, wide_t
from core.passes.hashes cimport hash_keys
from core.passes.selection cimport positions_of_flags

cdef enum:
    # Up to this many bytes of keys a table stays in the second-level cache even when mostly empty,
    # and there fewer full buckets, each a mispredicted branch, matter more than size.
    SPARSE_TABLE_BYTES = 1 << 17
    CACHED_BUCKETS = 1 << 13  # In the second-level cache, a prefetch costs more than it saves.

cdef struct Table:
    void* slots
    uint32_t buckets
    uint64_t seed
    uint64_t empty_key  # Fills the empty slots. Where a bucket holds only keys, it is one of them, and is never stored.


cdef inline int64_t buckets_for(int64_t keys, size_t width) noexcept nogil:
    cdef int64_t bytes = keys * width
    return (2 * bytes + min(bytes, SPARSE_TABLE_BYTES)) // CACHE_LINE + 1


cdef inline bint reserve_table(Call* call, Table* table, int64_t buckets, int copies) noexcept nogil:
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
    """The first bucket to try for each key. For prefetch_ahead, it pads them by LOOKAHEAD and fetches the first few."""
    cdef int64_t i, count = keys.shape[0]
    cdef uint32_t[::1] homes = view(buffer, count + LOOKAHEAD)
    hash_keys[wide_t](keys, table.seed, table.buckets, homes, False)
    if is_cached(table):
        return homes
    for i in range(LOOKAHEAD):
        homes[count + i] = 0
    for i in range(min(count, LOOKAHEAD)):
        prefetch_bucket(table, homes[i])
    return homes


cdef inline int64_t next_bucket(const wide_t[::1] slots, int64_t first) noexcept nogil:
    """From the first slot of one bucket to that of the next."""
    first += CACHE_LINE // sizeof(wide_t)
    return 0 if first == slots.shape[0] else first


cdef inline uint32_t probe_linearly(
    const wide_t[::1] slots, int64_t* first, wide_t key, wide_t empty_key
) noexcept nogil:
    """Move `first` on to the bucket that has the key or has room, and return probe_line of that."""
    cdef uint32_t probed = probe_line(&slots[first[0]], key, empty_key, sizeof(wide_t))
    while not likely(probed):
        first[0] = next_bucket[wide_t](slots, first[0])
        probed = probe_line(&slots[first[0]], key, empty_key, sizeof(wide_t))
    return probed


cdef inline bint insert_keys(const Table* shared, const wide_t[::1] keys) noexcept nogil:
    """Add up to BLOCK keys, and tell whether any was there already, as the marker for empty slots always is."""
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
            push_key(&slots[first], key, sizeof(wide_t))
        else:
            repeated = True
    return repeated


cdef inline void test_members(Table table, const wide_t[::1] keys, uint8_t[::1] found) noexcept nogil:
    """Look up to BLOCK keys up.

    Matching an empty slot is no error, so the first loop needs no branch. The keys that it can't settle, those missing
    from a full bucket, are left for later.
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
