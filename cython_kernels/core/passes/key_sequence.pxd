# One or more tensors, read as a single sequence of keys without concatenating them.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from contract.call cimport UINT64, Tensor
from contract.keys cimport KeyRule, canonical, is_nan, key_rule
from core.base.checks cimport invariant
from core.base.views cimport bits_t, view

cdef struct KeySequence:
    const Tensor* tensors
    const int64_t* ends  # Where each tensor ends in the sequence; unused if there is only one.
    int64_t tensor_count
    int64_t size
    KeyRule rule


cdef inline KeySequence sequence_of(const Tensor* tensor, KeyRule rule) noexcept nogil:
    return KeySequence(tensor, NULL, 1, tensor.size, rule)


cdef inline KeyRule plain_bits() noexcept nogil:
    """Return the rule under which keys of any width are just their bits, with no sign, -0 or NaN."""
    return key_rule(UINT64)


cdef inline bint is_float(KeyRule rule) noexcept nogil:
    return rule.reversed != 0


cdef inline int64_t count_nans(const bits_t[::1] keys, KeyRule rule) noexcept nogil:
    cdef int64_t i, count = 0
    if is_float(rule):
        for i in range(keys.shape[0]):
            count += is_nan(keys[i], rule)
    return count


cdef inline bint canonicalise(const bits_t[::1] keys, KeyRule rule, bits_t[::1] out) noexcept nogil:
    """Write the canonical form of each key, and tell whether any is NaN."""
    cdef bits_t key, any_nan = 0
    cdef int64_t i
    for i in range(keys.shape[0]):
        key = keys[i]
        any_nan |= is_nan(key, rule)
        out[i] = canonical(key, rule)
    return any_nan != 0


cdef inline int64_t copy_comparable(bits_t* source, int64_t count, KeyRule rule, bits_t* target) noexcept nogil:
    """Copy keys in canonical form, leaving out NaN, which equals nothing. Return the number copied."""
    cdef bits_t[::1] out = view(target, count)
    cdef bits_t key
    cdef int64_t i, kept = 0
    if count == 0:
        return 0
    if not is_float(rule):
        memcpy(target, source, count * sizeof(bits_t))
        return count
    if not canonicalise[bits_t](view(source, count), rule, out):
        return count
    for i in range(count):
        key = out[i]
        out[kept] = key
        kept += not is_nan(key, rule)
    return kept


cdef inline int64_t tensor_at(const KeySequence* sequence, int64_t position) noexcept nogil:
    """Return the index of the tensor that holds this position of the sequence."""
    cdef int64_t middle, low = 0, high = sequence.tensor_count - 1
    while low < high:
        middle = (low + high) // 2
        if sequence.ends[middle] <= position:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline int64_t tensor_start(const KeySequence* sequence, int64_t index) noexcept nogil:
    return sequence.ends[index - 1] if index else 0


cdef inline bits_t[::1] read_canonical(bits_t* source, int64_t count, KeyRule rule, bits_t* buffer) noexcept nogil:
    """Return the keys in canonical form, NaN included. Integers are viewed in place; floats go to `buffer`."""
    if not is_float(rule):
        return view(source, count)
    canonicalise[bits_t](view(source, count), rule, view(buffer, count))
    return view(buffer, count)


cdef inline bits_t[::1] read_keys(
    const KeySequence* sequence, int64_t start, int64_t stop, bits_t* buffer
) noexcept nogil:
    """Return the keys of [start, stop) in canonical form, leaving out NaN. They may be copied to `buffer`."""
    cdef int64_t index = tensor_at(sequence, start)
    cdef int64_t offset = start - tensor_start(sequence, index)
    cdef const Tensor* tensor = &sequence.tensors[index]
    cdef int64_t count, filled = 0
    invariant(0 <= start < stop <= sequence.size, "a range lies within its sequence")
    if not is_float(sequence.rule) and stop - start <= tensor.size - offset:
        return view(<bits_t*>tensor.data + offset, stop - start)
    while start < stop:
        count = min(stop - start, tensor.size - offset)
        filled += copy_comparable(<bits_t*>tensor.data + offset, count, sequence.rule, buffer + filled)
        start += count
        offset = 0
        tensor += 1
    return view(buffer, filled)
