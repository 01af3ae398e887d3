# Sort: sorts each lane along an axis. This file walks the lanes; core/methods/sort.pxd chooses the sort for each.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from contract.call cimport STRING, Call, Lanes, Tensor, output_like_input, wants
from contract.messages cimport failed
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve
from core.base.sorting_steps cimport NETWORK_KEYS
from core.base.views cimport BLOCK, bits_t, ceil_div, element_t, view
from core.passes.records cimport Records
from core.sorting.items cimport SortItems, items_from, reserve_sort_items
from core.sorting.ordinals cimport Order, order_of
from core.sorting.record_sort cimport sort_records
from core.sorting.short_rows cimport sort_short_rows
from core.sorting.sort cimport sort_keys
from generated.names cimport SORT_INDICES

cdef enum:
    # Lanes that are not contiguous are copied at least this many at a time, so that whole cache lines are used.
    LANES_TOGETHER = 16

cdef struct LaneJob:
    const Tensor* x
    Lanes lanes
    Order order
    SortItems out


cdef inline int64_t lane_start(Lanes lanes, int64_t lane) noexcept nogil:
    """Return the flat position of a lane's first element."""
    if lanes.inner == 1:
        return lane * lanes.length
    return lane // lanes.inner * lanes.inner * lanes.length + lane % lanes.inner


cdef inline void sort_short_lanes(
    LaneJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width
) noexcept nogil:
    cdef int64_t first = start * job.lanes.length
    cdef SortItems out = items_from(job.out, first, sizeof(bits_t))
    sort_short_rows(<bits_t*>job.x.data + first, stop - start, job.lanes.length, job.order, out)


cdef inline bint sort_row(Call* call, LaneJob* job, int64_t row, bits_t* _width) noexcept nogil:
    cdef int64_t first = row * job.lanes.length
    cdef SortItems out = items_from(job.out, first, sizeof(bits_t))
    return sort_keys(call, <bits_t*>job.x.data + first, job.lanes.length, job.order, out)


cdef inline int64_t lanes_together(Lanes lanes) noexcept nogil:
    return max(min(LANES_TOGETHER, lanes.inner), BLOCK // lanes.length)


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


cdef inline bint sort_columns(Call* call, LaneJob* job, int64_t batch, bits_t* _width) noexcept nogil:
    """Sort one batch of adjacent lanes that are not contiguous, by way of a transposed copy."""
    cdef Lanes lanes = job.lanes
    cdef int64_t i, lane, first = batch * lanes_together(lanes), column = first % lanes.inner
    cdef int64_t count = min(lanes_together(lanes), lanes.outer * lanes.inner - first), size = count * lanes.length
    cdef bits_t[::1] x = view(<bits_t*>job.x.data, job.x.size)
    cdef int64_t[::1] starts = view(<int64_t*>reserve(call, count, 8), count)
    cdef bits_t[::1] transposed = view(<bits_t*>reserve(call, size, sizeof(bits_t)), size)
    cdef SortItems ordered = reserve_sort_items(call, size, sizeof(bits_t), job.out.indices != NULL)
    if failed(call):
        return False
    starts[0] = lane_start(lanes, first)
    for lane in range(1, count):
        column = column + 1 if column + 1 < lanes.inner else 0
        starts[lane] = starts[lane - 1] + 1 + (0 if column else (lanes.length - 1) * lanes.inner)
    for i in range(lanes.length):
        for lane in range(count):
            transposed[lane * lanes.length + i] = x[starts[lane] + i * lanes.inner]
    if lanes.length <= NETWORK_KEYS:
        sort_short_rows(&transposed[0], count, lanes.length, job.order, ordered)
    else:
        for lane in range(count):
            i = lane * lanes.length
            if not sort_keys(call, &transposed[i], lanes.length, job.order, items_from(ordered, i, sizeof(bits_t))):
                return False
    interleave_lanes[bits_t](<bits_t*>ordered.keys, starts, lanes, <bits_t*>job.out.keys)
    if ordered.indices:
        interleave_lanes[int64_t](ordered.indices, starts, lanes, job.out.indices)
    return True


cdef inline bint sort_numbers(Call* call, LaneJob* job, bits_t* _width) noexcept nogil:
    cdef Lanes lanes = job.lanes
    cdef int64_t together = lanes_together(lanes), batches = ceil_div(lanes.outer * lanes.inner, together)
    if lanes.inner > 1:
        return for_rows(call, row_task_of(sort_columns[bits_t], job), batches, together * lanes.length)
    if lanes.length > NETWORK_KEYS:
        return for_rows(call, row_task_of(sort_row[bits_t], job), lanes.outer, lanes.length)
    for_elements(call, task_of(sort_short_lanes[bits_t], job), lanes.outer, ceil_div(LOOKUP_GRAIN // 2, lanes.length))
    return True


cdef inline bint sort_strings(Call* call, LaneJob* job, int64_t lane, void* _width) noexcept nogil:
    """Sort one lane of strings. A stable descending sort is an ascending one of the reversed lane, reversed."""
    cdef int64_t i, index, length = job.lanes.length, stride = job.lanes.inner, first = lane_start(job.lanes, lane)
    cdef int64_t* positions = <int64_t*>reserve(call, length, 8)
    cdef int64_t* order = <int64_t*>reserve(call, length, 8)
    cdef bint descending = job.order.flip != 0
    if failed(call):
        return False
    for i in range(length):
        positions[i] = first + (length - 1 - i if descending else i) * stride
    if not sort_records(call, Records(job.x, Lanes(1, job.x.size, 1), 0, job.order.rule), positions, length, order):
        return False
    for i in range(length):
        index = length - 1 - order[length - 1 - i] if descending else order[i]
        if job.out.indices:
            job.out.indices[first + i * stride] = index
        if not call.host.copy_string(call, first + index * stride, job.out.keys, first + i * stride):
            return False
    return True


cdef inline bint run_sort(Call* call) noexcept nogil:
    cdef const Tensor* x = call.inputs
    cdef LaneJob job = LaneJob(x, call.lanes, order_of(call.type, call.attributes.descending), SortItems(NULL, NULL))
    if not output_like_input(call, &job.out.keys) or (
        wants(call, SORT_INDICES)
        and not call.host.make_output(call, SORT_INDICES, x.shape, x.rank, <void**>&job.out.indices)
    ):
        return False
    if x.size == 0:
        return True
    if call.type == STRING:
        return for_rows(call, row_task_of(sort_strings, &job), x.size // call.lanes.length, call.lanes.length)
    if x.item_size == 1:
        return sort_numbers[uint8_t](call, &job, NULL)
    if x.item_size == 2:
        return sort_numbers[uint16_t](call, &job, NULL)
    if x.item_size == 4:
        return sort_numbers[uint32_t](call, &job, NULL)
    return sort_numbers[uint64_t](call, &job, NULL)
