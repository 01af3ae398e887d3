# A stable sort of rows that fit the sorting network. It needs no scratch memory, and can't fail.
#
# It works as prefix_sort.pxd does, but a word starts with the number of its row. So one pass of the network sorts as
# many rows as it holds. The keys are gathered as they are, so floats keep their bits.
#
#   word = | row | prefix | position |

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from core.base.checks cimport invariant
from core.base.sorting_steps cimport NETWORK_KEYS, sort_by_network
from core.base.vector cimport bit_length, compress, pack_flags, popcount
from core.base.views cimport bits_t, ceil_div, own_frame, view, wide_t
from core.sorting.items cimport SortItems, items_from
from core.sorting.ordinals cimport LOGARITHM_BITS, Order, logarithm_of, restore_float_bits, restore_keys, write_ordinals
from core.sorting.ties cimport LEAF_ROOM, PLACE_BITS, PLACE_MASK, gather_keys, has_ties, settle_ties

cdef enum:
    # Without indices, 32-bit ordinals can go through the network as they are, a row at a time. That wins from here.
    SORTED_ALONE_FROM = 12
    NETWORK_STEPS = NETWORK_KEYS // 64


cdef inline own_frame sort_each_row(
    bits_t* source, int64_t rows, int64_t length, Order order, bits_t* out
) noexcept nogil:
    cdef uint32_t ordinals[NETWORK_KEYS]
    cdef uint32_t ordered[NETWORK_KEYS]
    cdef int64_t row
    for row in range(rows):
        write_ordinals[bits_t, uint32_t](view(source + row * length, length), order, view(&ordinals[0], length))
        sort_by_network(ordinals, length, ordered)
        restore_keys[uint32_t, bits_t](view(&ordered[0], length), order, view(out + row * length, length))
        restore_float_bits[bits_t](view(source + row * length, length), order, view(out + row * length, length))


cdef inline void sort_words(
    const bits_t[::1] keys, Order order, const uint32_t[::1] tags, int prefix_bits, uint32_t[::1] words, wide_t* _width
) noexcept nogil:
    """Write the keys' words in sorted order. `tags` has each word's row and position, and `words` has LEAF_ROOM."""
    cdef wide_t ordinals[NETWORK_KEYS]
    cdef wide_t gathered[LEAF_ROOM]
    cdef uint32_t unsorted[NETWORK_KEYS]
    cdef int64_t i, count = keys.shape[0]
    cdef wide_t low = <wide_t>-1, high = 0, shift
    cdef uint32_t prefix, crowded = 0
    write_ordinals[bits_t, wide_t](keys, order, view(&ordinals[0], count))
    for i in range(count):
        low = min(low, ordinals[i])
        high = max(high, ordinals[i])
    shift = max(0, bit_length(high - low | 1) - prefix_bits)
    for i in range(count):
        prefix = <uint32_t>(ordinals[i] - low >> shift)
        crowded += (prefix == 0) & (ordinals[i] != low)
        unsorted[i] = prefix << PLACE_BITS | tags[i]
    # With a long tail, many keys would share the first prefix, and their logarithms tell them apart.
    for i in range(count if 4 * crowded > count else 0):
        unsorted[i] = logarithm_of[wide_t](ordinals[i] - low) >> LOGARITHM_BITS - prefix_bits << PLACE_BITS | tags[i]
    sort_by_network(unsorted, count, &words[0])
    if shift and has_ties(view(&words[0], count), PLACE_MASK):
        gather_keys[wide_t](view(&ordinals[0], count), view(&words[0], count), PLACE_MASK, view(&gathered[0], count))
        settle_ties[wide_t](ordinals, count, PLACE_MASK, gathered, &words[0], count)


