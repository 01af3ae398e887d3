# The last step of a prefix sort: putting in order the keys whose prefixes tie, within one sorting network's keys.
#
# The words arrive sorted, so keys with one prefix form a run, in the order of their positions. Mostly few keys are out
# of place, and an insertion sort moves just those. If that takes long, the network sorts the runs by further digits.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from core.base.vector cimport bit_length, pack_flags, read_once, trailing_zeros
from core.base.views cimport bits_t, ceil_div, view, wide_t
from core.sorting.segments cimport NETWORK_KEYS, sort_by_network

cdef enum:
    LEAF_ROOM = NETWORK_KEYS + 8  # The loops over a leaf's keys take whole steps, and so read past the last.
    # A word of a further round is a run's number, a digit, and the key's place before that round.
    PLACE_BITS = 8
    PLACE_MASK = (1 << PLACE_BITS) - 1
    DIGIT_BITS = 16


cdef inline void gather_keys(
    const bits_t[::1] source, const uint32_t[::1] words, uint32_t position_mask, bits_t[::1] keys
) noexcept nogil:
    """Read the key at each word's position. read_once keeps compilers from a vector gather, which is slower."""
    cdef int64_t i
    for i in range(words.shape[0]):
        keys[i] = read_once(source[words[i] & position_mask])


cdef inline bint has_ties(const uint32_t[::1] words, uint32_t position_mask) noexcept nogil:
    cdef uint32_t nearest = <uint32_t>-1
    cdef int64_t i
    for i in range(words.shape[0] - 1):
        nearest = min(nearest, words[i] ^ words[i + 1])
    return nearest <= position_mask


cdef inline bint is_stray(
    const wide_t[::1] keys, const uint32_t[::1] words, uint32_t position_mask, int64_t place
) noexcept nogil:
    """Tell whether a key is less than the one before it in its run."""
    return (keys[place] < keys[place - 1]) & (words[place] ^ words[place - 1] <= position_mask)


cdef inline bint insert_strays(
    wide_t[::1] keys, uint32_t[::1] words, int64_t count, uint32_t position_mask
) noexcept nogil:
    """Move each stray key to its place, with its word. Give up if that takes long."""
    cdef uint8_t flags[64]
    cdef int64_t block, i, stray, place, moves_left = count // 2
    cdef uint64_t strays
    for block in range(ceil_div(count - 1, 64)):
        for i in range(64):
            flags[i] = is_stray[wide_t](keys, words, position_mask, 64 * block + i + 1)
        strays = pack_flags(flags) & <uint64_t>-1 >> max(0, 65 + 64 * block - count)
        while strays:
            stray = 64 * block + trailing_zeros(strays) + 1
            strays &= strays - 1
            while stray < count and is_stray[wide_t](keys, words, position_mask, stray):
                place = stray
                while place and is_stray[wide_t](keys, words, position_mask, place):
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
        gather_keys[uint32_t](words, view(&runs[0], count), PLACE_MASK, view(&unsorted[0], count))
        for i in range(count):
            words[i] = unsorted[i]
            runs[i] >>= PLACE_BITS
        gather_keys[wide_t](ordinals, words, position_mask, keys)


cdef inline void settle_ties(
    const wide_t[::1] ordinals, uint32_t position_mask, wide_t[::1] keys, uint32_t[::1] words, int64_t count
) noexcept nogil:
    """Stably sort each run of the gathered `keys`, and their `words` with them. Both have LEAF_ROOM."""
    if not insert_strays[wide_t](keys, words, count, position_mask):
        sort_runs[wide_t](ordinals, position_mask, keys, view(&words[0], count))
