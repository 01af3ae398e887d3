from contract.call cimport RUNTIME_FAILURE, Call
from contract.messages cimport fail


cdef inline bint run_segment_reduce(Call* call) noexcept nogil:
    return fail(call, RUNTIME_FAILURE, "the kernel is not written yet")
