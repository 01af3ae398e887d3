# The sorts' vector steps, as Cython sees them.

from libc.stdint cimport int64_t, uint32_t, uint64_t

cdef extern from "core/base/vectors/sorting_network.h" nogil:
    enum:
        NETWORK_KEYS

    void sort_by_network(const uint32_t* source, int count, uint32_t* target)

cdef extern from "core/base/vectors/splitting.h" nogil:
    int64_t split_into(const void* keys, int64_t count, size_t width, uint64_t pivot, void* target)
    int64_t split_in_place(void* keys, int64_t count, size_t width, uint64_t pivot)

cdef extern from "core/base/vectors/columns.h" nogil:
    enum:
        CHAINS, COLUMNS

    void transpose_into_columns(const uint32_t* runs, int64_t length, uint32_t* table)
    void least_of_columns(const uint32_t* table, int64_t height, uint32_t* keys, uint32_t* rows)
