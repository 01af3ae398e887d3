# Strings in bulk: prefetching, equality and seeded hashes.

from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memcmp

from contract.byte_hashes cimport read_part_of_word, read_word
from contract.call cimport STRING, Call, String, Tensor
from contract.keys cimport absorb, folded_product
from contract.strings cimport string_at
from core.base.scratch cimport reserve
from core.base.vector cimport LOOKAHEAD, prefetch
from core.base.views cimport BLOCK
from core.passes.key_sequence cimport KeySequence

cdef enum:
    STRING_GRAIN = 4 * BLOCK  # Strings that repay waking one more thread.
    # Hashes all but never collide under two seeds in a row. Values that the caller keeps changing always seem to.
    MAX_SEEDS = 8
    SHORT_STRING = 32  # Bytes that are read without a loop.


cdef inline void prefetch_string(const Tensor* tensor, int64_t position) noexcept nogil:
    """Prefetch a string's bytes, which can lie anywhere. A position past the end is allowed."""
    prefetch(string_at(tensor, min(position, tensor.size - 1)).bytes)


cdef inline void prefetch_element(const Tensor* tensor, int64_t position) noexcept nogil:
    """Prefetch a string's pointer and length, which prefetch_string will read."""
    prefetch(<const char*>(<uintptr_t>tensor.data + position * tensor.item_size))


cdef inline void prefetch_strings_after(const Tensor* tensor, int64_t position) noexcept nogil:
    """Prefetch later strings, for a loop that reads a tensor's strings in order."""
    prefetch_element(tensor, position + 4 * LOOKAHEAD)
    prefetch_string(tensor, position + LOOKAHEAD)


cdef inline bint join_strings(Call* call, const KeySequence* sequence, Tensor* joined) noexcept nogil:
    """Make one tensor of a sequence's strings. Only pointers are copied, not bytes."""
    cdef const Tensor* tensor = sequence.tensors
    cdef int64_t i, filled = 0
    joined[0] = Tensor(tensor.data, tensor.item_size, sequence.size, 0, NULL, STRING)
    if sequence.size <= tensor.size:
        return True
    cdef String* strings = <String*>reserve(call, sequence.size, sizeof(String))
    if strings == NULL:
        return False
    while filled < sequence.size:
        for i in range(min(tensor.size, sequence.size - filled)):
            strings[filled + i] = string_at(tensor, i)
        filled += tensor.size
        tensor += 1
    joined.data, joined.item_size = strings, sizeof(String)
    return True


cdef inline uint64_t word_at(String text, size_t offset) noexcept nogil:
    """Read 8 bytes at `offset` or, if that would pass the end, the last 8. The string must have 8 or more.

    Overlapping the last words gives strings of similar lengths the same branches.
    """
    return read_word(text.bytes + min(offset, text.length - 8))


cdef inline uint64_t absorb_string(uint64_t seed, String text) noexcept nogil:
    """Return the seeded hash of a string.

    Each product takes two words. Both are masked by a value that depends on the seed, so without the seed no one can
    choose a word that makes the product zero.
    """
    cdef uint64_t hashed = absorb(seed, text.length)
    cdef size_t at = SHORT_STRING
    if text.length < 8:
        return absorb(hashed, read_part_of_word(text.bytes, text.length))
    hashed = folded_product(hashed ^ word_at(text, 0), seed ^ word_at(text, 8))
    hashed = folded_product(hashed ^ word_at(text, 16), seed ^ word_at(text, 24))
    while at < text.length:
        hashed = folded_product(hashed ^ word_at(text, at), seed ^ word_at(text, at + 8))
        at += 16
    return hashed


cdef inline bint same_string(String one, String other) noexcept nogil:
    """Tell whether two strings are equal.

    Short ones avoid memcmp, which reads a whole vector and so often waits for a cache line that they don't reach.
    """
    cdef uint64_t difference = 0
    cdef size_t word
    if one.length != other.length:
        return False
    if one.length < 8:
        return read_part_of_word(one.bytes, one.length) == read_part_of_word(other.bytes, one.length)
    if one.length > SHORT_STRING:
        return memcmp(one.bytes, other.bytes, one.length) == 0
    for word in range(SHORT_STRING // 8):
        difference |= word_at(one, 8 * word) ^ word_at(other, 8 * word)
    return difference == 0


cdef inline void hash_strings(const Tensor* shared, int64_t start, uint64_t seed, uint64_t[::1] hashes) noexcept nogil:
    cdef Tensor strings = shared[0]
    cdef int64_t i
    for i in range(hashes.shape[0]):
        prefetch_strings_after(&strings, start + i)
        hashes[i] = absorb_string(seed, string_at(&strings, start + i))