cdef inline void cut_rows(
    const uint64_t* firsts, int64_t count, int64_t kept_count, bint is_sorted, uint32_t* words
) noexcept nogil:
    """Move the words that `firsts` marks to the front. Unless `is_sorted`, replace them by their places, ascending."""
    cdef uint8_t flags[NETWORK_KEYS]
    cdef uint32_t places[64]
    cdef uint64_t mask
    cdef int64_t step, i, written = 0
    for step in range(ceil_div(count, 64)):
        compress(words + 64 * step, firsts[step], words + written, 4, True)
        written += popcount(firsts[step])
    if is_sorted:
        return
    memset(flags, 0, NETWORK_KEYS)
    for i in range(kept_count):
        flags[words[i] & PLACE_MASK] = 1
    written = 0
    for step in range(ceil_div(count, 64)):
        for i in range(64):
            places[i] = 64 * step + i
        mask = pack_flags(&flags[64 * step])
        compress(places, mask, words + written, 4, True)
        written += popcount(mask)


cdef inline own_frame sort_rows_together(
    bits_t* source, int64_t rows, int64_t length, Order order, int64_t kept, bint is_sorted, SortItems out
) noexcept nogil:
    """Write the first `kept` keys of each row, sorted or else in input order."""
    cdef bits_t keys[NETWORK_KEYS]
    cdef uint32_t tags[NETWORK_KEYS]
    cdef uint32_t row_starts[NETWORK_KEYS]
    cdef uint32_t words[LEAF_ROOM]
    cdef uint8_t is_kept[NETWORK_KEYS]
    cdef uint64_t firsts[NETWORK_STEPS]
    cdef uint32_t row, column, together = 1 if rows == 1 else min(rows, NETWORK_KEYS // length)
    cdef int row_bits = bit_length(2 * together - 1) - 1, prefix_bits = 32 - row_bits - PLACE_BITS
    cdef bint cuts = kept < length or not is_sorted
    cdef int64_t i, count, kept_count, done = 0
    cdef SortItems batch
    for row in range(together):
        for column in range(length):
            tags[row * length + column] = <uint64_t>row << 32 - row_bits | column + row * length
        for column in range(kept):
            row_starts[row * kept + column] = row * length
    if cuts:
        memset(is_kept, 0, NETWORK_KEYS)
        for row in range(together):
            memset(&is_kept[row * length], 1, kept)
        for i in range(NETWORK_STEPS):
            firsts[i] = pack_flags(&is_kept[64 * i])
    while done < rows:
        count, kept_count = min(together, rows - done) * length, min(together, rows - done) * kept
        batch = items_from(out, done * kept, sizeof(bits_t))
        memcpy(keys, source + done * length, count * sizeof(bits_t))
        if bits_t is uint64_t:
            sort_words[bits_t, uint64_t](
                view(&keys[0], count), order, view(&tags[0], count), prefix_bits, view(&words[0], LEAF_ROOM), NULL
            )
        else:
            sort_words[bits_t, uint32_t](
                view(&keys[0], count), order, view(&tags[0], count), prefix_bits, view(&words[0], LEAF_ROOM), NULL
            )
        if cuts:
            cut_rows(firsts, count, kept_count, is_sorted, words)
        gather_keys[bits_t](
            view(&keys[0], count), view(&words[0], kept_count), PLACE_MASK, view(<bits_t*>batch.keys, kept_count)
        )
        for i in range(kept_count if batch.indices else 0):
            batch.indices[i] = (words[i] & PLACE_MASK) - row_starts[i]
        done += together


cdef inline bint sorts_each_row(size_t width, int64_t length, SortItems out) noexcept nogil:
    return width <= 4 and out.indices == NULL and length >= SORTED_ALONE_FROM


cdef inline void sort_short_rows(
    bits_t* source, int64_t rows, int64_t length, Order order, SortItems out
) noexcept nogil:
    """Sort each of the contiguous rows at `source` into `out`. If the keys are integers, `out.keys` may be `source`."""
    invariant(0 < length <= NETWORK_KEYS, "a short row fits the sorting network")
    if sorts_each_row(sizeof(bits_t), length, out):
        sort_each_row(source, rows, length, order, <bits_t*>out.keys)
    else:
        sort_rows_together(source, rows, length, order, length, True, out)
