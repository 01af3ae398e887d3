# Records: the values that are not single numbers. Each is a string, or a slice of a tensor along an axis.
#
# With the tensor reshaped to [outer, length, inner], record r is tensor[:, r, :]: `outer` rows of `inner` elements.

from libc.stdint cimport int64_t, uint64_t

from contract.byte_hashes cimport read_word
from contract.call cimport STRING, Call, Lanes, Tensor
from contract.keys cimport KeyRule, canonical, is_nan, key_rule, to_ordinal, type_width
from contract.numbers cimport load_key
from contract.strings cimport compare_strings, string_at
from core.base.vector cimport trailing_zeros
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


cdef inline int64_t first_unlike(const Records* records, int64_t one, int64_t other, int64_t count) noexcept nogil:
    """Return how many of the `count` numbers at two flat positions have the same ordinals."""
    cdef const char* left = <const char*>records.tensor.data + one * records.width
    cdef const char* right = <const char*>records.tensor.data + other * records.width
    cdef int64_t i, same_bytes = 0
    while same_bytes + 8 <= count * records.width and read_word(left + same_bytes) == read_word(right + same_bytes):
        same_bytes += 8
    for i in range(same_bytes >> trailing_zeros(records.width), count):
        if ordinal_at(records, one + i) != ordinal_at(records, other + i):
            return i
    return count


cdef inline int64_t first_difference(
    const Records* records, int64_t one, int64_t other, int64_t start, int64_t limit
) noexcept nogil:
    """Return the first element from `start` on in which two records of numbers differ, if it is before `limit`.

    Otherwise return `limit`.
    """
    cdef int64_t row, column, count, same, inner = records.lanes.inner
    for row in range(start // inner if start >= inner else 0, records.lanes.outer):
        column = max(0, start - row * inner)
        count = min(inner, limit - row * inner) - column
        if count <= 0:
            break
        same = first_unlike(
            records, row_start(records, one, row) + column, row_start(records, other, row) + column, count
        )
        if same < count:
            return row * inner + column + same
    return limit


cdef inline int compare_records(const Records* records, int64_t one, int64_t other) noexcept nogil:
    """Compare two records lexicographically, as memcmp does. NaNs tie."""
    cdef int64_t row, start, at, inner = records.lanes.inner, distance = (other - one) * inner
    cdef int order
    for row in range(records.lanes.outer):
        start = row_start(records, one, row)
        if records.width:
            at = start + first_unlike(records, start, start + distance, inner)
            if at < start + inner:
                return -1 if ordinal_at(records, at) < ordinal_at(records, at + distance) else 1
            continue
        for at in range(start, start + inner):
            order = compare_strings(string_at(records.tensor, at), string_at(records.tensor, at + distance))
            if order:
                return order
    return 0


cdef inline bint has_nan(const Records* records, int64_t record) noexcept nogil:
    cdef int64_t row, start, at
    cdef uint64_t key, largest = 0
    for row in range(records.lanes.outer if is_float(records.rule) else 0):
        start = row_start(records, record, row)
        for at in range(start, start + records.lanes.inner):
            key = load_key(records.tensor.data, at, records.width)
            largest = max(largest, key & records.rule.reversed)
    return is_nan(largest, records.rule)
