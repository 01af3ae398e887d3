# Reads SegmentReduce's rows one at a time, and reports the first whose id or index is faulty.

from libc.stdint cimport int32_t, int64_t, uint64_t

from contract.call cimport INT32, Call, Tensor, has_input
from contract.messages cimport fail_out_of_range
from core.base.vector cimport read_once
from generated.names cimport NEGATIVE_DROP, NEGATIVE_WRAP, SEGMENT_REDUCE_INDICES, SEGMENT_REDUCE_SEGMENT_IDS

cdef struct Row:
    int64_t segment
    int64_t source
    bint is_dropped


cdef inline int64_t index_at(const Tensor* vector, int64_t position) noexcept nogil:
    if vector.type == INT32:
        return read_once((<const int32_t*>vector.data)[position])
    return read_once((<const int64_t*>vector.data)[position])


cdef inline Row read_row(const Call* call, int64_t position) noexcept nogil:
    """Return a row's segment and source, with negative ones wrapped or dropped as the node asks, but not checked."""
    cdef Row row = Row(index_at(&call.inputs[<int>SEGMENT_REDUCE_SEGMENT_IDS], position), position, False)
    if has_input(call, SEGMENT_REDUCE_INDICES):
        row.source = index_at(&call.inputs[<int>SEGMENT_REDUCE_INDICES], position)
    if call.attributes.negative == NEGATIVE_WRAP:
        row.segment += call.length & row.segment >> 63
        row.source += call.lanes.length & row.source >> 63
    row.is_dropped = (call.attributes.negative == NEGATIVE_DROP) & (row.segment | row.source < 0)
    return row


cdef inline bint is_below(int64_t value, int64_t limit) noexcept nogil:
    return <uint64_t>value < <uint64_t>limit


cdef inline bint check_rows_in_order(Call* call) noexcept nogil:
    """Fail the call with the first faulty id or index, if there is one."""
    cdef int64_t position, limit
    cdef int faulty
    cdef Row row
    for position in range(call.inputs[<int>SEGMENT_REDUCE_SEGMENT_IDS].size):
        row = read_row(call, position)
        if row.is_dropped or (is_below(row.segment, call.length) and is_below(row.source, call.lanes.length)):
            continue
        faulty, limit = SEGMENT_REDUCE_SEGMENT_IDS, call.length
        if is_below(row.segment, call.length):
            faulty, limit = SEGMENT_REDUCE_INDICES, call.lanes.length
        return fail_out_of_range(call, faulty, position, index_at(&call.inputs[faulty], position), limit)
    return True
