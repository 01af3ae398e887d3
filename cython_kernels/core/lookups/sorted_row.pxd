# What SearchSorted searches: a row's ordinals, checked to ascend, and a guide to them.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from contract.call cimport Call, Tensor
from contract.messages cimport check_row_length, fail_unsorted, failed
from core.base.parallel cimport STREAM_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, bit_length, count_less_in_line, prefetch, prefetch_sequential, set_flag
from core.base.views cimport bits_t, view, wide_t
from core.lookups.broadcast_rows cimport Row
from core.lookups.radix_index cimport RadixIndex, build_radix_index, find_starts
from core.passes.selection cimport positions_of_flags
from core.sorting.ordinals cimport Order, order_of, write_ordinals
from generated.names cimport SIDE_RIGHT, Attributes

cdef enum:
    SEARCH_BATCH = 128  # Elements that go through the stages of a search together, so that their misses overlap.
    NEAR_BYTES = 1 << 15  # A row of no more stays in the first-level cache.

cdef struct SortedRow:
    Order order
    void* ordinals  # Of 32 bits or more, and followed by a cache line of the highest.
    int64_t count
    RadixIndex radix_index

cdef struct OrdinalJob:
    const void* keys
    SortedRow* row
    bint descends


cdef inline void list_ordinals(
    OrdinalJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width
) noexcept nogil:
    cdef bits_t[::1] keys = view(<bits_t*>job.keys + start, stop - start)
    if bits_t is uint64_t:
        write_ordinals[bits_t, uint64_t](keys, job.row.order, view(<uint64_t*>job.row.ordinals + start, stop - start))
    else:
        write_ordinals[bits_t, uint32_t](keys, job.row.order, view(<uint32_t*>job.row.ordinals + start, stop - start))


cdef inline void check_range(OrdinalJob* job, int64_t start, int64_t stop, int _worker, wide_t* _width) noexcept nogil:
    cdef wide_t[::1] ordinals = view(<wide_t*>job.row.ordinals + start, stop - start + 1)
    cdef wide_t descends = 0
    cdef int64_t i
    for i in range(stop - start):
        descends |= ordinals[i + 1] < ordinals[i]
    if descends:
        set_flag(&job.descends)


cdef inline void fill_sorted_row(
    Call* call, SortedRow* out, const Row* row, bits_t* keys, wide_t* _wide
) noexcept nogil:
    cdef OrdinalJob job = OrdinalJob(keys, out, False)
    cdef int64_t position = 1, count = out.count
    out.ordinals = reserve(call, count * sizeof(wide_t) + CACHE_LINE, 1)
    if failed(call):
        return
    cdef wide_t[::1] ordinals = view(<wide_t*>out.ordinals, count)
    memset(<wide_t*>out.ordinals + count, 0xFF, CACHE_LINE)
    for_elements(call, task_of(list_ordinals[bits_t], &job), count, STREAM_GRAIN)
    for_elements(call, task_of(check_range[wide_t], &job), count, STREAM_GRAIN)
    if not job.descends:
        build_radix_index[wide_t](call, &out.radix_index, ordinals, row.lookups)
        return
    while ordinals[position] >= ordinals[position - 1]:
        position += 1
    fail_unsorted(call, row.whole, row.start + position)


cdef inline const void* check_sorted_row(Call* call, const Row* row) noexcept nogil:
    cdef SortedRow* out = <SortedRow*>reserve(call, 1, sizeof(SortedRow))
    cdef void* keys = <void*>row.keys.data
    if failed(call) or not check_row_length(call, row.keys.size):
        return NULL
    out.order = order_of(call.type, False)
    out.count = row.keys.size
    if row.keys.item_size == 1:
        fill_sorted_row[uint8_t, uint32_t](call, out, row, <uint8_t*>keys, NULL)
    elif row.keys.item_size == 2:
        fill_sorted_row[uint16_t, uint32_t](call, out, row, <uint16_t*>keys, NULL)
    elif row.keys.item_size == 4:
        fill_sorted_row[uint32_t, uint32_t](call, out, row, <uint32_t*>keys, NULL)
    else:
        fill_sorted_row[uint64_t, uint64_t](call, out, row, <uint64_t*>keys, NULL)
    return NULL if failed(call) else out


cdef inline void count_in_lines(const SortedRow* row, const wide_t[::1] wanted, uint32_t[::1] positions) noexcept nogil:
    """Move each place past the lesser ordinals in the 64 bytes that start there."""
    cdef wide_t[::1] ordinals = view(<wide_t*>row.ordinals, row.count + 1)
    cdef int64_t i
    if row.count * sizeof(wide_t) > NEAR_BYTES:
        for i in range(wanted.shape[0]):
            prefetch(&ordinals[positions[i]])
            prefetch(<char*>&ordinals[positions[i]] + CACHE_LINE - 1)
    for i in range(wanted.shape[0]):
        positions[i] += count_less_in_line(&ordinals[positions[i]], wanted[i], sizeof(wide_t))


