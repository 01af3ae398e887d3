# rows.h, as Cython sees it.

from libc.stdint cimport int64_t

from contract.call cimport Call, Tensor

cdef extern from "contract/rows.h" nogil:
    ctypedef struct Rows:
        int64_t count
        int64_t length
        int64_t run_length
        int64_t runs_per_row

    ctypedef struct BroadcastRun:
        int64_t x_start
        int64_t out_start

    const Tensor* searched_input(const Call* call)
    const Tensor* probing_input(const Call* call)
    int64_t length_from_end(const Tensor* tensor, int64_t axis)
    bint broadcast_output(Call* call, void** data)
    void describe_rows(const Call* call, Rows* rows)
    BroadcastRun run_of_row(const Rows* rows, int64_t row, int64_t run)
