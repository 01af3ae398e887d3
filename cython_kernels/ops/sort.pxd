# Sort: sorts each lane along an axis. core/methods/sort.pxd chooses the sort for a lane of numbers.

from libc.stdint cimport int64_t

from contract.call cimport STRING, Call, Lanes, Tensor, output_like_input, wants
from contract.messages cimport failed
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve
from core.passes.records cimport Records
from core.sorting.items cimport SortItems
from core.sorting.lanes cimport LaneJob, lane_start, order_numbers
from core.sorting.ordinals cimport Order, order_of
from core.sorting.record_sort cimport sort_records
from generated.names cimport SORT_INDICES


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
    cdef Order order = order_of(call.type, call.attributes.descending)
    cdef LaneJob job = LaneJob(x, call.lanes, order, call.lanes.length, True, SortItems(NULL, NULL))
    if not output_like_input(call, &job.out.keys) or (
        wants(call, SORT_INDICES)
        and not call.host.make_output(call, SORT_INDICES, x.shape, x.rank, <void**>&job.out.indices)
    ):
        return False
    if x.size == 0:
        return True
    if call.type == STRING:
        return for_rows(call, row_task_of(sort_strings, &job), x.size // call.lanes.length, call.lanes.length)
    return order_numbers(call, &job)
