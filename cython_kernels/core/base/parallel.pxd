# Parallel loops on the host's threads, with dynamic scheduling: workers take ranges from one atomic counter.
#
# A worker is one call of take_ranges by the host, on some thread. Within a loop, a range writes only memory that no
# other range reads or writes, apart from what belongs to its worker and the atomics of vector.h. The host's fork and
# join order everything else. tests/stress/test_races.py checks this under ThreadSanitizer.

from libc.stdint cimport int64_t

from contract.call cimport Call
from core.base.checks cimport invariant, let_other_workers_run
from core.base.vector cimport CACHE_LINE, atomic_add
from core.base.views cimport ceil_div

cdef extern from "core/base/parallel.h" nogil:
    ctypedef struct Task:
        void (*run)(void* job, int64_t start, int64_t stop, int worker, void* width) noexcept nogil
        void* job

    Task task_of(...)

cdef enum:
    # A grain is the number of elements that repays waking one more thread: some ten microseconds of work. These two
    # are for elements that are looked up in a table, and for elements that are only read or copied in order.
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
    """Round a count of 64-bit words up to whole cache lines, to keep workers from false sharing."""
    return ceil_div(words * 8, CACHE_LINE) * (CACHE_LINE // 8)


cdef inline void take_ranges(void* shared, size_t worker) noexcept nogil:
    cdef Loop* loop = <Loop*>shared
    cdef int64_t start = atomic_add(&loop.next_start, loop.step)
    while start < loop.size:
        loop.task.run(loop.task.job, start, min(start + loop.step, loop.size), worker, NULL)
        let_other_workers_run()
        start = atomic_add(&loop.next_start, loop.step)


cdef inline void for_ranges(Call* call, Task task, int64_t size, int64_t step, int workers) noexcept nogil:
    """Run `task` on [0, size), in ranges of `step`, with at most `workers` workers.

    The host doesn't tell how many threads it has. A worker that gets no thread of its own runs late, finds no range
    left, and costs nothing.
    """
    cdef Loop loop = Loop(task, size, step, 0)
    invariant(size <= step or (step > 0 and 1 <= workers <= call.max_workers), "a loop has a step and workers")
    if size <= step:
        if size > 0:
            task.run(task.job, 0, size, 0, NULL)
    elif workers == 1:
        take_ranges(&loop, 0)
    else:
        call.host.parallel_for(call, take_ranges, min(workers, ceil_div(size, step)), &loop)


cdef inline void for_elements(Call* call, Task task, int64_t size, int64_t grain) noexcept nogil:
    """Run `task` on [0, size), in ranges of `grain`, with as many workers as that repays."""
    for_ranges(call, task, size, grain, workers_for(call, size, grain))
