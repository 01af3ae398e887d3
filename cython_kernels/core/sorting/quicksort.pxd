# A vectorised quicksort of ordinals, in place and on one thread. It carries no indices.
#
# It splits 32-bit ordinals until they fit the sorting network. A vector holds only half as many 64-bit ones, so those
# go to the prefix sort as soon as they are few enough for their prefixes to tell them apart.

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from contract.call cimport Call
from core.base.checks cimport invariant
from core.base.scratch cimport reserve
from core.base.sorting_steps cimport NETWORK_KEYS, sort_by_network
from core.base.views cimport is_ascending, view, wide_t
from core.methods.sort cimport WIDE_QUICKSORT_BASE
from core.sorting.items cimport SortItems
from core.sorting.ordinals cimport Order, restore_keys
from core.sorting.prefix_sort cimport Workspace, prefix_sort, reserve_workspace
from core.sorting.segments cimport MAX_SPARE_KEYS, Segment, Segments, split_top, start_segments, top_segment


cdef inline Workspace reserve_for_quicksort(Call* call, int64_t count, size_t width) noexcept nogil:
    if width == 8:
        return reserve_workspace(call, min(count, WIDE_QUICKSORT_BASE), width, False)
    return Workspace(NULL, NULL, NULL, <uint32_t*>reserve(call, min(count, MAX_SPARE_KEYS), 4), call.seed)


cdef inline void quicksort(const Workspace* workspace, wide_t* keys, int64_t count, Order order) noexcept nogil:
    """Sort the ordinals at `keys`, and turn them into the keys that they stand for."""
    cdef uint32_t leaf[NETWORK_KEYS]
    cdef int64_t base = <int64_t>NETWORK_KEYS if sizeof(wide_t) == 4 else <int64_t>WIDE_QUICKSORT_BASE
    cdef wide_t* spare = <wide_t*>(workspace.spare if sizeof(wide_t) == 4 else NULL)
    cdef Segments segments
    cdef Segment* top
    start_segments(&segments, keys, count, <wide_t>-1, workspace.seed)
    while segments.count:
        top = top_segment(&segments)
        if top.low == top.high or top.count == 0:
            restore_keys[wide_t, wide_t](view(<wide_t*>top.keys, top.count), order, view(keys + top.start, top.count))
        elif top.count > base:
            split_top(&segments, spare)
            continue
        elif wide_t is uint32_t:
            sort_by_network(<uint32_t*>top.keys, top.count, leaf)
            invariant(is_ascending(&leaf[0], top.count), "a sort leaves its keys in order")
            restore_keys[wide_t, wide_t](view(&leaf[0], top.count), order, view(keys + top.start, top.count))
        else:
            memcpy(workspace.ordinals, top.keys, top.count * sizeof(wide_t))
            prefix_sort[wide_t](workspace, top.count, order, SortItems(top.keys, NULL), NULL)
        segments.count -= 1
