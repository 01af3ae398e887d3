# Passes over strings: their seeded hashes, and the check that equal hashes stand for equal bytes.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from contract.byte_hashes cimport read_part_of_word
from contract.call cimport STRING, Call, String, Tensor
from contract.keys cimport absorb
from contract.strings cimport same_string, string_at
from core.base.scratch cimport reserve
from core.base.vector cimport LOOKAHEAD, prefetch, prefetch_further_on
from core.base.views cimport BLOCK
from core.streams.selection cimport list_flagged
from core.streams.stream cimport Stream

cdef enum:
    STRING_GRAIN = 2 * BLOCK  # Strings that repay waking one more thread.


cdef inline void prefetch_string(const Tensor* tensor, int64_t position) noexcept nogil:
    """The bytes of the strings of a tensor can lie anywhere."""
    prefetch(string_at(tensor, min(position, tensor.size - 1)).bytes)


cdef inline void prefetch_element(const Tensor* tensor, int64_t position) noexcept nogil:
    """The String itself, which tells where the bytes are."""
    prefetch(<const char*>tensor.data + position * tensor.item_size)


cdef inline bint join_strings(Call* call, const Stream* stream, Tensor* joined) noexcept nogil:
    """One tensor of the stream's strings. Their bytes stay where they are."""
    cdef const Tensor* tensor = stream.tensors
    cdef int64_t i, filled = 0
    joined[0] = Tensor(tensor.data, tensor.item_size, stream.size, 0, NULL, STRING)
    if stream.size <= tensor.size:
        return True
    cdef String* strings = <String*>reserve(call, stream.size, sizeof(String))
    if strings == NULL:
        return False
    while filled < stream.size:
        for i in range(min(tensor.size, stream.size - filled)):
            strings[filled + i] = string_at(tensor, i)
        filled += tensor.size
        tensor += 1
    joined.data, joined.item_size = strings, sizeof(String)
    return True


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
        word = read_part_of_word(text.bytes, text.length)
    return absorb(hashed, word)


cdef inline void hash_strings(const Tensor* shared, int64_t start, uint64_t seed, uint64_t[::1] hashes) noexcept nogil:
    cdef Tensor strings = shared[0]
    cdef int64_t i
    for i in range(hashes.shape[0]):
        prefetch_further_on(<const char*>strings.data + (start + i) * strings.item_size)
        prefetch_string(&strings, start + i + LOOKAHEAD)
        hashes[i] = absorb_string(seed, string_at(&strings, start + i))


cdef inline int64_t drop_false_matches(
    const Tensor* shared_probes, int64_t start, const Tensor* shared_members, int64_t[::1] places
) noexcept nogil:
    """Up to BLOCK probes, from `start` on, have the hash of the member at their place, or else the place -1.

    Gives -1 to those whose bytes differ too, and counts them. A member's String is fetched, and then its bytes, well
    before they are compared.
    """
    cdef Tensor probes = shared_probes[0], members = shared_members[0]
    cdef uint8_t is_matched[BLOCK]
    cdef uint32_t matched[BLOCK]
    cdef int64_t i, j, count, dropped = 0, own = start if probes.data == members.data else -BLOCK - 1
    for i in range(places.shape[0]):
        is_matched[i] = (places[i] >= 0) & (places[i] != own + i)
    count = list_flagged(is_matched, places.shape[0], matched)
    for j in range(min(count, LOOKAHEAD)):
        prefetch_element(&members, places[matched[j]])
    for j in range(-LOOKAHEAD // 2, count):
        if 0 <= j and j + LOOKAHEAD < count:
            prefetch_element(&members, places[matched[j + LOOKAHEAD]])
        if j + LOOKAHEAD // 2 < count:
            prefetch_string(&members, places[matched[j + LOOKAHEAD // 2]])
            prefetch_string(&probes, start + matched[j + LOOKAHEAD // 2])
        if 0 <= j and not same_string(string_at(&members, places[matched[j]]), string_at(&probes, start + matched[j])):
            places[matched[j]] = -1
            dropped += 1
    return dropped
