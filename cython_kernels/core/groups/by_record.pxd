# Groups records by their seeded 64-bit hashes, and then confirms that each record equals its group's representative.
# If two different records share a hash, it starts again with a new seed.

from libc.stdint cimport int64_t, uint64_t

from contract.call cimport UINT64, Call, Scratch, Tensor
from contract.keys cimport absorb, canonical, is_nan, next_seed
from contract.messages cimport fail_changed_input, failed
from contract.numbers cimport load_key
from contract.strings cimport string_at
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.base.vector cimport LOOKAHEAD, set_flag
from core.base.views cimport BLOCK, ceil_div, view
from core.groups.grouping cimport Grouping, finish_inverse, group_keys
from core.groups.groups cimport Groups
from core.methods.unique cimport should_group_in_array
from core.passes.inline_strings cimport InlineString, copy_inline, drop_false_matches
from core.passes.key_sequence cimport KeySequence, plain_bits, sequence_of
from core.passes.records cimport Records, compare_records, has_nan, records_of, row_start
from core.passes.strings cimport MAX_SEEDS, STRING_GRAIN, absorb_string, hash_strings, prefetch_string
from core.tables.bitmap cimport KeyRange

cdef struct RecordJob:
    Records records
    uint64_t seed
    uint64_t* hashes
    const int64_t* firsts
    InlineString* representatives  # A copy of each group's first string, if the records are single strings.
    int64_t* inverse
    bint collided


cdef inline bint are_single_strings(const Records* records) noexcept nogil:
    return records.width == 0 and records.tensor.size == records.lanes.length


cdef inline uint64_t hash_record(const Records* records, int64_t record, uint64_t seed) noexcept nogil:
    cdef uint64_t key, hashed = seed
    cdef int64_t row, start, position
    for row in range(records.lanes.outer):
        start = row_start(records, record, row)
        for position in range(start, start + records.lanes.inner):
            if records.width == 0:
                hashed = absorb_string(hashed, string_at(records.tensor, position))
                continue
            key = load_key(records.tensor.data, position, records.width)
            if is_nan(key, records.rule):
                # A record with a NaN equals no other, so it is hashed by its position.
                return absorb(next_seed(seed), record)
            hashed = absorb(hashed, canonical(key, records.rule))
    return hashed


cdef inline void hash_records(RecordJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef uint64_t[::1] hashes = view(job.hashes, job.records.lanes.length)
    cdef int64_t record
    if are_single_strings(&job.records):
        hash_strings(job.records.tensor, start, job.seed, view(&hashes[start], stop - start))
        return
    for record in range(start, stop):
        hashes[record] = hash_record(&job.records, record, job.seed)


cdef inline void copy_representatives(
    RecordJob* job, int64_t start, int64_t stop, int _worker, void* _width
) noexcept nogil:
    cdef int64_t group
    for group in range(start, stop):
        prefetch_string(job.records.tensor, job.firsts[min(group + LOOKAHEAD // 2, stop - 1)])
        copy_inline(&job.representatives[group], string_at(job.records.tensor, job.firsts[group]))


cdef inline void confirm_strings(RecordJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef int64_t[::1] groups
    while start < stop:
        groups = view(job.inverse + start, min(BLOCK, stop - start))
        if drop_false_matches(job.records.tensor, start, job.representatives, groups):
            set_flag(&job.collided)
        start += BLOCK


cdef inline void confirm_groups(RecordJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef int64_t record, first
    for record in range(start, stop):
        first = job.firsts[job.inverse[record]]
        if first != record and (compare_records(&job.records, first, record) or has_nan(&job.records, record)):
            set_flag(&job.collided)


cdef inline void confirm(Call* call, RecordJob* job, const Groups* groups, int64_t grain) noexcept nogil:
    """Set `job.collided` if some record differs from its group's representative."""
    cdef int64_t count = job.records.lanes.length
    job.firsts = groups.firsts
    if not are_single_strings(&job.records):
        for_elements(call, task_of(confirm_groups, job), count, grain)
    elif groups.count < count:
        job.representatives = <InlineString*>reserve(call, groups.count, sizeof(InlineString))
        if not failed(call):
            for_elements(call, task_of(copy_representatives, job), groups.count, STRING_GRAIN)
            for_elements(call, task_of(confirm_strings, job), count, grain)


cdef inline bint group_hashes(Call* call, RecordJob* job, bint with_sizes, Groups* groups) noexcept nogil:
    """Group the records by their hashes alone. The hashes are dense only if all the records are equal."""
    cdef Tensor hashes = Tensor(job.hashes, 8, job.records.lanes.length, 1, NULL, UINT64)
    cdef KeySequence keys = sequence_of(&hashes, plain_bits())
    cdef KeyRange key_range
    cdef KeyRange* dense = &key_range if should_group_in_array[uint64_t](call, &keys, &key_range, NULL) else NULL
    cdef Grouping grouping
    if not group_keys[uint64_t](call, &grouping, &hashes, keys.rule, dense, with_sizes, job.inverse, NULL):
        return False
    finish_inverse(call, &grouping, NULL)
    groups[0] = grouping.groups
    return True


cdef inline bint group_records(Call* call, Groups* groups, bint with_sizes, int64_t* inverse) noexcept nogil:
    """Group the first input's records, of which there must be some, and write each one's group to `inverse`."""
    cdef int64_t count = call.lanes.length
    cdef int64_t grain = ceil_div(LOOKUP_GRAIN, max(1, call.lanes.outer * call.lanes.inner))
    cdef RecordJob job = RecordJob(records_of(call), call.seed, NULL, NULL, NULL, inverse, True)
    cdef Scratch before
    cdef int seeds = 0
    job.hashes = <uint64_t*>reserve(call, count, 8)
    before = call.scratch
    while job.collided and not failed(call):
        if seeds == MAX_SEEDS:
            return fail_changed_input(call)
        seeds += 1
        rewind_scratch(call, before)
        job.seed = next_seed(job.seed)
        job.collided = False
        for_elements(call, task_of(hash_records, &job), count, grain)
        if group_hashes(call, &job, with_sizes, groups):
            confirm(call, &job, groups, grain)
            call.rehashes += job.collided
    return not failed(call)
