# Grouping by partitioned hash aggregation, for keys that have many distinct values.
#
# 1. Partition the keys by hash (passes/partition.pxd), so that equal keys share a partition.
# 2. encode_partition gives a partition's distinct keys their codes, with a memo table that stays in the cache.
# 3. order_chunk turns the codes of all partitions into groups, numbered in the input's order.
# 4. If the inverse is wanted, rank_partition applies any reordering of the groups, and unscatter_chunk writes it.
#
# Partitioning is stable, so a partition's codes ascend with the chunk in which their keys first appear. The codes that
# first appear in chunk c are then codes_before[c] up to codes_before[c + 1], and step 3 can take each chunk by itself.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from contract.call cimport Call, Scratch
from contract.keys cimport KeyRule, next_seed
from contract.messages cimport failed
from core.base.checks cimport invariant
from core.base.parallel cimport for_ranges, task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.base.vector cimport popcount, set_flag, trailing_zeros
from core.base.views cimport BLOCK, view, wide_t
from core.groups.groups cimport Groups, add_to_histogram, clear_new_sizes
from core.methods.tables cimport table_partition_length
from core.passes.gather cimport remap
from core.passes.key_sequence cimport read_canonical
from core.passes.partition cimport (
    FRAGMENTS_AHEAD, MAX_CHUNK_LENGTH, Fragment, Partitions, fail_uneven_partitions, fill_partitions, for_partitions,
    fragment_of, key_buffer, max_distinct_per_partition, next_fragment, partition_length, prefetch_fragment,
    reserve_partitions, scatter_by_hash,
)
from core.tables.memo_table cimport MemoTable, clear_memo_table, encode_keys, reserve_memo_table

cdef enum:
    CHUNK_WORDS = MAX_CHUNK_LENGTH >> 6

cdef struct PartitionJob:
    const void* keys
    KeyRule rule
    uint64_t seed  # It differs from the tables' seed, or a partition's keys would fill only a sliver of their table.
    Partitions partitions  # For an inverse, step 2 overwrites the keys of each fragment with their 32-bit codes.
    MemoTable* memos  # One for each worker.
    uint32_t* codes_before  # [partitions, chunks + 1]: the codes that a partition gave before each chunk, and in all.
    # These three have the entry for a partition's code at partitions.starts[partition] + code.
    uint16_t* first_in_chunk  # Where the code's key first appears, as a position within its chunk.
    int64_t* size_of_code
    int64_t* group_of_code
    int64_t* groups_before  # [chunks + 1]: the number of groups that first appear before each chunk, and in all.
    Groups groups
    int64_t* inverse
    const int64_t* ranks  # Each group's position in a sorted output.
    bint overflowed  # Whether a partition had more distinct keys than its memo table holds.


cdef inline uint32_t[::1] codes_before(const PartitionJob* job, int64_t partition) noexcept nogil:
    return view(job.codes_before + partition * (job.partitions.chunks + 1), job.partitions.chunks + 1)


cdef inline uint32_t* codes_of(const PartitionJob* job, Fragment fragment, wide_t* _width) noexcept nogil:
    return <uint32_t*>(<wide_t*>job.partitions.keys + fragment.start)


cdef inline void scatter_canonical(
    PartitionJob* job, int64_t start, int64_t stop, int worker, wide_t* _width
) noexcept nogil:
    cdef wide_t* buffer = key_buffer[wide_t](&job.partitions, worker, NULL)
    cdef wide_t[::1] keys = read_canonical(<wide_t*>job.keys + start, stop - start, job.rule, buffer)
    scatter_by_hash[wide_t](&job.partitions, start, keys, job.rule, job.seed, worker)


