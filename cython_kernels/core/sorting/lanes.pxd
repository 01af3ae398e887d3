# Walks the lanes of a tensor of numbers, and writes the keys of each that sort first: all for Sort, and k for TopK.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from contract.call cimport Call, Lanes, Tensor
from contract.messages cimport failed
from core.base.parallel cimport STREAM_GRAIN, for_elements, task_of
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve
from core.base.sorting_steps cimport COLUMNS, NETWORK_KEYS
from core.base.views cimport BLOCK, bits_t, ceil_div, element_t, view
from core.methods.top_k cimport MAX_SELECTION_LENGTH, SELECTION_SORT, THRESHOLD_FILTER, TopMethod, method_for_top
from core.sorting.items cimport SortItems, items_from, reserve_sort_items
from core.sorting.ordinals cimport Order
from core.sorting.selection_sort cimport selection_sort
from core.sorting.short_rows cimport sort_rows_together, sort_short_rows, sorts_each_row
from core.sorting.sort cimport sort_keys
from core.sorting.threshold_filter cimport threshold_filter

cdef enum:
    # Lanes that are not contiguous are copied at least this many at a time, so that whole cache lines are used.
    LANES_TOGETHER = 16
    SHORT_LANES_BATCH = 4096  # Short contiguous lanes are taken about this many keys at a time.

cdef struct LaneJob:
    const Tensor* x
    Lanes lanes
    Order order
    int64_t kept  # The length of the output's lanes.
    bint is_sorted  # Otherwise the kept keys are written in input order.
    SortItems out

cdef struct CopyJob:
    SortItems source
    SortItems target


cdef inline int64_t lane_start(Lanes lanes, int64_t lane) noexcept nogil:
    """Return the flat position of a lane's first element."""
    if lanes.inner == 1:
        return lane * lanes.length
    return lane // lanes.inner * lanes.inner * lanes.length + lane % lanes.inner


