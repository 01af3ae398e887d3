# Reads an op's attributes from any host, and refuses those of the wrong type or value.

from libc.stdint cimport int64_t
from libc.string cimport memcmp, strlen

from contract.call cimport BAD_INPUT, OUT_OF_MEMORY, Call
from contract.messages cimport fail
from contract.operator cimport Attribute
from generated.names cimport PRESENCE_DEFAULTED, PRESENCE_REQUIRED

cdef enum Reading:
    WAS_READ
    IS_ABSENT
    IS_MALFORMED
    RAN_OUT_OF_MEMORY

# Writes to `values` an attribute's `count` integers or, for a string, its index among the choices.
ctypedef Reading (*AttributeReader)(const void* source, const Attribute* attribute, int64_t* values) noexcept nogil


cdef inline Reading read_choice(
    const Attribute* attribute, const char* text, size_t length, int64_t* choice
) noexcept nogil:
    """Write the index of `text` among the attribute's choices."""
    choice[0] = 0
    while attribute.choices[choice[0]]:
        if strlen(attribute.choices[choice[0]]) == length and memcmp(attribute.choices[choice[0]], text, length) == 0:
            return WAS_READ
        choice[0] += 1
    return IS_MALFORMED


cdef inline bint read_attributes(Call* call, AttributeReader read, const void* source) noexcept nogil:
    """Fill `call.attributes` from `source`, with defaults for those that are absent."""
    cdef const Attribute* attribute
    cdef int64_t* has_value
    cdef int64_t* values
    cdef Reading reading
    cdef int index
    for index in range(call.op.attribute_count):
        attribute = &call.op.attributes[index]
        has_value = <int64_t*>(<char*>&call.attributes + attribute.offset)
        values = has_value + 1
        reading = read(source, attribute, values)
        has_value[0] = reading == WAS_READ or attribute.presence == PRESENCE_DEFAULTED
        if reading == RAN_OUT_OF_MEMORY:
            return fail(call, OUT_OF_MEMORY, "out of memory while reading attribute '%s'", attribute.name)
        if reading == IS_MALFORMED:
            # The value is left out, since it need not be valid text.
            return fail(call, BAD_INPUT, "attribute '%s' must be %s", attribute.name, attribute.expected)
        if reading == IS_ABSENT:
            values[0] = attribute.default_value
            if attribute.presence == PRESENCE_REQUIRED:
                return fail(call, BAD_INPUT, "attribute '%s' is missing, but is not optional", attribute.name)
        elif not attribute.least <= values[0] <= attribute.most:
            return fail(
                call, BAD_INPUT, "attribute '%s' must be %s, but is %lld", attribute.name, attribute.expected,
                <long long>values[0],
            )
    return True
