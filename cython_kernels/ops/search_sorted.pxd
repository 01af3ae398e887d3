# SearchSorted: the position at which each element of x belongs in its sorted row.

from contract.call cimport Call, Tensor
from core.lookups.broadcast_rows cimport RowSteps, answer_rows, prepare_constant_rows
from core.lookups.sorted_row cimport SEARCH_RANGE, prepare_sorted_row, search_row


cdef inline RowSteps search_sorted_steps() noexcept nogil:
    return RowSteps(prepare_sorted_row, search_row, 8, SEARCH_RANGE)


cdef inline const void* prepare_search_sorted(Call* call, const Tensor* rows) noexcept nogil:
    return prepare_constant_rows(call, search_sorted_steps(), rows)


cdef inline bint run_search_sorted(Call* call) noexcept nogil:
    # The order is checked even if nothing is searched for.
    if call.broadcast.size == 0 and call.prepared == NULL and prepare_search_sorted(call, call.inputs) == NULL:
        return False
    return answer_rows(call, search_sorted_steps())
