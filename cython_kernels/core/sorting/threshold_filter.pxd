# The first k keys of a long lane, by a filter that lets few others through, and then a quickselect or a sort of those.
#
# The threshold comes from a sample, folded into at least k groups: each of the k best minima is a key, so k keys reach
# the worst of them. The sample is spread from the first key to the last, so a lane that ascends is no harder than any.
#
# The candidates stay in input order. Once there are k, a later tie with the threshold can't be needed, so the filter
# leaves ties out. If the sample misled and the candidates fill their buffer, a cut to k tightens the threshold.

from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from contract.call cimport Call, Scratch
from contract.messages cimport fail_changed_input, failed
from core.base.checks cimport invariant
from core.base.parallel cimport STREAM_GRAIN
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.base.vector cimport compress, pack_flags, popcount, prefetch_sequential, trailing_zeros
from core.base.views cimport bits_t, ceil_div, view
from core.methods.top_k cimport groups_for, parts_for, sampling_step_for
from core.passes.gather cimport gather
from core.sorting.items cimport SortItems, items_from, reserve_sort_items
from core.sorting.ordinals cimport Order, ordinal_of, plain_order
from core.sorting.quickselect cimport ordinal_at_rank
from core.sorting.sort cimport sort_keys
from core.sorting.total_order cimport (
    Window, is_in_window, key_of_ordinal, key_of_total, lowest_form, total_key_of, window_up_to,
)

cdef enum:
    STEP = 64  # The keys that one mask stands for.

cdef struct Candidates:
    SortItems items  # The keys and their positions in the lane, which ascend. There is room for a step more.
    int64_t count

cdef struct PartJob:
    const void* keys
    int64_t length
    int64_t parts
    Order order
    int64_t kept
    SortItems out  # Room for `kept` from each part.


