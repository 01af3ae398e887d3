# The last step of a prefix sort: putting in order the keys whose prefixes tie, within one sorting network's keys.
#
# The words arrive sorted, so keys with one prefix form a run, in the order of their positions. Mostly few keys are out
# of place, and an insertion sort moves just those. If that takes long, the network sorts the runs by further digits.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from core.base.sorting_steps cimport NETWORK_KEYS, sort_by_network
from core.base.vector cimport bit_length, pack_flags, popcount, read_once, trailing_zeros
from core.base.views cimport bits_t, ceil_div, view, wide_t

cdef enum:
    LEAF_ROOM = NETWORK_KEYS + 8  # The loops over a leaf's keys take whole steps, and so read past the last.
    PLACE_BITS = 8  # Enough to number the keys of the widest network.
    PLACE_MASK = (1 << PLACE_BITS) - 1
    MAX_STRAYS = 8  # In 64 keys. Each costs a mispredicted branch.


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


cdef inline bint is_tied(const uint32_t[::1] runs, uint32_t low_bits, int64_t place) noexcept nogil:
    """Tell whether a key is in the run of the one before it. Within a run, `runs` differs only in `low_bits`."""
    return runs[place] ^ runs[place - 1] <= low_bits


cdef inline bint is_stray(
    const wide_t[::1] keys, const uint32_t[::1] runs, uint32_t low_bits, int64_t place
) noexcept nogil:
    return (keys[place] < keys[place - 1]) & is_tied(runs, low_bits, place)


cdef inline bint insert_strays(
    wide_t[::1] keys, uint32_t[::1] words, int64_t count, const uint32_t[::1] runs, uint32_t low_bits
) noexcept nogil:
    """Move each key that is out of order in its run to its place, with its word. Give up if that would take long."""
    cdef uint8_t flags[64]
    cdef int64_t block, i, stray, place, moves_left = count // 2
    cdef uint64_t strays
    for block in range(ceil_div(count - 1, 64)):
        for i in range(64):
            flags[i] = is_stray[wide_t](keys, runs, low_bits, 64 * block + i + 1)
        strays = pack_flags(flags) & <uint64_t>-1 >> max(0, 65 + 64 * block - count)
        if popcount(strays) > MAX_STRAYS:
            return False
        while strays:
            stray = 64 * block + trailing_zeros(strays) + 1
            strays &= strays - 1
            while stray < count and is_stray[wide_t](keys, runs, low_bits, stray):
                place = stray
                while place and is_stray[wide_t](keys, runs, low_bits, place):
                    keys[place], keys[place - 1] = keys[place - 1], keys[place]
                    words[place], words[place - 1] = words[place - 1], words[place]
                    place -= 1
                moves_left -= stray - place
                if moves_left < 0:
                    return False
                stray += 1
    return True


cdef inline void sort_by_next_digit(
    const wide_t[::1] keys, const uint32_t[::1] runs, uint32_t low_bits, uint32_t* new_runs
) noexcept nogil:
    """Sort all the runs at once, by the highest bits in which the keys of any run differ.

    The result is a word for each key, of its run's number, that digit, and its place before. It may replace `runs`.
    """
    cdef uint32_t unsorted[NETWORK_KEYS]
    cdef uint32_t i, number = 0, count = keys.shape[0], digit_mask
    cdef wide_t shift, differing = 0
    cdef int64_t place
    unsorted[0] = 0
    for place in range(1, count):
        unsorted[place] = not is_tied(runs, low_bits, place)
        differing |= (keys[place] ^ keys[place - 1]) & (<wide_t>unsorted[place] - 1)
    for place in range(count):
        unsorted[place] = number = number + unsorted[place]
    cdef int digit_bits = 32 - PLACE_BITS - bit_length(number | 1)
    shift, digit_mask = max(0, bit_length(differing | 1) - digit_bits), (1 << digit_bits) - 1
    for i in range(count):
        unsorted[i] = (unsorted[i] << digit_bits | <uint32_t>(keys[i] >> shift) & digit_mask) << PLACE_BITS | i
    sort_by_network(unsorted, count, new_runs)


cdef inline void settle_ties(
    wide_t* source, int64_t size, uint32_t position_mask, wide_t* gathered, uint32_t* sorted_words, int64_t count
) noexcept nogil:
    """Stably sort each run of the gathered keys, and their words with them. Both arrays have LEAF_ROOM.

    It takes pointers because it is seldom inlined, and its callers would build memoryviews even if they skip the call.
    """
    cdef wide_t[::1] ordinals = view(source, size), keys = view(gathered, LEAF_ROOM)
    cdef uint32_t[::1] words = view(sorted_words, LEAF_ROOM)
    cdef uint32_t finer_runs[LEAF_ROOM]
    cdef uint32_t earlier[NETWORK_KEYS]
    cdef uint32_t[::1] runs = words
    cdef uint32_t low_bits = position_mask
    while not insert_strays[wide_t](keys, words, count, runs, low_bits):
        sort_by_next_digit[wide_t](view(&keys[0], count), runs, low_bits, finer_runs)
        runs, low_bits = view(&finer_runs[0], LEAF_ROOM), PLACE_MASK
        memcpy(earlier, &words[0], sizeof(earlier))
        gather_keys[uint32_t](view(&earlier[0], count), view(&finer_runs[0], count), PLACE_MASK, words)
        gather_keys[wide_t](ordinals, view(&words[0], count), position_mask, keys)
