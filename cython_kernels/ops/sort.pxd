# Sort: sorts each lane along an axis. This file walks the lanes; core/methods/sort.pxd chooses the sort for each.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from contract.call cimport STRING, Call, Lanes, Tensor, output_like_input, wants
from contract.messages cimport failed
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve
from core.base.views cimport bits_t, ceil_div, element_t, view
from core.methods.sort cimport MAX_RANK_SORTED
from core.passes.records cimport Records
from core.sorting.items cimport SortItems, items_from, reserve_sort_items
from core.sorting.ordinals cimport Order, order_of
from core.sorting.rank_sort cimport rank_sort
from core.sorting.record_sort cimport sort_records
from core.sorting.sort cimport sort_keys
from generated.names cimport SORT_INDICES

cdef enum:
    # Lanes that are not contiguous are copied this many at a time, so that whole cache lines are used.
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
    """Rank-sort the lanes [start, stop) where they lie. That needs no scratch memory, and can't fail."""
    cdef int64_t lane, first
    for lane in range(start, stop):
        first = lane_start(job.lanes, lane)
        rank_sort(
            <bits_t*>job.x.data + first, job.lanes.length, job.lanes.inner, job.order,
            items_from(job.out, first, sizeof(bits_t)),
        )


cdef inline bint sort_row(Call* call, LaneJob* job, int64_t row, bits_t* _width) noexcept nogil:
    cdef int64_t first = row * job.lanes.length
    cdef SortItems out = items_from(job.out, first, sizeof(bits_t))
    return sort_keys(call, <bits_t*>job.x.data + first, job.lanes.length, job.order, out)


cdef inline void interleave_lanes(element_t* transposed, int64_t count, Lanes lanes, element_t* target) noexcept nogil:
    """Copy `count` contiguous lanes to adjacent columns of `target`."""
    cdef element_t[::1] source = view(transposed, count * lanes.length)
    cdef element_t[::1] out = view(target, (lanes.length - 1) * lanes.inner + count)
    cdef int64_t i, lane
    for i in range(lanes.length):
        for lane in range(count):
            out[i * lanes.inner + lane] = source[lane * lanes.length + i]


cdef inline bint sort_columns(Call* call, LaneJob* job, int64_t batch, bits_t* _width) noexcept nogil:
    """Sort one batch of adjacent lanes that are not contiguous, by way of a transposed copy."""
    cdef Lanes lanes = job.lanes
    cdef int64_t batches = ceil_div(lanes.inner, LANES_TOGETHER), column = batch % batches * LANES_TOGETHER
    cdef int64_t i, lane, count = min(LANES_TOGETHER, lanes.inner - column)
    cdef int64_t first = lane_start(lanes, batch // batches * lanes.inner + column)
    cdef bits_t[::1] x = view(<bits_t*>job.x.data, job.x.size)
    cdef int64_t size = count * lanes.length
    cdef bits_t[::1] transposed = view(<bits_t*>reserve(call, size, sizeof(bits_t)), size)
    cdef SortItems ordered = reserve_sort_items(call, size, sizeof(bits_t), job.out.indices != NULL)
    if failed(call):
        return False
    for i in range(lanes.length):
        for lane in range(count):
            transposed[lane * lanes.length + i] = x[first + i * lanes.inner + lane]
    for lane in range(count):
        i = lane * lanes.length
        if not sort_keys(call, &transposed[i], lanes.length, job.order, items_from(ordered, i, sizeof(bits_t))):
            return False
    interleave_lanes(<bits_t*>ordered.keys, count, lanes, <bits_t*>job.out.keys + first)
    if ordered.indices:
        interleave_lanes(ordered.indices, count, lanes, job.out.indices + first)
    return True


cdef inline bint sort_numbers(Call* call, LaneJob* job, bits_t* _width) noexcept nogil:
    cdef Lanes lanes = job.lanes
    if lanes.length <= MAX_RANK_SORTED:
        for_elements(
            call, task_of(sort_short_lanes[bits_t], job), lanes.outer * lanes.inner,
            ceil_div(LOOKUP_GRAIN // 4, lanes.length),
        )
        return True
    if lanes.inner == 1:
        return for_rows(call, row_task_of(sort_row[bits_t], job), lanes.outer, lanes.length)
    return for_rows(
        call, row_task_of(sort_columns[bits_t], job), lanes.outer * ceil_div(lanes.inner, LANES_TOGETHER),
        lanes.length * min(lanes.inner, LANES_TOGETHER),
    )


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
