# SearchSorted in one row: a branchless lower bound over a copy of the row's ordinals, for a batch of probes at once.
#
#   ordinals   [ the row, ascending | one cache line of all ones ]
#
# A search starts at 0, or where the radix index says. It halves its range down to a cache line, and counts the lesser
# ordinals in that line with one vector compare. The padding is less than no probe, so a line may be read from any
# position up to the end of the row.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from contract.call cimport Call, Tensor
from contract.messages cimport check_row_length, fail_unsorted, failed
from core.base.checks cimport CHECKED, invariant
from core.base.parallel cimport STREAM_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, bit_length, count_less_in_line, prefetch, prefetch_sequential, set_flag
from core.base.views cimport bits_t, is_ascending, view, wide_t
from core.lookups.broadcast_rows cimport Row
from core.lookups.radix_index cimport RadixIndex, build_radix_index, find_starts
from core.methods.search_sorted cimport BINARY_SEARCH, RADIX_INDEX_SEARCH, SearchMethod, method_for_search
from core.passes.key_sequence cimport is_float
from core.passes.selection cimport positions_of_flags
from core.sorting.ordinals cimport Order, order_of, write_ordinals
from generated.names cimport SIDE_RIGHT, Attributes

cdef enum:
    SEARCH_BATCH = 128  # Probes that go through each stage together, so that their cache misses overlap.
    SEARCH_RANGE = 2048  # Probes that are tested together for being consecutive.
    RUN_STEP = 32  # Equal answers that are written without a branch.
    NEAR_BYTES = 1 << 15  # A row of no more stays in L1, and needs no prefetch.

cdef struct SortedRow:
    Order order
    void* ordinals  # They have 32 bits or, for 64-bit elements, 64.
    int64_t count
    SearchMethod method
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
    """Compare each ordinal in the range with the next. The last one's next is padding."""
    if not is_ascending(<wide_t*>job.row.ordinals + start, stop - start + 1):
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
    if job.descends:
        while ordinals[position] >= ordinals[position - 1]:
            position += 1
        fail_unsorted(call, row.whole, row.start + position)
        return
    out.method = method_for_search(count, sizeof(wide_t), row.lookups)
    if out.method == RADIX_INDEX_SEARCH:
        build_radix_index[wide_t](call, &out.radix_index, ordinals, row.lookups)


cdef inline const void* prepare_sorted_row(Call* call, const Row* row) noexcept nogil:
    """Build a row's SortedRow, or fail if the row is out of order. This is RowSteps.prepare."""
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
    """Advance each position past the lesser ordinals in the 64 bytes that start there."""
    cdef wide_t[::1] ordinals = view(<wide_t*>row.ordinals, row.count + 1)
    cdef int64_t i
    if row.count * sizeof(wide_t) > NEAR_BYTES:
        for i in range(wanted.shape[0]):
            prefetch(&ordinals[positions[i]])
            prefetch(<char*>&ordinals[positions[i]] + CACHE_LINE - 1)
    for i in range(wanted.shape[0]):
        positions[i] += count_less_in_line(&ordinals[positions[i]], wanted[i], sizeof(wide_t))


cdef inline void bisect(
    const SortedRow* row, int64_t max_distance, const wide_t[::1] wanted, uint32_t[::1] positions
) noexcept nogil:
    """Advance each position to its probe's lower bound, at most `max_distance` on. All take each step together."""
    cdef wide_t[::1] ordinals = view(<wide_t*>row.ordinals, row.count + 1)
    cdef uint32_t count = row.count, lanes = CACHE_LINE // sizeof(wide_t)
    cdef uint32_t step = <uint64_t>1 << bit_length(max(max_distance - 1, 1)) >> 1
    cdef wide_t pivots[SEARCH_BATCH]
    cdef int64_t i
    while step >= lanes:
        for i in range(wanted.shape[0]):
            pivots[i] = ordinals[min(positions[i] + step - 1, count)]
        for i in range(wanted.shape[0]):
            positions[i] += step if pivots[i] < wanted[i] else 0
        step >>= 1
    count_in_lines[wide_t](row, wanted, positions)


cdef inline void find_lower_bounds(
    const SortedRow* row, const wide_t[::1] wanted, uint32_t[::1] positions
) noexcept nogil:
    """Write, for each probe's ordinal, the number of lesser ordinals in the row."""
    cdef uint32_t starts[SEARCH_BATCH]
    cdef uint8_t is_unresolved[SEARCH_BATCH]
    cdef uint32_t unresolved[SEARCH_BATCH]
    cdef wide_t still_wanted[SEARCH_BATCH]
    cdef int64_t i, count = wanted.shape[0], lanes = CACHE_LINE // sizeof(wide_t)
    if row.method == BINARY_SEARCH:
        memset(&positions[0], 0, count * 4)
        bisect[wide_t](row, row.count, wanted, positions)
        return
    find_starts[wide_t](&row.radix_index, wanted, positions)
    if row.radix_index.largest_bin <= lanes:
        count_in_lines[wide_t](row, wanted, positions)
        return
    # Most bins fit a line even so. Only a probe that passes its whole line goes on to a binary search.
    memcpy(starts, &positions[0], count * 4)
    count_in_lines[wide_t](row, wanted, positions)
    for i in range(count):
        is_unresolved[i] = positions[i] - starts[i] == <uint32_t>lanes
    count = positions_of_flags(is_unresolved, count, unresolved)
    if count:
        for i in range(count):
            starts[i], still_wanted[i] = positions[unresolved[i]], wanted[unresolved[i]]
        bisect[wide_t](row, row.radix_index.largest_bin, view(&still_wanted[0], count), view(&starts[0], count))
        for i in range(count):
            positions[unresolved[i]] = starts[i]


