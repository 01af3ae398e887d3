# A stable sort of ordinals of either width, on one thread, that carries indices. It runs at the speed of a 32-bit sort.
#
# Each key becomes a 32-bit word, of its leading bits and its position. A quicksort orders the words, and the keys are
# then gathered by their positions. No two words are equal, and equal keys keep their order.
#
#   word = | prefix: the top bits of key - lowest | position |
#
# When a segment's prefixes have become too alike to tell its keys apart, it gets new ones, from its own narrower range.
# ties.pxd orders the few keys that still share a prefix at the end.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from contract.call cimport Call
from core.base.checks cimport invariant
from core.base.scratch cimport reserve
from core.base.sorting_steps cimport NETWORK_KEYS, sort_by_network
from core.base.vector cimport bit_length
from core.base.views cimport is_ascending, view, wide_t
from core.methods.sort cimport MAX_PREFIX_SORTED
from core.sorting.items cimport SortItems
from core.sorting.ordinals cimport Order, restore_keys
from core.sorting.segments cimport MAX_SPARE_KEYS, Segment, Segments, split_top, start_segments, top_segment
from core.sorting.ties cimport LEAF_ROOM, gather_keys, has_ties, settle_ties

cdef enum:
    # With fewer possible prefixes than this for each key of a leaf, renewing them is quicker than settling their ties.
    PREFIXES_PER_KEY = 16

cdef struct Workspace:
    void* ordinals  # The keys to sort, which the caller writes.
    int64_t* indices  # The index that goes with each of them, or NULL if that is its position.
    uint32_t* words
    uint32_t* spare
    uint64_t seed


cdef inline Workspace reserve_workspace(Call* call, int64_t count, size_t width, bint with_indices) noexcept nogil:
    cdef int64_t* indices = <int64_t*>reserve(call, count, 8) if with_indices else NULL
    return Workspace(
        reserve(call, count, width), indices, <uint32_t*>reserve(call, count, 4),
        <uint32_t*>reserve(call, min(count, MAX_SPARE_KEYS), 4), call.seed,
    )


cdef inline void write_prefixes(
    Segment* segment, const wide_t[::1] keys, int position_bits, bint are_new
) noexcept nogil:
    """Make the segment's words from its keys, and set its bounds. New words take their own positions."""
    cdef uint32_t[::1] words = view(<uint32_t*>segment.keys, keys.shape[0])
    cdef uint32_t i, count = keys.shape[0], position_mask = (1 << position_bits) - 1
    cdef wide_t low = <wide_t>-1, high = 0, shift
    for i in range(count):
        low = min(low, keys[i])
        high = max(high, keys[i])
    shift = max(0, bit_length(high - low | 1) + position_bits - 32)
    for i in range(count):
        words[i] = <uint32_t>(keys[i] - low >> shift) << position_bits | (i if are_new else words[i] & position_mask)
    segment.low = 0
    segment.high = <uint32_t>(high - low >> shift) << position_bits | position_mask
    # If the prefixes are the whole keys, the positions decide between equal ones, and no ties are left.
    segment.ignored_bits = position_mask if shift else 0


cdef inline bint needs_new_prefixes(const Segment* segment, int position_bits) noexcept nogil:
    cdef int64_t prefixes = (segment.high - segment.low) >> position_bits
    if segment.ignored_bits == 0 or segment.count <= 4:
        return False
    return prefixes < (PREFIXES_PER_KEY * segment.count if segment.count <= NETWORK_KEYS else 2)


cdef inline void sort_leaf(
    const Segment* leaf, const wide_t[::1] ordinals, const int64_t* indices, uint32_t position_mask, Order order,
    SortItems out,
) noexcept nogil:
    """Sort a segment that fits the network, and write its keys and indices."""
    cdef uint32_t words[LEAF_ROOM]
    cdef wide_t keys[LEAF_ROOM]
    cdef int64_t i, count = leaf.count
    sort_by_network(<uint32_t*>leaf.keys, count, words)
    gather_keys[wide_t](ordinals, view(&words[0], count), position_mask, view(&keys[0], count))
    if leaf.ignored_bits and has_ties(view(&words[0], count), position_mask):
        settle_ties[wide_t](<wide_t*>&ordinals[0], ordinals.shape[0], position_mask, keys, words, count)
    invariant(is_ascending(&keys[0], count), "a sort leaves its keys in order")
    if indices:
        gather_keys[uint64_t](
            view(<uint64_t*>indices, ordinals.shape[0]), view(&words[0], count), position_mask,
            view(<uint64_t*>out.indices + leaf.start, count),
        )
    elif out.indices:
        for i in range(count):
            out.indices[leaf.start + i] = words[i] & position_mask
    restore_keys[wide_t, wide_t](view(&keys[0], count), order, view(<wide_t*>out.keys + leaf.start, count))


cdef inline void prefix_sort(
    const Workspace* workspace, int64_t count, Order order, SortItems out, wide_t* _width
) noexcept nogil:
    """Sort the workspace's first `count` ordinals into `out`, as the keys that they stand for."""
    cdef wide_t[::1] ordinals = view(<wide_t*>workspace.ordinals, count), keys
    cdef int position_bits = bit_length(count - 1 | 1)
    cdef uint32_t position_mask = (1 << position_bits) - 1
    cdef Segments segments
    cdef Segment* top
    invariant(0 < count <= MAX_PREFIX_SORTED, "the positions leave room for a prefix")
    start_segments(&segments, workspace.words, count, 0, workspace.seed)
    write_prefixes[wide_t](top_segment(&segments), ordinals, position_bits, True)
    while segments.count:
        top = top_segment(&segments)
        if needs_new_prefixes(top, position_bits):
            keys = view(<wide_t*>out.keys + top.start, top.count)
            gather_keys[wide_t](ordinals, view(<uint32_t*>top.keys, top.count), position_mask, keys)
            write_prefixes[wide_t](top, keys, position_bits, False)
        if top.count > NETWORK_KEYS:
            split_top(&segments, workspace.spare)
        else:
            if top.count:
                sort_leaf[wide_t](top, ordinals, workspace.indices, position_mask, order, out)
            segments.count -= 1
