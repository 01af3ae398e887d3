# Finds the ordinal of a given rank, with the quicksorts' partition step.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from contract.call cimport Call, Scratch
from contract.messages cimport failed
from core.base.scratch cimport reserve, rewind_scratch
from core.base.sorting_steps cimport NETWORK_KEYS, sort_by_network
from core.base.views cimport bits_t, view, wide_t
from core.sorting.items cimport SortItems
from core.sorting.ordinals cimport Order, plain_order, write_ordinals
from core.sorting.segments cimport MAX_SPARE_KEYS, Segment, Segments, split_top, start_segments
from core.sorting.short_rows cimport sort_short_rows


cdef inline wide_t quickselect(
    wide_t* ordinals, int64_t count, int64_t rank, wide_t* spare, uint64_t seed
) noexcept nogil:
    """Return what a sort would put at position `rank`. It reorders the ordinals."""
    cdef wide_t ordered[NETWORK_KEYS]
    cdef Segments segments
    cdef Segment* top = &segments.stack[0]
    start_segments(&segments, ordinals, count, <wide_t>-1, seed)
    while top.count > NETWORK_KEYS and top.low != top.high:
        split_top(&segments, spare)
        if not top.start <= rank < top.start + top.count:
            top[0] = top[1]
        segments.count = 1
    if top.low == top.high:
        return top.low
    if wide_t is uint32_t:
        sort_by_network(<uint32_t*>top.keys, top.count, ordered)
    else:
        sort_short_rows(<wide_t*>top.keys, 1, top.count, plain_order(), SortItems(&ordered[0], NULL))
    return ordered[rank - top.start]


cdef inline bits_t ordinal_at_rank(Call* call, bits_t* keys, int64_t count, Order order, int64_t rank) noexcept nogil:
    """Return the ordinal of the key that a sort would put at position `rank`, or fail the call."""
    cdef Scratch before = call.scratch
    cdef size_t width = max(4, sizeof(bits_t))
    cdef void* ordinals = reserve(call, count, width)
    cdef void* spare = reserve(call, min(count, MAX_SPARE_KEYS), width)
    cdef bits_t found
    if failed(call):
        return 0
    if bits_t is uint64_t:
        write_ordinals[bits_t, uint64_t](view(keys, count), order, view(<uint64_t*>ordinals, count))
        found = quickselect(<uint64_t*>ordinals, count, rank, <uint64_t*>spare, call.seed)
    else:
        write_ordinals[bits_t, uint32_t](view(keys, count), order, view(<uint32_t*>ordinals, count))
        found = quickselect(<uint32_t*>ordinals, count, rank, <uint32_t*>spare, call.seed)
    rewind_scratch(call, before)
    return found
