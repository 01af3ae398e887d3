# An MSD radix sort of records, whose digits are 64-bit words. It is stable.
#
# It skips what all the records have in common, sorts them by their next word, and then does the same for each run of
# ties. Short runs, and records that still tie after RADIX_PASSES, go to a merge sort that compares whole records.
#
# Records are never moved. The sort permutes an array of numbers, and number n stands for record `records_by_number[n]`.

from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from contract.byte_hashes cimport read_word
from contract.call cimport UINT64, Call, Scratch, String
from contract.messages cimport failed
from contract.strings cimport string_at
from core.base.parallel cimport for_elements, task_of
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.base.vector cimport LOOKAHEAD, swap_bytes
from core.base.views cimport ceil_div, view
from core.passes.gather cimport remap_in_parallel
from core.passes.records cimport Records, compare_records, first_difference, ordinal_at, row_start
from core.passes.strings cimport prefetch_element, prefetch_string
from core.sorting.items cimport SortItems, items_from
from core.sorting.ordinals cimport order_of
from core.sorting.sort cimport sort_keys

cdef enum:
    RADIX_SORTED_TIES = 16  # Fewer records are sorted sooner by comparing them.
    RADIX_PASSES = 8  # Bounds the recursion.
    FETCHED_TOGETHER = 256
    TIE_RANGE = 2048  # Positions in one range of a parallel loop.

# A run of records that agree up to `depth`, which counts elements or, for strings, the bytes of the first. `items` has
# their numbers, and room for their next words.
cdef struct Ties:
    const Records* records
    const int64_t* records_by_number
    SortItems items
    int64_t* spare
    int64_t count
    int64_t depth
    int passes

cdef struct TieJob:
    Ties whole
    uint8_t* starts_tie  # Whether a run of ties starts at each position. Sorting a run overwrites its words.


