# The strings of a tensor, and their order.

from libc.stdint cimport int64_t
from libc.string cimport memcmp

from contract.call cimport String, Tensor


cdef inline String string_at(const Tensor* tensor, int64_t position) noexcept nogil:
    return (<const String*>(<const char*>tensor.data + position * tensor.item_size))[0]


cdef inline int compare_strings(String one, String other) noexcept nogil:
    cdef int order = memcmp(one.bytes, other.bytes, min(one.length, other.length))
    return order if order else (one.length > other.length) - (one.length < other.length)
