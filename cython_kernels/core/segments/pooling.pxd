# Combines the picked rows of a block with the totals of their segments, in the rows' order.
#
# A tile is some adjacent columns, whose totals stay in registers for a whole run of rows. If the columns don't fill it,
# its last pieces are moved back to overlap the others. Both copies of such a column then compute the same.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from contract.call cimport BFLOAT16, FLOAT16, FLOAT32, FLOAT64, UINT8, UINT16, UINT32, UINT64
from contract.keys cimport is_float_type, type_width
from core.base.arithmetic cimport (
    ADD, ADD_WEIGHTED, KEEP_EXTREME, MULTIPLY, VECTOR_BYTES, Piece, accumulator_width, combine, keep_rolled, load_piece,
    load_terms, repeat_term, specialised, store_piece,
)
from core.base.vector cimport CACHE_LINE, prefetch_for_write, prefetch_near
from core.base.views cimport bits_t, view
from core.segments.picking cimport LIST_ROOM, MOST_ROWS_AHEAD, NARROW_PIECES, PickedRows

cdef enum:
    MAX_PIECES = 8
    # About this much of the rows is prefetched ahead of its use: enough to keep memory busy, and it fits the L1 cache.
    BYTES_AHEAD = 12288
    LEAST_ROWS_AHEAD = 4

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

# The columns that one pass over the rows pools: tiles of `length`, from `start` up to `stop`.
cdef struct Tiles:
    int64_t start
    int64_t stop
    int64_t length
    int64_t offsets[MAX_PIECES]  # The first column of each piece, within its tile.
    int64_t rows_ahead

# What the code is specialised for. Each field is a constant.
cdef struct Form:
    int type
    int combination
    int pieces
    int piece_bytes