cdef inline void encode_partition(
    PartitionJob* job, int64_t partition, int64_t _stop, int worker, wide_t* _width
) noexcept nogil:
    cdef MemoTable memo = job.memos[worker]
    cdef uint32_t[::1] codes, before = codes_before(job, partition)
    cdef uint32_t buffer[BLOCK]
    cdef uint32_t* encoded
    cdef wide_t[::1] keys
    cdef int64_t chunk, i, earlier_count, base = job.partitions.starts[partition]
    cdef Fragment fragment
    memo.capacity = min(memo.capacity, partition_length(&job.partitions, partition))
    clear_memo_table[wide_t](&memo, NULL)
    for chunk in range(job.partitions.chunks):
        before[chunk] = memo.count
        fragment = next_fragment(&job.partitions, partition, chunk, sizeof(wide_t))
        encoded = codes_of[wide_t](job, fragment, NULL)
        while fragment.count > 0:
            keys = view(<wide_t*>job.partitions.keys + fragment.start, min(fragment.count, BLOCK))
            codes = view(&buffer[0], keys.shape[0])
            earlier_count = memo.count
            if not encode_keys[wide_t](&memo, keys, fragment.start, codes):
                set_flag(&job.overflowed)
                return
            for i in range(earlier_count, memo.count):
                job.first_in_chunk[base + i] = job.partitions.positions[memo.firsts[i]]
            if job.size_of_code:
                clear_new_sizes(job.size_of_code + base, earlier_count, memo.count)
                add_to_histogram(codes, view(job.size_of_code + base, memo.count))
            if job.inverse:
                # A code is no wider than a key, so this overwrites only keys that have been read.
                memcpy(encoded, buffer, keys.shape[0] * 4)
                encoded += keys.shape[0]
            fragment = Fragment(fragment.start + BLOCK, fragment.count - BLOCK)
    before[job.partitions.chunks] = memo.count
    # Partitions are alike, so the worker's next one will have about as many codes.
    job.memos[worker].expected_count = memo.count


cdef inline void order_chunk(PartitionJob* job, int64_t chunk, int64_t _stop, int _worker, void* _width) noexcept nogil:
    """Number the groups that first appear in this chunk.

    It marks their first positions in a bitmap. A group's number within the chunk is then the count of bits before its
    own.
    """
    cdef uint64_t is_first[CHUNK_WORDS]
    cdef uint16_t groups_before_word[CHUNK_WORDS]
    cdef int64_t partition, entry, word, base, group = job.groups_before[chunk]
    cdef uint32_t[::1] before
    cdef uint64_t bits
    cdef int offset
    if group == job.groups_before[chunk + 1]:
        return
    memset(is_first, 0, sizeof(is_first))
    for partition in range(job.partitions.count):
        before = codes_before(job, partition)
        base = job.partitions.starts[partition]
        for entry in range(base + before[chunk], base + before[chunk + 1]):
            is_first[job.first_in_chunk[entry] >> 6] |= <uint64_t>1 << (job.first_in_chunk[entry] & 63)
    for word in range(CHUNK_WORDS):
        groups_before_word[word] = group - job.groups_before[chunk]
        bits = is_first[word]
        while bits:
            job.groups.firsts[group] = chunk * job.partitions.chunk_length + 64 * word + trailing_zeros(bits)
            group += 1
            bits &= bits - 1
    invariant(group == job.groups_before[chunk + 1], "each group has a first position of its own")
    if not job.size_of_code and not job.inverse:
        return
    for partition in range(job.partitions.count):
        before = codes_before(job, partition)
        base = job.partitions.starts[partition]
        for entry in range(base + before[chunk], base + before[chunk + 1]):
            offset = job.first_in_chunk[entry]
            bits = is_first[offset >> 6] & ((<uint64_t>1 << (offset & 63)) - 1)
            group = job.groups_before[chunk] + groups_before_word[offset >> 6] + popcount(bits)
            if job.size_of_code:
                job.groups.sizes[group] = job.size_of_code[entry]
            if job.inverse:
                job.group_of_code[entry] = group


cdef inline bint encode_partitions(Call* call, PartitionJob* job, wide_t* _width) noexcept nogil:
    cdef Scratch mark = call.scratch
    cdef int64_t capacity = max_distinct_per_partition(&job.partitions)
    cdef int worker
    job.memos = <MemoTable*>reserve(call, job.partitions.workers, sizeof(MemoTable))
    for worker in range(job.partitions.workers):
        if failed(call) or not reserve_memo_table(
            call, &job.memos[worker], capacity, job.rule, NULL, sizeof(wide_t)
        ):
            return False
    job.overflowed = False
    for_partitions(call, &job.partitions, task_of(encode_partition[wide_t], job))
    rewind_scratch(call, mark)
    return fail_uneven_partitions(call) if job.overflowed else True


