# The last step of a prefix sort: putting in order the keys whose prefixes tie, within one sorting network's keys.
#
# The words arrive sorted, so keys with one prefix form a run, in the order of their positions. Mostly few keys are out
# of place, and an insertion sort moves just those. If that takes long, the network sorts the runs by further digits.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from core.base.vector cimport bit_length, pack_flags, read_once, trailing_zeros
from core.base.views cimport ceil_div, view, wide_t
from core.sorting.segments cimport NETWORK_KEYS, sort_by_network

cdef enum:
    LEAF_ROOM = NETWORK_KEYS + 8  # The loops over a leaf's keys take whole steps, and so read past the last.
    # A word of a further round is a run's number, a digit, and the key's place before that round.
    PLACE_BITS = 8
    DIGIT_BITS = 16


cdef inline void gather_ordinals(
    const wide_t[::1] ordinals, const uint32_t[::1] words, uint32_t position_mask, wide_t[::1] keys
) noexcept nogil:
    """Read the ordinal at each word's position. read_once keeps compilers from a vector gather, which is slower."""
    cdef int64_t step, i
    for step in range(words.shape[0] // 8):
        for i in range(8):
            keys[8 * step + i] = read_once(ordinals[words[8 * step + i] & position_mask])
    for i in range(words.shape[0] & -8, words.shape[0]):
        keys[i] = read_once(ordinals[words[i] & position_mask])


cdef inline uint64_t descents_from(const wide_t[::1] keys, int64_t first, int64_t count) noexcept nogil:
    """Return a bit for each of 64 keys, set if the next key is less."""
    cdef uint8_t flags[64]
    cdef int64_t i
    for i in range(64):
        flags[i] = keys[first + i + 1] < keys[first + i]
    return pack_flags(flags) & <uint64_t>-1 >> max(0, 65 + first - count)


cdef inline bint insert_strays(wide_t[::1] keys, uint32_t[::1] words) noexcept nogil:
    """Move each key that is less than the one before it to its place, with its word. Give up if that takes long."""
    cdef int64_t block, stray, place, count = words.shape[0], moves_left = count // 2
    cdef uint64_t descents
    for block in range(ceil_div(count - 1, 64)):
        descents = descents_from[wide_t](keys, 64 * block, count)
        while descents:
            stray = 64 * block + trailing_zeros(descents) + 1
            descents &= descents - 1
            while stray < count and keys[stray] < keys[stray - 1]:
                place = stray
                while place and keys[place] < keys[place - 1]:
                    keys[place], keys[place - 1] = keys[place - 1], keys[place]
                    words[place], words[place - 1] = words[place - 1], words[place]
                    place -= 1
                moves_left -= stray - place
                if moves_left < 0:
                    return False
                stray += 1
    return True


cdef inline void sort_runs(
    const wide_t[::1] ordinals, uint32_t position_mask, wide_t[::1] keys, uint32_t[::1] words
) noexcept nogil:
    """Sort all the runs at once by the highest digit in which keys of one run differ, until none do."""
    cdef uint32_t runs[NETWORK_KEYS]
    cdef uint32_t unsorted[NETWORK_KEYS]
    cdef int64_t i, count = words.shape[0]
    cdef uint32_t number
    cdef wide_t differing
    cdef int shift
    for i in range(count):
        runs[i] = words[i] | position_mask
    while True:
        differing = 0
        for i in range(1, count):
            differing |= (keys[i] ^ keys[i - 1]) & -<wide_t>(runs[i] == runs[i - 1])
        if differing == 0:
            return
        shift = max(0, bit_length(differing) - DIGIT_BITS)
        number = unsorted[0] = 0
        for i in range(1, count):
            number += runs[i] != runs[i - 1]
            unsorted[i] = number
        for i in range(count):
            number = unsorted[i] << DIGIT_BITS | <uint32_t>(keys[i] >> shift) & (1 << DIGIT_BITS) - 1
            unsorted[i] = number << PLACE_BITS | <uint32_t>i
        sort_by_network(unsorted, count, runs)
        gather_ordinals[uint32_t](words, view(&runs[0], count), (1 << PLACE_BITS) - 1, view(&unsorted[0], count))
        for i in range(count):
            words[i] = unsorted[i]
            runs[i] >>= PLACE_BITS
        gather_ordinals[wide_t](ordinals, words, position_mask, keys)


cdef inline void settle_ties(
    const wide_t[::1] ordinals, uint32_t position_mask, wide_t[::1] keys, uint32_t[::1] words
) noexcept nogil:
    """Sort the gathered `keys`, which have LEAF_ROOM, and their `words` with them. It is stable."""
    if not insert_strays[wide_t](keys, words):
        sort_runs[wide_t](ordinals, position_mask, keys, words)
