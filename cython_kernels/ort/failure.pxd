# Hands a failure to ONNX Runtime, even when no memory is left for the status that carries it. CreateStatus then returns
# NULL, which would mean success.

from libc.stdint cimport SIZE_MAX
from libc.stdlib cimport abort

from contract.call cimport BAD_INPUT, Call
from contract.messages cimport failed
from ort.api cimport (
    ORT_FAIL, ORT_INVALID_ARGUMENT, OrtStatus, default_allocator, exchange_spare_status, has_spare_status, ort,
)


cdef inline void keep_spare_status() noexcept nogil:
    """Make a status for the next failure while there is memory, unless one is waiting already."""
    cdef OrtStatus* surplus
    if not has_spare_status():
        surplus = exchange_spare_status(ort.CreateStatus(ORT_FAIL, "onnx-ops: out of memory"))
        if surplus:
            ort.ReleaseStatus(surplus)


cdef inline OrtStatus* failure(int code, const char* message) noexcept nogil:
    """Return a new error status or, if memory has run out, the spare one. Return NULL only if that is gone too."""
    cdef OrtStatus* status = ort.CreateStatus(code, message)
    return status if status else exchange_spare_status(NULL)


cdef inline OrtStatus* status_or_throw(OrtStatus* status) noexcept nogil:
    """Return an error status or, if it is NULL, throw a C++ exception. The caller must hold no memory by now.

    ONNX Runtime catches what a node throws, and C can throw only by asking the runtime's allocator for too much.
    """
    if status:
        return status
    if default_allocator:
        default_allocator.Alloc(default_allocator, SIZE_MAX // 2)
    abort()  # Returning would report success for a result that was never computed.


cdef inline OrtStatus* status_of(const Call* call) noexcept nogil:
    """Return the status that reports a call's outcome to ONNX Runtime. NULL means success."""
    if not failed(call):
        return NULL
    return status_or_throw(failure(ORT_INVALID_ARGUMENT if call.error == BAD_INPUT else ORT_FAIL, call.message))
