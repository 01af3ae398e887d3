# IndexOf's index of one row: a map from each key to its first position. methods/index_of.pxd chooses the method.
#
# Keys narrower than 32 bits are widened to 32 for compares and hashing. So most functions here have two fused types:
# bits_t is the width of the elements, and wide_t that of the keys in the index.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport Call, Tensor
from contract.keys cimport KeyRule, canonical, is_nan, key_rule, type_width
from contract.messages cimport check_row_length, failed
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, match_line, prefetch_sequential, trailing_zeros
from core.base.views cimport BLOCK, bits_t, view, wide_t
from core.lookups.broadcast_rows cimport Row
from core.methods.index_of cimport (
    COMPARED_LINES, INDEX_AS_ARRAY, INDEX_BY_COMPARING, INDEX_OF_STRINGS, INDEX_PREFILTERED, MAX_COMPARED_ROW,
    IndexMethod, method_for_index,
)
from core.passes.key_sequence cimport KeySequence, is_float, sequence_of
from core.passes.selection cimport Selection, write_positions, write_selected
from core.sets.filling cimport Entries, ProbeTable, build_probe_table, table_for
from core.sets.key_set cimport build_set, select_by_set
from core.sets.string_index cimport StringIndex, find_strings, index_strings
from core.tables.bitmap cimport NARROW_RANGE, KeyRange, offset_within
from core.tables.position_table cimport ABSENT, find_positions_in_table
from generated.names cimport Attributes

cdef struct KeyIndex:
    int type
    IndexMethod method
    Tensor keys
    void* lines  # For INDEX_BY_COMPARING: the canonical keys, padded to COMPARED_LINES cache lines.
    uint64_t comparable  # For INDEX_BY_COMPARING: a bit for each key that is neither padding nor NaN.
    KeyRange key_range
    int32_t* direct  # For INDEX_AS_ARRAY: the position of each value in the range, and then one ABSENT.
    ProbeTable table
    StringIndex strings


cdef inline wide_t[::1] widened(bits_t* keys, int64_t count, KeyRule rule, wide_t* buffer) noexcept nogil:
    """Return the keys at the wider type, in canonical form. They are copied to `buffer` if that changes them."""
    cdef bits_t[::1] source = view(keys, count)
    cdef wide_t[::1] out = view(buffer, count)
    cdef bits_t key
    cdef int64_t i
    if sizeof(bits_t) == sizeof(wide_t) and not is_float(rule):
        return view(<wide_t*>keys, count)
    for i in range(count):
        key = source[i]
        out[i] = <wide_t>canonical(key, rule)
    return out


cdef inline void index_by_comparing(Call* call, KeyIndex* index, bits_t* keys, wide_t* _wide) noexcept nogil:
    cdef KeyRule rule = key_rule(call.type)
    cdef int64_t i, count = index.keys.size
    cdef bits_t key
    index.lines = reserve(call, COMPARED_LINES, CACHE_LINE)
    if failed(call):
        return
    memset(index.lines, 0, COMPARED_LINES * CACHE_LINE)
    cdef wide_t[::1] lines = view(<wide_t*>index.lines, count)
    index.comparable = (<uint64_t>1 << count) - 1
    for i in range(count):
        key = keys[i]
        lines[i] = <wide_t>canonical(key, rule)
    for i in range(count if is_float(rule) else 0):
        key = <bits_t>lines[i]
        index.comparable ^= <uint64_t>is_nan(key, rule) << i


cdef inline void index_directly(Call* call, KeyIndex* index, bits_t* source) noexcept nogil:
    cdef bits_t[::1] keys = view(source, index.keys.size)
    cdef KeyRange key_range = index.key_range
    cdef int64_t i
    index.direct = <int32_t*>reserve(call, key_range.size + 1, 4)
    if failed(call):
        return
    memset(index.direct, 0xFF, (key_range.size + 1) * 4)
    cdef int32_t[::1] direct = view(index.direct, key_range.size)
    # Going backwards leaves a repeated key with its first position.
    for i in range(keys.shape[0] - 1, -1, -1):
        direct[offset_within[bits_t](keys[i], key_range)] = i


