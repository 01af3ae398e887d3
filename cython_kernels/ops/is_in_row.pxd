# IsInRow: whether each element of a row of x is in that row of y.

from libc.stdint cimport uint8_t

from contract.call cimport Call, Tensor
from core.base.views cimport BLOCK
from core.lookups.broadcast_rows cimport Row, RowSteps, answer_rows, prepare_constant_rows
from core.sets.key_set cimport KeySet, LookupJob, build_set, build_set_for, look_up_range
from generated.names cimport Attributes


cdef inline const void* set_of_row(Call* call, const Row* row) noexcept nogil:
    return build_set_for(call, &row.keys, row.probes) if row.probes else build_set(call, &row.keys, row.lookups)


cdef inline void test_row(
    const void* key_set, const Attributes* attributes, const Tensor* probes, void* out, int worker
) noexcept nogil:
    cdef LookupJob job = LookupJob(<const KeySet*>key_set, probes, attributes.invert, <uint8_t*>out, NULL)
    look_up_range(&job, 0, probes.size, worker, NULL)


cdef inline RowSteps is_in_row_steps() noexcept nogil:
    return RowSteps(set_of_row, test_row, 1, BLOCK)


cdef inline const void* prepare_is_in_row(Call* call, const Tensor* y) noexcept nogil:
    return prepare_constant_rows(call, is_in_row_steps(), y)


cdef inline bint run_is_in_row(Call* call) noexcept nogil:
    return answer_rows(call, is_in_row_steps())
