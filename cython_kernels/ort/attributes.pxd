# Reads a node's attributes from ONNX Runtime.

from libc.stdint cimport int64_t
from libc.string cimport strstr

from contract.operator cimport Attribute
from dispatch.attributes cimport IS_ABSENT, IS_MALFORMED, RAN_OUT_OF_MEMORY, WAS_READ, Reading, read_choice
from ort.api cimport OrtKernelInfo, OrtStatus, ort, succeeds_quietly


cdef inline Reading reading_of(OrtStatus* status) noexcept nogil:
    """Return what the status of an attempt to read an attribute means, and release the status."""
    if status == NULL:
        return WAS_READ
    # The API tells an absent attribute from one of another type by its message alone.
    cdef bint is_absent = strstr(ort.GetErrorMessage(status), "No attribute with name") != NULL
    ort.ReleaseStatus(status)
    return IS_ABSENT if is_absent else IS_MALFORMED


cdef inline Reading read_string(const OrtKernelInfo* info, const Attribute* attribute, int64_t* choice) noexcept nogil:
    cdef char text[64]
    cdef size_t size = sizeof(text)
    text[size - 1] = 1  # A preset (see api.pxd): a successful read leaves a NUL in text[size - 1].
    cdef Reading reading = reading_of(ort.KernelInfoGetAttribute_string(info, attribute.name, text, &size))
    if reading != WAS_READ:
        return reading
    if size > sizeof(text) or text[size - 1]:
        return RAN_OUT_OF_MEMORY
    return read_choice(attribute, text, size - 1, choice)


cdef inline Reading read_integers(
    const OrtKernelInfo* info, const Attribute* attribute, int64_t* values, int64_t preset
) noexcept nogil:
    cdef size_t size = attribute.count
    cdef int64_t single
    values[0] = preset
    if attribute.count == 1:
        return reading_of(ort.KernelInfoGetAttribute_int64(info, attribute.name, values))
    # The function for lists has one message for an absent attribute and for one of another type. So absence is tested
    # with the function for a single integer.
    cdef Reading reading = reading_of(ort.KernelInfoGetAttribute_int64(info, attribute.name, &single))
    if reading == IS_ABSENT:
        return reading
    if succeeds_quietly(ort.KernelInfoGetAttributeArray_int64(info, attribute.name, values, &size)):
        return WAS_READ if size == <size_t>attribute.count else IS_MALFORMED
    return IS_MALFORMED


cdef inline Reading read_node_attribute(const void* source, const Attribute* attribute, int64_t* values) noexcept nogil:
    cdef const OrtKernelInfo* info = <const OrtKernelInfo*>source
    cdef Reading reading
    cdef int64_t preset
    if attribute.choices:
        return read_string(info, attribute, values)
    # An attribute may equal any preset (see api.pxd), so a read has failed only if two different presets survive it.
    for preset in range(2):
        reading = read_integers(info, attribute, values, preset)
        if reading != WAS_READ or values[0] != preset:
            return reading
    return RAN_OUT_OF_MEMORY
