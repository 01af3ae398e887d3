# MultiUnique: whether no value occurs twice, within or across the inputs.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from contract.call cimport Call, Scratch, Tensor, scalar_output
from contract.keys cimport key_rule, next_seed, type_width
from contract.messages cimport failed
from core.base.parallel cimport task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.base.vector cimport flag_is_set, set_flag
from core.base.views cimport BLOCK, bits_t, view, wide_t
from core.methods.multi_unique cimport (
    REPEATS_IN_BITMAP, REPEATS_IN_ONE_TABLE, REPEATS_IN_STRING_INDEX, RepeatMethod, method_for_repeats,
)
from core.methods.tables cimport table_partition_length
from core.passes.key_sequence cimport KeySequence, read_keys
from core.passes.partition cimport (
    Fragment, Partitions, fail_uneven_partitions, fill_partitions, for_partitions, key_buffer,
    max_distinct_per_partition, next_fragment, partition_length, reserve_partitions, scatter_by_hash,
)
from core.passes.strings cimport join_strings
from core.sets.string_index cimport StringIndex, index_strings
from core.tables.bitmap cimport KeyRange, build_bitmap
from core.tables.table cimport Table, buckets_for, clear_buckets, insert_keys, reserve_table

cdef enum:
    # Most methods read every key before they compare any, so the first 1/PREFIX_SHARE of the keys is searched first.
    # That adds 3% to an input with no repeat, and ends early on one with an early repeat.
    PREFIX_SHARE = 32

cdef struct RepeatJob:
    const KeySequence* keys
    uint64_t seed  # It differs from the tables' seed, or a partition's keys would fill only a sliver of their table.
    Partitions partitions
    Table* tables  # One for each worker.
    int64_t capacity  # The most keys that a table takes.
    bint repeated

# A hash set that is being filled until a key repeats.
cdef struct Search:
    Table table
    int64_t room  # The number of keys that it may still take.
    bint has_begun


cdef inline bint insert_finds_repeat(Search* search, const wide_t[::1] keys) noexcept nogil:
    """Insert up to BLOCK keys, as far as there is room, and tell whether one repeats.

    The first call clears the table, since the very first key becomes its empty key.
    """
    cdef int64_t count = min(keys.shape[0], search.room), skipped = not search.has_begun
    if count == 0:
        return False
    if not search.has_begun:
        search.has_begun = True
        search.table.empty_key = keys[0]
        search.table.buckets = buckets_for(search.room, sizeof(wide_t))
        clear_buckets[wide_t](&search.table, 0, search.table.buckets, NULL)
    search.room -= count
    return insert_keys[wide_t](&search.table, view(<wide_t*>&keys[0] + skipped, count - skipped))


cdef inline bint repeats_in_one_table(Call* call, const KeySequence* keys, wide_t* _width) noexcept nogil:
    cdef wide_t buffer[BLOCK]
    cdef Search search
    cdef int64_t start = 0
    search.room, search.has_begun = keys.size, False
    if not reserve_table(call, &search.table, buckets_for(keys.size, sizeof(wide_t)), 1):
        return False
    while start < keys.size:
        if insert_finds_repeat[wide_t](&search, read_keys(keys, start, min(start + BLOCK, keys.size), &buffer[0])):
            return True
        start += BLOCK
    return False


cdef inline void scatter_sequence(
    RepeatJob* job, int64_t start, int64_t stop, int worker, wide_t* _width
) noexcept nogil:
    cdef wide_t[::1] keys = read_keys(job.keys, start, stop, key_buffer[wide_t](&job.partitions, worker, NULL))
    scatter_by_hash[wide_t](&job.partitions, start, keys, job.keys.rule, job.seed, worker)


