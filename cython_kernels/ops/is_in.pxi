# IsIn: whether each element of x is in y.

from libc.stdint cimport uint8_t


cdef bint run_is_in(Call* call) noexcept nogil:
    cdef const KeySet* key_set = set_of_second_input(call)
    cdef void* flags
    if key_set == NULL or not output_like_input(call, &flags):
        return False
    look_up(call, LookupJob(key_set, call.inputs, call.attributes.invert, <uint8_t*>flags, NULL))
    return True
