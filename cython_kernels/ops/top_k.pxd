# TopK: the first k elements of each lane that Sort gives. core/methods/top_k.pxd chooses how they are found.

from contract.call cimport Call, resized_output, wants
from core.sorting.items cimport SortItems
from core.sorting.lanes cimport LaneJob, order_numbers
from core.sorting.ordinals cimport Order, order_of
from generated.names cimport TOP_K_INDICES


cdef inline bint run_top_k(Call* call) noexcept nogil:
    cdef Order order = order_of(call.type, call.attributes.largest)
    cdef LaneJob job = LaneJob(
        call.inputs, call.lanes, order, call.length, call.attributes.sorted, SortItems(NULL, NULL)
    )
    if not resized_output(call, 0, job.kept, &job.out.keys) or (
        wants(call, TOP_K_INDICES) and not resized_output(call, TOP_K_INDICES, job.kept, <void**>&job.out.indices)
    ):
        return False
    return job.x.size == 0 or job.kept == 0 or order_numbers(call, &job)
