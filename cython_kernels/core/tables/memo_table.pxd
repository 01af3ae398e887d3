# A memo table, for dictionary encoding on one thread: it gives each distinct key a code, 0, 1, 2 and so on, in the
# order of first appearance.
#
# With hashing, a position table maps each key to its code. It grows with the count, so a table of few keys stays in L1.
# With a dense range, a direct-address table has a slot for each value, and one more that stays empty for a NaN outside
# the range. A slot holds a code plus one, or 0 if it is empty.
#
# Invariants:
# - A position table is at most 5/8 full, so every probe ends.
# - count <= capacity. The arrays are reserved once, for `capacity`, and encode_keys gives up when the codes run out.
# - Each NaN gets a new code, and no slot.

from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport BAD_INPUT, Call
from contract.keys cimport KeyRule, is_nan
from contract.messages cimport fail, failed
from core.base.checks cimport invariant
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, LOOKAHEAD, likely, read_once
from core.base.views cimport BLOCK, bits_t, view, wide_t
from core.tables.bitmap cimport KeyRange
from core.tables.position_table cimport (
    ABSENT, are_many_repeats, find_or_insert, insert_positions, list_misses, position_buckets_for, read_homes,
)
from core.tables.table cimport Table, find_homes, prefetch_ahead, reserve_table

cdef enum:
    GROWTH = 4
    # A table is planned for up to this many keys more than are expected. While it stays in L2, it gains more from
    # seldom overflowing a bucket than it loses by its size.
    SPARE_KEYS = 4096

cdef struct MemoTable:
    uint32_t* slots  # The direct-address table, or NULL.
    KeyRange key_range
    Table table
    int64_t planned_count  # The keys that would fill half of `table`.
    void* keys  # With hashing, the key of each code.
    int64_t hashed_count  # The keys so far, repeats included.
    bint expects_repeats
    KeyRule rule
    int64_t* firsts  # For each code, the position at which its key first came.
    int64_t count
    int64_t capacity
    int64_t expected_count  # A hint for clear_memo_table.


cdef inline bint reserve_memo_table(
    Call* call, MemoTable* memo, int64_t capacity, KeyRule rule, const KeyRange* dense, size_t width
) noexcept nogil:
    """Reserve room for `capacity` codes. `dense` is the range of the keys, or NULL to hash them."""
    if capacity >= UINT32_MAX - 2:
        return fail(call, BAD_INPUT, "cannot tell 2^32 or more 16-bit NaNs apart" if dense else "too many values")
    memo.rule = rule
    memo.capacity = capacity
    memo.expected_count = 0
    memo.firsts = <int64_t*>reserve(call, capacity, 8)
    memo.slots = <uint32_t*>reserve(call, dense.size + 1, 4) if dense else NULL
    if dense:
        memo.key_range = dense[0]
    else:
        memo.keys = reserve(call, capacity, width)
        reserve_table(call, &memo.table, position_buckets_for(capacity + 1, width), 1)
    return not failed(call)


cdef inline void clear_table(MemoTable* memo, int64_t planned_count, size_t width) noexcept nogil:
    memo.planned_count = min(planned_count, memo.capacity + 1)
    memo.table.buckets = position_buckets_for(memo.planned_count, width)
    memset(memo.table.slots, 0xFF, <size_t>memo.table.buckets * CACHE_LINE)


cdef inline void clear_memo_table(MemoTable* memo, bits_t* _width) noexcept nogil:
    """Empty the table. Call this before its first use too."""
    memo.count = memo.hashed_count = 0
    memo.expects_repeats = False
    if memo.slots:
        memset(memo.slots, 0, (memo.key_range.size + 1) * 4)
    else:
        clear_table(memo, memo.expected_count + min(memo.expected_count, SPARE_KEYS) + 2 * BLOCK, sizeof(bits_t))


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


cdef inline void grow_table(MemoTable* memo, wide_t* _width) noexcept nogil:
    cdef wide_t[::1] keys
    cdef int32_t codes[BLOCK]
    cdef int64_t i, start = 0
    # If n draws from d values have r repeats, d is about n^2 / 2r, as in the birthday problem.
    cdef int64_t estimate = memo.count // 2 * memo.count // (memo.hashed_count - memo.count + 1)
    clear_table(memo, max(GROWTH * memo.planned_count, estimate + estimate // 4), sizeof(wide_t))
    while start < memo.count:
        keys = view(<wide_t*>memo.keys + start, min(BLOCK, memo.count - start))
        for i in range(keys.shape[0]):
            codes[i] = ABSENT if is_nan(keys[i], memo.rule) else <int32_t>(start + i)
        insert_positions[wide_t](&memo.table, keys, view(&codes[0], keys.shape[0]), False)
        start += BLOCK


cdef inline int32_t encode_one(MemoTable* memo, uint32_t home, wide_t key, int64_t position) noexcept nogil:
    """Return the key's code. If it is new and the codes have run out, `count` passes `capacity`."""
    cdef int32_t code = ABSENT
    if likely(not is_nan(key, memo.rule)):
        code = find_or_insert(&memo.table, home, key, <int32_t>memo.count)
    if code == ABSENT:
        code = <int32_t>memo.count
        if likely(memo.count < memo.capacity):
            memo.firsts[memo.count] = position
            (<wide_t*>memo.keys)[memo.count] = key
        memo.count += 1
    return code


cdef inline bint encode_by_hash(
    MemoTable* shared, const wide_t[::1] keys, int64_t position, int32_t[::1] codes
) noexcept nogil:
    """Encode as insert_positions inserts: in one pass while most keys are new, and otherwise the known keys first."""
    cdef MemoTable memo = shared[0]
    cdef uint32_t buffer[BLOCK + LOOKAHEAD]
    cdef uint32_t misses[BLOCK]
    cdef uint32_t[::1] homes
    cdef int64_t i, j
    if memo.expects_repeats:
        homes = read_homes[wide_t](&memo.table, keys, buffer, codes)
        for j in range(list_misses(&memo.table, homes, codes, misses)):
            i = misses[j]
            codes[i] = encode_one[wide_t](&memo, homes[i], read_once(keys[i]), position + i)
            if memo.count > memo.capacity:
                return False
    else:
        homes = find_homes[wide_t](&memo.table, keys, buffer)
        for i in range(keys.shape[0]):
            prefetch_ahead(&memo.table, homes, i)
            codes[i] = encode_one[wide_t](&memo, homes[i], read_once(keys[i]), position + i)
            if memo.count > memo.capacity:
                return False
    shared.expects_repeats = are_many_repeats(memo.count - shared.count, keys.shape[0])
    shared.count = memo.count
    shared.hashed_count += keys.shape[0]
    return True


cdef inline bint encode_keys(
    MemoTable* memo, const bits_t[::1] keys, int64_t position, uint32_t[::1] codes
) noexcept nogil:
    """Write the codes of up to BLOCK canonical keys, the first at `position`. Return False if the codes run out."""
    invariant(keys.shape[0] <= BLOCK, "a block fits its buffers")
    invariant(memo.count <= memo.capacity, "a memo table is within its capacity")
    if bits_t in wide_t:
        if memo.slots == NULL:
            if 4 * min(memo.count + keys.shape[0], memo.capacity + 1) > 5 * memo.planned_count:
                grow_table[bits_t](memo, NULL)
            return encode_by_hash[bits_t](memo, keys, position, view(<int32_t*>&codes[0], keys.shape[0]))
    return encode_directly[bits_t](memo, keys, position, codes)
