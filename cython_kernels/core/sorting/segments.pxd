# What the quicksorts share: the choice of pivots, the partition step, and the stack of segments that await sorting.
#
# A segment knows bounds on its keys. A split sends the keys up to the pivot to the left, and so narrows the bounds of
# both parts. Equal keys need no special case: their bounds meet, and then the segment is sorted.
#
# Pivots come from a random sample, so no input is bad for them. But while the keys prove evenly spread between their
# bounds, a pivot is interpolated. That costs no reads, and lets the last segments nearly fill the sorting network.

from libc.math cimport fabsf
from libc.stdint cimport int64_t, uint32_t, uint64_t

from core.base.checks cimport invariant
from core.base.sorting_steps cimport NETWORK_KEYS, split_in_place, split_into
from core.base.views cimport ceil_div, view, wide_t
from core.passes.gather cimport draw_sample

cdef enum:
    MAX_SEGMENTS = 48  # The shorter part of a split is sorted first, so each segment on the stack halves the keys.
    # Splitting from one buffer to another is faster than splitting in place, as long as both stay in the cache.
    MAX_SPARE_KEYS = 1 << 15
    AIMED_LENGTH = NETWORK_KEYS * 13 // 16  # Leaves a margin, since one key too many costs another split.

cdef struct Segment:
    void* keys
    void* spare  # Where the next split writes, or NULL if none has written elsewhere yet.
    int64_t start  # Where the segment belongs in the output.
    int64_t count
    uint64_t low
    uint64_t high
    uint32_t ignored_bits  # Keys that differ only in these low bits are never split apart.
    bint is_even  # Whether the last split fell about where its pivot lay between the bounds.

cdef struct Segments:
    Segment stack[MAX_SEGMENTS]
    int count
    uint64_t seed


cdef inline void start_segments(
    Segments* segments, void* keys, int64_t count, uint64_t high, uint64_t seed
) noexcept nogil:
    segments.stack[0] = Segment(keys, NULL, 0, count, 0, high, 0, False)
    segments.count = 1
    segments.seed = seed


cdef inline Segment* top_segment(Segments* segments) noexcept nogil:
    return &segments.stack[segments.count - 1]


cdef inline wide_t median(wide_t first, wide_t second, wide_t third) noexcept nogil:
    return max(min(first, second), min(max(first, second), third))


cdef inline wide_t ninther(const wide_t[::1] keys, uint64_t seed) noexcept nogil:
    """Return the median of three medians of three random keys."""
    cdef wide_t sample[9]
    cdef int i
    draw_sample[wide_t](keys, seed + keys.shape[0], view(&sample[0], 9))
    for i in range(3):
        sample[i] = median(sample[i], sample[i + 3], sample[i + 6])
    return median(sample[0], sample[1], sample[2])


cdef inline wide_t choose_pivot(Segments* segments, wide_t* _width) noexcept nogil:
    """Return a pivot for the top segment: at least its low bound, and less than its high one."""
    cdef Segment* segment = top_segment(segments)
    cdef int64_t parts = ceil_div(segment.count, AIMED_LENGTH)
    cdef uint64_t pivot
    invariant(segment.high - segment.low > segment.ignored_bits, "a segment's bounds leave room for a pivot")
    if segment.is_even:
        pivot = segment.low + <uint64_t>(<wide_t>(segment.high - segment.low) // 2 * (<double>(parts & -2) / parts))
    else:
        pivot = ninther[wide_t](view(<wide_t*>segment.keys, segment.count), segments.seed)
    return min(pivot | segment.ignored_bits, segment.high - segment.ignored_bits - 1)


cdef inline void push_parts(Segments* segments, wide_t pivot, int64_t on_left) noexcept nogil:
    """Replace the top segment, whose keys have been split at `pivot`, by its two parts."""
    cdef Segment* top = top_segment(segments)
    cdef void* keys = top.keys
    cdef void* spare = top.spare
    cdef int64_t start = top.start, count = top.count
    cdef wide_t low = top.low, high = top.high
    cdef uint32_t ignored_bits = top.ignored_bits
    cdef float width = <wide_t>(high - low)
    cdef bint is_even = fabsf(<float><wide_t>(pivot - low) * count - width * on_left) < width * count / 8
    cdef bint is_left_shorter = 2 * on_left < count
    invariant(segments.count < MAX_SEGMENTS, "the stack of segments has room")
    top[is_left_shorter] = Segment(keys, spare, start, on_left, low, pivot, ignored_bits, is_even)
    if spare:
        spare = <wide_t*>spare + on_left
    top[not is_left_shorter] = Segment(
        <wide_t*>keys + on_left, spare, start + on_left, count - on_left, pivot + 1, high, ignored_bits, is_even
    )
    segments.count += 1


cdef inline void split_top(Segments* segments, wide_t* spare) noexcept nogil:
    """Split the top segment. `spare` is NULL, or has room for all the keys or for MAX_SPARE_KEYS."""
    cdef Segment* top = top_segment(segments)
    cdef wide_t pivot = choose_pivot[wide_t](segments, NULL)
    cdef int64_t on_left
    if spare == NULL or top.count > MAX_SPARE_KEYS:
        on_left = split_in_place(top.keys, top.count, sizeof(wide_t), pivot)
    else:
        top.keys, top.spare = top.spare if top.spare else spare, top.keys
        on_left = split_into(top.spare, top.count, sizeof(wide_t), pivot, top.keys)
    push_parts(segments, pivot, on_left)
