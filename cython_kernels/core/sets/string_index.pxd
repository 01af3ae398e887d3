# Strings, reduced to 64-bit hashes so that the tables for numbers serve them too.
#
# Every match of hashes is confirmed on the bytes. If two different strings that must be told apart
# share a hash, the work starts over with another seed.

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint64_t

from contract.call cimport BAD_INPUT, UINT64, Call, Scratch, Tensor
from contract.keys cimport key_rule, next_seed
from contract.messages cimport fail, failed
from contract.strings cimport string_at
from core.base.parallel cimport for_elements, task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.base.vector cimport set_flag
from core.base.views cimport BLOCK, view
from core.sets.filling cimport Entries, Lookup, build_lookup, table_for
from core.streams.specimens cimport Specimen, drop_false_matches, take_specimen
from core.streams.strings cimport STRING_GRAIN, hash_strings
from core.tables.place_table cimport find_places_in_table
from core.tables.table cimport Table

cdef struct StringIndex:
    Specimen* specimens
    Lookup lookup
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
        take_specimen(&job.index.specimens[i], string_at(job.strings, i))


cdef inline void confirm_members(IndexJob* job, int64_t start, int64_t stop, int worker, void* _width) noexcept nogil:
    cdef Table table = table_for[uint64_t](&job.index.lookup, worker, NULL)
    cdef int64_t buffer[BLOCK]
    cdef int64_t[::1] places
    cdef int64_t i, moved = 0
    while start < stop:
        places = view(&buffer[0], min(BLOCK, stop - start))
        find_places_in_table[uint64_t](table, view(job.hashes + start, places.shape[0]), places)
        for i in range(places.shape[0]):
            moved |= places[i] ^ (start + i)
            places[i] = -1 if places[i] == start + i else places[i]
        if drop_false_matches(job.strings, start, job.index.specimens, places):
            set_flag(&job.collided)
        start += BLOCK
    if moved:
        set_flag(&job.index.has_repeats)


cdef inline bint index_strings(Call* call, StringIndex* index, const Tensor* strings, int64_t lookups) noexcept nogil:
    """The index goes on reading their bytes."""
    cdef IndexJob job = IndexJob(index, strings, NULL, True)
    if strings.size >= UINT32_MAX:
        return fail(call, BAD_INPUT, "cannot tell 2^32 or more strings apart")
    index.specimens = <Specimen*>reserve(call, strings.size, sizeof(Specimen))
    job.hashes = <uint64_t*>reserve(call, strings.size, 8)
    cdef Entries entries = Entries(job.hashes, strings.size, strings.size, key_rule(UINT64), True, NULL)
    cdef Scratch before = call.scratch
    index.seed = call.seed
    while job.collided and not failed(call):
        rewind_scratch(call, before)
        index.seed = next_seed(index.seed)
        job.collided = index.has_repeats = False
        for_elements(call, task_of(hash_members, &job), strings.size, STRING_GRAIN)
        if build_lookup[uint64_t](call, &index.lookup, entries, lookups, NULL):
            for_elements(call, task_of(confirm_members, &job), strings.size, STRING_GRAIN)
    return not failed(call)


cdef inline void find_strings(
    const StringIndex* index, int worker, const Tensor* probes, int64_t start, int64_t[::1] places
) noexcept nogil:
    """Where each of up to BLOCK strings, from `start` on, first stands in the index, or -1."""
    cdef uint64_t buffer[BLOCK]
    cdef uint64_t[::1] hashes = view(&buffer[0], places.shape[0])
    hash_strings(probes, start, index.seed, hashes)
    find_places_in_table[uint64_t](table_for[uint64_t](&index.lookup, worker, NULL), hashes, places)
    drop_false_matches(probes, start, index.specimens, places)


cdef inline void test_strings(
    const StringIndex* index, int worker, const Tensor* probes, int64_t start, uint8_t[::1] found
) noexcept nogil:
    cdef int64_t places[BLOCK]
    cdef int64_t i
    find_strings(index, worker, probes, start, view(&places[0], found.shape[0]))
    for i in range(found.shape[0]):
        found[i] = places[i] >= 0
