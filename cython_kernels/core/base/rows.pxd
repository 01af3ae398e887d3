# A parallel loop whose body may reserve scratch memory, fail, or run loops of its own. Its items are called rows.
#
# With many short rows, each worker gets a copy of the Call, and runs its rows' inner loops by itself. Long rows are
# taken one after another, and their inner loops use all threads.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from contract.call cimport Call, Scratch
from contract.messages cimport failed
from core.base.parallel cimport LOOKUP_GRAIN, for_ranges, task_of, workers_for
from core.base.platform cimport POOLS_SCRATCH
from core.base.scratch cimport renew_buffer, reserve, rewind_scratch, scratch_over
from core.base.vector cimport CACHE_LINE
from core.base.views cimport ceil_div

cdef extern from "core/base/parallel.h" nogil:
    ctypedef struct RowTask:
        bint (*run)(Call* call, void* job, int64_t row, void* width) noexcept nogil
        void* job

    RowTask row_task_of(...)

cdef enum:
    # From this length a row keeps every thread busy by itself, and takes less memory than several rows at once.
    SELF_SUFFICIENT_ROW = 1 << 19
    ROW_OVERHEAD = 32  # What starting on a row costs, in elements.

cdef struct RowWorker:
    Call call  # A copy with a scratch stack of its own, and one thread.
    int64_t failed_row
    char padding[CACHE_LINE]

cdef struct RowLoop:
    RowTask task
    RowWorker* workers


cdef inline int64_t work_on_rows(Call* call, RowTask task, int64_t start, int64_t stop) noexcept nogil:
    """Run the task on each row, and free its scratch after it. Return the first row that fails, or `stop`."""
    cdef Scratch before
    cdef int64_t row
    for row in range(start, stop):
        before = call.scratch
        call.peak_allocated = before.allocated
        if not task.run(call, task.job, row, NULL):
            return row
        rewind_scratch(call, before)
        # Rows need about the same memory, so one buffer of this row's peak spares later rows the allocator.
        if POOLS_SCRATCH and call.peak_allocated > before.allocated and row + 1 < stop:
            if not renew_buffer(call, call.peak_allocated - before.allocated + (before.end - before.next)):
                return row
    return stop


cdef inline void take_rows(RowLoop* loop, int64_t start, int64_t stop, int worker, void* _width) noexcept nogil:
    cdef RowWorker* own = &loop.workers[worker]
    if not failed(&own.call):
        own.failed_row = work_on_rows(&own.call, loop.task, start, stop)


cdef inline bint for_rows(Call* call, RowTask task, int64_t rows, int64_t row_length) noexcept nogil:
    """Run `task` on each row. If some fail, the call takes the error of the first of them."""
    cdef int64_t cost = row_length + ROW_OVERHEAD, first_failed = rows
    cdef int64_t step = max(2, ceil_div(LOOKUP_GRAIN, cost)) if rows >= 8 * call.max_workers else 1
    cdef int index, workers = min(workers_for(call, min(rows, 1 << 30) * min(cost, 1 << 30), LOOKUP_GRAIN), rows)
    cdef RowLoop loop = RowLoop(task, NULL)
    cdef RowWorker* own
    if workers <= 1 or row_length >= SELF_SUFFICIENT_ROW:
        return work_on_rows(call, task, 0, rows) == rows
    loop.workers = <RowWorker*>reserve(call, workers, sizeof(RowWorker))
    if failed(call):
        return False
    for index in range(workers):
        loop.workers[index].call = call[0]
        loop.workers[index].call.scratch = scratch_over(NULL, 0)
        loop.workers[index].call.max_workers = 1
    for_ranges(call, task_of(take_rows, &loop), rows, step, workers)
    for index in range(workers):
        own = &loop.workers[index]
        rewind_scratch(&own.call, scratch_over(NULL, 0))
        if failed(&own.call) and own.failed_row < first_failed:
            first_failed = own.failed_row
            call.error = own.call.error
            memcpy(call.message, own.call.message, sizeof(call.message))
    return not failed(call)
