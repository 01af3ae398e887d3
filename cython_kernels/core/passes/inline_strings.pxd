# Confirms matches of hashes, by comparing each string with the representative that has its hash.
#
# Representatives are read in random order, and reaching a string through its tensor misses the cache twice or more. So
# they are copied to an array of 32-byte cells, as in the small-string optimisation:
#
#   up to 31 bytes   [ the bytes          ...        | length   ]
#   longer           [ String: pointer, length | ... | TOO_LONG ]

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from contract.call cimport String, Tensor
from contract.strings cimport string_at
from core.base.checks cimport invariant
from core.base.vector cimport LOOKAHEAD, prefetch
from core.base.views cimport BLOCK
from core.passes.selection cimport positions_of_flags
from core.passes.strings cimport prefetch_strings_after, same_string

cdef enum:
    INLINE_BYTES = 31
    TOO_LONG = 255

cdef struct InlineString:
    char bytes[INLINE_BYTES]
    uint8_t length


cdef inline void copy_inline(InlineString* copy, String text) noexcept nogil:
    if text.length > INLINE_BYTES:
        memcpy(copy.bytes, &text, sizeof(String))
        copy.length = TOO_LONG
    else:
        memcpy(copy.bytes, text.bytes, text.length)
        copy.length = text.length


cdef inline String string_of(const InlineString* copy) noexcept nogil:
    cdef String text = String(&copy.bytes[0], copy.length)
    if copy.length == TOO_LONG:
        memcpy(&text, copy.bytes, sizeof(String))
    return text


cdef inline int64_t drop_false_matches(
    const Tensor* shared, int64_t start, const InlineString* representatives, int64_t[::1] positions
) noexcept nogil:
    """Confirm the matches of up to BLOCK strings, from `start` on, and return the number that were false.

    positions[i] is the representative that has the hash of string start + i, or -1 if none has. If their bytes differ,
    it is set to -1.
    """
    cdef Tensor strings = shared[0]
    cdef uint8_t is_matched[BLOCK]
    cdef uint32_t matched[BLOCK]
    cdef int64_t i, j, count, dropped = 0
    invariant(positions.shape[0] <= BLOCK, "a block fits its buffers")
    for i in range(positions.shape[0]):
        is_matched[i] = positions[i] >= 0
    count = positions_of_flags(is_matched, positions.shape[0], matched)
    for j in range(min(count, LOOKAHEAD)):
        prefetch(&representatives[positions[matched[j]]])
    for j in range(count):
        i = matched[j]
        prefetch(&representatives[positions[matched[min(j + LOOKAHEAD, count - 1)]]])
        prefetch(string_of(&representatives[positions[matched[min(j + LOOKAHEAD // 4, count - 1)]]]).bytes)
        prefetch_strings_after(&strings, start + i)
        if not same_string(string_of(&representatives[positions[i]]), string_at(&strings, start + i)):
            positions[i] = -1
            dropped += 1
    return dropped