cdef inline bint is_lower_bound(wide_t* ordinals, uint32_t position, wide_t wanted) noexcept nogil:
    return ordinals[position] >= wanted and (position == 0 or ordinals[position - 1] < wanted)


cdef inline void search_batch(
    const SortedRow* row, bint from_right, bits_t* probes, int64_t[::1] out, wide_t* _wide
) noexcept nogil:
    """Write the position of each probe.

    An upper bound is the lower bound of the next ordinal. The highest ordinal has no next: it wraps around to 0, and
    its upper bound is the end of the row.
    """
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
    find_lower_bounds[wide_t](row, wanted, view(&positions[0], count))
    for i in range(count if CHECKED else 0):
        invariant(is_lower_bound(<wide_t*>row.ordinals, positions[i], wanted[i]), "a search ends at the lower bound")
    if from_right:
        for i in range(count):
            positions[i] = positions[i] if wanted[i] else row_length
    for i in range(count):
        out[i] = positions[i]


cdef inline bint are_consecutive(const wide_t[::1] probes) noexcept nogil:
    cdef int64_t i, count = probes.shape[0]
    cdef wide_t expected = probes[0], differences = 0
    if probes[count - 1] - expected != <wide_t>(count - 1):
        return False
    for i in range(count):
        differences |= probes[i] ^ expected
        expected += 1
    return differences == 0


cdef inline bint search_consecutive(
    const SortedRow* row, bint from_right, wide_t* probes, int64_t[::1] out
) noexcept nogil:
    """Answer for consecutive integers, as when offsets become segment ids, by one search and a walk along the row.

    Each ordinal that is passed starts a run of equal answers. A run is written in whole steps, whose surplus the next
    run overwrites. Return False if the probes are others, wrap around, or would pass many more ordinals than they are.
    """
    cdef wide_t[::1] ordinals = view(<wide_t*>row.ordinals, row.count + 1)
    cdef int64_t i, stop, done = 0, count = out.shape[0]
    cdef wide_t lowest
    cdef uint32_t start
    if count < 2 * RUN_STEP or is_float(row.order.rule) or not are_consecutive[wide_t](view(probes, count)):
        return False
    write_ordinals[wide_t, wide_t](view(probes, 1), row.order, view(&lowest, 1))
    if <wide_t>(lowest + count) < lowest:
        return False
    lowest += from_right
    find_lower_bounds[wide_t](row, view(&lowest, 1), view(&start, 1))
    cdef int64_t position = start
    if ordinals[min(position + 2 * count, row.count)] < <wide_t>(lowest + count - 1):
        return False
    while done < count:
        stop = <int64_t>min(<wide_t>(ordinals[position] - lowest), <wide_t>(count - 1)) + 1
        while done + RUN_STEP <= count:
            for i in range(RUN_STEP):
                out[done + i] = position
            done += RUN_STEP
            if done >= stop:
                break
        for i in range(done, stop):
            out[i] = position
        done = stop
        position += 1
    return True


cdef inline void search_row(
    const void* table, const Attributes* attributes, const Tensor* probes, void* out, int _worker
) noexcept nogil:
    """Write the position of each of up to SEARCH_RANGE probes. This is RowSteps.answer."""
    cdef const SortedRow* row = <const SortedRow*>table
    cdef bint from_right = attributes.side == SIDE_RIGHT
    cdef int64_t[::1] positions = view(<int64_t*>out, probes.size)
    cdef int64_t done = 0
    if probes.item_size == 4 and search_consecutive[uint32_t](row, from_right, <uint32_t*>probes.data, positions):
        return
    if probes.item_size == 8 and search_consecutive[uint64_t](row, from_right, <uint64_t*>probes.data, positions):
        return
    while done < probes.size:
        # Told the bound, the compiler clears and copies a batch inline, which is quicker for short rows.
        positions = view(<int64_t*>out + done, min(probes.size - done, SEARCH_BATCH))
        if probes.item_size == 1:
            search_batch[uint8_t, uint32_t](row, from_right, <uint8_t*>probes.data + done, positions, NULL)
        elif probes.item_size == 2:
            search_batch[uint16_t, uint32_t](row, from_right, <uint16_t*>probes.data + done, positions, NULL)
        elif probes.item_size == 4:
            search_batch[uint32_t, uint32_t](row, from_right, <uint32_t*>probes.data + done, positions, NULL)
        else:
            search_batch[uint64_t, uint64_t](row, from_right, <uint64_t*>probes.data + done, positions, NULL)
        done += SEARCH_BATCH
