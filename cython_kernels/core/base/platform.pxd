# platform.h, as Cython sees it.

from libc.stdint cimport int64_t, uint64_t

cdef extern from "core/base/platform.h" nogil:
    enum:
        POOLS_SCRATCH, STACK_SCRATCH

    ctypedef struct Thread:
        pass

    ctypedef struct Processors:
        pass

    uint64_t random_secret()
    int64_t nanoseconds_now()
    void yield_processor()
    int count_processors()
    void add_allowed_processors(Processors* processors)
    int count_usable_processors(const Processors* processors)
    void advise_huge_pages(void* start, size_t bytes)
    void keep_library_loaded()
    void run_once(void (*setup)() noexcept nogil)
    void lock_registration()
    void unlock_registration()
    bint start_thread(Thread* thread, void (*body)(void*) noexcept nogil, void* argument)
    void join_thread(Thread* thread)

cdef enum:
    MAX_WORKERS = 64  # Memory bandwidth runs out long before this.
