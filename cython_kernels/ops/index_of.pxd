# IndexOf: where each element of a row of x first stands in that row of keys.

from contract.call cimport Call, Tensor
from core.lookups.broadcast_rows cimport RowMethod, answer_rows, prepare_constant_rows
from core.lookups.key_index cimport find_in_row, index_row


cdef inline const void* prepare_index_of(Call* call, const Tensor* keys) noexcept nogil:
    return prepare_constant_rows(call, RowMethod(index_row, find_in_row, 8), keys)


cdef inline bint run_index_of(Call* call) noexcept nogil:
    return answer_rows(call, RowMethod(index_row, find_in_row, 8))
