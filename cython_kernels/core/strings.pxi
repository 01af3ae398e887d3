# Strings, reduced to 64-bit hashes so that the tables for numbers serve them too.
#
# Every match of hashes is confirmed on the bytes. If two different strings that must be told apart
# share a hash, the work starts over with another seed.

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

cdef struct String:
    const char* bytes
    size_t length

cdef struct StringIndex:
    Stream strings
    Numbering numbering
    uint64_t seed

cdef enum Indexing:
    ALL_INDEXED
    MET_A_REPEAT
    HASHES_COLLIDED


cdef inline String string_at(const Tensor* tensor, int64_t position) noexcept nogil:
    cdef size_t start = tensor.offsets[position]
    return String(<const char*>tensor.data + start, tensor.offsets[position + 1] - start)


cdef inline String string_in(const Stream* stream, int64_t position) noexcept nogil:
    cdef int64_t index = tensor_holding(stream, position)
    return string_at(&stream.tensors[index], position - tensor_start(stream, index))


cdef inline bint same_string(String one, String other) noexcept nogil:
    return one.length == other.length and memcmp(one.bytes, other.bytes, one.length) == 0


cdef inline int compare_strings(String one, String other) noexcept nogil:
    cdef int order = memcmp(one.bytes, other.bytes, min(one.length, other.length))
    return order if order else (one.length > other.length) - (one.length < other.length)


cdef inline uint64_t absorb_string(uint64_t hashed, String text) noexcept nogil:
    cdef uint64_t word = 0
    cdef size_t at = 0
    hashed = absorb(hashed, text.length)
    while at + 8 < text.length:
        memcpy(&word, text.bytes + at, 8)
        hashed = absorb(hashed, word)
        at += 8
    if text.length >= 8:
        memcpy(&word, text.bytes + text.length - 8, 8)
    else:
        for at in range(text.length):
            word = word << 8 | <uint8_t>text.bytes[at]
    return absorb(hashed, word)


cdef Indexing try_indexing(StringIndex* index, bint stop_at_repeat) noexcept nogil:
    cdef uint64_t hashes[BLOCK]
    cdef uint32_t numbers[BLOCK]
    cdef const Stream* strings = &index.strings
    cdef int64_t i, first, count, start = 0
    restart_numbering[uint64_t](&index.numbering, NULL)
    while start < strings.size:
        count = min(BLOCK, strings.size - start)
        for i in range(count):
            hashes[i] = absorb_string(index.seed, string_in(strings, start + i))
        number_keys[uint64_t](&index.numbering, view(&hashes[0], count), start, view(&numbers[0], count))
        for i in range(count):
            first = index.numbering.firsts[numbers[i]]
            if first != start + i:
                if not same_string(string_in(strings, first), string_in(strings, start + i)):
                    return HASHES_COLLIDED
                if stop_at_repeat:
                    return MET_A_REPEAT
        start += count
    return ALL_INDEXED


cdef bint index_strings(Call* call, StringIndex* index, Stream strings, bint* repeated) noexcept nogil:
    """Index the strings. Given `repeated`, it says there whether one came twice, and then stops."""
    cdef Indexing outcome = HASHES_COLLIDED
    index.strings = strings
    index.seed = call.seed
    if not reserve_numbering(call, &index.numbering, strings.size, key_rule(UINT64), NULL, 8):
        return False
    while outcome == HASHES_COLLIDED:
        index.seed = next_seed(index.seed)
        outcome = try_indexing(index, repeated != NULL)
    if repeated != NULL:
        repeated[0] = outcome == MET_A_REPEAT
    return True


cdef void test_strings(
    const StringIndex* index, const Tensor* probes, int64_t start, uint8_t[::1] found
) noexcept nogil:
    """Whether each of up to BLOCK strings, from `start` on, is in the index."""
    cdef uint64_t hashes[BLOCK]
    cdef uint32_t numbers[BLOCK]
    cdef int64_t i, count = found.shape[0]
    for i in range(count):
        hashes[i] = absorb_string(index.seed, string_at(probes, start + i))
    look_up_numbers(&index.numbering, view(&hashes[0], count), view(&numbers[0], count))
    for i in range(count):
        found[i] = numbers[i] != UINT32_MAX and same_string(
            string_in(&index.strings, index.numbering.firsts[numbers[i]]), string_at(probes, start + i)
        )


cdef inline bint copy_string(Call* call, int64_t source, void* output, int64_t target) noexcept nogil:
    """Copy an element of the first input to an output."""
    cdef String text = string_at(call.inputs, source)
    return call.host.set_string(call, output, target, text.bytes, text.length)
