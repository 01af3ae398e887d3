# How SegmentReduce shares its work among threads. A segment's rows are never split, so no sum changes with the threads.
#
# A task owns a part (a range of segments) and a slice (a range of columns). If the ids ascend, it finds its rows by
# binary search. Otherwise it reads all the ids and picks its own rows, which is quicker than grouping them first.
# Parts are cut at the quantiles of a sample of the ids. Columns are sliced only if one segment has too many rows.

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t

from contract.call cimport INT32, INT64, Call, Tensor
from contract.keys cimport mix64
from contract.messages cimport failed
from core.base.arithmetic cimport accumulator_width
from core.base.parallel cimport STREAM_GRAIN, for_elements, task_of, workers_for
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, flag_is_set, set_flag
from core.base.views cimport BLOCK, ceil_div, is_ascending, view
from core.segments.rows cimport Row, index_at, is_below, read_row
from core.sorting.items cimport SortItems
from core.sorting.ordinals cimport order_of
from core.sorting.sort cimport sort_keys
from generated.names cimport NEGATIVE_WRAP, SEGMENT_REDUCE_SEGMENT_IDS

cdef enum:
    ROW_COST = 24  # What picking a row costs, in bytes that are pooled.
    GRAIN_BYTES = 1 << 18  # Pooling this much repays waking a thread.
    PARTS_PER_WORKER = 8  # If the ids ascend, more parts cost nothing, and even out the threads.
    SAMPLES_PER_PART = 16
    LEAST_SAMPLES = 512
    LEAST_SLICE_BYTES = 2 * CACHE_LINE
    # If the ids ascend, a task starts, pools and finishes this much of the totals at a time, within the L1 cache.
    SPAN_BYTES = 1 << 14

cdef struct Plan:
    bint ids_ascend
    int64_t parts
    int64_t* cuts  # Part p has the segments from cuts[p] up to cuts[p + 1].
    int64_t slices
    int64_t span  # The most segments that a task works on at once.

cdef struct OrderJob:
    const Tensor* ids
    bint descends


cdef inline void look_for_descent(OrderJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef int64_t count
    while start < stop and not flag_is_set(&job.descends):
        count = min(BLOCK, stop - start) + 1
        if not (
            is_ascending(<int32_t*>job.ids.data + start, count)
            if job.ids.type == INT32
            else is_ascending(<int64_t*>job.ids.data + start, count)
        ):
            set_flag(&job.descends)
        start += BLOCK


cdef inline bint ids_ascend(Call* call, const Tensor* ids) noexcept nogil:
    cdef OrderJob job = OrderJob(ids, False)
    if ids.size and call.attributes.negative == NEGATIVE_WRAP and index_at(ids, 0) < 0:
        return False
    # Most ids that don't ascend show it at once, and then no thread is woken.
    look_for_descent(&job, 0, min(BLOCK, ids.size - 1), 0, NULL)
    if not job.descends and ids.size - 1 > BLOCK:
        for_elements(call, task_of(look_for_descent, &job), ids.size - 1, STREAM_GRAIN // 2)
    return not job.descends


cdef inline int64_t first_row_from(const Tensor* ids, int64_t start, int64_t segment) noexcept nogil:
    """Return the first position from `start` on whose id is at least `segment`, if the ids ascend."""
    cdef int64_t middle, stop = ids.size
    while start < stop:
        middle = (start + stop) // 2
        if index_at(ids, middle) < segment:
            start = middle + 1
        else:
            stop = middle
    return start


cdef inline int64_t sample_segments(Call* call, int64_t rows, int64_t[::1] sample) noexcept nogil:
    """Write the segments of a stratified sample of the rows, in order. Return how many were not dropped or faulty."""
    cdef int64_t i, start, length, count = 0
    cdef Row row
    for i in range(sample.shape[0]):
        start, length = rows * i // sample.shape[0], max(1, rows // sample.shape[0])
        row = read_row(call, start + <int64_t>((mix64(i, call.seed) >> 32) * <uint64_t>min(length, INT32_MAX) >> 32))
        sample[count] = row.segment
        count += is_below(row.segment, call.length) & (not row.is_dropped)
    sort_keys(call, <uint64_t*>&sample[0], count, order_of(INT64, False), SortItems(&sample[0], NULL))
    return count


cdef inline int64_t longest_run(const int64_t[::1] values) noexcept nogil:
    cdef int64_t i, longest = 1
    for i in range(1, values.shape[0]):
        longest += values[i] == values[i - longest]
    return longest


cdef inline void cut_at_quantiles(Call* call, int64_t rows, int64_t workers, Plan* plan) noexcept nogil:
    cdef int64_t part, count = min(rows, max(LEAST_SAMPLES, SAMPLES_PER_PART * plan.parts))
    cdef int64_t[::1] sample = view(<int64_t*>reserve(call, count, 8), count)
    count = 0 if failed(call) else sample_segments(call, rows, sample)
    if count == 0:
        return
    # The number of threads that the largest segment is work for.
    cdef int64_t heaviest = (longest_run(view(&sample[0], count)) * workers + count // 3) // count
    plan.slices = max(1, min(heaviest, call.lanes.inner * accumulator_width(call.type) // LEAST_SLICE_BYTES))
    plan.parts = max(1, plan.parts // plan.slices)
    for part in range(1, plan.parts):
        plan.cuts[part] = sample[count * part // plan.parts]
    # A segment that spans quantiles gets a part of its own.
    for part in range(1, plan.parts):
        plan.cuts[part] = min(call.length, max(plan.cuts[part], plan.cuts[part - 1] + 1))
    plan.cuts[plan.parts] = call.length


cdef inline bint make_plan(Call* call, Plan* plan) noexcept nogil:
    cdef const Tensor* ids = &call.inputs[<int>SEGMENT_REDUCE_SEGMENT_IDS]
    cdef int64_t part, row_bytes = max(1, call.lanes.inner) * accumulator_width(call.type)
    cdef double work = <double>ids.size * (row_bytes + ROW_COST) + <double>call.length * row_bytes
    cdef int64_t workers = workers_for(call, <int64_t>min(work, 1e18), GRAIN_BYTES)
    cdef bint is_sparse = call.length > ids.size
    plan[0] = Plan(False, workers, NULL, 1, INT32_MAX)
    if workers > 1 or call.length * row_bytes > STREAM_GRAIN * 8:
        plan.ids_ascend = ids_ascend(call, ids)
    if plan.ids_ascend:
        plan.parts = workers * PARTS_PER_WORKER if workers > 1 else 1
        plan.span = ceil_div(SPAN_BYTES, row_bytes)
    elif is_sparse:
        # Otherwise the sizes and the wide totals of narrow elements would be many times the output.
        plan.span = min(INT32_MAX, max(STREAM_GRAIN, ceil_div(call.length, 4 * workers)))
    plan.cuts = <int64_t*>reserve(call, plan.parts + 1, 8)
    if failed(call):
        return False
    for part in range(plan.parts + 1):
        plan.cuts[part] = call.length * part // plan.parts
    if workers > 1 and call.length <= 4 * ids.size:
        cut_at_quantiles(call, ids.size, workers, plan)
    return not failed(call)
