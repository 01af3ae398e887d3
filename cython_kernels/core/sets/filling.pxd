# Builds the hash table that an op probes: a hash set or, with positions, a position table.
#
# methods/tables.pxd chooses how: on one thread, as a copy for each worker, or by all threads one partition at a time.
# Call build_probe_table, and then table_for on each worker.

from libc.stdint cimport UINT64_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from contract.call cimport Call, Scratch
from contract.keys cimport KeyRule, is_nan
from core.base.checks cimport invariant
from core.base.parallel cimport for_ranges, task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.base.vector cimport CACHE_LINE
from core.base.views cimport BLOCK, view, wide_t
from core.methods.tables cimport (
    FILL_BY_PARTITION, FILL_COPY_PER_WORKER, Filling, method_for_filling, table_partition_length,
)
from core.passes.key_sequence cimport canonicalise, plain_bits, read_canonical
from core.passes.partition cimport (
    Fragment, Partitions, fill_partitions, key_buffer, next_fragment, reserve_partitions, scatter_by_hash,
)
from core.tables.position_table cimport ABSENT, are_many_repeats, insert_positions, position_buckets_for
from core.tables.table cimport Table, buckets_for, clear_buckets, insert_keys, reserve_table

# The keys to insert.
cdef struct Entries:
    const void* keys
    int64_t count
    int64_t max_distinct  # Either `count`, or at least BLOCK.
    KeyRule rule
    bint with_positions
    const uint32_t* original_positions  # For each key, the position to store; or NULL to store 0, 1, 2 and so on.

cdef struct ProbeTable:
    Table table
    Entries entries
    uint8_t* is_filled  # For each worker, whether its copy of the table is filled; NULL if there are no copies.

# What the blocks so far have put into a position table.
cdef struct Tally:
    int64_t inserted
    bint expects_repeats

cdef struct FillJob:
    const Table* table
    const Entries* entries
    Partitions partitions
    int parity


cdef inline void insert_block(
    const Table* table, const Entries* entries, const wide_t[::1] keys, int32_t[::1] positions, Tally* tally
) noexcept nogil:
    """Insert up to BLOCK canonical keys. `positions` has their positions in `entries`, and is overwritten."""
    cdef KeyRule rule = entries.rule
    cdef int64_t i
    if not entries.with_positions:
        insert_keys[wide_t](table, keys)
        return
    if entries.original_positions:
        for i in range(keys.shape[0]):
            positions[i] = entries.original_positions[positions[i]]
    for i in range(keys.shape[0]):
        positions[i] = ABSENT if is_nan(keys[i], rule) else positions[i]
    cdef int64_t inserted = insert_positions[wide_t](table, keys, positions, tally.expects_repeats)
    tally[0] = Tally(tally.inserted + inserted, are_many_repeats(inserted, keys.shape[0]))


cdef inline void fill_directly(const Table* table, const Entries* entries, wide_t* _width) noexcept nogil:
    cdef wide_t buffer[BLOCK]
    cdef int32_t positions[BLOCK]
    cdef wide_t[::1] keys
    cdef int64_t i, count, start = 0
    cdef Tally tally = Tally(0, False)
    clear_buckets[wide_t](table, 0, table.buckets, NULL)
    # More distinct keys come only if the caller has changed an input. The table has room for one block of them.
    while start < entries.count and tally.inserted <= entries.max_distinct:
        count = min(entries.count - start, BLOCK)
        keys = read_canonical(<wide_t*>entries.keys + start, count, entries.rule, &buffer[0])
        for i in range(count if entries.with_positions else 0):
            positions[i] = start + i
        insert_block[wide_t](table, entries, keys, view(&positions[0], count), &tally)
        start += BLOCK


cdef inline void scatter_keys(FillJob* job, int64_t start, int64_t stop, int worker, wide_t* _width) noexcept nogil:
    """Partition a chunk by the table's own hash. Even a NaN goes by its bits, to stay near its home bucket.

    The keys are copied first. If the caller changed one between hashing and storing, it would probe another thread's
    buckets, or ones that are not yet cleared.
    """
    cdef wide_t[::1] keys = view(key_buffer[wide_t](&job.partitions, worker, NULL), stop - start)
    canonicalise[wide_t](view(<wide_t*>job.entries.keys + start, stop - start), job.entries.rule, keys)
    scatter_by_hash[wide_t](&job.partitions, start, keys, plain_bits(), job.table.seed, worker)


