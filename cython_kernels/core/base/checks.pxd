# checks.h, as Cython sees it.

cdef extern from "core/base/checks.h" nogil:
    enum:
        CHECKED

    void invariant(bint condition, const char* statement)
    bint is_addressable(const void* address)
    void poison(const void* address, size_t bytes)
    void let_other_workers_run()