cdef inline int64_t lanes_together(const LaneJob* job) noexcept nogil:
    cdef int64_t length = job.lanes.length
    if job.lanes.inner > 1:
        return max(min(LANES_TOGETHER, job.lanes.inner), BLOCK // length)
    if length > (<int64_t>MAX_SELECTION_LENGTH if job.kept < length else <int64_t>NETWORK_KEYS):
        return 1
    return ceil_div(SHORT_LANES_BATCH // length, COLUMNS) * COLUMNS


cdef inline bint sort_rows(
    Call* call, bits_t* source, int64_t rows, int64_t length, Order order, SortItems out
) noexcept nogil:
    cdef int64_t row
    if length <= NETWORK_KEYS:
        sort_short_rows(source, rows, length, order, out)
        return True
    for row in range(rows):
        if not sort_keys(call, source + row * length, length, order, items_from(out, row * length, sizeof(bits_t))):
            return False
    return True


cdef inline void copy_range(CopyJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    memcpy(<bits_t*>job.target.keys + start, <bits_t*>job.source.keys + start, (stop - start) * sizeof(bits_t))
    if job.target.indices:
        memcpy(job.target.indices + start, job.source.indices + start, (stop - start) * 8)


cdef inline bint sort_and_cut(
    Call* call, const LaneJob* job, bits_t* source, int64_t rows, SortItems out
) noexcept nogil:
    cdef int64_t row, length = job.lanes.length
    cdef SortItems ordered = reserve_sort_items(call, rows * length, sizeof(bits_t), out.indices != NULL)
    cdef CopyJob cut
    if failed(call) or not sort_rows(call, source, rows, length, job.order, ordered):
        return False
    for row in range(rows):
        cut.source = items_from(ordered, row * length, sizeof(bits_t))
        cut.target = items_from(out, row * job.kept, sizeof(bits_t))
        for_elements(call, task_of(copy_range[bits_t], &cut), job.kept, STREAM_GRAIN)
    return True


cdef inline TopMethod method_of(const Call* call, const LaneJob* job, int64_t rows) noexcept nogil:
    cdef bint with_indices = job.out.indices != NULL
    return method_for_top(call, rows, job.lanes.length, job.x.item_size, job.kept, job.is_sorted, with_indices)


cdef inline bint order_rows(Call* call, const LaneJob* job, bits_t* source, int64_t rows, SortItems out) noexcept nogil:
    """Do the job's work on lanes that are contiguous."""
    cdef int64_t row, length = job.lanes.length
    cdef TopMethod method = method_of(call, job, rows)
    cdef SortItems first
    if bits_t is not uint64_t:
        if method == SELECTION_SORT:
            selection_sort(call, source, rows, length, job.order, job.kept, job.is_sorted, out)
            return not failed(call)
    if method == THRESHOLD_FILTER:
        for row in range(rows):
            first = items_from(out, row * job.kept, sizeof(bits_t))
            if not threshold_filter(call, source + row * length, length, job.order, job.kept, job.is_sorted, first):
                return False
        return True
    if job.kept == length and job.is_sorted:
        return sort_rows(call, source, rows, length, job.order, out)
    if length <= NETWORK_KEYS and not (job.is_sorted and sorts_each_row(sizeof(bits_t), length, out)):
        sort_rows_together(source, rows, length, job.order, job.kept, job.is_sorted, out)
        return True
    return sort_and_cut(call, job, source, rows, out)


cdef inline void write_lane_starts(Lanes lanes, int64_t first, int64_t[::1] starts) noexcept nogil:
    """Write the flat positions at which the lanes from `first` on begin, with only one division."""
    cdef int64_t lane, column = first % lanes.inner
    starts[0] = lane_start(lanes, first)
    for lane in range(1, starts.shape[0]):
        column = column + 1 if column + 1 < lanes.inner else 0
        starts[lane] = starts[lane - 1] + 1 + (0 if column else (lanes.length - 1) * lanes.inner)


cdef inline void interleave_lanes(
    element_t* transposed, const int64_t[::1] starts, Lanes lanes, element_t* target
) noexcept nogil:
    """Copy contiguous lanes to those of `target` that begin at `starts`."""
    cdef element_t[::1] source = view(transposed, starts.shape[0] * lanes.length)
    cdef element_t[::1] out = view(target, lanes.outer * lanes.length * lanes.inner)
    cdef int64_t i, lane
    for i in range(lanes.length):
        for lane in range(starts.shape[0]):
            out[starts[lane] + i * lanes.inner] = source[lane * lanes.length + i]


cdef inline bint order_columns(
    Call* call, const LaneJob* job, int64_t first, int64_t count, bits_t* _width
) noexcept nogil:
    """Do the job's work on adjacent lanes that are not contiguous, by way of a transposed copy."""
    cdef Lanes lanes = job.lanes, out_lanes = Lanes(lanes.outer, job.kept, lanes.inner)
    cdef int64_t i, lane, size = count * lanes.length
    cdef bits_t[::1] x = view(<bits_t*>job.x.data, job.x.size)
    cdef int64_t[::1] starts = view(<int64_t*>reserve(call, count, 8), count)
    cdef bits_t[::1] transposed = view(<bits_t*>reserve(call, size, sizeof(bits_t)), size)
    cdef SortItems ordered = reserve_sort_items(call, count * job.kept, sizeof(bits_t), job.out.indices != NULL)
    if failed(call):
        return False
    write_lane_starts(lanes, first, starts)
    for i in range(lanes.length):
        for lane in range(count):
            transposed[lane * lanes.length + i] = x[starts[lane] + i * lanes.inner]
    if not order_rows(call, job, &transposed[0], count, ordered):
        return False
    write_lane_starts(out_lanes, first, starts)
    interleave_lanes[bits_t](<bits_t*>ordered.keys, starts, out_lanes, <bits_t*>job.out.keys)
    if ordered.indices:
        interleave_lanes[int64_t](ordered.indices, starts, out_lanes, job.out.indices)
    return True


cdef inline bint order_batch(Call* call, LaneJob* job, int64_t batch, bits_t* _width) noexcept nogil:
    cdef int64_t together = lanes_together(job), first = batch * together
    cdef int64_t count = min(together, job.lanes.outer * job.lanes.inner - first)
    if job.lanes.inner > 1:
        return order_columns[bits_t](call, job, first, count, NULL)
    cdef SortItems out = items_from(job.out, first * job.kept, sizeof(bits_t))
    return order_rows(call, job, <bits_t*>job.x.data + first * job.lanes.length, count, out)


cdef inline bint order_lanes_of(Call* call, LaneJob* job, bits_t* _width) noexcept nogil:
    cdef int64_t together = lanes_together(job), batches = ceil_div(job.lanes.outer * job.lanes.inner, together)
    cdef int64_t cost = together * job.lanes.length
    if job.lanes.inner == 1 and method_of(call, job, together) == THRESHOLD_FILTER:
        cost = min(cost, cost // 8 + together * (128 + 4 * job.kept))  # A key that is only filtered costs little.
    elif job.lanes.inner == 1 and together > 1:
        cost *= 2
    return for_rows(call, row_task_of(order_batch[bits_t], job), batches, cost)


cdef inline bint order_numbers(Call* call, LaneJob* job) noexcept nogil:
    if job.x.item_size == 1:
        return order_lanes_of[uint8_t](call, job, NULL)
    if job.x.item_size == 2:
        return order_lanes_of[uint16_t](call, job, NULL)
    if job.x.item_size == 4:
        return order_lanes_of[uint32_t](call, job, NULL)
    return order_lanes_of[uint64_t](call, job, NULL)