cdef inline bits_t sample_threshold(
    Call* call, bits_t* lane, int64_t length, Order order, int64_t kept
) noexcept nogil:
    """Return a key that at least `kept` of the lane's sort before or tie with, or fail the call."""
    cdef Scratch before = call.scratch
    cdef int64_t block, i, groups = groups_for(length, kept)
    if groups == length:
        return key_of_ordinal[bits_t](ordinal_at_rank(call, lane, length, order, kept - 1), order)
    cdef int64_t blocks = max(2, length // groups // sampling_step_for(length, kept))
    cdef int64_t stride = (length - groups) // (blocks - 1)
    cdef bits_t[::1] minima = view(<bits_t*>reserve(call, groups, sizeof(bits_t)), groups), one, other
    cdef bits_t lowest = lowest_form[bits_t](order.rule, NULL)
    if failed(call):
        return 0
    memset(&minima[0], 0xFF, groups * sizeof(bits_t))
    # From both ends at once. A key that is folded twice goes to the same group.
    for block in range((blocks + 1) // 2):
        one = view(lane + block * stride, groups)
        other = one if 2 * block + 1 == blocks else view(lane + length - groups - block * stride, groups)
        for i in range(groups):
            minima[i] = min(
                minima[i], total_key_of[bits_t](one[i], order, lowest), total_key_of[bits_t](other[i], order, lowest)
            )
    cdef bits_t threshold = ordinal_at_rank(call, &minima[0], groups, plain_order(), kept - 1)
    rewind_scratch(call, before)
    return key_of_total[bits_t](threshold, order)


cdef inline uint64_t mask_of_window(const bits_t[::1] keys, Order order, Window window) noexcept nogil:
    cdef uint8_t flags[STEP]
    cdef int64_t i
    for i in range(STEP):
        flags[i] = is_in_window[bits_t](keys[i], order.rule, window)
    return pack_flags(flags)


cdef inline bits_t keep_first(
    Call* call, Candidates* found, Order order, int64_t kept, bits_t* _width
) noexcept nogil:
    """Cut the candidates to the `kept` that sort first, and return the last of those, or fail the call."""
    cdef bits_t[::1] keys = view(<bits_t*>found.items.keys, found.count + STEP)
    cdef bits_t last = ordinal_at_rank(call, &keys[0], found.count, order, kept - 1)
    cdef int64_t i, step, count = 0, ties_left = kept
    cdef uint64_t within, mask, ties
    cdef Window before, up_to
    if failed(call):
        return 0
    last = key_of_ordinal[bits_t](last, order)
    cdef bint has_any_before = window_up_to[bits_t](last, order, False, &before)
    window_up_to[bits_t](last, order, True, &up_to)
    for i in range(found.count if has_any_before else 0):
        ties_left -= is_in_window[bits_t](keys[i], order.rule, before)
    for step in range(ceil_div(found.count, STEP)):
        i = step * STEP
        within = UINT64_MAX >> max(0, i + STEP - found.count)
        mask = mask_of_window[bits_t](view(&keys[i], STEP), order, before) & within if has_any_before else 0
        ties = mask_of_window[bits_t](view(&keys[i], STEP), order, up_to) & within & ~mask if ties_left else 0
        while ties and ties_left:
            mask |= ties & -ties
            ties &= ties - 1
            ties_left -= 1
        compress(&keys[i], mask, &keys[count], sizeof(bits_t), True)
        compress(found.items.indices + i, mask, found.items.indices + count, 8, True)
        count += popcount(mask)
    invariant(count == kept, "exactly the first keys are left")
    found.count = count
    return last


cdef inline int64_t collect(
    const bits_t[::1] lane, int64_t start, Order order, Window window, Candidates* found, int64_t enough
) noexcept nogil:
    """Add the keys in the window, from `start` until there are `enough` candidates. Return where it stopped."""
    cdef bits_t[::1] keys = view(<bits_t*>found.items.keys, enough + STEP)
    cdef int64_t[::1] positions = view(found.items.indices, enough + STEP)
    cdef int64_t line, first, position, count = found.count, length = lane.shape[0]
    cdef uint64_t mask
    while start < length and count < enough:
        # The last step is moved back to end with the lane, and the keys that it then repeats are shifted out.
        first = min(start, length - STEP)
        for line in range(sizeof(bits_t)):
            prefetch_sequential(&lane[first + line * (STEP // sizeof(bits_t))])
        mask = mask_of_window[bits_t](view(<bits_t*>&lane[first], STEP), order, window) >> start - first
        while mask:
            position = start + trailing_zeros(mask)
            keys[count], positions[count] = lane[position], position
            count += 1
            mask &= mask - 1
        start += STEP
    found.count = count
    return start


cdef inline bint filter_lane(
    Call* call, bits_t* lane, int64_t length, Order order, int64_t kept, Candidates* found
) noexcept nogil:
    """Find at least `kept` candidates, in scratch memory, that include the first `kept` keys of the lane."""
    cdef bits_t threshold = sample_threshold(call, lane, length, order, kept)
    cdef int64_t start, capacity = min(length + 1, kept * sampling_step_for(length, kept) * 3 // 2 + 4 * STEP)
    cdef Window window
    invariant(length >= STEP, "a lane that is filtered has a whole step")
    found[0] = Candidates(reserve_sort_items(call, capacity + 2 * STEP, sizeof(bits_t), True), 0)
    if failed(call):
        return False
    window_up_to[bits_t](threshold, order, True, &window)
    start = collect[bits_t](view(lane, length), 0, order, window, found, kept)
    while start < length and not failed(call) and window_up_to[bits_t](threshold, order, False, &window):
        start = collect[bits_t](view(lane, length), start, order, window, found, capacity)
        if start < length:
            threshold = keep_first[bits_t](call, found, order, kept, NULL)
    return not failed(call) and (found.count >= kept or fail_changed_input(call))


cdef inline bint filter_part(Call* call, PartJob* job, int64_t part, bits_t* _width) noexcept nogil:
    cdef int64_t i, start = job.length // job.parts * part
    cdef int64_t length = job.length // job.parts if part + 1 < job.parts else job.length - start
    cdef SortItems out = items_from(job.out, part * job.kept, sizeof(bits_t))
    cdef Candidates found
    if not filter_lane(call, <bits_t*>job.keys + start, length, job.order, job.kept, &found):
        return False
    keep_first[bits_t](call, &found, job.order, job.kept, NULL)
    memcpy(out.keys, found.items.keys, job.kept * sizeof(bits_t))
    for i in range(job.kept):
        out.indices[i] = start + found.items.indices[i]
    return not failed(call)


cdef inline bint find_candidates(
    Call* call, bits_t* lane, int64_t length, Order order, int64_t kept, Candidates* found
) noexcept nogil:
    """Do the work of filter_lane, on as many threads as it repays."""
    cdef int64_t parts = parts_for(call, length, kept)
    if parts == 1:
        return filter_lane(call, lane, length, order, kept, found)
    found[0] = Candidates(reserve_sort_items(call, parts * kept + STEP, sizeof(bits_t), True), parts * kept)
    cdef PartJob job = PartJob(lane, length, parts, order, kept, found.items)
    return not failed(call) and for_rows(call, row_task_of(filter_part[bits_t], &job), parts, STREAM_GRAIN)


cdef inline bint threshold_filter(
    Call* call, bits_t* lane, int64_t length, Order order, int64_t kept, bint is_sorted, SortItems out
) noexcept nogil:
    """Write the first `kept` keys of the lane, sorted or else in input order."""
    cdef Scratch before = call.scratch
    cdef Candidates found
    if not find_candidates(call, lane, length, order, kept, &found):
        return False
    # Sorting a few candidates too many is quicker than cutting them.
    if found.count > (kept + kept // 2 + 32 if is_sorted else kept):
        keep_first[bits_t](call, &found, order, kept, NULL)
    cdef SortItems first = found.items
    if is_sorted:
        first = reserve_sort_items(call, found.count, sizeof(bits_t), out.indices != NULL)
    if failed(call) or (is_sorted and not sort_keys(call, <bits_t*>found.items.keys, found.count, order, first)):
        return False
    memcpy(out.keys, first.keys, kept * sizeof(bits_t))
    if out.indices and is_sorted:
        gather(call, <uint64_t*>found.items.indices, found.count, first.indices, kept, out.indices)
    elif out.indices:
        memcpy(out.indices, first.indices, kept * 8)
    rewind_scratch(call, before)
    return True
