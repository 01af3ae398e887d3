# Confirms that strings equal the ones whose hashes they share.
#
# Those are met in no order, and reaching a string in its tensor misses the cache twice or more. So each is first copied
# into a specimen of half a cache line, if it fits.

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from contract.call cimport String, Tensor
from contract.strings cimport string_at
from core.base.vector cimport LOOKAHEAD, prefetch
from core.base.views cimport BLOCK
from core.streams.selection cimport list_flagged
from core.streams.strings cimport prefetch_strings_after, same_string

cdef enum:
    SPECIMEN_BYTES = 31
    TOO_LONG = 255

cdef struct Specimen:
    char bytes[SPECIMEN_BYTES]  # Or the String itself, if it is TOO_LONG.
    uint8_t length


cdef inline void take_specimen(Specimen* specimen, String text) noexcept nogil:
    if text.length > SPECIMEN_BYTES:
        memcpy(specimen.bytes, &text, sizeof(String))
        specimen.length = TOO_LONG
    else:
        memcpy(specimen.bytes, text.bytes, text.length)
        specimen.length = text.length


cdef inline String string_of(const Specimen* specimen) noexcept nogil:
    cdef String text = String(&specimen.bytes[0], specimen.length)
    if specimen.length == TOO_LONG:
        memcpy(&text, specimen.bytes, sizeof(String))
    return text


cdef inline int64_t drop_false_matches(
    const Tensor* shared, int64_t start, const Specimen* specimens, int64_t[::1] places
) noexcept nogil:
    """Up to BLOCK strings, from `start` on, have the hash of the specimen at their place, or else the place -1.

    Gives -1 to those whose bytes differ too, and counts them.
    """
    cdef Tensor strings = shared[0]
    cdef uint8_t is_matched[BLOCK]
    cdef uint32_t matched[BLOCK]
    cdef int64_t i, j, count, dropped = 0
    for i in range(places.shape[0]):
        is_matched[i] = places[i] >= 0
    count = list_flagged(is_matched, places.shape[0], matched)
    for j in range(min(count, LOOKAHEAD)):
        prefetch(&specimens[places[matched[j]]])
    for j in range(count):
        i = matched[j]
        prefetch(&specimens[places[matched[min(j + LOOKAHEAD, count - 1)]]])
        prefetch(string_of(&specimens[places[matched[min(j + LOOKAHEAD // 4, count - 1)]]]).bytes)
        prefetch_strings_after(&strings, start + i)
        if not same_string(string_of(&specimens[places[i]]), string_at(&strings, start + i)):
            places[i] = -1
            dropped += 1
    return dropped