cdef inline void index_by_hash(
    Call* call, KeyIndex* index, bits_t* keys, int64_t count, const uint32_t* positions, int64_t lookups, wide_t* _wide
) noexcept nogil:
    """Build a position table. If the keys are only some of the row, `positions` says where in the row each is.

    They are then those that are looked up, so no more of them than that are distinct.
    """
    cdef KeyRule rule = key_rule(call.type)
    cdef int64_t max_distinct = min(count, lookups + BLOCK) if positions else count
    cdef Entries entries = Entries(keys, count, max_distinct, rule, True, positions)
    if sizeof(bits_t) < sizeof(wide_t):
        entries.max_distinct = min(max_distinct, NARROW_RANGE)
        entries.keys = reserve(call, count, sizeof(wide_t))
        if failed(call):
            return
        widened[bits_t, wide_t](keys, count, rule, <wide_t*>entries.keys)
    build_probe_table[wide_t](call, &index.table, entries, lookups, NULL)


cdef inline void index_prefiltered(
    Call* call, KeyIndex* index, const Tensor* probes, bits_t* keys, wide_t* _wide
) noexcept nogil:
    """Build a position table of only those keys that occur among the probes."""
    cdef Selection is_probed
    if not select_by_set(call, build_set(call, probes, index.keys.size), &index.keys, False, &is_probed):
        return
    cdef bits_t* filtered = <bits_t*>reserve(call, is_probed.count, sizeof(bits_t))
    cdef uint32_t* positions = <uint32_t*>reserve(call, is_probed.count, 4)
    if not failed(call):
        write_selected(call, &is_probed, keys, filtered, sizeof(bits_t))
        write_positions(call, &is_probed, 0, positions)
        index_by_hash[bits_t, wide_t](call, index, filtered, is_probed.count, positions, probes.size, NULL)


cdef inline void fill_index(Call* call, KeyIndex* index, const Row* row, bits_t* keys, wide_t* _wide) noexcept nogil:
    cdef KeySequence sequence = sequence_of(&index.keys, key_rule(call.type))
    index.method = method_for_index[bits_t](call, &sequence, row.lookups, row.probes != NULL, &index.key_range, NULL)
    if index.method == INDEX_OF_STRINGS:
        index_strings(call, &index.strings, &index.keys, row.lookups)
    elif index.method == INDEX_BY_COMPARING:
        index_by_comparing[bits_t, wide_t](call, index, keys, NULL)
    elif index.method == INDEX_PREFILTERED:
        index_prefiltered[bits_t, wide_t](call, index, row.probes, keys, NULL)
    elif index.method == INDEX_AS_ARRAY:
        index_directly(call, index, keys)
    else:
        index_by_hash[bits_t, wide_t](call, index, keys, sequence.size, NULL, row.lookups, NULL)


cdef inline const void* index_row(Call* call, const Row* row) noexcept nogil:
    """Build a row's KeyIndex. This is RowSteps.prepare."""
    cdef KeyIndex* index = <KeyIndex*>reserve(call, 1, sizeof(KeyIndex))
    cdef void* keys = <void*>row.keys.data
    if failed(call) or not check_row_length(call, row.keys.size):
        return NULL
    index.type = call.type
    index.keys = row.keys
    if type_width(call.type) == 1:
        fill_index[uint8_t, uint32_t](call, index, row, <uint8_t*>keys, NULL)
    elif type_width(call.type) == 2:
        fill_index[uint16_t, uint32_t](call, index, row, <uint16_t*>keys, NULL)
    elif type_width(call.type) == 4:
        fill_index[uint32_t, uint32_t](call, index, row, <uint32_t*>keys, NULL)
    else:
        fill_index[uint64_t, uint64_t](call, index, row, <uint64_t*>keys, NULL)
    return NULL if failed(call) else index