cdef inline void insert_partition(
    FillJob* job, int64_t pair, int64_t _stop, int _worker, wide_t* _width
) noexcept nogil:
    """Insert the even or the odd partition of a pair. The even one first clears the buckets of both."""
    cdef int64_t chunk, i, count, pairs = job.partitions.count // 2, buckets = job.table.buckets
    cdef int32_t positions[BLOCK]
    cdef wide_t[::1] keys
    cdef Fragment fragment
    cdef Tally tally = Tally(0, False)
    if job.parity == 0:
        clear_buckets[wide_t](job.table, pair * buckets // pairs, (pair + 1) * buckets // pairs, NULL)
    for chunk in range(job.partitions.chunks):
        fragment = next_fragment(&job.partitions, 2 * pair + job.parity, chunk, sizeof(wide_t))
        while fragment.count > 0:
            count = min(fragment.count, BLOCK)
            for i in range(count if job.entries.with_positions else 0):
                positions[i] = chunk * job.partitions.chunk_length + job.partitions.positions[fragment.start + i]
            keys = view(<wide_t*>job.partitions.keys + fragment.start, count)
            insert_block[wide_t](job.table, job.entries, keys, view(&positions[0], count), &tally)
            fragment = Fragment(fragment.start + count, fragment.count - count)


cdef inline bint fill_by_partition(
    Call* call, const Table* table, const Entries* entries, wide_t* _width
) noexcept nogil:
    """Fill one table on all threads, with no locks or atomics.

    Partitions ascend with the hash, so each has its own range of home buckets. Probing can overflow into the next range
    (and from the last into the first), but not past it: see MIN_TABLE_PARTITION. So one loop inserts the even
    partitions, and a second the odd ones, and no two threads of a loop touch the same bucket.
    """
    cdef Scratch before = call.scratch
    cdef int64_t partition_length = table_partition_length(call, entries.count)
    cdef FillJob job
    cdef int parity
    job.table, job.entries = table, entries
    if not reserve_partitions(
        call, &job.partitions, entries.count, partition_length, sizeof(wide_t), entries.with_positions
    ):
        return False
    job.partitions.count -= job.partitions.count % 2
    invariant(job.partitions.count >= 2, "partitions come in pairs")
    fill_partitions(call, &job.partitions, task_of(scatter_keys[wide_t], &job))
    for parity in range(2):
        job.parity = parity
        for_ranges(call, task_of(insert_partition[wide_t], &job), job.partitions.count // 2, 1, call.max_workers)
    rewind_scratch(call, before)
    return True


cdef inline bint build_probe_table(
    Call* call, ProbeTable* probe_table, Entries entries, int64_t lookups, wide_t* _width
) noexcept nogil:
    """Build the table for this many lookups. With copies, it goes on reading the entries' keys afterwards.

    A set needs one key or more. A position table takes fewer than 2^32 - 1.
    """
    cdef Filling method = method_for_filling(call, entries.count, entries.max_distinct, lookups)
    cdef int copies = call.max_workers if method == FILL_COPY_PER_WORKER else 1
    cdef int64_t buckets = buckets_for(entries.max_distinct, sizeof(wide_t))
    if entries.with_positions:
        buckets = position_buckets_for(entries.max_distinct, sizeof(wide_t))
    invariant(entries.with_positions or entries.count > 0, "a hash set has a member to be its empty key")
    probe_table.entries = entries
    probe_table.is_filled = <uint8_t*>reserve(call, copies, 1) if copies > 1 else NULL
    if not reserve_table(call, &probe_table.table, buckets, copies):
        return False
    probe_table.table.empty_key = UINT64_MAX if entries.with_positions else (<wide_t*>entries.keys)[0]
    if method == FILL_COPY_PER_WORKER:
        memset(probe_table.is_filled, False, copies)
    elif method == FILL_BY_PARTITION:
        return fill_by_partition[wide_t](call, &probe_table.table, &entries, NULL)
    else:
        fill_directly[wide_t](&probe_table.table, &entries, NULL)
    return True


cdef inline Table table_for(const ProbeTable* probe_table, int worker, wide_t* _width) noexcept nogil:
    """Return the table that a worker probes. A copy is filled on first use, so an idle worker costs nothing."""
    cdef Table table = probe_table.table
    if probe_table.is_filled:
        table.slots = <char*>table.slots + <size_t>worker * table.buckets * CACHE_LINE
        if not probe_table.is_filled[worker]:
            probe_table.is_filled[worker] = True
            fill_directly[wide_t](&table, &probe_table.entries, NULL)
    return table
