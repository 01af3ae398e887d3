# Total-order keys: a cheaper stand-in for ordinals, for a pass over every key of a lane.
#
# They sort as ordinals do, but tell apart what ordinals hold equal, which spares the tests for zero and NaN:
#
#   -inf ... -0  +0 ... +inf  NaNs with a clear sign bit  NaNs with a set one
#
# Keys that tie are adjacent, so all that sort up to a given key are one range, which one comparison tests.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t

from contract.keys cimport KeyRule, canonical, from_ordinal, is_nan
from core.base.views cimport bits_t
from core.passes.key_sequence cimport is_float
from core.sorting.ordinals cimport Order

# The keys whose signed form, plus `offset`, is at most `last`, compared as signed integers.
cdef struct Window:
    int64_t offset
    int64_t last


cdef inline bint is_signed_at_most(bits_t one, bits_t other) noexcept nogil:
    if bits_t is uint8_t:
        return <int8_t>one <= <int8_t>other
    elif bits_t is uint16_t:
        return <int16_t>one <= <int16_t>other
    elif bits_t is uint32_t:
        return <int32_t>one <= <int32_t>other
    else:
        return <int64_t>one <= <int64_t>other


cdef inline bits_t signed_form(bits_t key, KeyRule rule) noexcept nogil:
    """Turn a float's sign and magnitude into a signed integer that sorts alike. Integers stay as they are."""
    return key ^ (<bits_t>rule.reversed & <bits_t>-<bits_t>(key >> 8 * sizeof(bits_t) - 1))


cdef inline bits_t lowest_form(KeyRule rule, bits_t* _width) noexcept nogil:
    """Return the signed form of the least value."""
    return signed_form[bits_t](rule.sign | rule.infinity, rule) if is_float(rule) else <bits_t>rule.sign


cdef inline bits_t total_key_of(bits_t key, Order order, bits_t lowest) noexcept nogil:
    return <bits_t>(signed_form[bits_t](key, order.rule) - lowest) ^ <bits_t>order.flip


cdef inline bits_t key_of_total(bits_t total_key, Order order) noexcept nogil:
    cdef bits_t form = <bits_t>(total_key ^ order.flip) + lowest_form[bits_t](order.rule, NULL)
    return signed_form[bits_t](form, order.rule)


cdef inline bits_t key_of_ordinal(bits_t ordinal, Order order) noexcept nogil:
    ordinal ^= <bits_t>order.flip
    return from_ordinal(ordinal, order.rule)


cdef inline bint window_up_to(bits_t key, Order order, bint takes_ties, Window* window) noexcept nogil:
    """Set `window` to the keys that sort before `key`, and perhaps its ties. Return False if there are none."""
    cdef bits_t one = key, other = key, lowest = lowest_form[bits_t](order.rule, NULL)
    cdef bits_t top_bit = <bits_t>1 << 8 * sizeof(bits_t) - 1
    if is_nan(key, order.rule):
        one, other = order.rule.infinity + 1, order.rule.sign + order.rule.infinity + 1
    elif is_float(order.rule) and canonical(key, order.rule) == 0:
        one, other = order.rule.sign, 0
    one, other = total_key_of[bits_t](one, order, lowest), total_key_of[bits_t](other, order, lowest)
    cdef bits_t last = max(one, other) if takes_ties else <bits_t>(min(one, other) - 1)
    # In descending order, the window ends at the greatest signed form instead of starting at the least.
    cdef bits_t start = lowest + (<bits_t>~last & <bits_t>order.flip)
    window[0] = Window(<bits_t>(top_bit - start), <bits_t>(top_bit + last))
    return takes_ties or min(one, other) > 0


cdef inline bint is_in_window(bits_t key, KeyRule rule, Window window) noexcept nogil:
    return is_signed_at_most[bits_t](signed_form[bits_t](key, rule) + <bits_t>window.offset, <bits_t>window.last)
