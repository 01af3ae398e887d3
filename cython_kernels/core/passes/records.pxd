# Records: the values that are not single numbers. Each is a string, or a slice of a tensor along an axis.
#
# With the tensor reshaped to [outer, length, inner], record r is tensor[:, r, :]: `outer` rows of `inner` elements.

from libc.stdint cimport int64_t, uint64_t

from contract.call cimport STRING, Call, Lanes, Tensor
from contract.keys cimport KeyRule, canonical, key_rule, to_ordinal, type_width
from contract.numbers cimport load_key
from contract.strings cimport compare_strings, string_at
from core.passes.key_sequence cimport is_float

cdef struct Records:
    const Tensor* tensor
    Lanes lanes
    int width  # The bytes in an element, or 0 for strings.
    KeyRule rule


cdef inline Records records_of(const Call* call) noexcept nogil:
    return Records(call.inputs, call.lanes, 0 if call.type == STRING else type_width(call.type), key_rule(call.type))


cdef inline int64_t row_start(const Records* records, int64_t record, int64_t row) noexcept nogil:
    """Return the flat position at which one of a record's rows starts."""
    return (row * records.lanes.length + record) * records.lanes.inner


cdef inline uint64_t ordinal_at(const Records* records, int64_t position) noexcept nogil:
    cdef uint64_t key = load_key(records.tensor.data, position, records.width)
    key = canonical(key, records.rule)
    return to_ordinal(key, records.rule)


cdef inline int compare_records(const Records* records, int64_t one, int64_t other, int nan_order) noexcept nogil:
    """Compare two records lexicographically, as memcmp does. A pair of NaNs gives the result `nan_order`."""
    cdef int64_t row, start, at, distance = (other - one) * records.lanes.inner
    cdef uint64_t left, right
    cdef int order = 0
    for row in range(records.lanes.outer):
        start = row_start(records, one, row)
        for at in range(start, start + records.lanes.inner):
            if records.width == 0:
                order = compare_strings(string_at(records.tensor, at), string_at(records.tensor, at + distance))
            else:
                left = ordinal_at(records, at)
                right = ordinal_at(records, at + distance)
                order = (left > right) - (left < right)
                if order == 0 and is_float(records.rule) and left == <uint64_t>-1:
                    order = nan_order
            if order:
                return order
    return 0
