# A memo table, for dictionary encoding on one thread: it gives each distinct key a code, 0, 1, 2 and so on, in the
# order of first appearance.
#
#   slots    [ 0 | 2 | 0 | 0 | 1 | 0 | 3 | 0 ]   a code plus one, or 0 for an empty slot
#   keys     [ - | 70 | 15 | 42 ]                indexed by code plus one
#   firsts       [  0 |  1 |  5 ]                indexed by code: the position at which the key first came
#
# With hashing, `slots` is an open-addressing table, probed linearly downwards. A slot has only 4 bytes, so the table
# can be mostly empty, and most keys lie in their home slot. It grows with the count, so a table of few keys stays in
# L1.
#
# With a dense range, `slots` is a direct-address table: it has a slot for each value, and one more that stays empty for
# a NaN outside the range. `keys` is then NULL.
#
# Invariants:
# - With hashing, at most 1 in MIN_SLOTS_PER_KEY slots is full, so every probe ends.
# - count <= capacity. The arrays are reserved once, for `capacity`, and encode_keys gives up when the codes run out.
# - Each NaN gets a new code, and no slot.

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport BAD_INPUT, Call
from contract.keys cimport KeyRule, is_nan
from contract.messages cimport fail, failed
from core.base.checks cimport invariant
from core.base.scratch cimport reserve
from core.base.vector cimport likely, read_once
from core.base.views cimport BLOCK, bits_t, view, wide_t
from core.passes.hashes cimport hash_keys
from core.passes.selection cimport positions_of_flags
from core.tables.bitmap cimport KeyRange

cdef enum:
    INITIAL_SLOTS_PER_KEY = 16  # Just after the table has grown, as far as its capacity allows.
    MIN_SLOTS_PER_KEY = 4

cdef struct MemoTable:
    uint32_t* slots
    uint32_t slot_count
    void* keys
    uint64_t seed
    KeyRange key_range
    KeyRule rule
    int64_t* firsts
    int64_t count
    int64_t capacity
    int64_t expected_count  # A hint: clear_memo_table makes slots for this many keys.


