# SegmentReduce: pools rows into segments. This file runs one task; core/segments/sharing.pxd says what the tasks are.

from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memset

from contract.call cimport FLOAT64, Call, Tensor, has_input, optional_output, resized_output
from contract.keys cimport type_width
from contract.messages cimport fail_changed_input, failed
from core.base.arithmetic cimport ADD, ADD_WEIGHTED, KEEP_EXTREME, MULTIPLY, accumulator_width, is_half_type
from core.base.parallel cimport STREAM_GRAIN
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, set_flag
from core.base.views cimport BLOCK, view
from core.segments.picking cimport PickedRows, RowLists, Span, pick_rows, start_lists
from core.segments.pooling cimport Pool, count_rows, pool_rows
from core.segments.rows cimport check_rows_in_order
from core.segments.sharing cimport Plan, first_row_from, make_plan
from core.segments.totals cimport (
    clear_empty_totals, divide_totals, fill_totals, identity_of, inverted_for, load_totals, narrow_totals,
)
from generated.names cimport (
    REDUCTION_MAX, REDUCTION_MEAN, REDUCTION_MIN, REDUCTION_PROD, SEGMENT_REDUCE_INITIAL, SEGMENT_REDUCE_SEGMENT_IDS,
    SEGMENT_REDUCE_SIZES, SEGMENT_REDUCE_WEIGHTS,
)

cdef struct SegmentJob:
    Plan plan
    char* y
    int64_t* sizes
    bint is_faulty

# A task's work on one span of its segments. Each pointer is to the first of them.
cdef struct SpanWork:
    Span span
    Pool pool
    char* y
    const char* initial
    int64_t* sizes  # NULL if nothing needs them.
    char* weight_sums  # For a weighted mean.

# The contiguous pieces that a span's elements form in `y`: one, or one for each segment if the columns are sliced.
cdef struct Extents:
    int64_t length
    int64_t count


cdef inline int combination_of(const Call* call) noexcept nogil:
    if call.attributes.reduction in (REDUCTION_MAX, REDUCTION_MIN):
        return KEEP_EXTREME
    if call.attributes.reduction == REDUCTION_PROD:
        return MULTIPLY
    return <int>ADD_WEIGHTED if has_input(call, SEGMENT_REDUCE_WEIGHTS) else <int>ADD


cdef inline bint clears_empty(const Call* call) noexcept nogil:
    return combination_of(call) == KEEP_EXTREME and not has_input(call, SEGMENT_REDUCE_INITIAL)


cdef inline Extents extents_of(const Call* call, const SpanWork* work) noexcept nogil:
    if work.pool.columns == call.lanes.inner:
        return Extents(work.span.count * work.pool.columns, work.pool.columns > 0)
    return Extents(work.pool.columns, work.span.count)


cdef inline void start_span(const Call* call, const SpanWork* work) noexcept nogil:
    cdef int held_width = accumulator_width(call.type)
    cdef Extents extents = extents_of(call, work)
    cdef char* totals
    cdef int64_t i
    for i in range(extents.count):
        totals = work.pool.totals + i * work.pool.totals_stride
        if work.initial:
            load_totals(work.initial + i * work.pool.data_stride, extents.length, call.type, totals)
        else:
            fill_totals(totals, extents.length, held_width, identity_of(call.attributes.reduction, call.type))
    if work.sizes:
        memset(work.sizes, 0, work.span.count * 8)
    if work.weight_sums:
        memset(work.weight_sums, 0, work.span.count * held_width)


cdef inline void add_weights(const SpanWork* work, PickedRows* picked) noexcept nogil:
    """Pool the picked rows' weights, which overwrites their sources."""
    cdef int type = work.pool.type
    cdef Pool pool = Pool(
        work.pool.weights, type_width(type), work.weight_sums, accumulator_width(type), 1, NULL, type, ADD, 0
    )
    cdef int64_t i
    for i in range(picked.count):
        picked.sources[i] = picked.start + picked.places[i]
    pool_rows(&pool, picked)


cdef inline void pool_span(
    const Call* call, const SpanWork* work, int64_t start, int64_t stop, RowLists* lists, PickedRows* picked
) noexcept nogil:
    while start < stop:
        pick_rows(call, start, min(BLOCK, stop - start), work.span, lists, picked)
        start += BLOCK
        if picked.count == 0:
            continue
        pool_rows(&work.pool, picked)
        if work.sizes:
            count_rows(picked, view(work.sizes, work.span.count))
        if work.weight_sums:
            add_weights(work, picked)


