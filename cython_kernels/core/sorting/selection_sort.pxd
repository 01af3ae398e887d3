# The first few keys of many short rows, by a selection sort of COLUMNS rows at once, each in a vector lane.
#
# Each pass finds every row's least ordinal, and strikes it out by overwriting it with all ones.

from libc.stdint cimport UINT32_MAX, int64_t, uint32_t
from libc.string cimport memset

from contract.call cimport Call
from contract.messages cimport failed
from core.base.scratch cimport reserve
from core.base.sorting_steps cimport CHAINS, COLUMNS, least_of_columns, transpose_into_columns
from core.base.views cimport bits_t, ceil_div, own_frame, view
from core.methods.top_k cimport MAX_SELECTION_SORTED
from core.sorting.items cimport SortItems, items_from
from core.sorting.ordinals cimport Order, write_ordinals


cdef inline void place_last_ordinals(
    const uint32_t[::1] ordinals, const uint32_t[::1] least, uint32_t[::1] places, int64_t column
) noexcept nogil:
    """Find the places of a row's kept keys whose ordinals are all ones, which look like those that are struck out."""
    cdef int64_t slot, place = 0
    for slot in range(places.shape[0] // COLUMNS):
        if least[slot * COLUMNS + column] == UINT32_MAX:
            while ordinals[place] != UINT32_MAX:
                place += 1
            places[slot * COLUMNS + column] = place
            place += 1


cdef inline void restore_input_order(uint32_t[::1] places) noexcept nogil:
    """Sort each column of the table, by odd-even transposition."""
    cdef int64_t turn, pair, i, kept = places.shape[0] // COLUMNS
    cdef uint32_t upper, lower
    for turn in range(kept):
        for pair in range((kept - turn % 2) // 2):
            for i in range((2 * pair + turn % 2) * COLUMNS, (2 * pair + turn % 2 + 1) * COLUMNS):
                upper, lower = places[i], places[i + COLUMNS]
                places[i], places[i + COLUMNS] = min(upper, lower), max(upper, lower)


cdef inline own_frame selection_sort(
    Call* call, bits_t* source, int64_t rows, int64_t length, Order order, int64_t kept, bint is_sorted, SortItems out
) noexcept nogil:
    """Write the first `kept` keys of each contiguous row, for keys of at most 32 bits, or fail the call."""
    cdef uint32_t least[MAX_SELECTION_SORTED * COLUMNS]
    cdef uint32_t places[MAX_SELECTION_SORTED * COLUMNS]
    cdef int64_t batch, count, column, slot, room = COLUMNS * (length + COLUMNS)
    cdef int64_t height = ceil_div(length, CHAINS) * CHAINS
    cdef uint32_t[::1] ordinals = view(<uint32_t*>reserve(call, room, 4), room)
    cdef uint32_t[::1] table = view(<uint32_t*>reserve(call, room, 4), room)
    cdef bits_t[::1] keys, chosen
    cdef SortItems items
    if failed(call):
        return
    for batch in range(ceil_div(rows, COLUMNS)):
        count = min(COLUMNS, rows - batch * COLUMNS)
        keys = view(source + batch * COLUMNS * length, count * length)
        write_ordinals[bits_t, uint32_t](keys, order, ordinals)
        if batch == 0:
            memset(&ordinals[count * length], 0, (room - count * length) * 4)
        transpose_into_columns(&ordinals[0], length, &table[0])
        memset(&table[length * COLUMNS], 0xFF, (height - length) * COLUMNS * 4)
        for slot in range(kept):
            least_of_columns(&table[0], height, &least[slot * COLUMNS], &places[slot * COLUMNS])
            for column in range(COLUMNS):
                table[places[slot * COLUMNS + column] * COLUMNS + column] = UINT32_MAX
        for column in range(count):
            if least[(kept - 1) * COLUMNS + column] == UINT32_MAX:
                place_last_ordinals(
                    view(&ordinals[column * length], length), view(&least[0], kept * COLUMNS),
                    view(&places[0], kept * COLUMNS), column,
                )
        if not is_sorted:
            restore_input_order(view(&places[0], kept * COLUMNS))
        items = items_from(out, batch * COLUMNS * kept, sizeof(bits_t))
        chosen = view(<bits_t*>items.keys, count * kept)
        for slot in range(kept):
            for column in range(count):
                chosen[column * kept + slot] = keys[column * length + places[slot * COLUMNS + column]]
                if items.indices:
                    items.indices[column * kept + slot] = places[slot * COLUMNS + column]
