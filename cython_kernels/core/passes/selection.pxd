# Stream compaction: a bit mask selects positions, and the selected elements are written out in order.
#
#   mask     bit i % 64 of word i // 64 selects position i. The bits past `size` are clear.
#   starts   for each range of SELECTION_STEP positions, the number selected before it; and last, the total.
#
# Fill the mask with store_flags, then call count_selected. `starts` tells each range where its output begins, so the
# ranges are written in parallel.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport Call
from contract.messages cimport failed
from core.base.checks cimport invariant
from core.base.parallel cimport Task, for_ranges, task_of, workers_for
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, compress, pack_flags, popcount, prefetch_sequential, trailing_zeros
from core.base.views cimport bits_t, ceil_div, view

cdef enum:
    SELECTION_STEP = 16384  # Positions per parallel range; a whole number of blocks.

cdef struct Selection:
    uint64_t* mask
    int64_t size
    int64_t* starts
    int64_t count

cdef struct SelectJob:
    const Selection* selection
    const void* source
    uint64_t base_value
    void* out


cdef inline bint reserve_selection(Call* call, Selection* selection, int64_t size) noexcept nogil:
    selection[0] = Selection(<uint64_t*>reserve(call, ceil_div(size, 64), 8), size, NULL, 0)
    return not failed(call)


cdef inline void pad_flags(uint8_t* flags, int64_t count) noexcept nogil:
    """Clear the flags from `count` up to the next multiple of 64."""
    if count % 64:
        memset(flags + count, 0, 64 - count % 64)


cdef inline int64_t positions_of_flags(uint8_t* flags, int64_t count, uint32_t* positions) noexcept nogil:
    """Write the position of each set flag in a block, and return their number.

    Both arrays need room for `count` rounded up to a multiple of 64. Positions are written four at a time, needed or
    not, because a loop that ends exactly at the last one is mispredicted.
    """
    cdef int64_t word, i, written, listed = 0
    cdef uint64_t bits
    pad_flags(flags, count)
    for word in range(ceil_div(count, 64)):
        bits = pack_flags(flags + 64 * word)
        written = listed
        listed += popcount(bits)
        while True:
            for i in range(4):
                positions[written + i] = 64 * word + trailing_zeros(bits | <uint64_t>1 << 63)
                bits &= bits - 1
            if bits == 0:
                break
            written += 4
    return listed


cdef inline void store_flags(Selection* selection, int64_t start, uint8_t* flags, int64_t count) noexcept nogil:
    """Set the mask from `count` flags, from position `start` on. `flags` needs room for a multiple of 64."""
    cdef uint64_t[::1] mask = view(selection.mask, ceil_div(selection.size, 64))
    cdef int64_t word
    invariant(start % 64 == 0, "each word of a mask has one writer")
    pad_flags(flags, count)
    for word in range(ceil_div(count, 64)):
        mask[start // 64 + word] = pack_flags(flags + 64 * word)


cdef inline bint count_selected(Call* call, Selection* selection) noexcept nogil:
    """Fill `starts` and `count` from the mask."""
    cdef uint64_t[::1] mask = view(selection.mask, ceil_div(selection.size, 64))
    cdef int64_t step, word, count = 0, steps = ceil_div(selection.size, SELECTION_STEP)
    cdef int64_t words_per_step = SELECTION_STEP // 64
    selection.starts = <int64_t*>reserve(call, steps + 1, 8)
    if failed(call):
        return False
    for step in range(steps):
        selection.starts[step] = count
        for word in range(step * words_per_step, min((step + 1) * words_per_step, mask.shape[0])):
            count += popcount(mask[word])
    selection.starts[steps] = selection.count = count
    return True


cdef inline void copy_selected(SelectJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    cdef uint64_t[::1] mask = view(job.selection.mask, ceil_div(job.selection.size, 64))
    cdef bits_t[::1] source = view(<bits_t*>job.source, job.selection.size)
    cdef bits_t[::1] out = view(<bits_t*>job.out, job.selection.count)
    cdef int64_t word, written = job.selection.starts[start // SELECTION_STEP]
    cdef int64_t end = job.selection.starts[start // SELECTION_STEP + 1]
    cdef size_t line
    for word in range(start // 64, ceil_div(stop, 64)):
        for line in range(sizeof(bits_t)):
            prefetch_sequential(<char*>&source[64 * word] + line * CACHE_LINE)
        if mask[word]:
            compress(&source[64 * word], mask[word], &out[written], sizeof(bits_t), end - written >= 64)
            written += popcount(mask[word])
    invariant(written == end, "a range writes as many elements as were counted for it")


cdef inline void write_selected_positions(
    SelectJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width
) noexcept nogil:
    cdef uint64_t[::1] mask = view(job.selection.mask, ceil_div(job.selection.size, 64))
    cdef bits_t[::1] out = view(<bits_t*>job.out, job.selection.count)
    cdef bits_t numbers[64]
    cdef bits_t base
    cdef int64_t word, written = job.selection.starts[start // SELECTION_STEP]
    cdef int64_t end = job.selection.starts[start // SELECTION_STEP + 1]
    cdef int i
    for word in range(start // 64, ceil_div(stop, 64)):
        if mask[word]:
            base = <bits_t>(job.base_value + 64 * word)
            for i in range(64):
                numbers[i] = base + i
            compress(numbers, mask[word], &out[written], sizeof(bits_t), end - written >= 64)
            written += popcount(mask[word])
    invariant(written == end, "a range writes as many elements as were counted for it")


cdef inline void write_selection(Call* call, const Selection* selection, Task task) noexcept nogil:
    """Run a task on each range of SELECTION_STEP positions."""
    for_ranges(call, task, selection.size, SELECTION_STEP, workers_for(call, selection.size, SELECTION_STEP))


cdef inline void write_selected(
    Call* call, const Selection* selection, const void* source, void* out, int width
) noexcept nogil:
    """Copy the selected elements of `source`, which have `width` bytes each, to `out`."""
    cdef SelectJob job = SelectJob(selection, source, 0, out)
    if width == 1:
        write_selection(call, selection, task_of(copy_selected[uint8_t], &job))
    elif width == 2:
        write_selection(call, selection, task_of(copy_selected[uint16_t], &job))
    elif width == 4:
        write_selection(call, selection, task_of(copy_selected[uint32_t], &job))
    else:
        write_selection(call, selection, task_of(copy_selected[uint64_t], &job))


cdef inline void write_positions(
    Call* call, const Selection* selection, uint64_t base_value, bits_t* out
) noexcept nogil:
    """Write each selected position, plus `base_value`."""
    cdef SelectJob job = SelectJob(selection, NULL, base_value, out)
    write_selection(call, selection, task_of(write_selected_positions[bits_t], &job))
