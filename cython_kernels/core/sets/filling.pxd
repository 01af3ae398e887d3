# Builds the table that an op looks keys up in, with their places or without. A large one is filled by all threads, one
# cached stretch at a time. Of a small one, each thread may fill a copy.

from libc.stdint cimport UINT64_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from contract.call cimport UINT64, Call, Scratch
from contract.keys cimport KeyRule, is_nan, key_rule
from core.base.parallel cimport for_ranges, task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.base.vector cimport CACHE_LINE
from core.base.views cimport BLOCK, view, wide_t
from core.methods cimport should_copy_table, should_fill_in_parts, table_part_length
from core.streams.partition cimport (
    Partitions, Run, fill_partitions, key_buffer, next_run, reserve_partitions, scatter_by_hash,
)
from core.streams.stream cimport read_canonical
from core.tables.place_table cimport ABSENT, insert_places, place_buckets_for
from core.tables.table cimport Table, buckets_for, insert_keys, reserve_table, vacate_buckets

cdef struct Entries:
    const void* keys
    int64_t count
    int64_t most_distinct
    KeyRule rule
    bint with_places
    const uint32_t* places  # Those of the keys, if they are not 0, 1, 2 and so on.

cdef struct Lookup:
    Table table
    Entries entries
    uint8_t* is_filled  # For each worker, if they have a copy each, one after another; or NULL.

cdef struct FillJob:
    const Table* table
    const Entries* entries
    Partitions split
    int parity


cdef inline void insert_block(
    const Table* table, const Entries* entries, const wide_t[::1] keys, int32_t[::1] positions
) noexcept nogil:
    """The keys are canonical. Their positions are written over."""
    cdef KeyRule rule = entries.rule
    cdef int64_t i
    if not entries.with_places:
        insert_keys[wide_t](table, keys)
        return
    if entries.places:
        for i in range(keys.shape[0]):
            positions[i] = entries.places[positions[i]]
    for i in range(keys.shape[0]):
        positions[i] = ABSENT if is_nan(keys[i], rule) else positions[i]
    insert_places[wide_t](table, keys, positions)


cdef inline void fill_directly(const Table* table, const Entries* entries, wide_t* _width) noexcept nogil:
    cdef wide_t buffer[BLOCK]
    cdef int32_t positions[BLOCK]
    cdef wide_t[::1] keys
    cdef int64_t i, count, start = 0
    vacate_buckets[wide_t](table, 0, table.buckets, NULL)
    while start < entries.count:
        count = min(entries.count - start, BLOCK)
        keys = read_canonical(<wide_t*>entries.keys + start, count, entries.rule, &buffer[0])
        for i in range(count if entries.with_places else 0):
            positions[i] = start + i
        insert_block[wide_t](table, entries, keys, view(&positions[0], count))
        start += BLOCK


cdef inline void scatter_keys(FillJob* job, int64_t start, int64_t stop, int worker, wide_t* _width) noexcept nogil:
    """A NaN too goes by its bits, since it must stay within its part's buckets."""
    cdef wide_t* buffer = key_buffer[wide_t](&job.split, worker, NULL)
    cdef wide_t[::1] keys = read_canonical(<wide_t*>job.entries.keys + start, stop - start, job.entries.rule, buffer)
    scatter_by_hash[wide_t](&job.split, start, keys, key_rule(UINT64), job.table.seed, worker)


cdef inline void insert_part(FillJob* job, int64_t pair, int64_t _stop, int _worker, wide_t* _width) noexcept nogil:
    cdef int64_t chunk, i, count, pairs = job.split.parts // 2, buckets = job.table.buckets
    cdef int32_t positions[BLOCK]
    cdef wide_t[::1] keys
    cdef Run run
    if job.parity == 0:
        vacate_buckets[wide_t](job.table, pair * buckets // pairs, (pair + 1) * buckets // pairs, NULL)
    for chunk in range(job.split.chunks):
        run = next_run(&job.split, 2 * pair + job.parity, chunk, sizeof(wide_t))
        while run.count > 0:
            count = min(run.count, BLOCK)
            for i in range(count if job.entries.with_places else 0):
                positions[i] = chunk * job.split.chunk_length + job.split.positions[run.start + i]
            keys = view(<wide_t*>job.split.keys + run.start, count)
            insert_block[wide_t](job.table, job.entries, keys, view(&positions[0], count))
            run = Run(run.start + count, run.count - count)


cdef inline bint fill_in_parts(Call* call, const Table* table, const Entries* entries, wide_t* _width) noexcept nogil:
    """Each part has its own stretch of buckets, but can spill a little into the next, and the last into
    the first. So the even parts take their turn, and then the odd ones, and no thread needs a lock."""
    cdef Scratch before = call.scratch
    cdef int64_t part_length = table_part_length(call, entries.count)
    cdef FillJob job
    cdef int parity
    job.table, job.entries = table, entries
    if not reserve_partitions(call, &job.split, entries.count, part_length, sizeof(wide_t), entries.with_places):
        return False
    job.split.parts -= job.split.parts % 2
    fill_partitions(call, &job.split, task_of(scatter_keys[wide_t], &job))
    for parity in range(2):
        job.parity = parity
        for_ranges(call, task_of(insert_part[wide_t], &job), job.split.parts // 2, 1, call.max_workers)
    rewind_scratch(call, before)
    return True


cdef inline bint build_lookup(
    Call* call, Lookup* lookup, Entries entries, int64_t lookups, wide_t* _width
) noexcept nogil:
    """Of one or more keys or, with places, of fewer than 2^32 - 1. It may go on reading them."""
    cdef int copies = call.max_workers if should_copy_table(call, entries.count, lookups) else 1
    cdef int64_t buckets = buckets_for(entries.most_distinct, sizeof(wide_t))
    if entries.with_places:
        buckets = place_buckets_for(entries.most_distinct, sizeof(wide_t))
    lookup.entries = entries
    lookup.is_filled = <uint8_t*>reserve(call, copies, 1) if copies > 1 else NULL
    if not reserve_table(call, &lookup.table, buckets, copies):
        return False
    lookup.table.vacant = UINT64_MAX if entries.with_places else (<wide_t*>entries.keys)[0]
    if copies > 1:
        memset(lookup.is_filled, False, copies)
    elif should_fill_in_parts(call, entries.count) and entries.most_distinct == entries.count:
        return fill_in_parts[wide_t](call, &lookup.table, &entries, NULL)
    else:
        fill_directly[wide_t](&lookup.table, &entries, NULL)
    return True


cdef inline Table table_for(const Lookup* lookup, int worker, wide_t* _width) noexcept nogil:
    """A copy is filled at its first use, so a worker that gets no thread costs nothing."""
    cdef Table table = lookup.table
    if lookup.is_filled:
        table.slots = <char*>table.slots + <size_t>worker * table.buckets * CACHE_LINE
        if not lookup.is_filled[worker]:
            lookup.is_filled[worker] = True
            fill_directly[wide_t](&table, &lookup.entries, NULL)
    return table
