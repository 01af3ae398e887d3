# The limits on tables that several ops share, and the choice of how a hash table is filled.

from libc.math cimport sqrt
from libc.stdint cimport UINT32_MAX, int64_t

from contract.call cimport Call
from core.base.parallel cimport LOOKUP_GRAIN, workers_for
from core.base.views cimport BLOCK

cdef enum Filling:
    FILL_ON_ONE_THREAD
    FILL_COPY_PER_WORKER
    FILL_BY_PARTITION  # All threads fill one table, each a range of its buckets at a time.

cdef enum:
    FEW_LOOKUPS = 256  # Too few to repay building a table for a few keys.
    CONSTANT_LOOKUPS = 1 << 22  # The lookups that the table of a constant input plans for, over a model's life.
    MAX_COMPARED_KEYS = 32
    # Up to this many keys, one table on one thread is done before partitioning would have paid for itself.
    ONE_TABLE_LIMIT = 1 << 17
    # The table of this many keys stays in the last-level cache. Partitioning them doubles the work, so it pays only
    # from SHARED_FILL_FROM keys, and only if SHARED_FILL_THREADS share that work.
    CACHED_SET = 1 << 18
    SHARED_FILL_FROM = 1 << 15
    SHARED_FILL_THREADS = 4
    MAX_TABLE_PARTITION = 1 << 14  # The table of this many keys fills about half of L2.
    # With this many keys, partitions are about equal, and in a shared table none overflows past the next one's buckets.
    MIN_TABLE_PARTITION = 2048
    INSERT_COST = 4  # Inserting a key into a large table costs about this many lookups in a small one.


cdef inline Filling method_for_filling(
    const Call* call, int64_t keys, int64_t max_distinct, int64_t lookups
) noexcept nogil:
    # Copies take no longer than one thread takes for all. And where two cores share no cache, fetching a table of
    # 100,000 keys from the core that wrote it takes three times as long as building it.
    if call.max_workers > 1 and keys <= CACHED_SET and 2 * call.max_workers * keys <= lookups:
        return FILL_COPY_PER_WORKER
    if max_distinct == keys and keys > (SHARED_FILL_FROM if call.max_workers >= SHARED_FILL_THREADS else CACHED_SET):
        return FILL_BY_PARTITION
    return FILL_ON_ONE_THREAD


cdef inline bint should_prefilter(int64_t keys, int64_t lookups) noexcept nogil:
    """Tell whether to drop the keys that no lookup asks for before building their table: a semi-join reduction."""
    return keys > INSERT_COST * lookups + (BLOCK if lookups > MAX_COMPARED_KEYS else 4 * MAX_COMPARED_KEYS)


cdef inline int64_t bitmap_limit(int64_t keys, size_t width) noexcept nogil:
    """Return the range at which a bitmap takes as much memory as a hash table, or its offsets outgrow 32 bits."""
    return min(<int64_t>(keys * width * 16), <int64_t>UINT32_MAX)


cdef inline int64_t table_partition_length(const Call* call, int64_t keys) noexcept nogil:
    return max(MIN_TABLE_PARTITION, min(MAX_TABLE_PARTITION, keys // (2 * call.max_workers)))


cdef inline int span_count(const Call* call, int64_t keys, int64_t table_size) noexcept nogil:
    """Return how many spans to cut the keys into, if each span fills a table and one thread then merges the tables.

    The time is about keys / spans + spans * table_size, which is least at this square root.
    """
    return min(workers_for(call, keys, 2 * LOOKUP_GRAIN), max(1, <int64_t>sqrt(<double>keys / (table_size + 1))))