cdef inline void finish_span(const Call* call, const SpanWork* work) noexcept nogil:
    cdef int held_width = accumulator_width(call.type)
    cdef int64_t i, columns = work.pool.columns, stride = work.pool.totals_stride // held_width
    cdef int64_t[::1] sizes = view(work.sizes, work.span.count if columns else 0)
    cdef Extents extents = extents_of(call, work)
    if call.attributes.reduction == REDUCTION_MEAN and call.type == FLOAT64:
        divide_totals[double](<double*>work.pool.totals, stride, columns, sizes, <double*>work.weight_sums)
    elif call.attributes.reduction == REDUCTION_MEAN:
        divide_totals[float](<float*>work.pool.totals, stride, columns, sizes, <float*>work.weight_sums)
    elif clears_empty(call):
        clear_empty_totals(work.pool.totals, held_width, stride, columns, sizes)
    for i in range(extents.count if is_half_type(call.type) else 0):
        narrow_totals(
            <float*>work.pool.totals + i * stride, call.type,
            view(<uint16_t*>work.y + i * call.lanes.inner, extents.length),
        )


cdef inline int64_t slice_start(const Call* call, int64_t slices, int64_t number) noexcept nogil:
    """Return a slice's first column. Slices of rows that start on a cache line share none."""
    cdef int64_t line = CACHE_LINE // accumulator_width(call.type)
    return call.lanes.inner if number == slices else call.lanes.inner // slices * number // line * line


cdef inline SpanWork reserve_work(Call* call, int64_t column, int64_t columns, int64_t segments) noexcept nogil:
    """Return the work on these columns, with the scratch memory that so many segments need."""
    cdef int width = type_width(call.type), held_width = accumulator_width(call.type)
    cdef bint is_mean = call.attributes.reduction == REDUCTION_MEAN
    cdef SpanWork work
    memset(&work, 0, sizeof(work))
    work.pool = Pool(
        <const char*>call.inputs.data, call.lanes.inner * width, NULL, call.lanes.inner * width, columns,
        <const char*>call.inputs[<int>SEGMENT_REDUCE_WEIGHTS].data, call.type, combination_of(call),
        inverted_for(call.attributes.reduction, call.type),
    )
    if work.pool.data:
        work.pool.data += column * width
    if is_half_type(call.type):
        work.pool.totals = <char*>reserve(call, segments * columns, held_width)
        work.pool.totals_stride = columns * held_width
    if is_mean and has_input(call, SEGMENT_REDUCE_WEIGHTS):
        work.weight_sums = <char*>reserve(call, segments, held_width)
    return work


cdef inline bint run_task(Call* call, SegmentJob* job, int64_t task, void* _width) noexcept nogil:
    cdef const Tensor* ids = &call.inputs[<int>SEGMENT_REDUCE_SEGMENT_IDS]
    cdef int64_t part = task // job.plan.slices, number = task % job.plan.slices, offset
    cdef int64_t first = job.plan.cuts[part], last = job.plan.cuts[part + 1], most = min(job.plan.span, last - first)
    cdef int64_t column = slice_start(call, job.plan.slices, number), start = 0, stop = ids.size
    cdef SpanWork work = reserve_work(call, column, slice_start(call, job.plan.slices, number + 1) - column, most)
    cdef bint writes_sizes = job.sizes != NULL and number == 0
    cdef RowLists lists
    cdef PickedRows picked
    cdef bint divides_by_sizes = call.attributes.reduction == REDUCTION_MEAN and not work.weight_sums
    if not writes_sizes and (divides_by_sizes or clears_empty(call)):
        work.sizes = <int64_t*>reserve(call, most, 8)
    if failed(call):
        return False
    start_lists(&lists, ids.size, &picked)
    while first < last:
        work.span = Span(first, min(most, last - first))
        offset = (first * call.lanes.inner + column) * type_width(call.type)
        if work.pool.columns:
            work.y = job.y + offset
        if work.pool.columns and has_input(call, SEGMENT_REDUCE_INITIAL):
            work.initial = <const char*>call.inputs[<int>SEGMENT_REDUCE_INITIAL].data + offset
        if not is_half_type(call.type):
            work.pool.totals = work.y
        if writes_sizes:
            work.sizes = job.sizes + first
        first += work.span.count
        if job.plan.ids_ascend:
            # The first and the last span also check the rows whose ids are out of range.
            start = first_row_from(ids, start, work.span.first) if work.span.first else 0
            stop = first_row_from(ids, start, first) if first < call.length else ids.size
        start_span(call, &work)
        pool_span(call, &work, start, stop, &lists, &picked)
        finish_span(call, &work)
    if picked.is_faulty:
        set_flag(&job.is_faulty)
    return True


cdef inline bint run_segment_reduce(Call* call) noexcept nogil:
    cdef SegmentJob job
    job.is_faulty = False
    if not (
        resized_output(call, 0, call.length, <void**>&job.y)
        and optional_output(call, SEGMENT_REDUCE_SIZES, call.length, &job.sizes)
    ):
        return False
    if call.length == 0 or (call.lanes.inner == 0 and job.sizes == NULL):
        return check_rows_in_order(call)
    if not (
        make_plan(call, &job.plan)
        and for_rows(call, row_task_of(run_task, &job), job.plan.parts * job.plan.slices, STREAM_GRAIN)
    ):
        return False
    return not job.is_faulty or (check_rows_in_order(call) and fail_changed_input(call))
