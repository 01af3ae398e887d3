# cython: preliminary_late_includes_cy28=True
# A program that uses one of the kernels' structures with a given number: misuse NAME NUMBER. test_invariants.py picks
# one number that keeps the structure's invariant, and one that breaks it.

from libc.stdint cimport UINT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport atoi
from libc.string cimport strcmp

from contract.call cimport Call
from core.base.parallel cimport task_of
from core.base.views cimport view
from core.passes.partition cimport Partitions, fill_partitions
from core.tables.position_table cimport insert_positions
from core.tables.table cimport Table, clear_buckets, insert_keys

cdef extern from "core/base/views.h":
    void included_late()


cdef void fill_table(int count, bint with_positions) noexcept nogil:
    """Insert `count` distinct keys into a table of two buckets."""
    cdef uint64_t buckets[16]
    cdef uint64_t keys[32]
    cdef int32_t positions[32]
    cdef Table table = Table(&buckets[0], 2, 0, UINT64_MAX)
    cdef int i
    for i in range(count):
        keys[i] = positions[i] = i
    clear_buckets[uint64_t](&table, 0, 2, NULL)
    if with_positions:
        insert_positions[uint64_t](&table, view(&keys[0], count), view(&positions[0], count), False)
    else:
        insert_keys[uint64_t](&table, view(&keys[0], count))


cdef void store_nothing(Partitions* _job, int64_t _start, int64_t _stop, int _worker, void* _width) noexcept nogil:
    pass


cdef void split_eight_keys(int boundary) noexcept nogil:
    """Claim that one chunk of eight keys was split into two partitions at `boundary`."""
    cdef uint32_t offsets[3]
    cdef int64_t starts[3]
    cdef Partitions partitions
    cdef Call call
    offsets[0], offsets[1], offsets[2] = 0, boundary, 8
    partitions.offsets, partitions.starts = &offsets[0], &starts[0]
    partitions.size = partitions.chunk_length = 8
    partitions.chunks, partitions.count, partitions.workers = 1, 2, 1
    fill_partitions(&call, &partitions, task_of(store_nothing, &partitions))


cdef void write_to_four_words(int length, int position) noexcept nogil:
    cdef int64_t words[4]
    view(&words[0], length)[position] = 1


cdef public int main(int _count, char** arguments) noexcept nogil:
    cdef const char* name = arguments[1]
    cdef int number = atoi(arguments[2])
    if strcmp(name, "hash_set") == 0:
        fill_table(number, False)
    elif strcmp(name, "position_table") == 0:
        fill_table(number, True)
    elif strcmp(name, "partitions") == 0:
        split_eight_keys(number)
    elif strcmp(name, "view") == 0:
        write_to_four_words(number, 0)
    else:
        write_to_four_words(2, number)
    return 0
