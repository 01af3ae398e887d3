# Picks, from a block of rows, those that belong to a span of segments, and checks their ids and indices.
#
# The loops that pool and count read only the lists made here, so an input that changes can't send them out of bounds.

from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from contract.call cimport INT32, Call, Tensor, has_input
from core.base.arithmetic cimport VECTOR_BYTES, accumulator_width
from core.base.vector cimport CACHE_LINE, compress, pack_flags, popcount, prefetch_sequential, read_once
from core.base.views cimport BLOCK, ceil_div, view, wide_t
from core.segments.rows cimport Row, index_at, is_below, read_row
from generated.names cimport (
    NEGATIVE_DROP, NEGATIVE_WRAP, SEGMENT_REDUCE_INDICES, SEGMENT_REDUCE_SEGMENT_IDS, SEGMENT_REDUCE_WEIGHTS,
)

ctypedef fused index_t:
    int32_t
    int64_t

cdef enum:
    STEPS = BLOCK // 64
    LIST_ROOM = BLOCK + 64  # `compress` writes whole steps.
    MOST_ROWS_AHEAD = 48  # Between a prefetch and its use. The lists are padded by as many.
    # Rows of up to this many vectors are pooled one by one, unless their runs are long. The end of a run is a
    # mispredicted branch, but a row that is pooled alone waits for the stores of the last: longer if it has several.
    NARROW_PIECES = 2
    LONG_RUN_OF_SCALARS = 12
    LONG_RUN = 3

cdef enum Coverage:
    NEEDS_A_CLOSER_LOOK
    SOME_ROWS
    ALL_ROWS

cdef struct Span:
    int64_t first
    int64_t count  # Less than 2^31.

cdef struct PickedRows:
    int64_t start  # The position of the block.
    int64_t count
    uint32_t* segments  # Counted from the start of the span.
    uint32_t* places  # Within the block.
    int64_t* sources  # Slices of `data`.
    const char* terms  # The rows themselves, if each is one element. Unless it is NULL, it replaces the two above.
    int64_t runs  # Consecutive rows of one segment form a run.
    uint32_t* run_ends
    bint is_faulty

cdef struct RowLists:
    uint32_t numbers[LIST_ROOM]  # 0, 1, 2 and so on.
    uint32_t block_segments[LIST_ROOM]
    uint32_t segments[LIST_ROOM]
    uint32_t places[LIST_ROOM]
    uint32_t run_ends[LIST_ROOM]
    int64_t sources[LIST_ROOM]


cdef inline void pick_one_by_one(
    const Call* call, int64_t length, Span span, RowLists* lists, PickedRows* picked
) noexcept nogil:
    cdef int64_t place, count = 0
    cdef bint is_valid, is_faulty = False
    cdef Row row
    for place in range(length):
        row = read_row(call, picked.start + place)
        is_valid = is_below(row.segment, call.length) & is_below(row.source, call.lanes.length)
        is_faulty |= not (is_valid | row.is_dropped)
        lists.segments[count] = <uint64_t>row.segment - <uint64_t>span.first
        lists.places[count], lists.sources[count] = place, row.source
        count += is_valid & is_below(<uint64_t>row.segment - <uint64_t>span.first, span.count)
    picked.count, picked.segments, picked.places = count, &lists.segments[0], &lists.places[0]
    picked.is_faulty |= is_faulty