cdef inline uint64_t sort_word(const Records* records, int64_t record, int64_t depth) noexcept nogil:
    """Return a record's word at `depth`, as an ordinal: one element, or eight bytes. Past the end there are zeros."""
    cdef int64_t inner = records.lanes.inner
    cdef uint64_t bits = 0
    cdef String text
    cdef size_t at
    if records.tensor.size == 0 or (records.width and depth >= records.lanes.outer * inner):
        return 0
    if records.width:
        return ordinal_at(records, row_start(records, record, depth // inner) + depth % inner)
    text = string_at(records.tensor, row_start(records, record, 0))
    if <size_t>(depth + 8) <= text.length:
        return swap_bytes(read_word(text.bytes + depth))
    for at in range(depth, depth + 8):
        bits = bits << 8 | (<uint8_t>text.bytes[at] if at < text.length else 0)
    return bits


cdef inline void merge_sort(
    const Records* records, const int64_t* records_by_number, int64_t* order, int64_t* spare, int64_t count
) noexcept nogil:
    """Sort the numbers in `order` by their records, stably. `spare` has room for half of them."""
    cdef int64_t half = count // 2, left = 0, right = half, filled = 0
    if count < 2:
        return
    merge_sort(records, records_by_number, order, spare, half)
    merge_sort(records, records_by_number, order + half, spare, count - half)
    if compare_records(records, records_by_number[order[half - 1]], records_by_number[order[half]]) <= 0:
        return
    memcpy(spare, order, half * 8)
    while left < half:
        if right < count and compare_records(
            records, records_by_number[order[right]], records_by_number[spare[left]]
        ) < 0:
            order[filled] = order[right]
            right += 1
        else:
            order[filled] = spare[left]
            left += 1
        filled += 1


cdef inline int64_t common_depth(
    const Records* records, int64_t one, int64_t other, int64_t depth, int64_t limit
) noexcept nogil:
    """Return how far from `depth` on, and at most to `limit`, two records' words agree."""
    cdef String left, right
    if records.width:
        return first_difference(records, one, other, depth, limit)
    left = string_at(records.tensor, row_start(records, one, 0))
    right = string_at(records.tensor, row_start(records, other, 0))
    cdef int64_t end = min(limit, <int64_t>min(left.length, right.length))
    while depth + 8 <= end and read_word(left.bytes + depth) == read_word(right.bytes + depth):
        depth += 8
    while depth < end and left.bytes[depth] == right.bytes[depth]:
        depth += 1
    return limit if depth >= end and left.length == right.length else depth


cdef inline bint skip_common_part(Ties* ties) noexcept nogil:
    """Advance `depth` to where the records' words first differ. Return False if they never do."""
    cdef const Records* records = ties.records
    cdef int64_t[::1] numbers = view(ties.items.indices, ties.count)
    cdef int64_t i, ahead, first = ties.records_by_number[numbers[0]], common = INT64_MAX
    for i in range(1, ties.count if records.tensor.size else 0):
        ahead = ties.records_by_number[numbers[min(i + LOOKAHEAD // 4, ties.count - 1)]]
        prefetch_element(records.tensor, row_start(records, ahead, 0))
        common = common_depth(records, first, ties.records_by_number[numbers[i]], ties.depth, common)
        if common == ties.depth:
            break
    ties.depth = common
    return common != INT64_MAX


cdef inline void read_words(Ties* ties, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    """Write the next word of each record. They lie anywhere in memory, so they are prefetched in stages."""
    cdef const Records* records = ties.records
    cdef uint64_t[::1] words = view(<uint64_t*>ties.items.keys, stop)
    cdef int64_t i, end
    while start < stop:
        end = min(start + FETCHED_TOGETHER, stop)
        for i in range(start, end):
            words[i] = ties.records_by_number[ties.items.indices[i]]
            prefetch_element(records.tensor, row_start(records, words[i], 0))
        for i in range(start, end if records.width == 0 and records.tensor.size else start):
            prefetch_string(records.tensor, row_start(records, words[i], 0))
        for i in range(start, end):
            words[i] = sort_word(records, words[i], ties.depth)
        start = end


cdef inline bint sort_ties_in_range(Call* call, TieJob* job, int64_t number, void* _width) noexcept nogil:
    """Sort each run of two or more ties that starts in the range with this number."""
    cdef Ties tie = job.whole
    cdef int64_t start, count = job.whole.count
    tie.depth += 1 if tie.records.width else 8
    tie.passes += 1
    for start in range(number * TIE_RANGE, min((number + 1) * TIE_RANGE, count)):
        if job.starts_tie[start] and not job.starts_tie[start + 1]:
            tie.items, tie.spare, tie.count = items_from(job.whole.items, start, 8), job.whole.spare + start, 2
            while not job.starts_tie[start + tie.count]:
                tie.count += 1
            if not sort_ties(call, tie):
                return False
    return True


cdef inline bint sort_ties(Call* call, Ties ties) noexcept nogil:
    """Sort a run by its next word, and then each run of ties that this leaves."""
    cdef uint64_t[::1] words = view(<uint64_t*>ties.items.keys, ties.count)
    cdef Scratch before = call.scratch
    cdef int64_t i, count = ties.count
    cdef TieJob job
    if count < RADIX_SORTED_TIES or ties.passes == RADIX_PASSES or not skip_common_part(&ties):
        merge_sort(ties.records, ties.records_by_number, ties.items.indices, ties.spare, count)
        return True
    for_elements(call, task_of(read_words, &ties), count, TIE_RANGE)
    if not sort_keys(call, &words[0], count, order_of(UINT64, False), SortItems(ties.items.keys, ties.spare)):
        return False
    remap_in_parallel(call, ties.spare, count, ties.items.indices)
    memcpy(ties.items.indices, ties.spare, count * 8)
    job = TieJob(ties, <uint8_t*>reserve(call, count + 1, 1))
    if failed(call):
        return False
    job.starts_tie[0] = job.starts_tie[count] = True
    for i in range(1, count):
        job.starts_tie[i] = words[i] != words[i - 1]
    for_rows(call, row_task_of(sort_ties_in_range, &job), ceil_div(count, TIE_RANGE), 4 * TIE_RANGE)
    rewind_scratch(call, before)
    return not failed(call)


cdef inline bint sort_records(
    Call* call, Records records, const int64_t* records_by_number, int64_t count, int64_t* order
) noexcept nogil:
    """Write the numbers below `count` to `order`, sorted by the records that they stand for."""
    cdef SortItems items = SortItems(reserve(call, count, 8), order)
    cdef int64_t* spare = <int64_t*>reserve(call, count, 8)
    cdef int64_t i
    if failed(call):
        return False
    for i in range(count):
        order[i] = i
    return sort_ties(call, Ties(&records, records_by_number, items, spare, count, 0, 0))
