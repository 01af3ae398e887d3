# Numbers distinct keys in the order they first appear, on one thread.
#
# A slot holds only a number, and the keys are listed by number. So the slots can be mostly empty, which keeps most keys
# in their first, and can grow with the count of keys, which keeps a few of them in the first-level cache.

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport BAD_INPUT, Call
from contract.keys cimport KeyRule, is_nan
from contract.messages cimport fail, failed
from core.base.scratch cimport reserve
from core.base.vector cimport read_once, usually
from core.base.views cimport BLOCK, bits_t, view, wide_t
from core.streams.hashes cimport hash_keys
from core.streams.selection cimport list_flagged
from core.tables.bitmap cimport KeyRange

cdef enum:
    # Slots for each key: when they are laid out, and at least.
    AMPLE_SLOTS = 16
    LEAST_SLOTS = 4

cdef struct Numbering:
    uint32_t* slots  # Each has a number plus one, or 0.
    uint32_t slot_count
    void* keys  # By number plus one. NULL for a dense range, which has a slot for each value.
    uint64_t seed
    KeyRange key_range
    KeyRule rule
    int64_t* firsts  # The position at which each number was given.
    int64_t count
    int64_t capacity


cdef inline bint reserve_numbering(
    Call* call, Numbering* numbering, int64_t capacity, KeyRule rule, const KeyRange* dense, size_t width
) noexcept nogil:
    """Make room for `capacity` numbers. `dense` is the range of the keys, or NULL to hash them."""
    if capacity >= (UINT32_MAX if dense else UINT32_MAX // LEAST_SLOTS):
        return fail(call, BAD_INPUT, "cannot tell 2^32 or more 16-bit NaNs apart" if dense else "too many values")
    numbering.rule = rule
    numbering.seed = call.seed
    numbering.capacity = capacity
    numbering.firsts = <int64_t*>reserve(call, capacity, 8)
    numbering.keys = NULL if dense else reserve(call, capacity + 1, width)
    numbering.slots = <uint32_t*>reserve(call, (dense.size if dense else LEAST_SLOTS * capacity) + 1, 4)
    if dense:
        numbering.key_range = dense[0]
    return not failed(call)


cdef inline void clear_slots(Numbering* numbering, int64_t expected_keys) noexcept nogil:
    numbering.slot_count = min(AMPLE_SLOTS * expected_keys, LEAST_SLOTS * numbering.capacity) + 1
    memset(numbering.slots, 0, <size_t>numbering.slot_count * 4)


cdef inline void restart_numbering(Numbering* numbering, int64_t expected_keys, bits_t* _width) noexcept nogil:
    numbering.count = 0
    if numbering.keys:
        (<bits_t*>numbering.keys)[0] = 0
        clear_slots(numbering, max(expected_keys, BLOCK // 2))
    else:
        memset(numbering.slots, 0, (numbering.key_range.size + 1) * 4)


cdef inline bint number_directly(
    Numbering* numbering, const bits_t[::1] keys, int64_t position, uint32_t[::1] numbers
) noexcept nogil:
    cdef uint32_t[::1] direct = view(numbering.slots, numbering.key_range.size + 1)
    cdef int64_t[::1] firsts = view(numbering.firsts, numbering.capacity)
    cdef bits_t lowest = <bits_t>numbering.key_range.lowest
    cdef int64_t i, offset, count = numbering.count, for_nan = numbering.key_range.size
    cdef uint32_t entry
    for i in range(keys.shape[0]):
        offset = min(<uint64_t><bits_t>(keys[i] - lowest), <uint64_t>for_nan)
        entry = direct[offset]
        if not usually(entry):
            if count == firsts.shape[0]:
                return False
            firsts[count] = position + i
            count += 1
            entry = count
            if not is_nan(keys[i], numbering.rule):
                direct[offset] = entry
        numbers[i] = entry - 1
    numbering.count = count
    return True


cdef inline void grow_slots(Numbering* numbering, wide_t* _width) noexcept nogil:
    clear_slots(numbering, numbering.count + BLOCK)
    cdef uint32_t[::1] slots = view(numbering.slots, numbering.slot_count)
    cdef wide_t[::1] keys
    cdef uint32_t homes[BLOCK]
    cdef int64_t i, slot, start = 1
    while start <= numbering.count:
        keys = view(<wide_t*>numbering.keys + start, min(BLOCK, numbering.count + 1 - start))
        hash_keys[wide_t](keys, numbering.seed, slots.shape[0], view(&homes[0], keys.shape[0]), False)
        for i in range(keys.shape[0]):
            if not is_nan(keys[i], numbering.rule):
                slot = homes[i]
                while slots[slot]:
                    slot = (slot if slot else slots.shape[0]) - 1
                slots[slot] = start + i
        start += BLOCK


cdef inline int64_t number_from_home_slots(
    const Numbering* numbering, const wide_t[::1] keys, const uint32_t[::1] homes, uint32_t[::1] numbers,
    uint32_t* others,
) noexcept nogil:
    """Number, without a branch, the keys that are in their first slot. Lists the others, and counts them."""
    cdef uint32_t[::1] slots = view(numbering.slots, numbering.slot_count)
    cdef wide_t[::1] known = view(<wide_t*>numbering.keys, numbering.count + 1)
    cdef wide_t held[BLOCK]
    cdef uint8_t is_other[BLOCK]
    cdef int64_t i
    for i in range(keys.shape[0]):
        numbers[i] = slots[homes[i]]
    for i in range(keys.shape[0]):
        held[i] = known[numbers[i]]
    for i in range(keys.shape[0]):
        is_other[i] = (held[i] != keys[i]) | (numbers[i] == 0)
        numbers[i] -= 1
    return list_flagged(is_other, keys.shape[0], others)


cdef inline bint number_by_hash(
    Numbering* numbering, const wide_t[::1] keys, int64_t position, uint32_t[::1] numbers
) noexcept nogil:
    if LEAST_SLOTS * min(numbering.count + keys.shape[0], numbering.capacity) > numbering.slot_count:
        grow_slots[wide_t](numbering, NULL)
    cdef uint32_t buffer[BLOCK]
    cdef uint32_t others[BLOCK]
    cdef uint32_t[::1] homes = view(&buffer[0], keys.shape[0]), slots = view(numbering.slots, numbering.slot_count)
    cdef wide_t[::1] known = view(<wide_t*>numbering.keys, numbering.capacity + 1)
    cdef int64_t[::1] firsts = view(numbering.firsts, numbering.capacity)
    cdef KeyRule rule = numbering.rule
    cdef int64_t i, j, slot, count = numbering.count
    cdef uint32_t entry
    cdef wide_t key
    hash_keys[wide_t](keys, numbering.seed, slots.shape[0], homes, False)
    for j in range(number_from_home_slots[wide_t](numbering, keys, homes, numbers, others)):
        i = others[j]
        key, slot = read_once(keys[i]), homes[i]
        entry = slots[slot]
        while entry and known[entry] != key:
            slot = (slot if slot else slots.shape[0]) - 1
            entry = slots[slot]
        if entry == 0:
            if count == firsts.shape[0]:
                return False
            firsts[count] = position + i
            entry = count = count + 1
            known[entry] = key
            if usually(not is_nan(key, rule)):
                slots[slot] = entry
        numbers[i] = entry - 1
    numbering.count = count
    return True


cdef inline bint number_keys(
    Numbering* numbering, const bits_t[::1] keys, int64_t position, uint32_t[::1] numbers
) noexcept nogil:
    """Number up to BLOCK canonical keys, the first at `position`. False if the numbers run out."""
    if bits_t in wide_t:
        if numbering.keys:
            return number_by_hash[bits_t](numbering, keys, position, numbers)
    return number_directly[bits_t](numbering, keys, position, numbers)