cdef inline void prefetch_beyond(const char* first, int64_t size) noexcept nogil:
    """Prefetch what a later block will read in place of these bytes."""
    cdef int64_t line
    for line in range(size // CACHE_LINE):
        prefetch_sequential(first + line * CACHE_LINE)


cdef inline void keep_within_span(
    const Call* call, RowLists* lists, uint32_t span_count, wide_t* cargo, void* kept_cargo, PickedRows* picked
) noexcept nogil:
    """Drop the rows of other spans. `cargo` has something for each row, and is read in whole steps."""
    cdef uint32_t[::1] segments = view(&lists.block_segments[0], LIST_ROOM)
    cdef const Tensor* ids = &call.inputs[<int>SEGMENT_REDUCE_SEGMENT_IDS]
    cdef uint8_t flags[64]
    cdef int64_t step, i, count = 0
    cdef uint64_t masks[STEPS]
    for i in range(picked.count, ceil_div(picked.count, 64) * 64):
        segments[i] = span_count
    # The masks come first. Otherwise each step's loads would wait for the addresses of the stores before them.
    for step in range(ceil_div(picked.count, 64)):
        for i in range(64):
            flags[i] = segments[64 * step + i] < span_count
        masks[step] = pack_flags(flags)
        prefetch_beyond(<const char*>(cargo + 64 * step), 64 * sizeof(wide_t))
    for step in range(ceil_div(picked.count, 64)):
        compress(&segments[64 * step], masks[step], &lists.segments[count], 4, True)
        compress(cargo + 64 * step, masks[step], <wide_t*>kept_cargo + count, sizeof(wide_t), True)
        count += popcount(masks[step])
        prefetch_beyond(<const char*>ids.data + (picked.start + 64 * step) * ids.item_size, 64 * ids.item_size)
    picked.count, picked.segments = count, &lists.segments[0]


cdef inline Coverage list_segments(
    const Call* call, index_t* first_id, int64_t length, Span span, RowLists* lists
) noexcept nogil:
    """List the segment of each of the block's rows, counted from the span's first. Return which rows are the span's."""
    cdef index_t[::1] ids = view(first_id, length)
    cdef uint32_t[::1] segments = view(&lists.block_segments[0], LIST_ROOM)
    cdef int32_t segment, low = INT32_MAX, high = INT32_MIN
    cdef int32_t wrap = call.length if call.attributes.negative == NEGATIVE_WRAP else 0
    cdef uint32_t first = span.first
    cdef uint64_t widths = 0
    cdef int64_t i
    for i in range(length):
        if index_t is int64_t:
            widths |= <uint64_t>ids[i] - <uint64_t>INT32_MIN
        segment = <int32_t>ids[i]
        segment += wrap & segment >> 31
        low, high = min(low, segment), max(high, segment)
        segments[i] = <uint32_t>segment - first
    if widths >> 32 or high >= call.length or (low < 0 and call.attributes.negative != NEGATIVE_DROP):
        return NEEDS_A_CLOSER_LOOK
    return SOME_ROWS if low < span.first or high >= span.first + span.count else ALL_ROWS


cdef inline bint has_long_runs(const Call* call, const PickedRows* picked) noexcept nogil:
    """Tell it from the first rows."""
    cdef uint32_t[::1] segments = view(picked.segments, min(picked.count, 65))
    cdef uint32_t runs = 1
    cdef int64_t i
    for i in range(segments.shape[0] - 1):
        runs += segments[i] != segments[i + 1]
    return runs * (LONG_RUN_OF_SCALARS if call.lanes.inner == 1 else LONG_RUN) <= segments.shape[0]


cdef inline bint list_terms(
    const Call* call, Coverage coverage, Span span, RowLists* lists, PickedRows* picked
) noexcept nogil:
    """Pick the rows themselves, if each is one element and needs nothing but its segment. Return whether they were."""
    cdef int64_t width = call.inputs.item_size
    if call.lanes.inner != 1 or has_input(call, SEGMENT_REDUCE_INDICES) or has_input(call, SEGMENT_REDUCE_WEIGHTS):
        return False
    if has_long_runs(call, picked) or (coverage == SOME_ROWS and (width < 4 or picked.count % 64)):
        return False
    cdef const char* terms = <const char*>call.inputs.data + picked.start * width
    picked.terms = terms if coverage == ALL_ROWS else <const char*>&lists.sources[0]
    if coverage == SOME_ROWS and width == 4:
        keep_within_span(call, lists, span.count, <uint32_t*>terms, &lists.sources[0], picked)
    elif coverage == SOME_ROWS:
        keep_within_span(call, lists, span.count, <uint64_t*>terms, &lists.sources[0], picked)
    return True


cdef inline bint list_sources(index_t* first_index, int64_t length, int64_t limit, PickedRows* picked) noexcept nogil:
    """List the picked rows' indices, and return whether all are below the limit."""
    cdef index_t[::1] indices = view(first_index, length)
    cdef int64_t[::1] sources = view(picked.sources, picked.count)
    cdef uint32_t[::1] places = view(picked.places, picked.count)
    cdef uint64_t signs = 0
    cdef int64_t i
    if sources.shape[0] == length:
        for i in range(length):
            sources[i] = indices[i]
    else:
        for i in range(sources.shape[0]):
            sources[i] = read_once(indices[places[i]])
    for i in range(sources.shape[0]):
        signs |= <uint64_t>sources[i] | <uint64_t>limit - 1 - <uint64_t>sources[i]
    return signs >> 63 == 0


cdef inline bint pick_in_vectors(
    const Call* call, int64_t length, Span span, RowLists* lists, PickedRows* picked
) noexcept nogil:
    cdef const Tensor* ids = &call.inputs[<int>SEGMENT_REDUCE_SEGMENT_IDS]
    cdef const Tensor* indices = &call.inputs[<int>SEGMENT_REDUCE_INDICES]
    cdef int64_t i, start = picked.start
    cdef Coverage coverage = NEEDS_A_CLOSER_LOOK
    if call.length <= INT32_MAX and ids.type == INT32:
        coverage = list_segments(call, <int32_t*>ids.data + start, length, span, lists)
    elif call.length <= INT32_MAX:
        coverage = list_segments(call, <int64_t*>ids.data + start, length, span, lists)
    if coverage == NEEDS_A_CLOSER_LOOK:
        return False
    picked.count, picked.segments, picked.places = length, &lists.block_segments[0], &lists.numbers[0]
    if list_terms(call, coverage, span, lists, picked):
        return True
    if coverage == SOME_ROWS:
        picked.places = &lists.places[0]
        keep_within_span(call, lists, span.count, &lists.numbers[0], picked.places, picked)
    if indices.type == INT32:
        return list_sources(<int32_t*>indices.data + start, length, call.lanes.length, picked)
    if has_input(call, SEGMENT_REDUCE_INDICES):
        return list_sources(<int64_t*>indices.data + start, length, call.lanes.length, picked)
    cdef int64_t[::1] sources = view(picked.sources, picked.count)
    cdef uint32_t[::1] places = view(picked.places, picked.count)
    for i in range(sources.shape[0]):
        sources[i] = start + places[i]
    return True


cdef inline void start_lists(RowLists* lists, int64_t rows, PickedRows* picked) noexcept nogil:
    cdef int64_t i
    for i in range(min(rows, BLOCK) + 64):
        lists.numbers[i] = i
    picked[0] = PickedRows(0, 0, NULL, NULL, &lists.sources[0], NULL, 0, &lists.run_ends[0], False)


cdef inline void find_runs(RowLists* lists, PickedRows* picked) noexcept nogil:
    cdef uint32_t[::1] segments = view(picked.segments, LIST_ROOM)
    cdef uint8_t flags[64]
    cdef int64_t step, i, runs = 0, borders = picked.count - 1
    cdef uint64_t masks[STEPS]
    for step in range(ceil_div(borders, 64)):
        for i in range(64):
            flags[i] = segments[64 * step + i] != segments[64 * step + i + 1]
        masks[step] = pack_flags(flags) & <uint64_t>-1 >> max(0, 64 * step + 64 - borders)
    for step in range(ceil_div(borders, 64)):
        compress(&lists.numbers[64 * step + 1], masks[step], &picked.run_ends[runs], 4, True)
        runs += popcount(masks[step])
    picked.run_ends[runs] = picked.count
    picked.runs = runs + 1


cdef inline void pad_for_prefetches(const Call* call, int64_t length, PickedRows* picked) noexcept nogil:
    """If the span had the whole block, it probably has the next rows too. Otherwise the last row is repeated."""
    cdef const Tensor* indices = &call.inputs[<int>SEGMENT_REDUCE_INDICES]
    cdef int64_t i, source, last = picked.count - 1, stop = picked.start + length
    for i in range(1, MOST_ROWS_AHEAD + 1):
        picked.segments[last + i], picked.sources[last + i] = picked.segments[last], picked.sources[last]
    if has_input(call, SEGMENT_REDUCE_INDICES) and picked.count == length:
        for i in range(min(MOST_ROWS_AHEAD, indices.size - stop)):
            source = index_at(indices, stop + i)
            if is_below(source, call.lanes.length):
                picked.sources[length + i] = source


cdef inline void pick_rows(
    const Call* call, int64_t start, int64_t length, Span span, RowLists* lists, PickedRows* picked
) noexcept nogil:
    """List the span's rows among `length` from `start`."""
    picked.start, picked.terms, picked.runs = start, NULL, 0
    if not pick_in_vectors(call, length, span, lists, picked):
        pick_one_by_one(call, length, span, lists, picked)
    if picked.count == 0 or picked.terms:
        return
    pad_for_prefetches(call, length, picked)
    if call.lanes.inner * accumulator_width(call.type) > NARROW_PIECES * VECTOR_BYTES or has_long_runs(call, picked):
        find_runs(lists, picked)
