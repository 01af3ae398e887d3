# The passes over segments' totals before and after their rows are pooled. Each works on contiguous elements.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from contract.call cimport BFLOAT16, FLOAT16, FLOAT32
from contract.keys cimport KeyRule, is_float_type, key_rule, type_width
from contract.numbers cimport integer_to_key, narrow_to_half, widen_half
from core.base.arithmetic cimport accumulator_width, is_half_type
from core.base.views cimport bits_t, view
from generated.names cimport REDUCTION_MAX, REDUCTION_MIN, REDUCTION_PROD

ctypedef fused real_t:
    float
    double


cdef inline int accumulator_type(int type) noexcept nogil:
    return <int>FLOAT32 if is_half_type(type) else type


cdef inline uint64_t repeated(uint64_t key, int width) noexcept nogil:
    """Return a word that is filled with the low `width` bytes of the key."""
    cdef uint64_t mask = <uint64_t>-1 >> 64 - 8 * width
    return (key & mask) * (<uint64_t>-1 // mask)


cdef inline uint64_t identity_of(int reduction, int type) noexcept nogil:
    """Return the bits of the accumulator that no row's value is changed by."""
    cdef KeyRule rule = key_rule(accumulator_type(type))
    if reduction == REDUCTION_MAX:
        return rule.sign | rule.infinity if is_float_type(type) else rule.sign
    if reduction == REDUCTION_MIN:
        return rule.infinity if is_float_type(type) else ~rule.sign
    return integer_to_key(reduction == REDUCTION_PROD, accumulator_type(type))


cdef inline uint64_t inverted_for(int reduction, int type) noexcept nogil:
    """Return the operand of KEEP_EXTREME."""
    cdef uint64_t top_bit = <uint64_t>1 << 8 * accumulator_width(type) - 1
    cdef uint64_t for_max = 0 if key_rule(type).sign else top_bit
    cdef uint64_t for_min = top_bit if is_float_type(type) else ~for_max
    return repeated(for_min if reduction == REDUCTION_MIN else for_max, accumulator_width(type))


cdef inline void fill(bits_t[::1] elements, bits_t key) noexcept nogil:
    cdef int64_t i
    for i in range(elements.shape[0]):
        elements[i] = key


cdef inline void fill_totals(char* totals, int64_t count, int width, uint64_t key) noexcept nogil:
    if key == 0 or width == 1:
        memset(totals, <uint8_t>key, count * width)
    elif width == 2:
        fill[uint16_t](view(<uint16_t*>totals, count), key)
    elif width == 4:
        fill[uint32_t](view(<uint32_t*>totals, count), key)
    else:
        fill[uint64_t](view(<uint64_t*>totals, count), key)


cdef inline void load_totals(const char* initial, int64_t count, int type, char* totals) noexcept nogil:
    if not is_half_type(type):
        memcpy(totals, initial, count * type_width(type))
        return
    cdef uint16_t[::1] halves = view(<uint16_t*>initial, count)
    cdef int64_t i
    for i in range(count):
        (<float*>totals)[i] = widen_half(halves[i], FLOAT16) if type == FLOAT16 else widen_half(halves[i], BFLOAT16)


cdef inline void narrow_totals(const float* totals, int type, uint16_t[::1] halves) noexcept nogil:
    cdef int64_t i
    for i in range(halves.shape[0] if type == FLOAT16 else 0):
        halves[i] = narrow_to_half(totals[i], FLOAT16)
    for i in range(halves.shape[0] if type == BFLOAT16 else 0):
        halves[i] = narrow_to_half(totals[i], BFLOAT16)


cdef inline void divide_totals(
    real_t* totals, int64_t stride, int64_t columns, const int64_t[::1] sizes, real_t* weight_sums
) noexcept nogil:
    """Divide each segment's totals by the sum of its weights, if there are any, or else by its size."""
    cdef int64_t segment, i
    cdef real_t divisor
    for segment in range(sizes.shape[0]):
        divisor = weight_sums[segment] if weight_sums else <real_t>sizes[segment]
        if columns == 1:
            totals[segment * stride] = totals[segment * stride] / divisor if divisor != 0 else 0
            continue
        for i in range(segment * stride, segment * stride + columns):
            totals[i] = totals[i] / divisor if divisor != 0 else 0


cdef inline void clear_empty(bits_t* totals, int64_t stride, int64_t columns, const int64_t[::1] sizes) noexcept nogil:
    cdef int64_t segment
    for segment in range(sizes.shape[0]):
        if columns == 1:
            totals[segment * stride] &= <bits_t>-(sizes[segment] != 0)
        elif sizes[segment] == 0:
            memset(totals + segment * stride, 0, columns * sizeof(bits_t))


cdef inline void clear_empty_totals(
    char* totals, int width, int64_t stride, int64_t columns, const int64_t[::1] sizes
) noexcept nogil:
    if width == 1:
        clear_empty[uint8_t](<uint8_t*>totals, stride, columns, sizes)
    elif width == 2:
        clear_empty[uint16_t](<uint16_t*>totals, stride, columns, sizes)
    elif width == 4:
        clear_empty[uint32_t](<uint32_t*>totals, stride, columns, sizes)
    else:
        clear_empty[uint64_t](<uint64_t*>totals, stride, columns, sizes)
