# The one place that picks a method from the data. No result depends on the choice.

from libc.math cimport sqrt
from libc.stdint cimport UINT32_MAX, int64_t

from contract.call cimport Call
from core.base.parallel cimport LOOKUP_GRAIN, workers_for
from core.base.views cimport BLOCK, bits_t
from core.passes.key_sequence cimport KeySequence, is_float
from core.tables.bitmap cimport KeyRange, find_dense_range

cdef enum Method:
    COMPARE  # Vector compares against each of a few keys.
    DENSE  # A bitmap, or an array, with a place for every value in the range of the keys.
    HASHED

cdef enum:
    # A pass of eight compares takes a fraction of a lookup's time, and twice as many 32-bit keys fit
    # in a vector as 64-bit ones.
    COMPARE_BYTES = 128
    COMPARE_LIMIT = 32
    DENSE_COMPARE_BYTES = 64  # A lookup in a bitmap is quicker than one in a table, so it wins sooner.
    FEW_LOOKUPS = 256  # Too few to repay building anything for a small set.
    # A bitmap of this many bits stays in the second-level cache, so it beats a table of any size.
    CACHED_BITS = 1 << 22
    # Up to here one table on one thread is done before a split would have paid for itself.
    ONE_TABLE_LIMIT = 1 << 17
    # A set's table is needed whole in any case. A split doubles the work while that table stays in the cache, so it
    # pays only by letting more than a few threads share it.
    CACHED_SET = 1 << 18
    SHARED_FILL_FROM = 1 << 15
    SHARED_FILL_THREADS = 4
    # Keys per part: its table then fills about half of the second-level cache.
    TABLE_PART = 1 << 14
    # With this many, parts are about even, and in a table that they share, none spills past the next one's buckets.
    SHORTEST_TABLE_PART = 2048
    # Distinct keys that each thread may meet before grouping gives up on tables of their own.
    FEW_GROUPS = 1 << 15
    # Putting a key into a table costs about this many lookups in a smaller one.
    INSERT_COST = 4
    # A scatter into more bytes than this misses the last-level cache, and is faster done in parts.
    DIRECT_SCATTER_BYTES = 1 << 24
    SCATTER_PARTITION = 1 << 15  # Elements of the target: at most a quarter of the second-level cache.


cdef inline int64_t bitmap_limit(int64_t keys, size_t width) noexcept nogil:
    """The range at which a bitmap takes as much memory as a table, or its offsets outgrow 32 bits."""
    return min(<int64_t>(keys * width * 16), <int64_t>UINT32_MAX)


cdef inline Method method_for_set(
    Call* call, const KeySequence* members, int64_t lookups, KeyRange* dense, bits_t* _width
) noexcept nogil:
    # Each lookup pays for clearing a few bytes of bitmap.
    cdef int64_t limit = max(bitmap_limit(members.size, sizeof(bits_t)), min(lookups * 32, CACHED_BITS))
    if members.size <= min(COMPARE_LIMIT, DENSE_COMPARE_BYTES // sizeof(bits_t)):
        return COMPARE
    if members.size <= COMPARE_LIMIT and lookups <= FEW_LOOKUPS:
        return COMPARE
    if find_dense_range[bits_t](call, members, limit, dense, NULL):
        return DENSE
    if members.size <= min(COMPARE_LIMIT, COMPARE_BYTES // sizeof(bits_t)):
        return COMPARE
    return HASHED


cdef inline bint should_fill_in_parts(const Call* call, int64_t keys) noexcept nogil:
    return keys > (SHARED_FILL_FROM if call.max_workers >= SHARED_FILL_THREADS else CACHED_SET)


cdef inline bint should_copy_table(const Call* call, int64_t keys, int64_t lookups) noexcept nogil:
    """Whether each thread builds a table of its own, in its own cache.

    That takes no longer than one thread does for all. And where two cores share no cache, fetching a table of 100,000
    keys from the one that wrote it takes three times as long as building it.
    """
    return call.max_workers > 1 and keys <= CACHED_SET and 2 * call.max_workers * keys <= lookups


cdef inline int64_t table_partition_length(const Call* call, int64_t keys) noexcept nogil:
    return max(SHORTEST_TABLE_PART, min(TABLE_PART, keys // (2 * call.max_workers)))


cdef inline bint should_prefilter(int64_t members, int64_t lookups) noexcept nogil:
    """Whether to first drop the members that no lookup asks for, so as to build a small table."""
    return members > INSERT_COST * lookups + (BLOCK if lookups > COMPARE_LIMIT else 4 * COMPARE_LIMIT)


cdef inline bint should_mark_repeats(
    Call* call, const KeySequence* keys, KeyRange* dense, bits_t* _width
) noexcept nogil:
    """For finding a repeat: whether to use a bitmap, or to hash the keys."""
    return find_dense_range[bits_t](call, keys, bitmap_limit(keys.size, sizeof(bits_t)), dense, NULL)


cdef inline bint should_rank_by_bitmap(
    Call* call, const KeySequence* keys, bint with_ranks, KeyRange* dense, bits_t* _width
) noexcept nogil:
    """For the distinct integers in sorted order. Counting a bitmap's bits for ranks triples its memory."""
    cdef int64_t limit = bitmap_limit(keys.size // 2 if with_ranks else keys.size, sizeof(bits_t))
    return find_dense_range[bits_t](call, keys, limit, dense, NULL)


cdef inline bint should_number_directly(
    Call* call, const KeySequence* keys, KeyRange* dense, bits_t* _width
) noexcept nogil:
    """For numbering distinct keys: whether to use an array with a place for each value, or to hash them."""
    # An array that is larger than the cache is filled no faster than parts are, and by one thread.
    cdef int64_t limit = min(2 * keys.size, max(keys.size // 8, 1 << 20), 1 << 30)
    return find_dense_range[bits_t](call, keys, limit, dense, NULL)


cdef inline bint should_index_directly(
    Call* call, const KeySequence* keys, int64_t lookups, KeyRange* dense, bits_t* _width
) noexcept nogil:
    """For the places of keys: whether to use an array with a place for each value, or to hash them."""
    # It takes no more memory than a table, unless it stays in the cache and the lookups repay clearing it.
    cdef int64_t limit = min(max(keys.size * max(sizeof(bits_t) // 2, 2), min(4 * lookups, 1 << 16)), 1 << 30)
    return not is_float(keys.rule) and find_dense_range[bits_t](call, keys, limit, dense, NULL) and dense.size <= limit


cdef inline int64_t table_group_capacity(int64_t keys) noexcept nogil:
    return keys if keys <= ONE_TABLE_LIMIT else FEW_GROUPS


cdef inline int span_count(const Call* call, int64_t keys, int64_t capacity) noexcept nogil:
    """Threads that number a span each. Their groups are merged by one, and this balances the two."""
    return min(workers_for(call, keys, 2 * LOOKUP_GRAIN), max(1, <int64_t>sqrt(<double>keys / (capacity + 1))))


cdef inline bint should_split_scatter(int64_t count, size_t width) noexcept nogil:
    return count * width > DIRECT_SCATTER_BYTES


cdef inline bint should_sort_directly(int64_t keys) noexcept nogil:
    """For sorted values alone. More keys than this are first tried as few groups, which can fail fast."""
    return keys <= ONE_TABLE_LIMIT
