# Grouping when the distinct keys are many: split by hash, number each part in the cache, then put
# the groups into the order of the input, one chunk at a time.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from contract.call cimport Call, Scratch
from contract.keys cimport KeyRule, next_seed
from contract.messages cimport failed
from core.base.parallel cimport for_ranges, task_of
from core.base.scratch cimport reserve, rewind_scratch
from core.base.vector cimport count_ones, lowest_one, set_flag
from core.base.views cimport BLOCK, view, wide_t
from core.groups.groups cimport Groups, clear_new_sizes, tally
from core.methods cimport table_part_length
from core.streams.gather cimport renumber
from core.streams.partition cimport (
    LONGEST_CHUNK, RUNS_AHEAD, Partitions, Run, fail_uneven_parts, fill_partitions, for_parts, key_buffer,
    most_distinct_in_a_part, next_run, part_length, prefetch_run, reserve_partitions, run_of, scatter_by_hash,
)
from core.streams.stream cimport read_canonical
from core.tables.numbering cimport Numbering, number_keys, reserve_numbering, restart_numbering

cdef enum:
    CHUNK_WORDS = LONGEST_CHUNK >> 6

cdef struct PartJob:
    const void* keys
    KeyRule rule
    uint64_t seed  # Not that of the tables, or a part would fill only a sliver of its table.
    Partitions split  # Numbering a part writes over each of its runs the numbers that the keys have in the part.
    Numbering* numberings  # One for each worker.
    # For each part, how many numbers it gave before each chunk, and in all.
    uint32_t* numbered_before
    # These three have an entry at split.starts[part] + number.
    uint16_t* first_in_chunk
    int64_t* sizes
    int64_t* group_of_number
    int64_t* groups_before  # For each chunk, how many groups first appear before it.
    Groups groups
    int64_t* inverse
    const int64_t* ranks
    bint ran_out


cdef inline uint32_t[::1] numbered_before(const PartJob* job, int64_t part) noexcept nogil:
    return view(job.numbered_before + part * (job.split.chunks + 1), job.split.chunks + 1)


cdef inline uint32_t* numbers_of(const PartJob* job, Run run, wide_t* _width) noexcept nogil:
    return <uint32_t*>(<wide_t*>job.split.keys + run.start)


cdef inline void scatter_groups(PartJob* job, int64_t start, int64_t stop, int worker, wide_t* _width) noexcept nogil:
    cdef wide_t* buffer = key_buffer[wide_t](&job.split, worker, NULL)
    cdef wide_t[::1] keys = read_canonical(<wide_t*>job.keys + start, stop - start, job.rule, buffer)
    scatter_by_hash[wide_t](&job.split, start, keys, job.rule, job.seed, worker)


cdef inline void number_part(PartJob* job, int64_t part, int64_t _stop, int worker, wide_t* _width) noexcept nogil:
    cdef Numbering numbering = job.numberings[worker]
    cdef uint32_t[::1] numbers, before = numbered_before(job, part)
    cdef uint32_t buffer[BLOCK]
    cdef uint32_t* numbered
    cdef wide_t[::1] keys
    cdef int64_t chunk, i, earlier_count, base = job.split.starts[part]
    cdef Run run
    numbering.capacity = min(numbering.capacity, part_length(&job.split, part))
    restart_numbering[wide_t](&numbering, numbering.count, NULL)
    for chunk in range(job.split.chunks):
        before[chunk] = numbering.count
        run = next_run(&job.split, part, chunk, sizeof(wide_t))
        numbered = numbers_of[wide_t](job, run, NULL)
        while run.count > 0:
            keys = view(<wide_t*>job.split.keys + run.start, min(run.count, BLOCK))
            numbers = view(&buffer[0], keys.shape[0])
            earlier_count = numbering.count
            if not number_keys[wide_t](&numbering, keys, run.start, numbers):
                set_flag(&job.ran_out)
                return
            for i in range(earlier_count, numbering.count):
                job.first_in_chunk[base + i] = job.split.positions[numbering.firsts[i]]
            if job.sizes:
                clear_new_sizes(job.sizes + base, earlier_count, numbering.count)
                tally(numbers, view(job.sizes + base, numbering.count))
            if job.inverse:
                memcpy(numbered, buffer, keys.shape[0] * 4)
                numbered += keys.shape[0]
            run = Run(run.start + BLOCK, run.count - BLOCK)
    before[job.split.chunks] = job.numberings[worker].count = numbering.count