cdef inline void compare_with_lines(
    const KeyIndex* index, int line_count, const wide_t[::1] probes, int64_t[::1] out
) noexcept nogil:
    """Find each probe by comparing. `line_count` is a constant, so that the lines stay in registers."""
    cdef wide_t* lines = <wide_t*>index.lines
    cdef uint64_t matches, comparable = index.comparable
    cdef int64_t i, line, lanes = CACHE_LINE // sizeof(wide_t)
    cdef int8_t found[BLOCK]
    cdef wide_t probe
    for i in range(probes.shape[0]):
        probe, matches = probes[i], 0
        for line in range(line_count):
            matches |= <uint64_t>match_line(lines + line * lanes, probe) << (line * lanes)
        found[i] = trailing_zeros((matches & comparable) | <uint64_t>1 << MAX_COMPARED_ROW)
    for i in range(probes.shape[0]):
        out[i] = ABSENT if found[i] == MAX_COMPARED_ROW else found[i]


cdef inline void find_directly(const KeyIndex* index, const bits_t[::1] probes, int64_t[::1] out) noexcept nogil:
    cdef int32_t[::1] direct = view(index.direct, index.key_range.size + 1)
    cdef bits_t lowest = <bits_t>index.key_range.lowest
    cdef uint64_t outside = index.key_range.size
    cdef uint32_t offsets[BLOCK]
    cdef int64_t i
    for i in range(probes.shape[0]):
        offsets[i] = min(<uint64_t><bits_t>(probes[i] - lowest), outside)
    for i in range(probes.shape[0]):
        prefetch_sequential(&probes[i])
        out[i] = direct[offsets[i]]


cdef inline void find_numbers(
    const KeyIndex* index, int worker, bits_t* probes, int64_t[::1] out, wide_t* _wide
) noexcept nogil:
    cdef wide_t buffer[BLOCK]
    cdef size_t bytes = index.keys.size * sizeof(wide_t)
    if index.method == INDEX_AS_ARRAY:
        find_directly[bits_t](index, view(probes, out.shape[0]), out)
        return
    cdef wide_t[::1] keys = widened[bits_t, wide_t](probes, out.shape[0], key_rule(index.type), buffer)
    if index.method != INDEX_BY_COMPARING:
        find_positions_in_table[wide_t](table_for[wide_t](&index.table, worker, NULL), keys, out)
    elif bytes <= CACHE_LINE:
        compare_with_lines[wide_t](index, 1, keys, out)
    elif bytes <= 2 * CACHE_LINE:
        compare_with_lines[wide_t](index, 2, keys, out)
    else:
        compare_with_lines[wide_t](index, COMPARED_LINES, keys, out)


cdef inline void find_in_row(
    const void* table, const Attributes* _attributes, const Tensor* probes, void* out, int worker
) noexcept nogil:
    """Write the first position of each of up to BLOCK probes, or ABSENT. This is RowSteps.answer."""
    cdef const KeyIndex* index = <const KeyIndex*>table
    cdef int64_t[::1] positions = view(<int64_t*>out, probes.size)
    if index.method == INDEX_OF_STRINGS:
        find_strings(&index.strings, worker, probes, 0, positions)
    elif probes.item_size == 1:
        find_numbers[uint8_t, uint32_t](index, worker, <uint8_t*>probes.data, positions, NULL)
    elif probes.item_size == 2:
        find_numbers[uint16_t, uint32_t](index, worker, <uint16_t*>probes.data, positions, NULL)
    elif probes.item_size == 4:
        find_numbers[uint32_t, uint32_t](index, worker, <uint32_t*>probes.data, positions, NULL)
    else:
        find_numbers[uint64_t, uint64_t](index, worker, <uint64_t*>probes.data, positions, NULL)
