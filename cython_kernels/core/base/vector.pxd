# vector.h, as Cython sees it.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

cdef extern from "core/base/vector.h" nogil:
    enum:
        CACHE_LINE
        VECTOR_BYTES
        MATCH_BITS
        MINIMUM_BEATS_COMPARE

    void prefetch(const void* address)
    void prefetch_for_write(const void* address)
    void prefetch_near(const void* address)
    void prefetch_sequential(const void* address)
    int popcount(uint64_t word)
    int trailing_zeros(uint64_t word)
    int bit_length(uint64_t word)
    uint64_t swap_bytes(uint64_t word)
    bint likely(bint condition)
    int64_t atomic_add(int64_t* address, int64_t amount)
    void atomic_max(int64_t* address, int64_t value)
    void store_relaxed(void* address, uint64_t value)
    int64_t load_relaxed(const int64_t* address)
    bint flag_is_set(const bint* flag)
    void set_flag(bint* flag)
    uint64_t read_once(uint64_t element)
    uint32_t match_line(const void* line, uint64_t key)
    uint32_t probe_line(const void* line, uint64_t key, uint64_t empty_key, size_t width)
    int count_less_in_line(const void* line, uint64_t key, size_t width)
    void hash_eight(const void* keys, size_t width, uint64_t seed, uint32_t range, uint32_t* hashes)
    void push_key(void* line, uint64_t key, size_t width)
    uint64_t pack_flags(const uint8_t* flags)
    void compress(const void* elements, uint64_t mask, void* out, size_t width, bint has_room)

cdef enum:
    # Keys between a prefetch and its use: enough misses in flight to hide main memory's latency.
    LOOKAHEAD = 64