cdef inline void order_chunk(PartJob* job, int64_t chunk, int64_t _stop, int _worker, void* _width) noexcept nogil:
    """Number the groups that first appear in this chunk, by counting the firsts before each."""
    cdef uint64_t is_first[CHUNK_WORDS]
    cdef int64_t groups_before_word[CHUNK_WORDS]
    cdef int64_t part, entry, word, base, group = job.groups_before[chunk]
    cdef uint32_t[::1] before
    cdef uint64_t bits
    cdef int place
    if group == job.groups_before[chunk + 1]:
        return
    memset(is_first, 0, sizeof(is_first))
    for part in range(job.split.parts):
        before = numbered_before(job, part)
        base = job.split.starts[part]
        for entry in range(base + before[chunk], base + before[chunk + 1]):
            is_first[job.first_in_chunk[entry] >> 6] |= <uint64_t>1 << (job.first_in_chunk[entry] & 63)
    for word in range(CHUNK_WORDS):
        groups_before_word[word] = group
        bits = is_first[word]
        while bits:
            job.groups.firsts[group] = chunk * job.split.chunk_length + 64 * word + lowest_one(bits)
            group += 1
            bits &= bits - 1
    if not job.sizes and not job.inverse:
        return
    for part in range(job.split.parts):
        before = numbered_before(job, part)
        base = job.split.starts[part]
        for entry in range(base + before[chunk], base + before[chunk + 1]):
            place = job.first_in_chunk[entry]
            bits = is_first[place >> 6] & ((<uint64_t>1 << (place & 63)) - 1)
            group = groups_before_word[place >> 6] + count_ones(bits)
            if job.sizes:
                job.groups.sizes[group] = job.sizes[entry]
            if job.inverse:
                job.group_of_number[entry] = group


cdef inline bint number_parts(Call* call, PartJob* job, wide_t* _width) noexcept nogil:
    cdef Scratch before = call.scratch
    cdef int64_t capacity = most_distinct_in_a_part(&job.split)
    cdef int worker
    job.numberings = <Numbering*>reserve(call, job.split.workers, sizeof(Numbering))
    for worker in range(job.split.workers):
        if failed(call) or not reserve_numbering(
            call, &job.numberings[worker], capacity, job.rule, NULL, sizeof(wide_t)
        ):
            return False
        job.numberings[worker].count = 0
    job.ran_out = False
    for_parts(call, &job.split, task_of(number_part[wide_t], job))
    rewind_scratch(call, before)
    return fail_uneven_parts(call) if job.ran_out else True


cdef inline bint group_by_part(Call* call, PartJob* job, int64_t size, bint with_sizes, wide_t* _width) noexcept nogil:
    """Group `job.keys` into `job.groups`."""
    cdef Partitions* split = &job.split
    cdef uint32_t[::1] before
    cdef int64_t part, chunk
    if not reserve_partitions(call, split, size, table_part_length(call, size), sizeof(wide_t), True):
        return False
    job.seed = next_seed(call.seed)
    job.numbered_before = <uint32_t*>reserve(call, split.parts * (split.chunks + 1), 4)
    job.groups_before = <int64_t*>reserve(call, split.chunks + 1, 8)
    job.first_in_chunk = <uint16_t*>reserve(call, size, 2)
    job.sizes = <int64_t*>reserve(call, size, 8) if with_sizes else NULL
    job.group_of_number = <int64_t*>reserve(call, size, 8) if job.inverse else NULL
    if failed(call):
        return False
    fill_partitions(call, split, task_of(scatter_groups[wide_t], job))
    if not number_parts[wide_t](call, job, NULL):
        return False
    memset(job.groups_before, 0, (split.chunks + 1) * 8)
    for part in range(split.parts):
        before = numbered_before(job, part)
        for chunk in range(before.shape[0]):
            job.groups_before[chunk] += before[chunk]
    job.groups.count = job.groups_before[split.chunks]
    job.groups.firsts = <int64_t*>reserve(call, job.groups.count, 8)
    job.groups.sizes = <int64_t*>reserve(call, job.groups.count, 8) if with_sizes else NULL
    if failed(call):
        return False
    for_ranges(call, task_of(order_chunk, job), split.chunks, 1, split.workers)
    return True


cdef inline void rank_part(PartJob* job, int64_t part, int64_t _stop, int _worker, void* _width) noexcept nogil:
    cdef int64_t count = numbered_before(job, part)[job.split.chunks]
    renumber(view(job.group_of_number + job.split.starts[part], count), job.ranks)


cdef inline void unscatter_chunk(PartJob* job, int64_t start, int64_t stop, int _worker, wide_t* _width) noexcept nogil:
    cdef int64_t[::1] group_of_number, inverse = view(job.inverse + start, stop - start)
    cdef int64_t part, i, chunk = start // job.split.chunk_length
    cdef uint32_t[::1] numbers
    cdef uint16_t[::1] positions
    cdef Run run
    # Written in order first, the lines need not be fetched one by one when written in no order.
    memset(&inverse[0], 0, inverse.shape[0] * 8)
    for part in range(job.split.parts):
        if part + RUNS_AHEAD < job.split.parts:
            prefetch_run(&job.split, run_of(&job.split, part + RUNS_AHEAD, chunk), sizeof(wide_t), 4)
        run = run_of(&job.split, part, chunk)
        numbers = view(numbers_of[wide_t](job, run, NULL), run.count)
        positions = view(job.split.positions + run.start, run.count)
        group_of_number = view(job.group_of_number + job.split.starts[part], part_length(&job.split, part))
        for i in range(run.count):
            inverse[positions[i]] = group_of_number[numbers[i]]


cdef inline void finish_part_inverse(Call* call, PartJob* job, const int64_t* ranks, wide_t* _width) noexcept nogil:
    """Write each key's group, or that group's entry in `ranks`."""
    if ranks:
        job.ranks = ranks
        for_parts(call, &job.split, task_of(rank_part, job))
    for_ranges(call, task_of(unscatter_chunk[wide_t], job), job.split.size, job.split.chunk_length, job.split.workers)
