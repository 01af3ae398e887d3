# IndexOf: the first position of each element of x in its row of keys, or -1.

from contract.call cimport Call, Tensor
from core.base.views cimport BLOCK
from core.lookups.broadcast_rows cimport RowSteps, answer_rows, prepare_constant_rows
from core.lookups.key_index cimport find_in_row, index_row


cdef inline RowSteps index_of_steps() noexcept nogil:
    return RowSteps(index_row, find_in_row, 8, BLOCK)


cdef inline const void* prepare_index_of(Call* call, const Tensor* keys) noexcept nogil:
    return prepare_constant_rows(call, index_of_steps(), keys)


cdef inline bint run_index_of(Call* call) noexcept nogil:
    return answer_rows(call, index_of_steps())
