from contract.call cimport RUNTIME_FAILURE, Call
from contract.messages cimport fail


cdef inline bint run_top_k(Call* call) noexcept nogil:
    return fail(call, RUNTIME_FAILURE, "the kernel is not written yet")
