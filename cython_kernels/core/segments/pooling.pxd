# Combines the picked rows of a block with the totals of their segments, in the rows' order.
#
# A tile is some adjacent columns, whose totals stay in registers for a whole run of rows. If the columns don't fill it,
# its last pieces are moved back to overlap the others. Both copies of such a column then compute the same.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from contract.call cimport BFLOAT16, FLOAT16, FLOAT32, FLOAT64, UINT8, UINT16, UINT32, UINT64
from contract.keys cimport is_float_type, type_width
from core.base.arithmetic cimport (
    ADD, ADD_WEIGHTED, KEEP_EXTREME, MULTIPLY, PIECE_BYTES, Piece, accumulator_width, combine, keep_rolled, load_piece,
    load_terms, repeat_term, specialised, store_piece,
)
from core.base.vector cimport CACHE_LINE, prefetch, prefetch_for_write
from core.base.views cimport bits_t, view
from core.segments.rows cimport LIST_ROOM, ROWS_AHEAD, PickedRows

cdef enum:
    MAX_PIECES = 8

# Some adjacent columns of the data, and their totals. Strides are in bytes.
cdef struct Pool:
    const char* data
    int64_t data_stride
    char* totals
    int64_t totals_stride
    int64_t columns
    const char* weights
    int type
    int combination
    uint64_t inverted  # The operand of KEEP_EXTREME, repeated to fill the word.


