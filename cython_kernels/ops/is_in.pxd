# IsIn: whether each element of x is in y.

from libc.stdint cimport uint8_t

from contract.call cimport Call, Tensor, output_like_input
from core.sets.key_set cimport KeySet, LookupJob, build_constant_set, look_up, set_of_second_input


cdef inline const void* prepare_is_in(Call* call, const Tensor* members) noexcept nogil:
    return build_constant_set(call, members)


cdef inline bint run_is_in(Call* call) noexcept nogil:
    cdef const KeySet* key_set = set_of_second_input(call)
    cdef void* flags
    if key_set == NULL or not output_like_input(call, &flags):
        return False
    look_up(call, LookupJob(key_set, call.inputs, call.attributes.invert, <uint8_t*>flags, NULL))
    return True
