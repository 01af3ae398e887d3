# The choice of method for Unique. It sorts a sample, so unlike the other choices it builds on sorting/.

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from contract.call cimport STRING, Call, Tensor
from contract.keys cimport key_rule
from contract.messages cimport failed
from core.base.views cimport bits_t, view, wide_t
from core.methods.tables cimport ONE_TABLE_LIMIT, bitmap_limit
from core.passes.gather cimport draw_sample
from core.passes.key_sequence cimport KeySequence, is_float, sequence_of
from core.sorting.items cimport SortItems, reserve_sort_items
from core.sorting.ordinals cimport plain_order
from core.sorting.sort cimport sort_keys
from core.tables.bitmap cimport KeyRange, find_dense_range

cdef enum UniqueMethod:
    GROUP_RECORDS  # ops/unique_records.pxd
    PACK_SLICES  # Each slice becomes one integer (groups/packing.pxd), and those choose a method again.
    RANK_IN_BITMAP  # ops/unique_by_bitmap.pxd
    SORT_ALL_KEYS  # ops/unique_by_sort.pxd
    # The last three are ops/unique_by_grouping.pxd.
    GROUP_IN_ARRAY  # Direct-address memo tables.
    GROUP_BY_HASH  # Hashed memo tables. If they pass their planned capacity, the keys are partitioned first.
    GROUP_FEW_OR_SORT  # The same, but past that capacity it changes to SORT_ALL_KEYS.

cdef enum:
    FEW_GROUPS = 1 << 15  # A memo table of this many keys stays in L2.
    SAMPLES_PER_ROOT = 8  # The sample has this many keys for each unit of the square root of their number.
    FEW_REPEATS = 6  # Sorting beats grouping while a key occurs at most this often, on average.
    # A table beyond the cache pays from this many repeats of each key. More threads need more: each inserts every key
    # that it meets, and one thread merges their tables.
    UNPARTITIONED_REPEATS = 4
    MAX_MEMO_KEYS = 1 << 21

cdef struct MemoPlan:
    int64_t capacity  # The most distinct keys that the tables take; or 0 if there are too many to try.
    int64_t expected_count


cdef inline UniqueMethod method_for_unique(Call* call, const Tensor* x, KeyRange* dense, bits_t* _width) noexcept nogil:
    """Choose the method for `x`, which is the input or its packed slices.

    For PACK_SLICES, RANK_IN_BITMAP and GROUP_IN_ARRAY, it also writes the elements' range to `dense`.
    """
    cdef KeySequence keys = sequence_of(x, key_rule(x.type))
    cdef bint is_sorted = call.attributes.sorted, only_values = call.wanted_outputs == 1
    cdef bint are_integers = x.type != STRING and not is_float(keys.rule)
    cdef int64_t limit
    if x.type == STRING or x.size == 0:
        return GROUP_RECORDS
    if x.size != call.lanes.length:
        # The elements of a slice share the 64 bits of its key.
        limit = <int64_t>1 << min(31, 64 // (x.size // call.lanes.length))
        if are_integers and find_dense_range[bits_t](call, &keys, limit, dense, NULL) and dense.size <= limit:
            return PACK_SLICES
        return GROUP_RECORDS
    # The other outputs need the bitmap's ranks, which triple its memory.
    limit = bitmap_limit(x.size if only_values else x.size // 2, sizeof(bits_t))
    if is_sorted and are_integers and find_dense_range[bits_t](call, &keys, limit, dense, NULL):
        return RANK_IN_BITMAP
    if bits_t in wide_t:
        if is_sorted and (x.size <= ONE_TABLE_LIMIT if only_values else seldom_repeats(call, <bits_t*>x.data, x.size)):
            return SORT_ALL_KEYS
    if should_group_in_array[bits_t](call, &keys, dense, NULL):
        return GROUP_IN_ARRAY
    return GROUP_FEW_OR_SORT if is_sorted and only_values else GROUP_BY_HASH


cdef inline bint should_group_in_array(
    Call* call, const KeySequence* keys, KeyRange* dense, bits_t* _width
) noexcept nogil:
    """Tell whether the keys are dense enough for direct-address memo tables, and if so write their range."""
    # One thread fills an array that outgrows the cache no faster than it fills partitions.
    cdef int64_t limit = min(2 * keys.size, max(keys.size // 8, 1 << 20), 1 << 30)
    return find_dense_range[bits_t](call, keys, limit, dense, NULL)


cdef inline int64_t estimate_distinct(Call* call, wide_t* x, int64_t size) noexcept nogil:
    """Estimate the number of distinct keys, as Chao does, from those that a sample has once and twice.

    The result is too low if the keys' frequencies have a long tail, and means nothing if the call has failed.
    """
    cdef int64_t i, run = 0, samples = min(size // 8, <int64_t>(SAMPLES_PER_ROOT * sqrt(<double>size)))
    cdef int64_t seen = 0, once = 0, twice = 0
    cdef SortItems drawn = reserve_sort_items(call, samples + 1, sizeof(wide_t), False)
    cdef wide_t[::1] sample = view(<wide_t*>drawn.keys, samples + 1)
    if failed(call) or samples < 2:
        return size
    draw_sample[wide_t](view(x, size), call.seed, view(&sample[0], samples))
    if not sort_keys(call, &sample[0], samples, plain_order(), drawn):
        return size
    sample[samples] = ~sample[samples - 1]
    for i in range(samples):
        run += 1
        if sample[i] != sample[i + 1]:
            seen, once, twice, run = seen + 1, once + (run == 1), twice + (run == 2), 0
    # At most, each key that was seen once stands for a whole range of the sample.
    return seen + min(once * once // (2 * twice + 1), once * (size // samples))


cdef inline bint seldom_repeats(Call* call, wide_t* x, int64_t size) noexcept nogil:
    return estimate_distinct(call, x, size) * FEW_REPEATS >= size


cdef inline MemoPlan plan_memo_tables(Call* call, wide_t* x, int64_t size, bint only_few) noexcept nogil:
    """Plan the hashed memo tables of unpartitioned keys. `only_few` keeps them within the cache."""
    cdef MemoPlan plan = MemoPlan(size if size <= ONE_TABLE_LIMIT else FEW_GROUPS, 0)
    cdef int64_t limit = min(size // (UNPARTITIONED_REPEATS * call.max_workers * call.max_workers), MAX_MEMO_KEYS)
    cdef int64_t distinct
    if only_few or size <= ONE_TABLE_LIMIT:
        return plan
    distinct = estimate_distinct(call, x, size)
    if distinct <= max(limit, plan.capacity):
        return MemoPlan(max(plan.capacity, min(2 * limit, 8 * distinct)), distinct + distinct // 8)
    return MemoPlan(0, 0)