cdef inline void bisect(const SortedRow* row, const wide_t[::1] wanted, uint32_t[::1] positions) noexcept nogil:
    """Move each place on, by up to a bin, to where its ordinal belongs. All take each step together, with no branch."""
    cdef wide_t[::1] ordinals = view(<wide_t*>row.ordinals, row.count + 1)
    cdef uint32_t count = row.count, lanes = CACHE_LINE // sizeof(wide_t)
    cdef uint32_t step = <uint64_t>1 << bit_length(max(row.radix_index.largest_bin - 1, 1)) >> 1
    cdef wide_t pivots[SEARCH_BATCH]
    cdef int64_t i
    while step >= lanes:
        for i in range(wanted.shape[0]):
            pivots[i] = ordinals[min(positions[i] + step - 1, count)]
        for i in range(wanted.shape[0]):
            positions[i] += step if pivots[i] < wanted[i] else 0
        step >>= 1
    count_in_lines[wide_t](row, wanted, positions)


cdef inline void count_lesser(const SortedRow* row, const wide_t[::1] wanted, uint32_t[::1] positions) noexcept nogil:
    cdef uint32_t starts[SEARCH_BATCH]
    cdef uint8_t is_unresolved[SEARCH_BATCH]
    cdef uint32_t unresolved[SEARCH_BATCH]
    cdef wide_t still_wanted[SEARCH_BATCH]
    cdef int64_t i, count = wanted.shape[0], lanes = CACHE_LINE // sizeof(wide_t)
    if row.radix_index.coarse == NULL:
        memset(&positions[0], 0, count * 4)
        bisect[wide_t](row, wanted, positions)
        return
    find_starts[wide_t](&row.radix_index, wanted, positions)
    if row.radix_index.largest_bin <= lanes:
        count_in_lines[wide_t](row, wanted, positions)
        return
    memcpy(starts, &positions[0], count * 4)
    count_in_lines[wide_t](row, wanted, positions)
    for i in range(count):
        is_unresolved[i] = positions[i] - starts[i] == <uint32_t>lanes
    count = positions_of_flags(is_unresolved, count, unresolved)
    if count:
        for i in range(count):
            starts[i], still_wanted[i] = positions[unresolved[i]], wanted[unresolved[i]]
        bisect[wide_t](row, view(&still_wanted[0], count), view(&starts[0], count))
        for i in range(count):
            positions[unresolved[i]] = starts[i]


cdef inline void search_batch(
    const SortedRow* row, bint from_right, bits_t* probes, int64_t[::1] out, wide_t* _wide
) noexcept nogil:
    """What is not greater than an ordinal is less than the next. The highest has no next, and wraps round to 0."""
    cdef wide_t buffer[SEARCH_BATCH]
    cdef uint32_t positions[SEARCH_BATCH]
    cdef uint32_t row_length = row.count
    cdef int64_t i, count = out.shape[0]
    cdef wide_t[::1] wanted = view(&buffer[0], count)
    for i in range(count * sizeof(bits_t) // CACHE_LINE):
        prefetch_sequential(<char*>probes + i * CACHE_LINE)
    write_ordinals[bits_t, wide_t](view(probes, count), row.order, wanted)
    if from_right:
        for i in range(count):
            wanted[i] += 1
    count_lesser[wide_t](row, wanted, view(&positions[0], count))
    if from_right:
        for i in range(count):
            positions[i] = positions[i] if wanted[i] else row_length
    for i in range(count):
        out[i] = positions[i]


cdef inline void search_row(
    const void* prepared, const Attributes* attributes, const Tensor* probes, void* out, int _worker
) noexcept nogil:
    cdef const SortedRow* row = <const SortedRow*>prepared
    cdef bint from_right = attributes.side == SIDE_RIGHT
    cdef int64_t[::1] positions
    cdef int64_t start = 0
    while start < probes.size:
        positions = view(<int64_t*>out + start, min(SEARCH_BATCH, probes.size - start))
        if probes.item_size == 1:
            search_batch[uint8_t, uint32_t](row, from_right, <uint8_t*>probes.data + start, positions, NULL)
        elif probes.item_size == 2:
            search_batch[uint16_t, uint32_t](row, from_right, <uint16_t*>probes.data + start, positions, NULL)
        elif probes.item_size == 4:
            search_batch[uint32_t, uint32_t](row, from_right, <uint32_t*>probes.data + start, positions, NULL)
        else:
            search_batch[uint64_t, uint64_t](row, from_right, <uint64_t*>probes.data + start, positions, NULL)
        start += SEARCH_BATCH