cdef inline bint group_by_partition(
    Call* call, PartitionJob* job, int64_t size, bint with_sizes, wide_t* _width
) noexcept nogil:
    """Fill `job.groups`, by steps 1 to 3. The caller has set the job's `keys`, `rule` and `inverse`."""
    cdef Partitions* partitions = &job.partitions
    cdef uint32_t[::1] before
    cdef int64_t partition, chunk
    cdef int64_t length = table_partition_length(call, size)
    if not reserve_partitions(call, partitions, size, length, sizeof(wide_t), with_positions=True):
        return False
    job.seed = next_seed(call.seed)
    job.codes_before = <uint32_t*>reserve(call, partitions.count * (partitions.chunks + 1), 4)
    job.groups_before = <int64_t*>reserve(call, partitions.chunks + 1, 8)
    job.first_in_chunk = <uint16_t*>reserve(call, size, 2)
    job.size_of_code = <int64_t*>reserve(call, size, 8) if with_sizes else NULL
    job.group_of_code = <int64_t*>reserve(call, size, 8) if job.inverse else NULL
    if failed(call):
        return False
    fill_partitions(call, partitions, task_of(scatter_canonical[wide_t], job))
    if not encode_partitions[wide_t](call, job, NULL):
        return False
    memset(job.groups_before, 0, (partitions.chunks + 1) * 8)
    for partition in range(partitions.count):
        before = codes_before(job, partition)
        for chunk in range(before.shape[0]):
            job.groups_before[chunk] += before[chunk]
    job.groups.count = job.groups_before[partitions.chunks]
    job.groups.firsts = <int64_t*>reserve(call, job.groups.count, 8)
    job.groups.sizes = <int64_t*>reserve(call, job.groups.count, 8) if with_sizes else NULL
    if failed(call):
        return False
    for_ranges(call, task_of(order_chunk, job), partitions.chunks, 1, partitions.workers)
    return True


cdef inline void rank_partition(
    PartitionJob* job, int64_t partition, int64_t _stop, int _worker, void* _width
) noexcept nogil:
    """Replace each group in a partition's `group_of_code` by its entry in `ranks`."""
    cdef int64_t count = codes_before(job, partition)[job.partitions.chunks]
    remap(view(job.group_of_code + job.partitions.starts[partition], count), job.ranks)


cdef inline void unscatter_chunk(
    PartitionJob* job, int64_t start, int64_t stop, int _worker, wide_t* _width
) noexcept nogil:
    """Write a chunk's range of the inverse, by moving each key's group back to the position that the key came from."""
    cdef int64_t[::1] group_of_code, inverse = view(job.inverse + start, stop - start)
    cdef int64_t partition, i, chunk = start // job.partitions.chunk_length
    cdef uint32_t[::1] codes
    cdef uint16_t[::1] positions
    cdef Fragment fragment
    # Clearing the range in order brings it into the cache before the random writes below.
    memset(&inverse[0], 0, inverse.shape[0] * 8)
    for partition in range(job.partitions.count):
        if partition + FRAGMENTS_AHEAD < job.partitions.count:
            fragment = fragment_of(&job.partitions, partition + FRAGMENTS_AHEAD, chunk)
            prefetch_fragment(&job.partitions, fragment, sizeof(wide_t), sizeof(uint32_t))
        fragment = fragment_of(&job.partitions, partition, chunk)
        codes = view(codes_of[wide_t](job, fragment, NULL), fragment.count)
        positions = view(job.partitions.positions + fragment.start, fragment.count)
        group_of_code = view(
            job.group_of_code + job.partitions.starts[partition], partition_length(&job.partitions, partition)
        )
        for i in range(fragment.count):
            inverse[positions[i]] = group_of_code[codes[i]]


cdef inline void finish_partition_inverse(
    Call* call, PartitionJob* job, const int64_t* ranks, wide_t* _width
) noexcept nogil:
    """Write each key's group, or that group's entry in `ranks`."""
    if ranks:
        job.ranks = ranks
        for_partitions(call, &job.partitions, task_of(rank_partition, job))
    for_ranges(
        call, task_of(unscatter_chunk[wide_t], job), job.partitions.size, job.partitions.chunk_length,
        job.partitions.workers,
    )
