# A hash index of strings: it maps each string to its first position.
#
#   string --seeded hash--> 64 bits --position table--> position --> copies[position]
#
# Each match of hashes is confirmed against the bytes of that copy.
#
# Invariant: no two different indexed strings have the same hash. If two do, index_strings starts again with a new seed.

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint64_t

from contract.call cimport BAD_INPUT, Call, Scratch, Tensor
from contract.keys cimport next_seed
from contract.messages cimport fail, fail_changed_input, failed
from contract.strings cimport string_at
from core.base.parallel cimport for_elements, task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.base.vector cimport set_flag
from core.base.views cimport BLOCK, view
from core.passes.inline_strings cimport InlineString, copy_inline, drop_false_matches
from core.passes.key_sequence cimport plain_bits
from core.passes.strings cimport MAX_SEEDS, STRING_GRAIN, hash_strings
from core.sets.filling cimport Entries, ProbeTable, build_probe_table, table_for
from core.tables.position_table cimport find_positions_in_table
from core.tables.table cimport Table

cdef struct StringIndex:
    InlineString* copies  # A copy of each indexed string.
    ProbeTable table
    uint64_t seed
    bint has_repeats

cdef struct IndexJob:
    StringIndex* index
    const Tensor* strings
    uint64_t* hashes
    bint collided


cdef inline void hash_members(IndexJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef int64_t i
    hash_strings(job.strings, start, job.index.seed, view(job.hashes + start, stop - start))
    for i in range(start, stop):
        copy_inline(&job.index.copies[i], string_at(job.strings, i))


cdef inline void confirm_members(IndexJob* job, int64_t start, int64_t stop, int worker, void* _width) noexcept nogil:
    """Look the indexed strings up. One that maps to another position is a repeat, or else a collision."""
    cdef Table table = table_for[uint64_t](&job.index.table, worker, NULL)
    cdef int64_t buffer[BLOCK]
    cdef int64_t[::1] positions
    cdef int64_t i, moved = 0
    while start < stop:
        positions = view(&buffer[0], min(BLOCK, stop - start))
        find_positions_in_table[uint64_t](table, view(job.hashes + start, positions.shape[0]), positions)
        for i in range(positions.shape[0]):
            moved |= positions[i] ^ (start + i)
            positions[i] = -1 if positions[i] == start + i else positions[i]
        if drop_false_matches(job.strings, start, job.index.copies, positions):
            set_flag(&job.collided)
        start += BLOCK
    if moved:
        set_flag(&job.index.has_repeats)


cdef inline bint index_strings(Call* call, StringIndex* index, const Tensor* strings, int64_t lookups) noexcept nogil:
    """Build the index for this many lookups. It goes on reading the bytes of long strings afterwards."""
    cdef IndexJob job = IndexJob(index, strings, NULL, True)
    if strings.size >= UINT32_MAX:
        return fail(call, BAD_INPUT, "cannot tell 2^32 or more strings apart")
    index.copies = <InlineString*>reserve(call, strings.size, sizeof(InlineString))
    job.hashes = <uint64_t*>reserve(call, strings.size, 8)
    cdef Entries entries = Entries(job.hashes, strings.size, strings.size, plain_bits(), True, NULL)
    cdef Scratch before = call.scratch
    cdef int seeds = 0
    index.seed = call.seed
    while job.collided and not failed(call):
        if seeds == MAX_SEEDS:
            return fail_changed_input(call)
        seeds += 1
        rewind_scratch(call, before)
        index.seed = next_seed(index.seed)
        job.collided = index.has_repeats = False
        for_elements(call, task_of(hash_members, &job), strings.size, STRING_GRAIN)
        if build_probe_table[uint64_t](call, &index.table, entries, lookups, NULL):
            for_elements(call, task_of(confirm_members, &job), strings.size, STRING_GRAIN)
        call.rehashes += job.collided
    return not failed(call)


cdef inline void find_strings(
    const StringIndex* index, int worker, const Tensor* probes, int64_t start, int64_t[::1] positions
) noexcept nogil:
    """Write the first position in the index, or -1, for each of up to BLOCK probes from `start` on."""
    cdef uint64_t buffer[BLOCK]
    cdef uint64_t[::1] hashes = view(&buffer[0], positions.shape[0])
    hash_strings(probes, start, index.seed, hashes)
    find_positions_in_table[uint64_t](table_for[uint64_t](&index.table, worker, NULL), hashes, positions)
    drop_false_matches(probes, start, index.copies, positions)


cdef inline void test_strings(
    const StringIndex* index, int worker, const Tensor* probes, int64_t start, uint8_t[::1] found
) noexcept nogil:
    cdef int64_t positions[BLOCK]
    cdef int64_t i
    find_strings(index, worker, probes, start, view(&positions[0], found.shape[0]))
    for i in range(found.shape[0]):
        found[i] = positions[i] >= 0
