# Reads a node's attributes, and refuses those of the wrong type or value.

from libc.stdint cimport int64_t
from libc.string cimport strcmp, strlen, strstr


cdef bint attribute_was_read(Call* call, OrtStatus* status, const char* name, const char* expected) noexcept nogil:
    """False if the attribute is absent, or wrong, which fails the call."""
    if status == NULL:
        return True
    # The API tells an absent attribute from one of another type by its message alone.
    if not strstr(ort.GetErrorMessage(status), "No attribute with name"):
        fail(call, BAD_INPUT, "attribute '%s' must be %s", name, expected)
    ort.ReleaseStatus(status)
    return False


cdef bint read_flag(Call* call, const OrtKernelInfo* info, const char* name, bint default) noexcept nogil:
    cdef int64_t value
    if not attribute_was_read(call, ort.KernelInfoGetAttribute_int64(info, name, &value), name, "the integer 0 or 1"):
        return default
    if value != 0 and value != 1:
        fail(call, BAD_INPUT, "attribute '%s' must be 0 or 1, but is %lld", name, <long long>value)
    return value != 0


cdef bint read_is_legacy(Call* call, const OrtKernelInfo* info) noexcept nogil:
    cdef const char* expected = "the string 'tree' or 'legacy'"
    cdef char text[64]
    cdef size_t size = sizeof(text)
    if not attribute_was_read(
        call, ort.KernelInfoGetAttribute_string(info, "algorithm", text, &size), "algorithm", expected
    ):
        return False
    if strlen(text) + 1 != size or (strcmp(text, "tree") and strcmp(text, "legacy")):
        # The value is left out, since it need not be valid text.
        fail(call, BAD_INPUT, "attribute 'algorithm' must be %s", expected)
    return strcmp(text, "legacy") == 0


cdef bint read_attributes(Call* call, const Operator* op, const OrtKernelInfo* info) noexcept nogil:
    cdef Attributes* attributes = &call.attributes
    if op.attributes & AXIS:
        attributes.has_axis = attribute_was_read(
            call, ort.KernelInfoGetAttribute_int64(info, "axis", &attributes.axis), "axis", "an integer"
        )
    if op.attributes & INVERT:
        attributes.invert = read_flag(call, info, "invert", False)
    if op.attributes & SORTED:
        attributes.sorted = read_flag(call, info, "sorted", True)
    if op.attributes & ALGORITHM:
        attributes.legacy = read_is_legacy(call, info)
    return not failed(call)
