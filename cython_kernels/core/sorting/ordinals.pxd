# Converts keys to ordinals and back. An ordinal is an unsigned integer that sorts as its key should (a normalised key).
#
# The sorts and the search compare only ordinals, so they serve every numeric type and both directions.

from libc.stdint cimport UINT64_MAX, int64_t, uint64_t

from contract.keys cimport KeyRule, canonical, from_ordinal, key_rule, to_ordinal
from core.base.views cimport bits_t, wide_t
from core.passes.key_sequence cimport is_float

cdef struct Order:
    KeyRule rule
    uint64_t flip  # All ones for a descending order. Ties stay ties, so a stable sort stays stable.


cdef inline Order order_of(int type, bint descending) noexcept nogil:
    return Order(key_rule(type), UINT64_MAX if descending else 0)


cdef inline bits_t ordinal_of(bits_t key, Order order) noexcept nogil:
    key = canonical(key, order.rule)
    return <bits_t>to_ordinal(key, order.rule) ^ <bits_t>order.flip


cdef inline void write_ordinals(const bits_t[::1] keys, Order order, wide_t[::1] ordinals) noexcept nogil:
    cdef bits_t flip = <bits_t>(order.rule.sign ^ order.flip)
    cdef int64_t i
    if is_float(order.rule):
        for i in range(keys.shape[0]):
            ordinals[i] = <wide_t>ordinal_of[bits_t](keys[i], order)
    else:
        for i in range(keys.shape[0]):
            ordinals[i] = <wide_t>(keys[i] ^ flip)


cdef inline void restore_keys(const wide_t[::1] ordinals, Order order, bits_t[::1] keys) noexcept nogil:
    """Convert ordinals back to keys. That loses the sign of -0 and the bits of a NaN: see restore_float_bits."""
    cdef bits_t ordinal
    cdef int64_t i
    for i in range(ordinals.shape[0]):
        ordinal = <bits_t>(ordinals[i] ^ order.flip)
        keys[i] = from_ordinal(ordinal, order.rule)


cdef inline int64_t lower_bound(const bits_t[::1] ordered, bits_t key, Order order) noexcept nogil:
    """Return the first position in `ordered` whose key doesn't sort before `key`."""
    cdef int64_t middle, low = 0, high = ordered.shape[0]
    while low < high:
        middle = (low + high) // 2
        if ordinal_of[bits_t](ordered[middle], order) < ordinal_of[bits_t](key, order):
            low = middle + 1
        else:
            high = middle
    return low


cdef inline void restore_bits_of(
    bits_t key, const bits_t[::1] source, Order order, const int64_t* indices, bits_t[::1] ordered
) noexcept nogil:
    """Restore the bits of the sorted keys that tie with `key`. The sort is stable, so they are in input order."""
    cdef bits_t wanted = ordinal_of[bits_t](key, order)
    cdef int64_t i = 0, count = ordered.shape[0], position = lower_bound[bits_t](ordered, key, order)
    while i < count and position < count and ordinal_of[bits_t](ordered[position], order) == wanted:
        if indices:
            ordered[position] = source[indices[position]]
            position += 1
        else:
            key = source[i]
            if ordinal_of[bits_t](key, order) == wanted:
                ordered[position] = key
                position += 1
            i += 1


cdef inline void restore_float_bits(
    const bits_t[::1] source, Order order, const int64_t* indices, bits_t[::1] ordered
) noexcept nogil:
    """Give sorted zeros and NaNs their original bits. No other keys share an ordinal but differ in bits."""
    if is_float(order.rule):
        restore_bits_of[bits_t](0, source, order, indices, ordered)
        restore_bits_of[bits_t](<bits_t>UINT64_MAX, source, order, indices, ordered)
