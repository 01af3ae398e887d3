# Converts keys to ordinals and back. An ordinal is an unsigned integer that sorts as its key should (a normalised key).
#
# The sorts and the search compare only ordinals, so they serve every numeric type and both directions.

from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from contract.keys cimport KeyRule, canonical, from_ordinal, is_nan, key_rule, to_ordinal
from core.base.vector cimport compress, pack_flags, popcount
from core.base.views cimport bits_t, ceil_div, wide_t
from core.passes.key_sequence cimport is_float, plain_bits

cdef enum:
    BITS_OF_ONE = 0x3F800000  # The float32 1.0.
    LOGARITHM_BITS = 30  # The bits of the largest result of logarithm_of.

cdef struct Order:
    KeyRule rule
    uint64_t flip  # All ones for a descending order. Ties stay ties, so a stable sort stays stable.


cdef inline Order order_of(int type, bint descending) noexcept nogil:
    return Order(key_rule(type), UINT64_MAX if descending else 0)


cdef inline Order plain_order() noexcept nogil:
    """Return the order under which keys are their own ordinals."""
    return Order(plain_bits(), 0)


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


cdef inline uint32_t logarithm_of(wide_t distance) noexcept nogil:
    """Return about 2^23 log2(distance + 1), from the bits of a float. It never decreases as the distance grows."""
    cdef float rounded = <float>distance + 1
    cdef uint32_t bits
    memcpy(&bits, &rounded, 4)
    return bits - BITS_OF_ONE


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
    bits_t key, const bits_t[::1] source, Order order, bits_t[::1] ordered
) noexcept nogil:
    """Restore the bits of the sorted keys that tie with `key`. The sort is stable, so they are in input order."""
    cdef uint8_t flags[64]
    cdef bits_t wanted = ordinal_of[bits_t](key, order)
    cdef int64_t block, i, length, count = ordered.shape[0], position = lower_bound[bits_t](ordered, key, order)
    cdef uint64_t tied
    for block in range(ceil_div(count, 64)):
        length = min(64, count - 64 * block)
        for i in range(length):
            flags[i] = ordinal_of[bits_t](source[64 * block + i], order) == wanted
        tied = pack_flags(flags) & UINT64_MAX >> 64 - length
        # There are more ties than room only if the caller has changed the input.
        if tied and popcount(tied) <= count - position:
            compress(&source[64 * block], tied, &ordered[position], sizeof(bits_t), False)
            position += popcount(tied)


cdef inline void restore_float_bits(const bits_t[::1] source, Order order, bits_t[::1] ordered) noexcept nogil:
    """Give sorted zeros and NaNs their original bits. No other keys share an ordinal but differ in bits."""
    cdef bits_t key, any_negative_zero = 0, any_nan = 0
    cdef int64_t i
    for i in range(source.shape[0] if is_float(order.rule) else 0):
        key = source[i]
        any_negative_zero |= key == <bits_t>order.rule.sign
        any_nan |= is_nan(key, order.rule)
    if any_negative_zero:
        restore_bits_of[bits_t](0, source, order, ordered)
    if any_nan:
        restore_bits_of[bits_t](<bits_t>UINT64_MAX, source, order, ordered)
