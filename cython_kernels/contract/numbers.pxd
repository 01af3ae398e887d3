# numbers.h, as Cython sees it.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t

cdef extern from "contract/numbers.h" nogil:
    enum:
        FOLD_START, FOLD_RUN

    uint32_t round_to_float16(uint32_t single)
    float widen_half(uint32_t half, int type)
    uint16_t narrow_to_half(float value, int type)
    uint64_t integer_to_key(int64_t value, int type)
    int64_t key_to_index(uint64_t key, int type, int64_t length)
    bint can_hold_indices(int type, int64_t length)
    uint64_t load_key(const void* data, int64_t position, int width)
    uint64_t hash_word(uint64_t key, int type)
    uint64_t fold(uint64_t hash, uint64_t word)
    int64_t run_count(int64_t length)
    uint64_t legacy_hash(const void* data, int64_t length, int type)
