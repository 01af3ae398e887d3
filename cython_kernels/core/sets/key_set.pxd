# The set behind IsIn, IsInRow and ListDiff: it is built from members, and then tested with probes.
#
# methods/membership.pxd chooses the method. Each compares bits only, so float members are first expanded to all the
# bit patterns that equal them.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport STRING, Call, Tensor
from contract.keys cimport KeyRule, is_float_type, key_rule, type_width
from contract.messages cimport failed
from core.base.parallel cimport LOOKUP_GRAIN, STREAM_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, MINIMUM_BEATS_COMPARE, prefetch_sequential
from core.base.views cimport BLOCK, bits_t, ceil_div, view, wide_t
from core.methods.membership cimport SET_AS_BITMAP, SET_BY_COMPARING, SET_OF_STRINGS, SetMethod, method_for_set
from core.methods.tables cimport CONSTANT_LOOKUPS, should_prefilter
from core.passes.key_sequence cimport KeySequence, copy_comparable, plain_bits, sequence_of
from core.passes.selection cimport Selection, count_selected, reserve_selection, store_flags, write_selected
from core.sets.filling cimport Entries, ProbeTable, build_probe_table, table_for
from core.sets.string_index cimport StringIndex, index_strings, test_strings
from core.tables.bitmap cimport KeyRange, build_bitmap, test_bits
from core.tables.table cimport test_members

cdef enum:
    COMPARES_PER_PASS = 8
    SHORT_PASS = 2  # For the smallest sets, which then cost no more than reading the keys.
    COMPARE_BATCH_BYTES = 1024  # Bytes of keys between prefetches.

cdef struct KeySet:
    int width
    SetMethod method
    void* members  # For SET_BY_COMPARING. They are padded to whole passes by repeating the first.
    int64_t member_count
    KeyRange key_range
    uint64_t* bitmap
    ProbeTable table
    StringIndex strings

cdef struct LookupJob:
    const KeySet* key_set
    const Tensor* probes
    bint invert
    uint8_t* flags  # The result as a byte for each probe; or NULL.
    Selection* selection  # The result as a bit for each probe; or NULL.


cdef inline bint expand_float_members(Call* call, Tensor* members, bits_t* _width) noexcept nogil:
    """Replace float members by the bit patterns that equal one: drop each NaN, and give a zero both signs."""
    cdef KeyRule rule = key_rule(call.type)
    cdef bits_t[::1] patterns = view(<bits_t*>reserve(call, members.size + 1, sizeof(bits_t)), members.size + 1)
    cdef bits_t has_zero = 0
    cdef int64_t i, count
    if failed(call):
        return False
    count = copy_comparable(<bits_t*>members.data, members.size, rule, &patterns[0])
    for i in range(count):
        has_zero |= patterns[i] == 0
    # -0 is appended, and counts only if 0 is a member.
    patterns[count] = <bits_t>rule.sign
    members.data = &patterns[0]
    members.size = count + has_zero
    return True


cdef inline bint fill_set(Call* call, KeySet* key_set, Tensor members, int64_t lookups, bits_t* _width) noexcept nogil:
    cdef bint floats = is_float_type(call.type)
    cdef bits_t[::1] padded
    cdef KeySequence sequence
    cdef Entries entries
    cdef int64_t i, pass_length
    if floats and not expand_float_members[bits_t](call, &members, NULL):
        return False
    sequence = sequence_of(&members, plain_bits() if floats else key_rule(call.type))
    key_set.method = method_for_set[bits_t](call, &sequence, lookups, &key_set.key_range, NULL)
    if key_set.method == SET_OF_STRINGS:
        index_strings(call, &key_set.strings, &members, lookups)
    elif key_set.method == SET_BY_COMPARING:
        pass_length = SHORT_PASS if members.size <= SHORT_PASS else COMPARES_PER_PASS
        key_set.member_count = ceil_div(members.size, pass_length) * pass_length
        key_set.members = reserve(call, key_set.member_count, sizeof(bits_t))
        if failed(call):
            return False
        padded = view(<bits_t*>key_set.members, key_set.member_count)
        for i in range(padded.shape[0]):
            padded[i] = (<bits_t*>members.data)[i if i < members.size else 0]
    elif key_set.method == SET_AS_BITMAP:
        key_set.bitmap = build_bitmap[bits_t](call, &sequence, key_set.key_range, NULL, NULL)
    elif bits_t in wide_t:  # SET_AS_HASH_TABLE, which narrow keys never get.
        entries = Entries(
            keys=members.data, count=members.size, max_distinct=members.size, rule=plain_bits(), with_positions=False,
            original_positions=NULL,
        )
        build_probe_table[bits_t](call, &key_set.table, entries, lookups, NULL)
    return not failed(call)


cdef inline const KeySet* build_set(Call* call, const Tensor* members, int64_t lookups) noexcept nogil:
    """Return a set in scratch memory, or NULL on failure. It may go on reading the members' elements."""
    cdef KeySet* key_set = <KeySet*>reserve(call, 1, sizeof(KeySet))
    if failed(call):
        return NULL
    key_set.width = type_width(call.type)
    if key_set.width == 1:
        fill_set[uint8_t](call, key_set, members[0], lookups, NULL)
    elif key_set.width == 2:
        fill_set[uint16_t](call, key_set, members[0], lookups, NULL)
    elif key_set.width == 4:
        fill_set[uint32_t](call, key_set, members[0], lookups, NULL)
    else:
        fill_set[uint64_t](call, key_set, members[0], lookups, NULL)
    return NULL if failed(call) else key_set


cdef inline const KeySet* build_constant_set(Call* call, const Tensor* members) noexcept nogil:
    """Return a set for the many runs of a model. They only read it, so they can share it."""
    return build_set(call, members, CONSTANT_LOOKUPS)


