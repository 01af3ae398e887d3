# byte_hashes.h, as Cython sees it.

from libc.stdint cimport uint64_t

cdef extern from "contract/byte_hashes.h" nogil:
    enum:
        DECIMAL_BUFFER_SIZE, DECIMAL_GROUP

    ctypedef struct Divisor:
        pass

    uint64_t fingerprint64(const char* bytes, size_t length)
    uint64_t sip_hash(const char* bytes, size_t length, uint64_t key0, uint64_t key1)
    Divisor divisor_of(uint64_t value)
    uint64_t remainder_of(uint64_t hash, Divisor divisor)
    size_t write_decimal(uint64_t magnitude, bint is_negative, char* room)
    uint64_t read_word(const char* bytes)
    uint64_t read_part_of_word(const char* bytes, size_t length)
    uint64_t fingerprint_of_decimal(uint64_t top, uint64_t middle, uint64_t last, uint64_t is_negative, int words)
