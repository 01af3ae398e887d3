# Parallel loops on the host's threads.

from libc.stdint cimport int64_t

from contract.call cimport Call
from core.base.vector cimport CACHE_LINE, atomic_add
from core.base.views cimport ceil_div

cdef extern from "core/base/parallel.h" nogil:
    ctypedef struct Task:
        void (*run)(void* job, int64_t start, int64_t stop, int worker, void* width) noexcept nogil
        void* job

    Task task_of(...)

cdef enum:
    # Elements that repay waking one more thread: some ten microseconds of work, whether they are
    # looked up in a table or only streamed past.
    LOOKUP_GRAIN = 8192
    STREAM_GRAIN = 65536

cdef struct Loop:
    Task task
    int64_t size
    int64_t step
    int64_t next_start


cdef inline int workers_for(const Call* call, int64_t work, int64_t grain) noexcept nogil:
    return max(1, min(work // grain, call.max_workers))


cdef inline int64_t pad_to_cache_lines(int64_t words) noexcept nogil:
    """Room for a worker's 64-bit words that shares no cache line with the next worker's."""
    return ceil_div(words * 8, CACHE_LINE) * (CACHE_LINE // 8)


cdef inline void take_ranges(void* shared, size_t worker) noexcept nogil:
    cdef Loop* loop = <Loop*>shared
    cdef int64_t start = atomic_add(&loop.next_start, loop.step)
    while start < loop.size:
        loop.task.run(loop.task.job, start, min(start + loop.step, loop.size), worker, NULL)
        start = atomic_add(&loop.next_start, loop.step)


cdef inline void for_ranges(Call* call, Task task, int64_t size, int64_t step, int workers) noexcept nogil:
    """Run `task` on [0, size), `step` at a time.

    Workers take ranges from one counter. The host doesn't tell how many threads it has, and this way
    a worker that gets no thread of its own finds nothing left and costs nothing.
    """
    cdef Loop loop = Loop(task, size, step, 0)
    if size <= step:
        if size > 0:
            task.run(task.job, 0, size, 0, NULL)
    elif workers == 1:
        take_ranges(&loop, 0)
    else:
        call.host.parallel_for(call, take_ranges, min(workers, ceil_div(size, step)), &loop)


cdef inline void for_elements(Call* call, Task task, int64_t size, int64_t grain) noexcept nogil:
    """for_ranges, for a task that needs no memory per worker."""
    for_ranges(call, task, size, grain, workers_for(call, size, grain))