cdef inline void search_partition(
    RepeatJob* job, int64_t partition, int64_t _stop, int worker, wide_t* _width
) noexcept nogil:
    """Look for a repeat in one partition, among its first `capacity` keys.

    If it has more, some of those all but surely repeat. The caller fails the run if they don't.
    """
    cdef Search search = Search(
        job.tables[worker], min(job.capacity, partition_length(&job.partitions, partition)), False
    )
    cdef int64_t chunk
    cdef Fragment fragment
    for chunk in range(job.partitions.chunks):
        fragment = next_fragment(&job.partitions, partition, chunk, sizeof(wide_t))
        while fragment.count > 0 and not flag_is_set(&job.repeated):
            if insert_finds_repeat[wide_t](
                &search, view(<wide_t*>job.partitions.keys + fragment.start, min(fragment.count, BLOCK))
            ):
                set_flag(&job.repeated)
            fragment = Fragment(fragment.start + BLOCK, fragment.count - BLOCK)


cdef inline bint repeats_in_partitions(Call* call, const KeySequence* keys, wide_t* _width) noexcept nogil:
    cdef RepeatJob job
    cdef int worker
    job.keys, job.seed, job.repeated = keys, next_seed(call.seed), False
    if not reserve_partitions(
        call, &job.partitions, keys.size, table_partition_length(call, keys.size), sizeof(wide_t), False
    ):
        return False
    fill_partitions(call, &job.partitions, task_of(scatter_sequence[wide_t], &job))
    job.capacity = max_distinct_per_partition(&job.partitions)
    job.tables = <Table*>reserve(call, job.partitions.workers, sizeof(Table))
    for worker in range(job.partitions.workers):
        if failed(call) or not reserve_table(call, &job.tables[worker], buckets_for(job.capacity, sizeof(wide_t)), 1):
            return False
    for_partitions(call, &job.partitions, task_of(search_partition[wide_t], &job))
    return job.repeated or (job.partitions.largest_length > job.capacity and fail_uneven_partitions(call))


cdef inline bint repeats_in_strings(Call* call, const KeySequence* keys) noexcept nogil:
    cdef StringIndex index
    cdef Tensor joined
    return join_strings(call, keys, &joined) and index_strings(call, &index, &joined, 0) and index.has_repeats


cdef inline bint has_repeat(Call* call, KeySequence keys, bits_t* _width) noexcept nogil:
    """Tell whether a key occurs twice. The answer means nothing if the call has failed."""
    cdef Scratch before = call.scratch
    cdef KeySequence prefix = keys
    cdef KeyRange dense
    cdef bint repeated = False
    prefix.size = keys.size // PREFIX_SHARE
    if prefix.size >= BLOCK and has_repeat[bits_t](call, prefix, NULL):
        return True
    cdef RepeatMethod method = method_for_repeats[bits_t](call, &keys, &dense, NULL)
    if method == REPEATS_IN_STRING_INDEX:
        repeated = repeats_in_strings(call, &keys)
    elif method == REPEATS_IN_BITMAP:
        build_bitmap[bits_t](call, &keys, dense, &repeated, NULL)
    elif bits_t in wide_t:
        if method == REPEATS_IN_ONE_TABLE:
            repeated = repeats_in_one_table[bits_t](call, &keys, NULL)
        else:
            repeated = repeats_in_partitions[bits_t](call, &keys, NULL)
    rewind_scratch(call, before)
    return repeated


cdef inline bint run_multi_unique(Call* call) noexcept nogil:
    cdef int64_t* ends = <int64_t*>reserve(call, call.input_count, 8)
    cdef KeySequence keys = KeySequence(call.inputs, ends, call.input_count, 0, key_rule(call.type))
    cdef bint repeated = False
    cdef int64_t i
    cdef void* out
    if failed(call):
        return False
    for i in range(call.input_count):
        keys.size += call.inputs[i].size
        ends[i] = keys.size
    if type_width(call.type) == 1:
        repeated = has_repeat[uint8_t](call, keys, NULL)
    elif type_width(call.type) == 2:
        repeated = has_repeat[uint16_t](call, keys, NULL)
    elif type_width(call.type) == 4:
        repeated = has_repeat[uint32_t](call, keys, NULL)
    else:
        repeated = has_repeat[uint64_t](call, keys, NULL)
    if failed(call) or not scalar_output(call, &out):
        return False
    (<uint8_t*>out)[0] = not repeated
    return True
