# keys.h, as Cython sees it.

from libc.stdint cimport uint32_t, uint64_t

cdef extern from "contract/keys.h" nogil:
    ctypedef struct KeyRule:
        uint64_t sign
        uint64_t infinity
        uint64_t reversed

    int type_width(int type)
    bint is_float_type(int type)
    bint is_signed_integer_type(int type)
    KeyRule key_rule(int type)
    uint64_t mix64(uint64_t key, uint64_t seed)
    uint64_t next_seed(uint64_t seed)
    uint64_t folded_product(uint64_t one, uint64_t other)
    uint64_t absorb(uint64_t hash, uint64_t word)

    # Macros that work at the width of the variable they are given.
    bint is_nan(uint64_t key, KeyRule rule)
    uint64_t canonical(uint64_t key, KeyRule rule)
    uint64_t to_ordinal(uint64_t key, KeyRule rule)
    uint64_t from_ordinal(uint64_t ordinal, KeyRule rule)
    uint32_t hash_below(uint64_t key, uint64_t seed, uint32_t range)
