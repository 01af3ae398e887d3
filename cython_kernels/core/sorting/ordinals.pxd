# Keys as unsigned integers that ascend in the order asked for, and back.

from libc.stdint cimport UINT64_MAX, int64_t, uint64_t

from contract.keys cimport KeyRule, canonical, from_ordinal, key_rule, to_ordinal
from core.base.views cimport bits_t, wide_t
from core.passes.key_sequence cimport is_float

cdef struct Order:
    KeyRule rule
    uint64_t flip  # All ones to go down. Ties stay ties, so a stable sort is stable either way.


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
    """The keys come back with every zero positive, and all NaNs alike."""
    cdef bits_t ordinal
    cdef int64_t i
    for i in range(ordinals.shape[0]):
        ordinal = <bits_t>(ordinals[i] ^ order.flip)
        keys[i] = from_ordinal(ordinal, order.rule)


cdef inline int64_t lower_bound(const bits_t[::1] ordered, bits_t key, Order order) noexcept nogil:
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
    """Give the sorted keys that are level with `key` the bits that they had. They are in the source's order."""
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
    """Zeros and NaNs are the only keys that share an ordinal but differ in their bits."""
    if is_float(order.rule):
        restore_bits_of[bits_t](0, source, order, indices, ordered)
        restore_bits_of[bits_t](<bits_t>UINT64_MAX, source, order, indices, ordered)
