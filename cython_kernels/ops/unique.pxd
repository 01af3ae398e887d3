# Unique: the distinct values, the first position and the count of each, and each element's value as an index.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from contract.call cimport Call, optional_output, selection_output
from contract.keys cimport type_width
from contract.messages cimport failed
from core.base.views cimport bits_t, wide_t
from core.groups.groups cimport Groups
from core.groups.packing cimport Packing, pack_slices, unpack_slices
from core.methods.unique cimport (
    GROUP_FEW_OR_SORT, GROUP_IN_ARRAY, GROUP_RECORDS, PACK_SLICES, RANK_IN_BITMAP, SORT_ALL_KEYS, UniqueMethod,
    method_for_unique,
)
from core.passes.records cimport records_of
from core.tables.bitmap cimport KeyRange
from generated.names cimport UNIQUE_INVERSE_INDICES
from ops.unique_by_bitmap cimport unique_by_bitmap
from ops.unique_by_grouping cimport unique_by_grouping, unique_of_few_or_by_sort
from ops.unique_by_sort cimport unique_by_sort
from ops.unique_outputs cimport UniqueJob, Values, job_for, write_group_outputs
from ops.unique_records cimport unique_records


cdef inline bint unique_packed(Call* call, KeyRange dense, int64_t* inverse, bits_t* _width) noexcept nogil:
    """Pack the slices into keys, find the distinct keys, and unpack those into the output."""
    cdef Packing packing
    cdef Values keys = Values(&packing.keys, NULL, 0)
    cdef bint succeeded
    cdef void* out
    if not pack_slices[bits_t](call, &packing, records_of(call), dense, NULL):
        return False
    if packing.keys.item_size == 4:
        succeeded = find_distinct[uint32_t](call, &keys, inverse, NULL)
    else:
        succeeded = find_distinct[uint64_t](call, &keys, inverse, NULL)
    if not (succeeded and selection_output(call, keys.count, &out)):
        return False
    unpack_slices(call, packing, keys.data, keys.count, <bits_t*>out)
    return True


cdef inline bint find_distinct(Call* call, Values* values, int64_t* inverse, bits_t* _width) noexcept nogil:
    """Fill `values`, and write the other outputs."""
    cdef KeyRange dense
    cdef UniqueMethod method = method_for_unique[bits_t](call, values.x, &dense, NULL)
    if failed(call):
        return False
    if method == GROUP_RECORDS:
        return unique_records(call, inverse)
    if method == PACK_SLICES:
        return unique_packed[bits_t](call, dense, inverse, NULL)
    if method == RANK_IN_BITMAP:
        return unique_by_bitmap[bits_t](call, values, dense, inverse, NULL)
    if bits_t in wide_t:
        if method == SORT_ALL_KEYS:
            return unique_by_sort[bits_t](call, values, inverse, NULL)
        if method == GROUP_FEW_OR_SORT:
            return unique_of_few_or_by_sort[bits_t](call, values, NULL)
    return unique_by_grouping[bits_t](call, values, &dense if method == GROUP_IN_ARRAY else NULL, inverse, NULL)


cdef inline bint run_unique(Call* call) noexcept nogil:
    cdef UniqueJob nothing = job_for(Groups(0, NULL, NULL))
    cdef Values values = Values(call.inputs, NULL, 0)
    cdef int64_t* inverse
    cdef void* out
    if not optional_output(call, UNIQUE_INVERSE_INDICES, call.lanes.length, &inverse):
        return False
    if call.lanes.length == 0:
        return selection_output(call, 0, &out) and write_group_outputs(call, &nothing)
    if type_width(call.type) == 1:
        return find_distinct[uint8_t](call, &values, inverse, NULL)
    if type_width(call.type) == 2:
        return find_distinct[uint16_t](call, &values, inverse, NULL)
    if type_width(call.type) == 4:
        return find_distinct[uint32_t](call, &values, inverse, NULL)
    return find_distinct[uint64_t](call, &values, inverse, NULL)
