# The quicksort on a few threads. Each round splits every piece in two, and then the threads sort whole pieces.
#
# One thread makes the first split, and two the next. So with many threads, the sample sort wins.

from libc.stdint cimport int64_t

from contract.call cimport Call
from contract.messages cimport failed
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, for_ranges, task_of, workers_for
from core.base.scratch cimport reserve
from core.base.views cimport view, wide_t
from core.sorting.ordinals cimport Order, write_ordinals
from core.sorting.prefix_sort cimport Workspace
from core.sorting.quicksort cimport quicksort, reserve_for_quicksort
from core.sorting.segments cimport Segment, Segments, split_top, start_segments

cdef enum:
    PIECES_PER_WORKER = 4  # The pieces are uneven, so each worker takes several.
    SPLIT_FROM = 2048

cdef struct PieceJob:
    const void* source
    void* out
    Order order
    Segment* pieces
    int64_t piece_count
    Workspace* workspaces  # One for each worker.


cdef inline void write_range(PieceJob* job, int64_t start, int64_t stop, int _worker, wide_t* _width) noexcept nogil:
    cdef wide_t[::1] keys = view(<wide_t*>job.source + start, stop - start)
    write_ordinals[wide_t, wide_t](keys, job.order, view(<wide_t*>job.out + start, stop - start))


cdef inline void split_piece(PieceJob* job, int64_t number, int64_t _stop, int worker, wide_t* _width) noexcept nogil:
    """Keep the longer part here and add the shorter one at the end, so that long pieces are sorted first."""
    cdef Segment piece = job.pieces[number]
    cdef Segments parts
    start_segments(&parts, NULL, 0, 0, job.workspaces[worker].seed)
    parts.stack[1] = parts.stack[0]
    parts.stack[0] = piece
    if piece.count >= SPLIT_FROM and piece.low < piece.high:
        split_top(&parts, <wide_t*>NULL)
    job.pieces[number], job.pieces[job.piece_count + number] = parts.stack[0], parts.stack[1]


cdef inline void sort_piece(PieceJob* job, int64_t number, int64_t _stop, int worker, wide_t* _width) noexcept nogil:
    if job.pieces[number].count:
        quicksort(&job.workspaces[worker], <wide_t*>job.pieces[number].keys, job.pieces[number].count, job.order)


cdef inline bint parallel_quicksort(Call* call, wide_t* source, int64_t count, Order order, void* out) noexcept nogil:
    cdef int worker, workers = workers_for(call, count, LOOKUP_GRAIN)
    cdef PieceJob job = PieceJob(source, out, order, NULL, 1, <Workspace*>reserve(call, workers, sizeof(Workspace)))
    job.pieces = <Segment*>reserve(call, 2 * PIECES_PER_WORKER * workers, sizeof(Segment))
    for worker in range(0 if failed(call) else workers):
        job.workspaces[worker] = reserve_for_quicksort(call, count, sizeof(wide_t))
    if failed(call):
        return False
    for_elements(call, task_of(write_range[wide_t], &job), count, 4 * LOOKUP_GRAIN)
    job.pieces[0] = Segment(out, NULL, 0, count, 0, <wide_t>-1, 0, False)
    while job.piece_count < PIECES_PER_WORKER * workers:
        for_ranges(call, task_of(split_piece[wide_t], &job), job.piece_count, 1, workers)
        job.piece_count *= 2
    for_ranges(call, task_of(sort_piece[wide_t], &job), job.piece_count, 1, workers)
    return True
