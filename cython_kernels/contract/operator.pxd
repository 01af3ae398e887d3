# operator.h, as Cython sees it.

from libc.stdint cimport int64_t, uint32_t

from generated.names cimport MAX_ATTRIBUTES, MAX_INPUTS, MAX_OUTPUTS, MAX_RESTRICTIONS

cdef extern from "contract/operator.h" nogil:
    ctypedef struct Port:
        const char* name
        uint32_t types
        int arity
        int extent

    ctypedef struct Attribute:
        const char* name
        const char* expected
        int count
        const char* const* choices
        int64_t least
        int64_t most
        int presence
        int64_t default_value
        size_t offset

    ctypedef struct Restriction:
        int attribute
        int choice
        unsigned refused_inputs
        uint32_t refused_types

    ctypedef struct Operator:
        const char* name
        int number
        uint32_t types
        int layout
        int prepared_input
        int length_input
        int gather_input
        int input_count
        int output_count
        int attribute_count
        int restriction_count
        Port inputs[MAX_INPUTS]
        Port outputs[MAX_OUTPUTS]
        Attribute attributes[MAX_ATTRIBUTES]
        Restriction restrictions[MAX_RESTRICTIONS]
