# A stable quicksort of ordinals with their indices, in place and on one thread, for a partition of a sample sort.
#
# Most partitions go straight to the prefix sort. One that is too long for that has mostly got so through repeats of a
# few keys. Stable splits set those apart, already in order.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from core.base.vector cimport compress, pack_flags, popcount
from core.base.views cimport ceil_div, view, wide_t
from core.sorting.items cimport SortItems, items_from
from core.sorting.ordinals cimport Order, restore_keys
from core.sorting.prefix_sort cimport Workspace, prefix_sort
from core.sorting.segments cimport Segment, Segments, choose_pivot, push_parts, start_segments, top_segment


cdef inline void compress_items(
    SortItems source, uint64_t mask, SortItems target, size_t width, bint has_room
) noexcept nogil:
    compress(source.keys, mask, target.keys, width, has_room)
    compress(source.indices, mask, target.indices, 8, has_room)


cdef inline void copy_items(SortItems source, int64_t count, SortItems target, size_t width) noexcept nogil:
    memcpy(target.keys, source.keys, count * width)
    memcpy(target.indices, source.indices, count * 8)


cdef inline int64_t split_stably(SortItems items, int64_t count, wide_t pivot, SortItems spare) noexcept nogil:
    """Move the items whose keys are at most `pivot` before the others, and return their number."""
    cdef uint8_t flags[64]
    cdef wide_t keys[64]
    cdef int64_t indices[64]
    cdef SortItems held = SortItems(&keys[0], &indices[0])
    cdef int64_t block, i, length, on_left = 0, on_right = 0
    cdef uint64_t present, go_left, go_right
    for block in range(ceil_div(count, 64)):
        length = min(64, count - 64 * block)
        present = <uint64_t>-1 >> 64 - length
        copy_items(items_from(items, 64 * block, sizeof(wide_t)), length, held, sizeof(wide_t))
        for i in range(64):
            flags[i] = keys[i] <= pivot
        go_left = pack_flags(flags) & present
        go_right = present ^ go_left
        compress_items(held, go_left, items_from(items, on_left, sizeof(wide_t)), sizeof(wide_t), length == 64)
        compress_items(held, go_right, items_from(spare, on_right, sizeof(wide_t)), sizeof(wide_t), length == 64)
        on_left += popcount(go_left)
        on_right += popcount(go_right)
    copy_items(spare, on_right, items_from(items, on_left, sizeof(wide_t)), sizeof(wide_t))
    return on_left


cdef inline void stable_quicksort(
    const Workspace* workspace, int64_t capacity, SortItems items, SortItems spare, int64_t count, Order order,
    wide_t* _width,
) noexcept nogil:
    """Sort the items, and turn their ordinals into the keys that they stand for.

    The workspace holds `capacity` items. If `count` is more, `spare` must hold `count`.
    """
    cdef Segments segments
    cdef Segment* top
    cdef SortItems part
    cdef wide_t pivot
    start_segments(&segments, items.keys, count, <wide_t>-1, workspace.seed)
    while segments.count:
        top = top_segment(&segments)
        part = items_from(items, top.start, sizeof(wide_t))
        if top.low == top.high or top.count == 0:
            restore_keys[wide_t, wide_t](view(<wide_t*>top.keys, top.count), order, view(<wide_t*>top.keys, top.count))
        elif top.count > capacity:
            pivot = choose_pivot[wide_t](&segments, NULL)
            push_parts(&segments, pivot, split_stably(part, top.count, pivot, spare))
            continue
        else:
            copy_items(part, top.count, SortItems(workspace.ordinals, workspace.indices), sizeof(wide_t))
            prefix_sort[wide_t](workspace, top.count, order, part, NULL)
        segments.count -= 1