cdef inline void compare_few(
    const bits_t[::1] keys, const bits_t* members, int member_count, uint8_t[::1] found
) noexcept nogil:
    """Set found[i] if keys[i] is a member. `member_count` is a constant, so the members stay in registers."""
    cdef bits_t few[COMPARES_PER_PASS]
    cdef bits_t equal, difference
    cdef int64_t i, j
    for j in range(member_count):
        few[j] = members[j]
    # The test is spelt in two ways, and the compiler drops the one that this instruction set doesn't use.
    for i in range(keys.shape[0]):
        equal = 0
        difference = <bits_t>-1
        for j in range(member_count):
            equal |= keys[i] == few[j]
            difference = min(difference, <bits_t>(keys[i] ^ few[j]))
        found[i] |= <uint8_t>(difference == 0 if MINIMUM_BEATS_COMPARE else equal)


cdef inline void compare_keys(bits_t* keys, const bits_t[::1] members, uint8_t[::1] found) noexcept nogil:
    cdef int64_t pass_number, line, count, start = 0
    memset(&found[0], 0, found.shape[0])
    while start < found.shape[0]:
        count = min(found.shape[0] - start, COMPARE_BATCH_BYTES // sizeof(bits_t))
        for line in range(COMPARE_BATCH_BYTES // CACHE_LINE):
            prefetch_sequential(<char*>(keys + start) + line * CACHE_LINE)
        for pass_number in range(members.shape[0] // COMPARES_PER_PASS):
            compare_few[bits_t](
                view(keys + start, count), &members[pass_number * COMPARES_PER_PASS], COMPARES_PER_PASS,
                view(&found[start], count),
            )
        if members.shape[0] == SHORT_PASS:
            compare_few[bits_t](view(keys + start, count), &members[0], SHORT_PASS, view(&found[start], count))
        start += count


cdef inline void test_keys(const KeySet* key_set, int worker, bits_t* keys, uint8_t[::1] found) noexcept nogil:
    if key_set.method == SET_BY_COMPARING:
        compare_keys[bits_t](keys, view(<bits_t*>key_set.members, key_set.member_count), found)
    elif key_set.method == SET_AS_BITMAP:
        test_bits[bits_t](keys, key_set.key_range, key_set.bitmap, found)
    elif bits_t in wide_t:  # SET_AS_HASH_TABLE, which narrow keys never get.
        test_members[bits_t](table_for[bits_t](&key_set.table, worker, NULL), view(keys, found.shape[0]), found)


cdef inline void look_up_range(LookupJob* job, int64_t start, int64_t stop, int worker, void* _width) noexcept nogil:
    cdef const KeySet* key_set = job.key_set
    cdef uint8_t buffer[BLOCK]
    cdef uint8_t[::1] found
    cdef int64_t i
    while start < stop:
        found = view(job.flags + start if job.flags else &buffer[0], min(BLOCK, stop - start))
        if key_set.method == SET_OF_STRINGS:
            test_strings(&key_set.strings, worker, job.probes, start, found)
        elif key_set.width == 1:
            test_keys(key_set, worker, <uint8_t*>job.probes.data + start, found)
        elif key_set.width == 2:
            test_keys(key_set, worker, <uint16_t*>job.probes.data + start, found)
        elif key_set.width == 4:
            test_keys(key_set, worker, <uint32_t*>job.probes.data + start, found)
        else:
            test_keys(key_set, worker, <uint64_t*>job.probes.data + start, found)
        if job.invert:
            for i in range(found.shape[0]):
                found[i] ^= 1
        if job.selection:
            store_flags(job.selection, start, buffer, found.shape[0])
        start += BLOCK


cdef inline void look_up(Call* call, LookupJob job) noexcept nogil:
    """Write whether each probe is in the set (or, with `invert`, is not) to `flags` or to `selection`."""
    cdef bint only_compares = job.key_set.method == SET_BY_COMPARING
    for_elements(call, task_of(look_up_range, &job), job.probes.size, STREAM_GRAIN if only_compares else LOOKUP_GRAIN)


cdef inline bint select_by_set(
    Call* call, const KeySet* key_set, const Tensor* probes, bint invert, Selection* selection
) noexcept nogil:
    """Select the probes that are in the set or, with `invert`, are not. A NULL set stands for a failure."""
    if key_set == NULL or not reserve_selection(call, selection, probes.size):
        return False
    look_up(call, LookupJob(key_set, probes, invert, NULL, selection))
    return count_selected(call, selection)


cdef inline const KeySet* build_set_for(Call* call, const Tensor* members, const Tensor* probes) noexcept nogil:
    """Return a set that is right for these probes only, or NULL on failure.

    If the members far outnumber the probes, it builds a set of the probes first, and keeps the members that are in
    that.
    """
    cdef Selection is_probed
    cdef Tensor filtered = members[0]
    if call.type == STRING or not should_prefilter(members.size, probes.size):
        return build_set(call, members, probes.size)
    if not select_by_set(call, build_set(call, probes, members.size), members, False, &is_probed):
        return NULL
    filtered.size = is_probed.count
    filtered.data = reserve(call, filtered.size, type_width(call.type))
    if failed(call):
        return NULL
    write_selected(call, &is_probed, members.data, <void*>filtered.data, type_width(call.type))
    return build_set(call, &filtered, probes.size)


cdef inline const KeySet* set_of_second_input(Call* call) noexcept nogil:
    """Return the set that was prepared when the model loaded, or else build one."""
    return <const KeySet*>call.prepared if call.prepared else build_set_for(call, &call.inputs[1], &call.inputs[0])