cdef inline bint reserve_memo_table(
    Call* call, MemoTable* memo, int64_t capacity, KeyRule rule, const KeyRange* dense, size_t width
) noexcept nogil:
    """Reserve room for `capacity` codes. `dense` is the range of the keys, or NULL to hash them."""
    if capacity >= (UINT32_MAX if dense else UINT32_MAX // MIN_SLOTS_PER_KEY):
        return fail(call, BAD_INPUT, "cannot tell 2^32 or more 16-bit NaNs apart" if dense else "too many values")
    memo.rule = rule
    memo.seed = call.seed
    memo.capacity = capacity
    memo.expected_count = 0
    memo.firsts = <int64_t*>reserve(call, capacity, 8)
    memo.keys = NULL if dense else reserve(call, capacity + 1, width)
    memo.slots = <uint32_t*>reserve(call, (dense.size if dense else MIN_SLOTS_PER_KEY * capacity) + 1, 4)
    if dense:
        memo.key_range = dense[0]
    return not failed(call)


cdef inline void clear_slots(MemoTable* memo, int64_t expected_keys) noexcept nogil:
    memo.slot_count = min(INITIAL_SLOTS_PER_KEY * expected_keys, MIN_SLOTS_PER_KEY * memo.capacity) + 1
    memset(memo.slots, 0, <size_t>memo.slot_count * 4)


cdef inline void clear_memo_table(MemoTable* memo, bits_t* _width) noexcept nogil:
    """Empty the table. Call this before its first use too."""
    memo.count = 0
    if memo.keys:
        (<bits_t*>memo.keys)[0] = 0
        clear_slots(memo, max(memo.expected_count, BLOCK // 2))
    else:
        memset(memo.slots, 0, (memo.key_range.size + 1) * 4)


cdef inline bint encode_directly(
    MemoTable* memo, const bits_t[::1] keys, int64_t position, uint32_t[::1] codes
) noexcept nogil:
    cdef uint32_t[::1] direct = view(memo.slots, memo.key_range.size + 1)
    cdef int64_t[::1] firsts = view(memo.firsts, memo.capacity)
    cdef bits_t lowest = <bits_t>memo.key_range.lowest
    cdef int64_t i, offset, count = memo.count, for_nan = memo.key_range.size
    cdef uint32_t entry
    for i in range(keys.shape[0]):
        offset = min(<uint64_t><bits_t>(keys[i] - lowest), <uint64_t>for_nan)
        entry = direct[offset]
        if not likely(entry):
            if count == firsts.shape[0]:
                return False
            firsts[count] = position + i
            count += 1
            entry = count
            if not is_nan(keys[i], memo.rule):
                direct[offset] = entry
        codes[i] = entry - 1
    memo.count = count
    return True


cdef inline void grow_slots(MemoTable* memo, wide_t* _width) noexcept nogil:
    """Rehash the keys into more slots."""
    clear_slots(memo, memo.count + BLOCK)
    cdef uint32_t[::1] slots = view(memo.slots, memo.slot_count)
    cdef wide_t[::1] keys
    cdef uint32_t homes[BLOCK]
    cdef int64_t i, slot, start = 1
    while start <= memo.count:
        keys = view(<wide_t*>memo.keys + start, min(BLOCK, memo.count + 1 - start))
        hash_keys[wide_t](keys, memo.seed, slots.shape[0], view(&homes[0], keys.shape[0]), False)
        for i in range(keys.shape[0]):
            if not is_nan(keys[i], memo.rule):
                slot = homes[i]
                while slots[slot]:
                    slot = (slot if slot else slots.shape[0]) - 1
                slots[slot] = start + i
        start += BLOCK


cdef inline int64_t encode_home_hits(
    const MemoTable* memo, const wide_t[::1] keys, const uint32_t[::1] homes, uint32_t[::1] codes, uint32_t* others
) noexcept nogil:
    """Encode, with no branch, the keys that are in their home slot. List the others, and return their number."""
    cdef uint32_t[::1] slots = view(memo.slots, memo.slot_count)
    cdef wide_t[::1] known = view(<wide_t*>memo.keys, memo.count + 1)
    cdef wide_t held[BLOCK]
    cdef uint8_t is_other[BLOCK]
    cdef int64_t i
    for i in range(keys.shape[0]):
        codes[i] = slots[homes[i]]
    for i in range(keys.shape[0]):
        held[i] = known[codes[i]]
    for i in range(keys.shape[0]):
        is_other[i] = (held[i] != keys[i]) | (codes[i] == 0)
        codes[i] -= 1
    return positions_of_flags(is_other, keys.shape[0], others)


cdef inline bint encode_by_hash(
    MemoTable* memo, const wide_t[::1] keys, int64_t position, uint32_t[::1] codes
) noexcept nogil:
    if MIN_SLOTS_PER_KEY * min(memo.count + keys.shape[0], memo.capacity) > memo.slot_count:
        grow_slots[wide_t](memo, NULL)
    cdef uint32_t buffer[BLOCK]
    cdef uint32_t others[BLOCK]
    cdef uint32_t[::1] homes = view(&buffer[0], keys.shape[0]), slots = view(memo.slots, memo.slot_count)
    cdef wide_t[::1] known = view(<wide_t*>memo.keys, memo.capacity + 1)
    cdef int64_t[::1] firsts = view(memo.firsts, memo.capacity)
    cdef KeyRule rule = memo.rule
    cdef int64_t i, j, slot, count = memo.count
    cdef uint32_t entry
    cdef wide_t key
    hash_keys[wide_t](keys, memo.seed, slots.shape[0], homes, False)
    for j in range(encode_home_hits[wide_t](memo, keys, homes, codes, others)):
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
            if likely(not is_nan(key, rule)):
                slots[slot] = entry
        codes[i] = entry - 1
    invariant(MIN_SLOTS_PER_KEY * count <= memo.slot_count, "a memo table's slots are mostly empty")
    memo.count = count
    return True


cdef inline bint encode_keys(
    MemoTable* memo, const bits_t[::1] keys, int64_t position, uint32_t[::1] codes
) noexcept nogil:
    """Write the codes of up to BLOCK canonical keys, the first at `position`. Return False if the codes run out."""
    invariant(keys.shape[0] <= BLOCK, "a block fits its buffers")
    invariant(memo.count <= memo.capacity, "a memo table is within its capacity")
    if bits_t in wide_t:
        if memo.keys:
            return encode_by_hash[bits_t](memo, keys, position, codes)
    return encode_directly[bits_t](memo, keys, position, codes)