cdef inline specialised prefetch_tile(
    const char* first, int64_t length, int width, Form form, bint for_write
) noexcept nogil:
    """Prefetch a tile of elements of this width. A tile of one piece is left to the processor."""
    cdef int line, most = form.pieces * form.piece_bytes // accumulator_width(form.type) * width
    for line in range(most // CACHE_LINE + 1 if form.pieces > 1 else 0):
        if for_write:
            prefetch_for_write(first + min(line * CACHE_LINE, length * width - 1))
        else:
            prefetch_near(first + min(line * CACHE_LINE, length * width - 1))


cdef inline specialised pool_run(
    const Pool* pool, const PickedRows* picked, const Tiles* tiles, int64_t first, int64_t end, int64_t left, Form form
) noexcept nogil:
    """Pool the tile at column `left` of the rows from `first` up to `end`, which have one segment."""
    cdef int piece, width = type_width(form.type), held_width = accumulator_width(form.type)
    cdef uint32_t[::1] segments = view(picked.segments, LIST_ROOM), places = view(picked.places, LIST_ROOM)
    cdef int64_t[::1] sources = view(picked.sources, LIST_ROOM)
    cdef const char* data = pool.data + left * width
    cdef const char* row
    cdef char* totals = pool.totals + left * held_width
    cdef Piece operand = repeat_term(<const char*>&pool.inverted, UINT64), terms
    cdef Piece held[MAX_PIECES]
    cdef int64_t ahead = tiles.rows_ahead
    prefetch_tile(totals + segments[first + ahead] * pool.totals_stride, tiles.length, held_width, form, True)
    totals += segments[first] * pool.totals_stride
    for piece in range(form.pieces):
        held[piece] = load_piece(totals + tiles.offsets[piece] * held_width, form.piece_bytes)
    while True:
        prefetch_tile(data + sources[first + ahead] * pool.data_stride, tiles.length, width, form, False)
        if form.combination == ADD_WEIGHTED:
            operand = repeat_term(pool.weights + (picked.start + places[first]) * width, form.type)
        row = data + sources[first] * pool.data_stride
        for piece in range(form.pieces):
            terms = load_terms(row + tiles.offsets[piece] * width, form.type, form.piece_bytes)
            held[piece] = combine(held[piece], terms, operand, form.type, form.combination)
        first += 1
        if first == end:
            break
        keep_rolled(first)
    for piece in range(form.pieces):
        store_piece(totals + tiles.offsets[piece] * held_width, held[piece], form.piece_bytes)


cdef inline specialised pool_tiles(
    const Pool* given_pool, const PickedRows* given_rows, int64_t* column, Form form
) noexcept nogil:
    """Pool as many tiles of this form as fit from `column` on, or one that is partly filled, and move `column`."""
    # A store to the totals might change the originals, as far as the compiler knows. The copies stay in registers.
    cdef Pool pool = given_pool[0]
    cdef PickedRows picked = given_rows[0]
    cdef int width = type_width(form.type), held_width = accumulator_width(form.type)
    cdef int piece, step = form.piece_bytes // held_width
    cdef uint32_t[::1] run_ends = view(picked.run_ends, picked.runs)
    cdef int64_t end, left, first, run = 0
    cdef Tiles tiles
    tiles.start, tiles.length = column[0], min(pool.columns - column[0], form.pieces * step)
    tiles.stop = column[0] = pool.columns - (pool.columns - tiles.start) % tiles.length
    tiles.rows_ahead = max(LEAST_ROWS_AHEAD, min(BYTES_AHEAD // ((tiles.stop - tiles.start) * width), MOST_ROWS_AHEAD))
    for piece in range(form.pieces):
        tiles.offsets[piece] = piece * step if 2 * piece < form.pieces else min(piece * step, tiles.length - step)
    for first in range(min(tiles.rows_ahead, picked.count) if form.pieces > 1 else 0):
        prefetch_tile(
            pool.data + tiles.start * width + picked.sources[first] * pool.data_stride, tiles.length, width, form, False
        )
        prefetch_tile(
            pool.totals + tiles.start * held_width + picked.segments[first] * pool.totals_stride, tiles.length,
            held_width, form, True,
        )
        keep_rolled(first)
    first, left = 0, tiles.start
    while form.pieces <= NARROW_PIECES and picked.runs == 0 and left < tiles.stop:
        first = 0
        while first < picked.count:
            pool_run(&pool, &picked, &tiles, first, first + 1, left, form)
            first += 1
            keep_rolled(first)
        left += tiles.length
    # With several tiles, a long run is taken a few rows at a time, so that each row is read nearly in one go.
    cdef int64_t most_rows = tiles.rows_ahead if tiles.stop - tiles.start > tiles.length else picked.count
    while run < run_ends.shape[0]:
        end, left = min(run_ends[run], first + most_rows), tiles.start
        run += end == run_ends[run]
        while left < tiles.stop:
            pool_run(&pool, &picked, &tiles, first, end, left, form)
            left += tiles.length
        first = end


cdef inline specialised pool_terms(
    const Pool* pool, const PickedRows* picked, int type, int combination
) noexcept nogil:
    cdef int width = accumulator_width(type)
    cdef uint32_t[::1] segments = view(picked.segments, picked.count)
    cdef const char* terms = picked.terms
    cdef char* totals = pool.totals
    cdef char* total
    cdef Piece operand = repeat_term(<const char*>&pool.inverted, UINT64), term
    cdef int64_t i
    for i in range(segments.shape[0]):
        total, term = totals + <int64_t>segments[i] * width, load_terms(terms + i * type_width(type), type, width)
        store_piece(total, combine(load_piece(total, width), term, operand, type, combination), width)


cdef inline specialised pool_columns(
    const Pool* pool, const PickedRows* picked, int type, int combination
) noexcept nogil:
    # Each shape of tile is more code, so the rarer kinds of work have fewer.
    cdef bint has_all_shapes = is_float_type(type) and combination != MULTIPLY
    cdef int64_t bytes_left, column = 0
    if combination != ADD_WEIGHTED and picked.terms:
        pool_terms(pool, picked, type, combination)
        return
    while column < pool.columns:
        bytes_left = (pool.columns - column) * accumulator_width(type)
        if has_all_shapes and bytes_left > 4 * VECTOR_BYTES:
            pool_tiles(pool, picked, &column, Form(type, combination, 8, VECTOR_BYTES))
        elif has_all_shapes and bytes_left > 2 * VECTOR_BYTES:
            pool_tiles(pool, picked, &column, Form(type, combination, 4, VECTOR_BYTES))
        elif bytes_left >= VECTOR_BYTES:
            pool_tiles(pool, picked, &column, Form(type, combination, 2, VECTOR_BYTES))
        elif VECTOR_BYTES > 32 and bytes_left >= 32:
            pool_tiles(pool, picked, &column, Form(type, combination, 2, 32))
        elif has_all_shapes and VECTOR_BYTES > 16 and bytes_left >= 16:
            pool_tiles(pool, picked, &column, Form(type, combination, 2, 16))
        elif has_all_shapes and type != FLOAT64 and bytes_left >= 8:
            pool_tiles(pool, picked, &column, Form(type, combination, 2, 8))
        else:
            pool_tiles(pool, picked, &column, Form(type, combination, 1, accumulator_width(type)))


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