cdef inline specialised prefetch_bytes(const char* first, int most, int64_t last, bint for_write) noexcept nogil:
    """Prefetch up to the byte at `last`, which lies within `most`."""
    cdef int line
    for line in range(most // CACHE_LINE + 1):
        if for_write:
            prefetch_for_write(first + min(line * CACHE_LINE, last))
        else:
            prefetch(first + min(line * CACHE_LINE, last))


cdef inline specialised pool_tiles(
    const Pool* pool, const PickedRows* picked, int64_t* column, int type, int combination, int pieces, int piece_bytes
) noexcept nogil:
    """Pool as many tiles of this shape as fit from `column` on, or one that is partly filled, and move `column`."""
    cdef int width = type_width(type), held_width = accumulator_width(type), piece, step = piece_bytes // held_width
    cdef int64_t tile = min(pool.columns - column[0], pieces * step)
    cdef int64_t start = column[0], stop = pool.columns - (pool.columns - start) % tile
    cdef int64_t run, i, first = 0, end, left, data_stride = pool.data_stride, totals_stride = pool.totals_stride
    cdef uint32_t[::1] segments = view(picked.segments, LIST_ROOM), places = view(picked.places, LIST_ROOM)
    cdef uint32_t[::1] run_ends = view(picked.run_ends, picked.runs)
    cdef int64_t[::1] sources = view(picked.sources, LIST_ROOM)
    cdef const char* weights = pool.weights
    cdef const char* data
    cdef char* totals
    cdef Piece operand = repeat_term(<const char*>&pool.inverted, UINT64), terms
    cdef Piece held[MAX_PIECES]
    cdef int64_t offsets[MAX_PIECES]
    for piece in range(pieces):
        offsets[piece] = piece * step if 2 * piece < pieces else min(piece * step, tile - step)
    for run in range(run_ends.shape[0]):
        end, left = run_ends[run], start
        while left < stop:
            data, totals = pool.data + left * width, pool.totals + left * held_width
            if pieces > 1:
                prefetch_bytes(
                    totals + segments[first + ROWS_AHEAD] * totals_stride, pieces * piece_bytes, tile * held_width - 1,
                    True,
                )
            totals += segments[first] * totals_stride
            for piece in range(pieces):
                held[piece] = load_piece(totals + offsets[piece] * held_width, piece_bytes)
            i = first
            while i < end:
                if pieces > 1:
                    prefetch_bytes(
                        data + sources[i + ROWS_AHEAD] * data_stride, pieces * step * width, tile * width - 1, False
                    )
                if combination == ADD_WEIGHTED:
                    operand = repeat_term(weights + (picked.start + places[i]) * width, type)
                for piece in range(pieces):
                    terms = load_terms(data + sources[i] * data_stride + offsets[piece] * width, type, piece_bytes)
                    held[piece] = combine(held[piece], terms, operand, type, combination)
                i += 1
                keep_rolled(i)
            for piece in range(pieces):
                store_piece(totals + offsets[piece] * held_width, held[piece], piece_bytes)
            left += tile
        first = end
    column[0] = stop


cdef inline specialised scatter_column(
    const Pool* pool, const PickedRows* picked, int type, int combination
) noexcept nogil:
    """Pool rows of one element, with no regard to runs."""
    cdef int width = type_width(type), held_width = accumulator_width(type)
    cdef uint32_t[::1] segments = view(picked.segments, picked.count), places = view(picked.places, picked.count)
    cdef int64_t[::1] sources = view(picked.sources, picked.count)
    cdef const char* data = pool.data
    cdef const char* weights = pool.weights
    cdef char* totals = pool.totals
    cdef char* total
    cdef Piece operand = repeat_term(<const char*>&pool.inverted, UINT64), terms
    cdef int64_t i, start = picked.start
    for i in range(segments.shape[0]):
        if combination == ADD_WEIGHTED:
            operand = load_terms(weights + (start + places[i]) * width, type, held_width)
        total, terms = totals + <int64_t>segments[i] * held_width, load_terms(data + sources[i] * width, type, held_width)
        store_piece(total, combine(load_piece(total, held_width), terms, operand, type, combination), held_width)


cdef inline specialised pool_columns(
    const Pool* pool, const PickedRows* picked, int type, int combination
) noexcept nogil:
    # Each shape of tile is more code, so the rarer kinds of work have only two.
    cdef bint has_all_shapes = is_float_type(type) and combination != MULTIPLY
    cdef int64_t bytes_left, column = 0
    if picked.runs == 0:
        scatter_column(pool, picked, type, combination)
        return
    while column < pool.columns:
        bytes_left = (pool.columns - column) * accumulator_width(type)
        if has_all_shapes and bytes_left > 4 * PIECE_BYTES:
            pool_tiles(pool, picked, &column, type, combination, 8, PIECE_BYTES)
        elif has_all_shapes and bytes_left > 2 * PIECE_BYTES:
            pool_tiles(pool, picked, &column, type, combination, 4, PIECE_BYTES)
        elif bytes_left >= PIECE_BYTES:
            pool_tiles(pool, picked, &column, type, combination, 2, PIECE_BYTES)
        elif has_all_shapes and PIECE_BYTES > 16 and bytes_left >= 16:
            pool_tiles(pool, picked, &column, type, combination, 2, 16)
        elif has_all_shapes and type != FLOAT64 and bytes_left >= 8:
            pool_tiles(pool, picked, &column, type, combination, 2, 8)
        else:
            pool_tiles(pool, picked, &column, type, combination, 1, accumulator_width(type))


cdef inline specialised pool_type(const Pool* pool, const PickedRows* picked, int type) noexcept nogil:
    if pool.combination == ADD:
        pool_columns(pool, picked, type, ADD)
    elif pool.combination == ADD_WEIGHTED:
        pool_columns(pool, picked, type, ADD_WEIGHTED)
    elif pool.combination == MULTIPLY:
        pool_columns(pool, picked, type, MULTIPLY)
    else:
        pool_columns(pool, picked, type, KEEP_EXTREME)


cdef inline void pool_width(const Pool* pool, const PickedRows* picked, bits_t* _width) noexcept nogil:
    if bits_t is uint8_t:
        pool_type(pool, picked, UINT8)
    elif bits_t is uint16_t:
        if pool.type == FLOAT16:
            pool_type(pool, picked, FLOAT16)
        elif pool.type == BFLOAT16:
            pool_type(pool, picked, BFLOAT16)
        else:
            pool_type(pool, picked, UINT16)
    elif is_float_type(pool.type):
        pool_type(pool, picked, <int>FLOAT32 if sizeof(bits_t) == 4 else <int>FLOAT64)
    else:
        pool_type(pool, picked, <int>UINT32 if sizeof(bits_t) == 4 else <int>UINT64)


cdef inline void pool_rows(const Pool* pool, const PickedRows* picked) noexcept nogil:
    """Pool the rows. They must have runs, unless the data and the totals are both vectors."""
    if type_width(pool.type) == 1:
        pool_width[uint8_t](pool, picked, NULL)
    elif type_width(pool.type) == 2:
        pool_width[uint16_t](pool, picked, NULL)
    elif type_width(pool.type) == 4:
        pool_width[uint32_t](pool, picked, NULL)
    else:
        pool_width[uint64_t](pool, picked, NULL)


cdef inline void count_rows(const PickedRows* picked, int64_t[::1] sizes) noexcept nogil:
    cdef uint32_t[::1] segments = view(picked.segments, picked.count), run_ends = view(picked.run_ends, picked.runs)
    cdef int64_t i, first = 0
    for i in range(0 if picked.runs else segments.shape[0]):
        sizes[segments[i]] += 1
    for i in range(run_ends.shape[0]):
        sizes[segments[first]] += run_ends[i] - first
        first = run_ends[i]
