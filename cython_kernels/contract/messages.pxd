# messages.h, as Cython sees it.

from libc.stdint cimport int64_t, uint64_t

from contract.call cimport Call, Tensor

cdef extern from "contract/messages.h" nogil:
    bint failed(const Call* call)
    bint fail(Call* call, int error, const char* format, ...)
    bint fail_allocation(Call* call, size_t bytes)
    bint fail_output(Call* call, int index, const char* reason)
    bint fail_changed_input(Call* call)
    bint fail_permutation(Call* call, int64_t position, uint64_t key)
    bint fail_unsorted(Call* call, const Tensor* sorted, int64_t position)
    bint check_row_length(Call* call, int64_t length)
    bint fail_out_of_range(Call* call, int input, int64_t position, int64_t value, int64_t limit)
