# Unique: the distinct values, with where they first appear, each element's value, and their counts.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from contract.call cimport STRING, Call, optional_output, selection_output
from contract.keys cimport is_float_type, type_width
from core.base.views cimport bits_t
from core.groups.groups cimport Groups
from core.groups.packing cimport Packing, pack_slices, unpack_slices
from core.passes.records cimport records_of
from generated.names cimport UNIQUE_INVERSE_INDICES
from ops.unique_numbers cimport unique_numbers
from ops.unique_outputs cimport UniqueJob, Values, job_for, write_group_outputs
from ops.unique_records cimport unique_records


cdef inline bint unique_packed(Call* call, const Packing* packing, int64_t* inverse, bits_t* _width) noexcept nogil:
    cdef Values keys = Values(&packing.keys, NULL, 0)
    cdef bint succeeded
    cdef void* out
    if packing.keys.item_size == 4:
        succeeded = unique_numbers[uint32_t](call, &keys, inverse, NULL)
    else:
        succeeded = unique_numbers[uint64_t](call, &keys, inverse, NULL)
    if not (succeeded and selection_output(call, keys.count, &out)):
        return False
    unpack_slices(call, packing[0], keys.data, keys.count, <bits_t*>out)
    return True


cdef inline bint unique_of_width(Call* call, int64_t* inverse, bits_t* _width) noexcept nogil:
    cdef Values values = Values(call.inputs, NULL, 0)
    cdef Packing packing
    if call.lanes.length == call.inputs.size:
        return unique_numbers[bits_t](call, &values, inverse, NULL)
    if not is_float_type(call.type) and pack_slices[bits_t](call, &packing, records_of(call), NULL):
        return unique_packed[bits_t](call, &packing, inverse, NULL)
    return unique_records(call, inverse)


cdef inline bint run_unique(Call* call) noexcept nogil:
    cdef UniqueJob nothing = job_for(Groups(0, NULL, NULL))
    cdef int64_t* inverse
    cdef void* out
    if not optional_output(call, UNIQUE_INVERSE_INDICES, call.lanes.length, &inverse):
        return False
    if call.lanes.length == 0:
        return selection_output(call, 0, &out) and write_group_outputs(call, &nothing)
    if call.type == STRING or call.inputs.size == 0:
        return unique_records(call, inverse)
    if type_width(call.type) == 1:
        return unique_of_width[uint8_t](call, inverse, NULL)
    if type_width(call.type) == 2:
        return unique_of_width[uint16_t](call, inverse, NULL)
    if type_width(call.type) == 4:
        return unique_of_width[uint32_t](call, inverse, NULL)
    return unique_of_width[uint64_t](call, inverse, NULL)
